"""What can be told of plain matrices, which have no joints or units, and may have no time."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.data.checks import Fault
from bc_policy.data.checks.agreement import POINTS, Track, opposed_actions
from bc_policy.data.checks.commands import lag_faults, saturation
from bc_policy.data.checks.motion import idle_faults
from bc_policy.data.checks.naming import episode_names, named_tables, timed_episodes
from bc_policy.data.checks.outliers import usual_range
from bc_policy.data.checks.quick import copy_faults, idle_rows, outlier_faults
from bc_policy.data.checks.thinning import at_most, rows_of
from bc_policy.data.checks.timing import rates_of, timing_faults
from bc_policy.data.episode import Matrices, gap_threshold
from bc_policy.errors import listing

_SAMPLE_ROWS = 5000
_SAME = 0.02  # of an episode's extent; close, as any column may be the one that matters


def shared_faults(data: Matrices) -> Iterator[Fault]:
    """Those of all episodes together."""
    tables = named_tables(data)
    action_names = tables["action"][1]
    for kind, (table, names) in tables.items():
        if len(still := np.flatnonzero(np.ptp(table, axis=0) == 0)):
            yield Fault(
                f"in the {kind}, {listing((names[i] for i in still), 12)} never changes",
                "A policy learns nothing about it; if it should vary, check how it was recorded",
            )
    yield from copy_faults(data)
    yield from idle_rows(data)
    yield from saturation(data.actions[at_most(data.frames, _SAMPLE_ROWS)], action_names)


def episode_faults(data: Matrices) -> Iterator[tuple[str, Fault]]:
    episodes = list(zip(episode_names(data), data.episodes))
    yield from outlier_faults(data)
    spread, tracks = np.subtract(*usual_range(data.states)[::-1]), []
    for name, rows in episodes:
        some = at_most(rows.stop - rows.start, POINTS)
        states = data.states[rows][some] / np.where(spread > 0, spread, 1)
        tracks.append(Track(name, states, data.actions[rows][some]))
    yield from opposed_actions(tracks, _SAME)
    yield from _in_time(data)


def _in_time(data: Matrices) -> Iterator[tuple[str, Fault]]:
    """An action that is named as a column of the state is taken for that column's target."""
    names = [name.removeprefix("action.") for name in data.action_names]
    targets = [i for i, name in enumerate(names) if name in data.state_names]
    reached = [data.state_names.index(names[i]) for i in targets]
    episodes = timed_episodes(data)
    for episode, rates in zip(episodes, rates_of(episodes)):
        faults = [
            *timing_faults(episode, *rates, gap_threshold(episode.time)),
            *idle_faults(episode),
        ]
        if targets:
            first = rows_of(episode, slice(_SAMPLE_ROWS))
            asked, done = first.action[:, targets], first.q[:, reached]
            faults += lag_faults(first.time, asked, done, POSITION_LEAD_S)
        yield from ((episode.name, fault) for fault in faults)
