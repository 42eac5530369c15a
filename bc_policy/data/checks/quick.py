"""The checks of plain matrices that cost less than a fit does, so that training can make them."""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.checks import Fault, told
from bc_policy.data.checks.motion import idle_steps, mostly_idle
from bc_policy.data.checks.naming import episode_names, named_tables
from bc_policy.data.checks.outliers import farthest, usual_range
from bc_policy.data.episode import Matrices
from bc_policy.errors import listing
from bc_policy.large import blocks, picked

_SAMPLE_ROWS, _IDLE_ROWS, _GLANCED_ROWS = 5000, 128, 8
_BLOCK_NUMBERS = 2**20
_GOLDEN = 0.6180339887498949
_COPY = 1e-4  # of an action's range
_FAR = 10.0  # times a column's usual range, beyond that range


def quick_findings(data: Matrices, low: np.ndarray, high: np.ndarray) -> list[str]:
    """Return the findings that cost less than a fit does, given the ranges of all columns."""
    outliers = outlier_faults(data) if may_have_outliers(data, low, high) else ()
    return data.notes + told(outliers, [*copy_faults(data), *idle_rows(data)])


def _spread(data: Matrices, most: int) -> np.ndarray:
    """Rows from all over the data, so spaced that no period can hide from them."""
    if data.frames <= most:
        return np.arange(data.frames)
    return (np.arange(most) * _GOLDEN % 1 * data.frames).astype(int)


def _inner_rows(data: Matrices, most: int) -> np.ndarray:
    """Those of them that have a next one in their episode."""
    rows = _spread(data, most)
    return rows[data.episode_ends[np.searchsorted(data.episode_ends, rows, "right")] != rows + 1]


def copy_faults(data: Matrices) -> Iterator[Fault]:
    """A few rows rule out most pairs of columns, and many rows then confirm the rest."""
    few, copies = _inner_rows(data, _GLANCED_ROWS), []
    if not len(few):
        return
    actions = picked(data.actions, few)
    near = _COPY * (np.ptp(actions, axis=0) + np.abs(actions).max(axis=0))
    for which, shift in (("", 0), ("the next ", 1)):
        misses = np.abs(picked(data.states, few + shift)[:, :, None] - actions[:, None]).max(axis=0)
        suspects = misses <= near
        for column in np.flatnonzero(suspects.any(axis=0)):
            rows, states = _inner_rows(data, _SAMPLE_ROWS), np.flatnonzero(suspects[:, column])
            action = picked(data.actions, rows)[:, column]
            shifted = picked(data.states, rows + shift)[:, states]
            misses = np.abs(shifted - action[:, None]).max(axis=0)
            if misses.min() < _COPY * np.ptp(action):
                (_, state_names), (_, action_names) = named_tables(data).values()
                copied = state_names[states[misses.argmin()]]
                copies.append(f"{action_names[column]} is {which}{copied}")
    if copies:
        yield Fault(
            f"actions only copy the state: {listing(copies, 3)}",
            "A policy that copies it may never set off; if there were commands, take those",
        )


def idle_rows(data: Matrices) -> Iterator[Fault]:
    """Rows are idle if the action is near zero, or the state near the next one."""
    rows = _inner_rows(data, _IDLE_ROWS)
    for what, table in (
        ("the actions are", picked(data.actions, rows)),
        ("the state is", picked(data.states, rows + 1) - picked(data.states, rows)),
    ):
        if faults := [*mostly_idle(idle_steps(np.abs(table).max(axis=1)), what)]:
            yield from faults
            return


def may_have_outliers(data: Matrices, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the ranges of the states and actions lie far beyond those of a few rows."""
    some = _spread(data, 8 * _GLANCED_ROWS)
    rows = np.sort(np.hstack((picked(data.states, some), picked(data.actions, some))), axis=0)
    usual = rows[-1 - len(rows) // 8] - rows[len(rows) // 8]
    return bool((high - low > _FAR * usual).any())


def outlier_faults(data: Matrices) -> Iterator[tuple[str, Fault]]:
    for table, names in named_tables(data).values():
        low, high = usual_range(picked(table, _spread(data, _SAMPLE_ROWS)))
        margin = _FAR * (high - low).clip(min=np.median(high - low))
        margin[high == low] = np.nan  # a switch that is seldom on
        for episode, row, column in _beyond(data, table, low - margin, high + margin):
            seen = (
                f"an outlier: {names[column]} is {table[row, column]:.3g} in row {row}, and "
                f"usually {low[column]:.3g} to {high[column]:.3g}"
            )
            yield episode, Fault(seen, "Check its units, or remove the row")


def _beyond(
    data: Matrices, table: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Iterator[tuple[str, int, int]]:
    """The episode, row and column of a value outside these bounds, for each episode with one."""
    names, ends = episode_names(data), data.episode_ends
    for block in blocks(slice(0, data.frames), _BLOCK_NUMBERS // table.shape[1] + 1, table):
        if farthest(table[block], low, high):
            first, last = np.searchsorted(ends, (block.start, block.stop - 1), "right")
            cuts = [block.start, *ends[first:last].tolist(), block.stop]
            for name, start, stop in zip(names[first : last + 1], cuts, cuts[1:]):
                if found := farthest(table[start:stop], low, high):
                    yield name, start + found[0], found[1]
