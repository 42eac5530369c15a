"""The default recipes for plain matrices, of which nothing is known but the numbers."""

import numpy as np

from bc_policy.control.network import Layer, Network
from bc_policy.data.episode import Matrices
from bc_policy.errors import listing
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.ridge import FOLDS, ridge_path

_L2S = np.logspace(1, -9, 21).tolist()
_MLP_STEPS = 3000
_PROBE_ROWS = 5000


def fit_plain(data: Matrices, options: Options) -> Fit:
    copies, folds = _copied_velocities(data), _folds(data)
    centre, offset = data.states.mean(axis=0), data.actions.mean(axis=0)
    states, targets = data.states - centre, data.actions - offset
    sums = [_moments(states[fold], targets[fold]) for fold in folds]

    # Standardising magnifies a column that barely varies, and its noise with it. So small columns
    # are left small, unless the held-out error shows that they are merely in small units.
    used = np.ptp(states, axis=0) > 0
    used[copies] = False
    spread = np.where(used, states.std(axis=0), np.inf)
    usual = np.percentile(spread[used], 75) if used.any() else 1.0
    l2 = options.l2 if options.model == "ridge" else None
    (fit, gain), (rival, rival_gain) = (
        (_fit_ridge(sums, gain, l2), gain) for gain in (1 / np.maximum(spread, usual), 1 / spread)
    )
    if (
        rival.summary.get("validation_mse", 1) < 0.8 * fit.summary.get("validation_mse", 0)
        or l2 == 0
    ):
        fit, gain = rival, rival_gain
    if options.model == "mlp":
        fit = _fit_mlp(states * gain, targets, folds, options)

    fit.network = fit.network.after(np.diag(gain), centre).rescaled(1.0, offset)
    if copies:
        fit.notes.append(
            f"State columns {listing(copies)} (counting from 0) are ignored. They are velocities "
            "that repeat the action, and a policy that copies them never starts from rest."
        )
    return fit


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


def _moments(states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    rows = np.hstack((states, targets, np.ones((len(states), 1))))
    return rows.T @ rows


def _fit_ridge(sums: list[np.ndarray], gain: np.ndarray, l2: float | None) -> Fit:
    """Fit on states times `gain`, and choose λ by cross-validation, from each fold's moments."""
    width = len(gain)
    scale = np.concatenate((gain, np.ones(len(sums[0]) - width)))
    sums = [moments * np.outer(scale, scale) for moments in sums]
    total = np.sum(sums, axis=0)

    def solve(moments: np.ndarray, l2s: list[float]) -> list[Layer]:
        mean = moments[-1, :-1] / moments[-1, -1]
        covariance = moments[:width, :-1] / moments[-1, -1] - np.outer(mean[:width], mean)
        path = ridge_path(covariance[:, :width], covariance[:, width:], l2s)
        return [(weights, mean[width:] - weights @ mean[:width]) for weights in path]

    l2s = _L2S if l2 is None else [l2]
    if len(sums) < 2:
        return Fit(Network(solve(total, l2s[:1])), {"l2": l2s[0]})

    def squares(fitted: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """For each λ and each output, what the tried rows add to the mean squared error."""
        residuals = [np.column_stack((w, -np.eye(len(b)), b)) for w, b in solve(fitted, l2s)]
        return np.array([(r @ tried * r).sum(axis=1) for r in residuals]).clip(0) / total[-1, -1]

    by_output = np.sum([squares(total - held_out, held_out) for held_out in sums], axis=0)
    errors = by_output.mean(axis=1)
    best = int(errors.argmin())
    details = {
        "validation_sigma": np.sqrt(by_output[best]).tolist(),
        "l2_curve": np.column_stack((l2s, squares(total, total).mean(axis=1), errors)).tolist(),
    }
    summary = {"l2": l2s[best], "validation_mse": float(errors[best])}
    return Fit(Network(solve(total, [l2s[best]])), summary, details=details)


def _fit_mlp(inputs: np.ndarray, targets: np.ndarray, folds: list[slice], options: Options) -> Fit:
    """Train on all, and measure the last fold's error with a network that never saw it."""
    from bc_policy.learn.descent import Recipe
    from bc_policy.learn.mlp import train_mlp

    scale = float(targets.std()) or 1.0
    recipe = Recipe(_MLP_STEPS, options.l2 or 0.0)

    def train(rows: slice) -> Fit:
        network, losses = train_mlp(
            inputs[rows], targets[rows] / scale, recipe, options.seed, options.track
        )
        details = {"loss_curve": (losses * (1, scale**2)).tolist()}
        return Fit(network.rescaled(scale), {"l2": recipe.weight_decay}, details=details)

    fit = train(slice(None))
    if len(folds) > 1:
        trial = train(slice(folds[-1].start)).network
        squares = (trial(inputs[folds[-1]]) - targets[folds[-1]]) ** 2
        fit.summary["validation_mse"] = float(squares.mean())
        fit.details["validation_sigma"] = np.sqrt(squares.mean(axis=0)).tolist()
    return fit
