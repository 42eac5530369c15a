"""The default recipes for plain matrices, of which nothing is known but the numbers."""

import numpy as np

from bc_policy.control.policy import Layer, Policy
from bc_policy.data.episode import Matrices
from bc_policy.errors import listing
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.ridge import FOLDS, ridge_path

_L2S = np.logspace(1, -9, 21).tolist()
_MLP_STEPS = 3000
_PROBE_ROWS = 5000


def fit_plain(data: Matrices, options: Options) -> Fit:
    copies = _copied_velocities(data)
    centre, gain = data.states.mean(axis=0), _input_gains(data.states)
    gain[copies] = 0.0
    inputs = (data.states - centre) * gain
    offset = data.actions.mean(axis=0)
    targets = data.actions - offset
    recipe = _fit_ridge if options.model == "ridge" else _fit_mlp
    fit = recipe(inputs, targets, _folds(data), options)

    weights, bias = fit.layers[0]
    fit.layers[0] = weights * gain, bias - (weights * gain) @ centre
    fit.layers[-1] = fit.layers[-1][0], fit.layers[-1][1] + offset
    if copies:
        fit.notes.append(
            f"State columns {listing(copies)} (counting from 0) are ignored. They are velocities "
            "that repeat the action, and a policy that copies them never starts from rest."
        )
    return fit


def _input_gains(states: np.ndarray) -> np.ndarray:
    """Standardise, but never magnify a column that barely varies to the size of the others."""
    spread = states.std(axis=0)
    varies = np.ptp(states, axis=0) > 0
    if not varies.any():
        return np.zeros_like(spread)
    return varies / np.maximum(spread, np.percentile(spread[varies], 75))


def _copied_velocities(data: Matrices) -> list[int]:
    """Columns that are another column's rate of change, and also nearly equal to an action."""
    rows = np.setdiff1d(np.arange(min(data.frames, _PROBE_ROWS)), data.episode_ends - 1)
    if len(rows) < 20:
        return []
    now, after, actions = data.states[rows], data.states[rows + 1], data.actions[rows]

    def unit(columns: np.ndarray) -> np.ndarray:
        return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)

    is_rate = (unit(after).T @ unit(after - now) > 0.95) & ~np.eye(now.shape[1], dtype=bool)
    power = (actions**2).sum(axis=0)
    apart = (now**2).sum(axis=0)[:, None] - 2 * now.T @ actions + power
    return np.flatnonzero(is_rate.any(axis=1) & (apart < 0.2 * power).any(axis=1)).tolist()


def _folds(data: Matrices) -> list[slice]:
    """Runs of whole episodes; or of rows, where there is only one episode."""
    ends = data.episode_ends if len(data.episode_ends) > 1 else np.arange(1, data.frames + 1)
    cuts = [int(part[-1]) for part in np.array_split(ends, min(FOLDS, len(ends)))]
    return [slice(start, end) for start, end in zip([0, *cuts], cuts)]


def _fit_ridge(
    inputs: np.ndarray, targets: np.ndarray, folds: list[slice], options: Options
) -> Fit:
    """Choose λ by cross-validation. One pass over the rows gives all the sums that it needs."""
    width = inputs.shape[1]
    sums = []
    for fold in folds:
        rows = np.hstack((inputs[fold], targets[fold], np.ones((fold.stop - fold.start, 1))))
        sums.append(rows.T @ rows)
    total = np.sum(sums, axis=0)

    def solve(moments: np.ndarray, l2s: list[float]) -> list[Layer]:
        mean = moments[-1, :-1] / moments[-1, -1]
        covariance = moments[:width, :-1] / moments[-1, -1] - np.outer(mean[:width], mean)
        path = ridge_path(covariance[:, :width], covariance[:, width:], l2s)
        return [(weights, mean[width:] - weights @ mean[:width]) for weights in path]

    l2s = _L2S if options.l2 is None else [options.l2]
    if len(folds) < 2:
        return Fit(solve(total, l2s[:1]), {"l2": l2s[0]})
    errors = np.zeros(len(l2s))
    for held_out in sums:
        for index, (weights, bias) in enumerate(solve(total - held_out, l2s)):
            residual = np.column_stack((weights, -np.eye(len(bias)), bias))
            errors[index] += max((residual @ held_out * residual).sum(), 0.0) / targets.size
    best = int(errors.argmin())
    return Fit(solve(total, [l2s[best]]), {"l2": l2s[best], "validation_mse": float(errors[best])})


def _fit_mlp(inputs: np.ndarray, targets: np.ndarray, folds: list[slice], options: Options) -> Fit:
    """Measure the error on the last fold with a network that never saw it, then train on all."""
    from bc_policy.learn.mlp import Recipe, train_mlp

    scale = float(targets.std()) or 1.0
    recipe = Recipe(_MLP_STEPS, options.l2 or 0.0)

    def train(rows: slice) -> list[Layer]:
        *hidden, (weights, bias) = train_mlp(
            inputs[rows], targets[rows] / scale, recipe, options.seed, options.track
        )
        return [*hidden, (weights * scale, bias * scale)]

    summary = {"l2": recipe.weight_decay}
    if len(folds) > 1:
        trial = Policy("mlp", train(slice(folds[-1].start)))
        summary["validation_mse"] = float(
            np.mean((trial(inputs[folds[-1]]) - targets[folds[-1]]) ** 2)
        )
    return Fit(train(slice(None)), summary)
