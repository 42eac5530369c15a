"""The checks of plain matrices that cost less than a fit does, so that training can make them."""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.checks import Fault, told
from bc_policy.data.checks.motion import idle_steps, mostly_idle
from bc_policy.data.checks.naming import episode_names, named_tables
from bc_policy.data.checks.outliers import farthest, usual_range
from bc_policy.data.checks.thinning import at_most
from bc_policy.data.episode import Matrices
from bc_policy.errors import listing

_SAMPLE_ROWS, _IDLE_ROWS, _GLANCED_ROWS = 5000, 256, 16
_GOLDEN = 0.6180339887498949
_COPY = 1e-4  # of an action's range
_FAR = 10.0  # times a column's usual range, beyond that range


def quick_findings(data: Matrices, low: np.ndarray, high: np.ndarray) -> list[str]:
    """Return the findings that cost less than a fit does, given the ranges of all columns."""
    outliers = outlier_faults(data) if may_have_outliers(data, low, high) else ()
    return data.notes + told(outliers, [*copy_faults(data), *idle_rows(data)])


def _inner_rows(data: Matrices, most: int) -> np.ndarray:
    """Rows that have a next one in their episode, spread so that no period can hide from them."""
    rows = (np.arange(min(most, data.frames)) * _GOLDEN % 1 * data.frames).astype(int)
    return rows[data.episode_ends[np.searchsorted(data.episode_ends, rows, "right")] != rows + 1]


def copy_faults(data: Matrices) -> Iterator[Fault]:
    """A few rows rule out most pairs of columns, and many rows then confirm the rest."""
    few, copies = _inner_rows(data, _GLANCED_ROWS), []
    actions = data.actions[few]
    near = _COPY * (np.ptp(actions, axis=0) + np.abs(actions).max(axis=0)) if len(few) else 0.0
    for which, shift in (("", 0), ("the next ", 1)) if len(few) else ():
        misses = np.abs(data.states[few + shift][:, :, None] - actions[:, None]).max(axis=0)
        suspects = misses <= near
        for column in np.flatnonzero(suspects.any(axis=0)):
            rows, states = _inner_rows(data, _SAMPLE_ROWS), np.flatnonzero(suspects[:, column])
            action = data.actions[rows, column]
            misses = np.abs(data.states[np.ix_(rows + shift, states)] - action[:, None]).max(axis=0)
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
    states = data.states[rows]
    for what, table in (
        ("the actions are", data.actions[rows]),
        ("the state is", data.states[rows + 1] - states),
    ):
        if faults := [*mostly_idle(idle_steps(np.abs(table).max(axis=1)), what)]:
            yield from faults
            return


def may_have_outliers(data: Matrices, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the ranges of the states and actions lie far beyond those of a few rows."""
    some = at_most(data.frames, 4 * _GLANCED_ROWS)
    rows = np.sort(np.hstack((data.states[some], data.actions[some])), axis=0)
    usual = rows[-1 - len(rows) // 8] - rows[len(rows) // 8]
    return bool((high - low > _FAR * usual).any())


def outlier_faults(data: Matrices) -> Iterator[tuple[str, Fault]]:
    for table, names in named_tables(data).values():
        low, high = usual_range(table)
        margin = _FAR * (high - low).clip(min=np.median(high - low))
        margin[high == low] = np.nan  # a switch that is seldom on
        if not farthest(table, low - margin, high + margin):
            continue
        for name, rows in zip(episode_names(data), data.episodes):
            if found := farthest(table[rows], low - margin, high + margin):
                row, column = rows.start + found[0], found[1]
                seen = (
                    f"an outlier: {names[column]} is {table[row, column]:.3g} in row {row}, and "
                    f"usually {low[column]:.3g} to {high[column]:.3g}"
                )
                yield name, Fault(seen, "Check its units, or remove the row")
