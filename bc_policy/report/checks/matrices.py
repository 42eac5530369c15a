"""What can be told of plain matrices, which have no time, joints or units."""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.errors import listing
from bc_policy.report.checks import Fault
from bc_policy.report.checks.agreement import POINTS, Track, opposed_actions
from bc_policy.report.checks.commands import saturation
from bc_policy.report.checks.outliers import farthest, usual_range
from bc_policy.report.thinning import at_most

_SAMPLE_ROWS = 5000
_SAME = 0.02  # of an episode's extent; close, as any column may be the one that matters
_FAR = 10.0  # times a column's usual range, beyond that range


def shared_faults(data: Matrices) -> Iterator[Fault]:
    """Those of all episodes together."""
    for name, table in (("state", data.states), ("action", data.actions)):
        if len(still := np.flatnonzero(np.ptp(table, axis=0) == 0)):
            names = listing((f"{name}[{column}]" for column in still), 12)
            yield Fault(
                f"the value of {names} never changes",
                "A policy learns nothing about it; if it should vary, check how it was recorded",
            )
    rows = np.arange(data.frames)[at_most(data.frames, _SAMPLE_ROWS)]
    actions, inner, copies = data.actions[rows], np.setdiff1d(rows, data.episode_ends - 1), []
    for which, taken, shift in (("", rows, 0), ("the next ", inner, 1)):
        states = data.states[taken + shift]
        for column, action in enumerate(data.actions[taken].T if len(taken) else []):
            misses = np.abs(states - action[:, None]).max(axis=0)
            if misses.min() < 1e-4 * np.ptp(action):
                copies.append(f"action[{column}] is {which}state[{misses.argmin()}]")
    if copies:
        yield Fault(
            f"actions only copy the state: {listing(copies, 8)}",
            "A policy that copies it may never set off; if there were commands, take those",
        )
    yield from saturation(actions, [f"action[{column}]" for column in range(actions.shape[1])])


def episode_faults(data: Matrices) -> Iterator[tuple[str, Fault]]:
    """Episodes are numbered from 1."""
    for name, table in (("state", data.states), ("action", data.actions)):
        low, high = usual_range(table)
        margin = _FAR * (high - low).clip(min=np.median(high - low))
        margin[high == low] = np.nan  # a switch that is seldom on
        for number, rows in enumerate(data.episodes, start=1):
            if found := farthest(table[rows], low - margin, high + margin):
                row, column = rows.start + found[0], found[1]
                seen = (
                    f"an outlier: {name}[{column}] is {table[row, column]:.3g} in row {row}, and "
                    f"usually {low[column]:.3g} to {high[column]:.3g}"
                )
                yield str(number), Fault(seen, "Check its units, or remove the row")

    spread, tracks = np.subtract(*usual_range(data.states)[::-1]), []
    for number, rows in enumerate(data.episodes, start=1):
        some = at_most(rows.stop - rows.start, POINTS)
        states = data.states[rows][some] / np.where(spread > 0, spread, 1)
        tracks.append(Track(str(number), states, data.actions[rows][some]))
    yield from opposed_actions(tracks, _SAME)
