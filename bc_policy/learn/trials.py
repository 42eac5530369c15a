"""Tries candidates for plain matrices on episodes that they were not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices
from bc_policy.learn.columns import is_motion, restarts
from bc_policy.learn.fit import Fit
from bc_policy.learn.fitted_dynamics import Dynamics
from bc_policy.learn.ridge import FOLDS

Fold = tuple[Matrices, Matrices]  # the rows to train on, and those held out

_MOST_ROWS = 20_000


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

    @cached_property
    def folds(self) -> list[Fold]:
        """Each run of whole episodes in turn is held out."""
        data, episodes = self.data, self.data.episodes
        runs = np.array_split(np.arange(len(episodes)), min(FOLDS, len(episodes)))
        return [
            (_rows(data, episodes[:first] + episodes[last:]), _rows(data, episodes[first:last]))
            for first, last in ((run[0], run[-1] + 1) for run in runs)
        ]

    def marks(self, networks: Sequence[Network]) -> tuple[float, np.ndarray, float | None]:
        """A trial's score, squares and radius, from a network for each of the last folds."""
        pairs = list(zip(networks, [held for _, held in self.folds[-len(networks) :]]))
        squares = np.vstack([errors(*pair) ** 2 for pair in pairs]).mean(axis=0)
        if self.dynamics is None or networks[0].memory:
            return float(np.sqrt(squares.mean())), squares, None
        drift = np.mean([self.dynamics.drift(*pair) for pair in pairs])
        return float(drift), squares, self.radius(networks[-1])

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
        return Trial(model, title, train, *self.marks([train(self.folds[-1][0]).network]))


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
    if len(ends) == 1 and is_motion(data):
        cuts = restarts(data.states)
        ends = np.append(cuts, ends) if len(cuts) < data.frames / 10 else ends
    if len(ends) == 1:
        ends = np.unique(np.linspace(0, data.frames, FOLDS + 1).astype(int))[1:]
    count = int(np.clip(len(ends) * _MOST_ROWS // data.frames, min(FOLDS, len(ends)), len(ends)))
    kept = np.linspace(0, len(ends) - 1, count).round().astype(int)
    starts, ends = np.append(0, ends)[kept], ends[kept]
    if data.frames > _MOST_ROWS:
        starts = np.maximum(starts, ends - _MOST_ROWS // FOLDS)
    return _rows(data, [slice(*part) for part in zip(starts, ends)])


def _rows(data: Matrices, episodes: list[slice]) -> Matrices:
    rows = np.concatenate([np.arange(episode.start, episode.stop) for episode in episodes])
    ends = np.cumsum([episode.stop - episode.start for episode in episodes])
    return Matrices(data.states[rows], data.actions[rows], ends)
