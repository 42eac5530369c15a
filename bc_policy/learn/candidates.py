"""The candidates for plain matrices, each trained without some episodes and tried on those."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices
from bc_policy.learn.columns import Points
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.models import STEPS, closed_form, fit_model
from bc_policy.learn.trials import Judge, Trial, errors, winner

PHASES = "phases"
_L2S = np.logspace(1, -9, 21).tolist()
_WAVE_L2S = np.logspace(0, -8, 9).tolist()
_WAVE_ROWS = 100_000
_STEPS = {PHASES: 800}
_PHASES_LEAD = 0.5  # it is better in scenes far from the demonstrations, which replays do not show
_SHORT = 4  # a short run has this many times fewer steps
_TITLES = {
    "mlp": "an MLP",
    "gaussian": "a Gaussian MLP",
    "mixture": "a mixture of Gaussians",
    "recurrent": "a recurrent network",
    PHASES: "a switch between linear laws",
}


@dataclass(frozen=True)
class Candidates:
    """They see each column less its `centre`, times its `gain`. A gain of 0 leaves it out."""

    judge: Judge
    options: Options
    centre: np.ndarray
    gain: np.ndarray

    def ridge(self, width: float | None = None) -> Trial:
        """At its best λ: on the columns, or on Fourier features of a kernel this wide."""
        l2s, folds = (_WAVE_L2S, self.judge.folds[-1:]) if width else (_L2S, self.judge.folds)
        l2s = l2s if self.options.l2 is None else [self.options.l2]
        paths = [self._path(kept, l2s, width) for kept, _ in folds]
        model = "fourier" if width else "ridge"
        title = "ridge on Fourier features" if width else "ridge"
        marks = [self.judge.marks(networks) for networks in zip(*paths)]

        def train(l2: float, data: Matrices) -> Fit:
            *path, network = self._path(data, [*l2s, l2], width)
            fitted = [float(np.mean(errors(each, self.judge.data) ** 2)) for each in path]
            held_out = [float(squares.mean()) for _, squares, _ in marks]
            curve = np.column_stack((l2s, fitted, held_out)).tolist()
            return Fit(network, {"l2": l2}, details={"l2_curve": curve})

        trials = [
            Trial(model, title, partial(train, l2), *mark, 1.0) for l2, mark in zip(l2s, marks)
        ]
        # λ is chosen on every fold, but models are compared on the last: networks try no other.
        best = winner(trials)
        score = self.judge.marks([paths[-1][trials.index(best)]])[0]
        return Trial(model, title, best.train, score, best.squares, best.radius)

    def curved(self) -> bool:
        """Whether Fourier features predict some of what an affine fit leaves over."""
        (affine,) = self._path(self.judge.folds[-1][0], _L2S[-1:], None)
        kept, held = (replace(part, actions=errors(affine, part)) for part in self.judge.folds[-1])
        left = min(np.mean(errors(each, held) ** 2) for each in self._path(kept, _WAVE_L2S, 1.0))
        return bool(left < 0.98 * np.mean(held.actions**2))

    def network(self, model: str, short: bool = False, points: Points | None = None) -> Trial:
        """A network that is trained by gradient descent. Only `PHASES` needs the points."""
        steps = _STEPS.get(model, STEPS) // (_SHORT if short else 1)

        def train(data: Matrices) -> Fit:
            if model == PHASES and points:
                from bc_policy.learn.phases import fit_phases

                return fit_phases(data, points, self.gain > 0, self.options, steps)
            offset = data.actions.mean(axis=0)
            scale = float((data.actions - offset).std()) or 1.0
            inputs, targets = self._inputs(data.states), (data.actions - offset) / scale
            fit = fit_model(model, inputs, targets, data.episode_ends, self.options, steps)
            if model == "mlp":
                fit.details["loss_curve"] = [
                    [n, x * scale**2] for n, x in fit.details["loss_curve"]
                ]
            return replace(fit, network=self._of_states(fit.network).rescaled(scale, offset))

        trial = self.judge.trial(model, f"{_TITLES[model]} ({steps} steps)", train)
        return replace(trial, lead=_PHASES_LEAD) if points and points.others else trial

    def _path(self, data: Matrices, l2s: list[float], width: float | None) -> list[Network]:
        rows = slice(None, None, 1 + data.frames // _WAVE_ROWS if width else 1)
        inputs, targets = self._inputs(data.states[rows]), data.actions[rows]
        path = closed_form(inputs, targets, l2s, width, self.options.seed)
        return [self._of_states(network) for network in path]

    def _inputs(self, states: np.ndarray) -> np.ndarray:
        inputs = states - self.centre
        inputs *= self.gain
        return inputs

    def _of_states(self, network: Network) -> Network:
        return network.after(np.diag(self.gain), self.centre)
