"""What can be told of plain matrices, which have no joints or units, and may have no time."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.data.episode import Matrices, gap_threshold
from bc_policy.errors import listing
from bc_policy.report.checks import Fault
from bc_policy.report.checks.agreement import POINTS, Track, opposed_actions
from bc_policy.report.checks.commands import lag_faults, saturation
from bc_policy.report.checks.motion import idle_faults
from bc_policy.report.checks.outliers import farthest, usual_range
from bc_policy.report.checks.timing import rates_of, timing_faults
from bc_policy.report.naming import episode_names, named_tables, timed_episodes
from bc_policy.report.thinning import at_most, rows_of

_SAMPLE_ROWS = 5000
_SAME = 0.02  # of an episode's extent; close, as any column may be the one that matters
_FAR = 10.0  # times a column's usual range, beyond that range


def shared_faults(data: Matrices) -> Iterator[Fault]:
    """Those of all episodes together."""
    tables = named_tables(data)
    (_, state_names), (_, action_names) = tables.values()
    for kind, (table, names) in tables.items():
        if len(still := np.flatnonzero(np.ptp(table, axis=0) == 0)):
            yield Fault(
                f"in the {kind}, {listing((names[i] for i in still), 12)} never changes",
                "A policy learns nothing about it; if it should vary, check how it was recorded",
            )
    rows = np.arange(data.frames)[at_most(data.frames, _SAMPLE_ROWS)]
    actions, inner, copies = data.actions[rows], np.setdiff1d(rows, data.episode_ends - 1), []
    for which, taken, shift in (("", rows, 0), ("the next ", inner, 1)):
        states = data.states[taken + shift]
        for column, action in enumerate(data.actions[taken].T if len(taken) else []):
            misses = np.abs(states - action[:, None]).max(axis=0)
            if misses.min() < 1e-4 * np.ptp(action):
                copies.append(f"{action_names[column]} is {which}{state_names[misses.argmin()]}")
    if copies:
        yield Fault(
            f"actions only copy the state: {listing(copies, 3)}",
            "A policy that copies it may never set off; if there were commands, take those",
        )
    yield from saturation(actions, action_names)


def episode_faults(data: Matrices) -> Iterator[tuple[str, Fault]]:
    episodes = list(zip(episode_names(data), data.episodes))
    for table, names in named_tables(data).values():
        low, high = usual_range(table)
        margin = _FAR * (high - low).clip(min=np.median(high - low))
        margin[high == low] = np.nan  # a switch that is seldom on
        for name, rows in episodes:
            if found := farthest(table[rows], low - margin, high + margin):
                row, column = rows.start + found[0], found[1]
                seen = (
                    f"an outlier: {names[column]} is {table[row, column]:.3g} in row {row}, and "
                    f"usually {low[column]:.3g} to {high[column]:.3g}"
                )
                yield name, Fault(seen, "Check its units, or remove the row")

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
