"""The candidates for plain matrices, each trained without some episodes and tried on those."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bc_policy.control.network import Network
from bc_policy.control.setting import NOTHING
from bc_policy.data.episode import Matrices
from bc_policy.learn import AUTO
from bc_policy.learn.columns import Points
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.models import closed_form, fit_model
from bc_policy.learn.moments import Moments
from bc_policy.learn.trials import Judge, Trial, errors, winner

PHASES = "phases"
_L2S = np.logspace(1, -9, 21).tolist()
_WAVE_L2S = np.logspace(0, -8, 9).tolist()
_WAVE_ROWS = 100_000
_STEPS, _PHASES_STEPS = 3000, 800
_MLP_RATE, _MLP_BATCH, _LARGEST_BATCH = 2e-3, 64, 256
_PHASES_LEAD = 0.5  # it is better in scenes far from the demonstrations, which replays do not show
_ROWS_A_RUN, _LONGEST = 40_000, 10  # so many more rows earn another run of steps, up to ten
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
    whole: Moments  # of all the data, of which the judge may only have a sample
    options: Options
    centre: np.ndarray
    gain: np.ndarray

    def ridge(self) -> Trial:
        """At its best λ. That is chosen on every fold, but models are compared on the last."""
        judge, l2s = self.judge, _L2S if self.options.l2 is None else [self.options.l2]
        weights, biases = judge.moments.others().ridge(l2s, self.gain)
        squares = judge.moments.squares(weights, biases)
        last = [Network([layer]) for layer in zip(weights[-1], biases[-1])]
        if judge.dynamics:
            laws = [partial(_affine, *layers) for layers in zip(weights, biases)]
            drifts = [*map(judge.dynamics.drift, laws, judge.folds)]
            scores, last_scores = np.mean(drifts, axis=0), drifts[-1]
        else:
            held = judge.moments.with_sums(judge.moments.sums[-1:])
            scores = np.sqrt(squares.mean(axis=1))
            last_scores = np.sqrt(held.squares(weights[-1:], biases[-1:]).mean(axis=1))

        def train(index: int, data: Matrices) -> Fit:
            path = self.whole.ridge(l2s, self.gain)
            curve = np.column_stack((l2s, self.whole.squares(*path).mean(1), squares.mean(1)))
            network = Network([(path[0][0, index].copy(), path[1][0, index])])
            return Fit(network, {"l2": l2s[index]}, details={"l2_curve": curve.tolist()})

        trials = [
            Trial("ridge", "ridge", partial(train, index), *marks, judge.radius(last[index]), 1.0)
            for index, marks in enumerate(zip(scores.tolist(), squares))
        ]
        best = winner(trials)
        return replace(best, score=float(last_scores[trials.index(best)]), lead=Trial.lead)

    def fourier(self, width: float) -> Trial:
        """Ridge at its best λ, on Fourier features of a kernel this wide."""
        judge, l2s = self.judge, _WAVE_L2S if self.options.l2 is None else [self.options.l2]
        marks = [*map(judge.marks, self._path(judge.taught, l2s, width))]

        def train(index: int, data: Matrices) -> Fit:
            path = self._path(data, l2s, width)
            fitted = [float(np.mean(errors(each, judge.data) ** 2)) for each in path]
            curve = np.column_stack((l2s, fitted, [squares.mean() for _, squares, _ in marks]))
            return Fit(path[index], {"l2": l2s[index]}, details={"l2_curve": curve.tolist()})

        title = "ridge on Fourier features"
        trials = [Trial("fourier", title, partial(train, i), *m, 1.0) for i, m in enumerate(marks)]
        return replace(winner(trials), lead=Trial.lead)

    def curved(self) -> bool:
        """Whether Fourier features predict some of what an affine fit leaves over."""
        parts = self.judge.taught, self.judge.folds[-1]
        (affine,) = self._path(parts[0], _L2S[-1:], None)
        kept, held = (replace(part, actions=errors(affine, part)) for part in parts)
        left = min(np.mean(errors(each, held) ** 2) for each in self._path(kept, _WAVE_L2S, 1.0))
        return bool(left < 0.98 * np.mean(held.actions**2))

    def network(self, model: str, short: bool = False, points: Points | None = None) -> Trial:
        """A network that is trained by gradient descent. Only `PHASES` needs the points.

        One that was asked for has no rival, so it is not tried before it is trained.
        """
        steps = (_PHASES_STEPS if model == PHASES else _STEPS) // (_SHORT if short else 1)

        def train(data: Matrices) -> Fit:
            if model == PHASES and points:
                from bc_policy.learn.phases import fit_phases

                return fit_phases(data, points, self.gain > 0, self.options, steps)
            offset = data.actions.mean(axis=0)
            scale = float((data.actions - offset).std()) or 1.0
            inputs, targets = self._inputs(data.states), (data.actions - offset) / scale
            runs = min(max(data.frames // _ROWS_A_RUN, 1), _LONGEST)
            recipe = Recipe(steps * runs)
            if model == "mlp":  # small batches take half the time, and do as well in closed loop
                batch = min(_MLP_BATCH * runs, _LARGEST_BATCH)
                recipe = replace(recipe, rate=_MLP_RATE, batch=batch)
            fit = fit_model(model, inputs, targets, data.episode_ends, self.options, recipe)
            if model == "mlp":
                fit.details["loss_curve"] = [
                    [n, x * scale**2] for n, x in fit.details["loss_curve"]
                ]
            return replace(fit, network=self._of_states(fit.network).rescaled(scale, offset))

        if self.options.model != AUTO:
            return Trial(model, _TITLES[model], train, 0.0, NOTHING, None)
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


def _affine(weights: np.ndarray, biases: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Many laws at once, each on its own rows of states."""
    return states @ weights.swapaxes(1, 2) + biases[:, None]
