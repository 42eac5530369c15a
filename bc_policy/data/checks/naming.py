"""Names for the columns and episodes of plain matrices, which their source may not have given."""

import numpy as np

from bc_policy.data.episode import Episode, Matrices


def named_tables(data: Matrices) -> dict[str, tuple[np.ndarray, list[str]]]:
    """The states and the actions, each with its columns' names."""
    given = {"state": (data.states, data.state_names), "action": (data.actions, data.action_names)}
    return {
        kind: (table, names or [f"{kind}[{column}]" for column in range(table.shape[1])])
        for kind, (table, names) in given.items()
    }


def episode_names(data: Matrices) -> list[str]:
    return data.episode_names or [str(number + 1) for number in range(len(data.episode_ends))]


def timed_episodes(data: Matrices) -> list[Episode]:
    """With the state in place of the joints; none if the matrices have no time."""
    if data.time is None:
        return []
    unknown = np.broadcast_to(np.nan, data.states.shape)
    return [
        Episode.of_motion(
            name, data.time[rows], data.states[rows], unknown[rows], data.actions[rows]
        )
        for name, rows in zip(episode_names(data), data.episodes)
    ]
