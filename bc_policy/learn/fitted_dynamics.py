"""Linear dynamics fitted to plain matrices, which stand in for a simulator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.learn.columns import Points, action_limits, steps_of, varying

Law = Callable[[np.ndarray], np.ndarray]  # rows of states to rows of actions

_MOST_TERMS = 24
_ADEQUATE = 1.5  # times the least held-out error that more terms give
_EXPLAINED = 0.5  # of a column's steps, for it to be simulated
_BETTER = 0.1  # the share of a moved point's error that sparse dynamics must come down to
_HORIZON = 300  # rows; a longer episode is replayed in pieces
_PIECES = 16
_LOST = 3.0  # spreads off the recording, beyond which further makes no difference
_NEUTRAL = 0.5  # a mode that changes by less than this share in an episode


@dataclass(frozen=True)
class Dynamics:
    """`z' = A·z + B·u`, where `z` and `u` are departures from a recorded state and action.

    `z` has only the `columns` that the actions move. The others keep to the recording.
    """

    columns: np.ndarray
    a: np.ndarray
    b: np.ndarray
    spread: np.ndarray  # of each of the columns
    limits: np.ndarray  # of the actions

    def drift(self, law: Law, data: Matrices) -> np.ndarray:
        """How far a closed loop strays from these episodes: root mean square, in spreads.

        A law that answers with a stack of tables stands for that many laws, and each gets a result.
        """
        pieces = [
            (start, min(start + _HORIZON, episode.stop))
            for episode in data.episodes
            for start in range(episode.start, episode.stop, _HORIZON)
        ]
        starts, stops = np.transpose(_some(np.array(pieces)))
        off, squares = np.zeros((len(starts), len(self.columns))), 0.0
        placed = np.eye(data.states.shape[1])[self.columns]
        for step in range((stops - starts).max()):
            rows = np.minimum(starts + step, stops - 1)
            error = (
                np.clip(law(data.states[rows] + off @ placed), *self.limits) - data.actions[rows]
            )
            off = (off @ self.a.T + error @ self.b.T).clip(
                -_LOST * self.spread, _LOST * self.spread
            )
            squares += off**2 @ self.spread**-2.0 @ (starts + step < stops)
        return np.sqrt(squares / (stops - starts).sum() / len(self.columns))

    def spectral_radius(self, law: Law, data: Matrices) -> float:
        """Of `A + B·K`, with `K` the law's slope near the episodes' ends: the median over them.

        Neutral modes are left out, and if there is no other the radius is 1.
        """
        length, radii = data.frames / len(data.episode_ends), []
        nudges = 1e-4 * self.spread
        moves = np.eye(data.states.shape[1])[self.columns] * nudges[:, None]
        for state in data.states[_some(data.episode_ends) - 1]:
            gains = (law(state + moves) - law(state - moves)).T / (2 * nudges)
            modes = np.abs(np.linalg.eigvals(self.a + self.b @ gains))
            radii.append(max(modes[np.abs(modes - 1) * length > _NEUTRAL], default=1.0))
        return float(np.median(radii))


def fit_dynamics(data: Matrices, lags: dict[int, int], points: Points | None) -> Dynamics | None:
    """None if the actions move nothing.

    Where they move a point, only that is simulated: what it does to others by touching them is far
    from linear. The exception is a system that sparse dynamics explain much better.
    """
    rows, width = steps_of(data), data.states.shape[1]
    inputs = np.hstack((data.states, data.actions))[rows]
    steps = data.states[rows + 1] - data.states[rows]
    slopes = _sparse_slopes(inputs, steps, lags)
    if points:
        own = _point_slopes(inputs, steps, lags, points)
        sparse, simple = (
            (steps - inputs @ s.T)[:, points.moved].var(0).sum() for s in (slopes, own)
        )
        if sparse + 1e-6 * steps[:, points.moved].var(axis=0).sum() > _BETTER * simple:
            slopes = own

    moved = slopes[:, width:].any(axis=1)
    for _ in range(width):
        moved |= slopes[:, :width][:, moved].any(axis=1)
    columns = np.flatnonzero(moved)
    if not len(columns):
        return None
    a = np.eye(len(columns)) + slopes[np.ix_(columns, columns)]
    spread = data.states[:, columns].std(axis=0)
    return Dynamics(columns, a, slopes[columns, width:], spread, action_limits(data.actions))


def _point_slopes(
    inputs: np.ndarray, steps: np.ndarray, lags: dict[int, int], points: Points
) -> np.ndarray:
    """Each axis steps by its own action, and by its last step where a lagged copy gives that."""
    unit, slopes = np.eye(inputs.shape[1]), np.zeros((steps.shape[1], inputs.shape[1]))
    for action, column in zip(points.actions, points.moved):
        copies = [copy for copy, source in lags.items() if source == column]
        slopes[copies] = unit[column] - unit[copies]
        terms = np.vstack((unit[steps.shape[1] + action], slopes[copies]))
        slopes[column] = np.linalg.lstsq(inputs @ terms.T, steps[:, column], rcond=None)[0] @ terms
    return slopes


def _sparse_slopes(inputs: np.ndarray, steps: np.ndarray, lags: dict[int, int]) -> np.ndarray:
    """Explain each column's steps by as few columns and actions as will do.

    A dense fit would not: in a demonstration the action is itself a function of the state.
    """
    unit = np.eye(inputs.shape[1])
    last_steps = [unit[source] - unit[copy] for copy, source in lags.items()]
    terms = np.vstack((unit[::-1], *last_steps))  # the actions first, so that they win ties
    table = np.hstack((inputs @ terms.T, steps))
    used = np.append(varying(table[:, : len(terms)]), np.ones(steps.shape[1], bool))
    table -= table.mean(axis=0)
    halves = [(half.T @ half)[used][:, used] for half in np.array_split(table, 2)]
    terms, scales = terms[used[: len(terms)]], np.ones(used.sum())
    scales[: len(terms)] = np.sqrt((halves[0] + halves[1]).diagonal()[: len(terms)] / len(table))
    terms /= scales[: len(terms), None]
    halves = [half / np.outer(scales, scales) for half in halves]
    size, total, slopes = len(terms), halves[0] + halves[1], np.zeros((steps.shape[1], len(unit)))
    dense = np.linalg.lstsq(total[:size, :size], total[:size, size:], 1e-13)[0]
    explained = (dense * total[:size, size:]).sum(axis=0)  # no fewer terms can explain more
    for column in np.flatnonzero(explained > _EXPLAINED * total.diagonal()[size:]):
        kept = np.ix_(*[[*range(size), size + column]] * 2)
        slopes[column] = _sparse_fit([half[kept] for half in halves]) @ terms
    return slopes


def _sparse_fit(halves: list[np.ndarray]) -> np.ndarray:
    """Add the term that helps most, in turn, and keep as many as each half confirms of the other.

    `halves` are the moments of the terms, followed by one column's steps.
    """
    total, chosen = halves[0] + halves[1], list[int]()
    size = len(total) - 1

    def solve(moments: np.ndarray, terms: list[int]) -> np.ndarray:
        weights = np.zeros(size)
        weights[terms] = np.linalg.lstsq(moments[terms][:, terms], moments[terms, -1], 1e-10)[0]
        return weights

    left, errors = total.copy(), [total[-1, -1]]
    while len(chosen) < min(size, _MOST_TERMS) and left[-1, -1] > 1e-10 * total[-1, -1]:
        fresh = left.diagonal()[:-1] > 1e-8 * total.diagonal()[:-1]
        if not fresh.any():
            break
        gains = left[-1, :-1] ** 2 / np.where(fresh, left.diagonal()[:-1], np.inf)
        term = int(np.argmax(gains >= (1 - 1e-9) * gains.max()))
        chosen.append(term)
        left -= np.outer(left[term], left[term]) / left[term, term]
    if left[-1, -1] >= (1 - _EXPLAINED) * total[-1, -1]:  # held out, it could only do worse
        return np.zeros(size)
    for count in range(1, len(chosen) + 1):
        residuals = [np.append(solve(half, chosen[:count]), -1.0) for half in halves]
        errors.append(sum(abs(r @ half @ r) for r, half in zip(residuals, halves[::-1])))
    if min(errors) >= (1 - _EXPLAINED) * errors[0]:
        return np.zeros(size)
    return solve(total, chosen[: np.argmax(np.array(errors) <= _ADEQUATE * min(errors))])


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _PIECES)).astype(int)]
