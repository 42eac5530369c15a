"""Tries candidates for plain matrices on episodes that they were not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices
from bc_policy.large import gathered
from bc_policy.learn.columns import is_motion, restarts
from bc_policy.learn.fit import Fit
from bc_policy.learn.fitted_dynamics import Dynamics
from bc_policy.learn.moments import Moments
from bc_policy.learn.ridge import FOLDS

_MOST_ROWS = 20_000
_SCANNED = 100_000  # rows, in which episodes without ends are looked for


@dataclass(eq=False)
class Trial:
    """A candidate, how it did on held-out rows, and the way to `train` it on any data.

    `score` is the drift in closed loop, or without dynamics the root mean square error.
    """

    model: str
    title: str
    train: Callable[[Matrices], Fit]
    score: float
    squares: np.ndarray  # the mean squared error of each output
    radius: float | None
    lead: float = 0.9  # another must bring the score down to this share to take its place

    @property
    def unstable(self) -> bool:
        return self.radius is not None and self.radius > 1


@dataclass(frozen=True)
class Judge:
    """Holds the episodes to try candidates on, and their dynamics if they have any."""

    data: Matrices
    dynamics: Dynamics | None
    moments: Moments  # of each fold

    @cached_property
    def folds(self) -> list[Matrices]:
        return [_part(self.data, rows) for rows in fold_rows(self.data)]

    @cached_property
    def taught(self) -> Matrices:
        """All but the last fold."""
        return _part(self.data, slice(0, self.data.frames - self.folds[-1].frames))

    def marks(self, network: Network) -> tuple[float, np.ndarray, float | None]:
        """A trial's score, squares and radius, on the last fold."""
        squares = np.mean(errors(network, self.folds[-1]) ** 2, axis=0)
        if self.dynamics is None or network.memory:
            return float(np.sqrt(squares.mean())), squares, None
        return float(self.dynamics.drift(network, self.folds[-1])), squares, self.radius(network)

    def radius(self, network: Network) -> float | None:
        if self.dynamics is None or network.memory:
            return None
        return self.dynamics.spectral_radius(network, self.data)

    def finish(self, trials: Sequence[Trial], data: Matrices) -> tuple[Trial, Fit]:
        """Train the winner on all the data. If that comes out unstable, it loses after all."""
        fits: dict[Trial, Fit] = {}
        while (best := winner(trials)) not in fits:
            fits[best] = best.train(data)
            best.radius = self.radius(fits[best].network)
        return best, fits[best]

    def trial(self, model: str, title: str, train: Callable[[Matrices], Fit]) -> Trial:
        """Train once, without the last fold."""
        return Trial(model, title, train, *self.marks(train(self.taught).network))


def fold_rows(data: Matrices) -> list[slice]:
    """Runs of whole episodes, each of which is held out in turn."""
    ends = data.episode_ends.tolist()
    count = min(FOLDS, len(ends))
    size, longer = divmod(len(ends), count)
    stops = [ends[fold * size + min(fold, longer) - 1] for fold in range(1, count + 1)]
    return [slice(*span) for span in zip([0, *stops], stops)]


def _part(data: Matrices, rows: slice) -> Matrices:
    ends = data.episode_ends - rows.start
    ends = ends[(ends > 0) & (ends <= rows.stop - rows.start)]
    return Matrices(data.states[rows], data.actions[rows], ends)


def winner(trials: Sequence[Trial]) -> Trial:
    """The first trial that no later one clearly beats. Any stable one beats any unstable one."""
    best, *rest = [trial for trial in trials if not trial.unstable] or trials
    for trial in rest:
        if trial.score < best.lead * best.score:
            best = trial
    return best


def errors(network: Network, data: Matrices) -> np.ndarray:
    """For each row, the network's action minus the recorded one."""
    outputs = []
    for episode in data.episodes if network.memory else [slice(None)]:
        network.reset()
        outputs.append(network(data.states[episode]))
    return np.vstack(outputs) - data.actions


def sample(data: Matrices) -> Matrices:
    """Few enough rows to try many candidates on, in whole episodes as far as they fit.

    Rows given as one episode are cut where they restart, or else into runs.
    """
    ends = data.episode_ends
    if len(ends) == 1 and is_motion(scanned := data.part(slice(_SCANNED))):
        data, ends, cuts = scanned, scanned.episode_ends, restarts(scanned.states)
        ends = np.append(cuts, ends) if len(cuts) < data.frames / 10 else ends
    if len(ends) == 1:
        ends = np.array(sorted({data.frames * part // FOLDS for part in range(FOLDS + 1)})[1:])
    if data.frames <= _MOST_ROWS:
        return replace(data, episode_ends=ends)
    count = int(np.clip(len(ends) * _MOST_ROWS // data.frames, min(FOLDS, len(ends)), len(ends)))
    kept = np.linspace(0, len(ends) - 1, count).round().astype(int)
    starts, ends = np.append(0, ends)[kept], ends[kept]
    starts = np.maximum(starts, ends - _MOST_ROWS // FOLDS)
    parts = [*map(slice, starts, ends)]
    states, actions = gathered(data.states, parts), gathered(data.actions, parts)
    return Matrices(states, actions, np.cumsum(ends - starts))
