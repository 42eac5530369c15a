"""What the numbers of plain matrices give away about their rows and columns."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bc_policy.data.episode import Matrices

_ROUNDING = 1e-12  # of a column's size
_LEAST_STEPS = 20
_GLANCE = 128  # rows, which tell a motion from unrelated rows
_JUMP = 20.0  # times the usual long step
_AT_LIMIT = 0.02  # the share of rows that must lie exactly on a limit
_ALIKE = 10.0  # how many times further one axis of a point may move than another, for one action
_MOST_OTHERS = 6  # the nearest; each pair of points costs a term
_FOLLOWS = 0.2  # the least cosine between an action and the steps of the column that it moves


@dataclass(frozen=True)
class Points:
    """A point that some actions move, and the other points in its space, as column numbers."""

    actions: np.ndarray
    moved: np.ndarray
    others: list[np.ndarray]


def steps_of(data: Matrices) -> np.ndarray:
    """The rows that have a next one in their episode."""
    return np.delete(np.arange(data.frames), data.episode_ends - 1)


def varying(table: np.ndarray) -> np.ndarray:
    """Which columns differ by more than rounding."""
    low, high = table.min(axis=0), table.max(axis=0)
    return high - low > _ROUNDING * np.maximum(-low, high)


def in_quaternions(states: np.ndarray) -> np.ndarray:
    """Which columns belong to four adjacent ones whose length is always 1."""
    found = np.zeros(states.shape[1], dtype=bool)
    for start in range(states.shape[1] - 3):
        lengths = np.linalg.norm(states[:, start : start + 4], axis=1)
        found[start : start + 4] |= np.abs(lengths - 1).max() < 1e-6
    return found & (np.abs(states).max(axis=0) > 1e-9)  # a zero could as well be a neighbour's


def is_motion(data: Matrices) -> bool:
    """Whether each row follows on from the one before, as in a recording."""
    if data.frames - len(data.episode_ends) < _LEAST_STEPS:
        return False
    rows = np.arange(0, data.frames - 1, data.frames // _GLANCE + 1)
    rows = rows[data.episode_ends[np.searchsorted(data.episode_ends, rows + 1)] != rows + 1]
    states = data.states[rows].astype(float, copy=False)
    steps = ((data.states[rows + 1] - states) ** 2).sum(axis=0)
    spread = ((states - states.sum(axis=0) / max(len(rows), 1)) ** 2).sum(axis=0)
    varies = spread > _ROUNDING**2 * len(rows) * data.states[0] ** 2.0
    smooth = varies & (steps < 0.5 * spread)  # unrelated rows give twice the spread
    return bool(smooth.sum() > varies.sum() / 3 and (smooth & (steps > 0)).any())


def restarts(states: np.ndarray) -> np.ndarray:
    """The rows at which the state jumps, as it does between episodes whose ends were not kept."""
    steps = np.abs(np.diff(states, axis=0))
    usual = np.percentile(steps, 90, axis=0)
    jumps = (steps > _JUMP * usual) & (steps > states.std(axis=0))
    return 1 + np.flatnonzero(jumps[:, usual > 0].any(axis=1))


def lagged_copies(data: Matrices) -> dict[int, int]:
    """Each column that holds what another held a row before, with that other.

    Columns that rest may be equal by chance. They count only if as far apart as a pair that moves.
    """
    rows, rounding = steps_of(data), 1e-8 * data.states.var(axis=0)
    apart = _apart(data.states[rows + 1], data.states[rows]) / len(rows)
    moves = apart.diagonal() > rounding
    repeats = apart < (1e-4 * apart.diagonal() + rounding)[:, None]
    pairs = np.argwhere(repeats & varying(data.states)[:, None]).tolist()
    gaps = Counter(copy - source for copy, source in pairs if moves[copy] and moves[source])
    pairs.sort(key=lambda pair: gaps[pair[0] - pair[1]])
    return {copy: source for copy, source in pairs if gaps[copy - source]}


def copied_velocities(data: Matrices) -> list[int]:
    """Columns that are another column's rate of change, and also nearly equal to an action."""
    rows = steps_of(data)
    actions = data.actions[rows]
    is_action = _apart(data.states[rows], actions) < 0.2 * (actions**2).sum(axis=0)
    return np.flatnonzero(_rates(data) & is_action.any(axis=1)).tolist()


def action_limits(actions: np.ndarray) -> np.ndarray:
    """The least and greatest value of each action where it rests there, and infinity elsewhere."""
    limits = np.array([actions.min(axis=0), actions.max(axis=0)])
    rests = (actions == limits[:, None]).sum(axis=1) > max(_AT_LIMIT * len(actions), 2)
    return np.where(rests, limits, [[-np.inf], [np.inf]])


def find_points(data: Matrices, used: np.ndarray) -> Points | None:
    """Look for adjacent actions that are the velocity of adjacent columns, among the `used`.

    Another run of columns is a point in the same space if the moved one comes near it.
    """
    action, first, size = _moved_run(data, used & ~_rates(data))  # what moves a rate is a force
    if not size:
        return None

    axes, starts = np.arange(size), [episode.start for episode in data.episodes]
    moved = data.states[:, first + axes]
    extents = np.maximum.reduceat(moved, starts) - np.minimum.reduceat(moved, starts)
    travel = np.linalg.norm(extents, axis=1).mean()

    def nearest(start: int) -> float:
        distances = np.linalg.norm(data.states[:, start + axes] - moved, axis=1)
        return float(np.minimum.reduceat(distances, starts).mean())

    free, others = (used | ~varying(data.states)) & ~in_quaternions(data.states), []
    free[first + axes] = False
    for distance, start in sorted((nearest(start), start) for start in range(len(used) - size + 1)):
        if distance < travel and free[start + axes].all() and used[start + axes].any():
            free[start + axes] = False
            others.append(start + axes)
    return Points(action + axes, first + axes, others[:_MOST_OTHERS])


def _moved_run(data: Matrices, allowed: np.ndarray) -> tuple[int, int, int]:
    """The first action, the first column and the length of the run that follows best, or zeros."""
    rows = steps_of(data)
    actions, steps = data.actions[rows], data.states[rows + 1] - data.states[rows]
    margins = _cosines(actions, steps) * allowed - _FOLLOWS
    gains = actions.T @ steps / np.maximum((actions**2).sum(axis=0), 1e-300)[:, None]
    best, run = 0.0, (0, 0, 0)
    for action, column in np.argwhere(margins > 0).tolist():
        margin, gain = (table[action:, column:].diagonal() for table in (margins, gains))
        alike = np.maximum.accumulate(gain) < _ALIKE * np.minimum.accumulate(gain)
        size = int(np.cumprod(alike & (margin > 0)).sum())
        if size > 1 and margin[:size].sum() > best:
            best, run = margin[:size].sum(), (action, column, size)
    return run


def _rates(data: Matrices) -> np.ndarray:
    """Which columns are another's rate of change."""
    rows = steps_of(data)
    after = data.states[rows + 1]
    alike = _cosines(after, after - data.states[rows]) > 0.95
    return np.any(alike & ~np.eye(len(alike), dtype=bool), axis=1)


def _cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between each column of one table and each of the other."""
    lengths = np.sqrt(np.outer(*(np.einsum("nc,nc->c", table, table) for table in (left, right))))
    return left.T @ right / np.maximum(lengths, 1e-300)


def _apart(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The squared distance between each column of one table and each of the other."""
    means = left.mean(axis=0), right.mean(axis=0)
    left, right = left - means[0], right - means[1]  # or large offsets would cost digits
    squares = np.add.outer(*(np.einsum("nc,nc->c", table, table) for table in (left, right)))
    return (squares - 2 * left.T @ right).clip(min=0) + len(left) * np.subtract.outer(*means) ** 2
