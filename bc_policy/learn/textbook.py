"""The textbook recipes, exactly: raw states, every row, and nothing held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bc_policy.control.network import Network
from bc_policy.large import blocks
from bc_policy.learn import DEFORMABLE, TEXTBOOK
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.moments import Moments

MLP_INPUTS = 128  # an encoder fills the state up to about this many numbers


class _Preset(NamedTuple):
    l2: dict[str, float]
    biased: bool  # the linear policy
    batch: int
    width: int


_PRESETS = {
    TEXTBOOK: _Preset({"ridge": 1e-3, "mlp": 1e-4}, True, 256, 128),
    DEFORMABLE: _Preset({"ridge": 0.0, "mlp": 0.0}, False, 64, 256),
}


def textbook_recipe(preset: str, rows: int, l2: float | None) -> Recipe:
    """Fifty epochs at a constant learning rate."""
    usual, _, batch, width = _PRESETS[preset]
    recipe = Recipe(50 * -(-rows // batch), usual["mlp"], False, batch=batch, width=width)
    return recipe if l2 is None else replace(recipe, weight_decay=l2)


def fit_textbook(states: np.ndarray, actions: np.ndarray, preset: str, options: Options) -> Fit:
    l2 = _PRESETS[preset].l2[options.model] if options.l2 is None else options.l2
    if options.model == "ridge":
        moments, biased = Moments.of(states, actions), _PRESETS[preset].biased
        solution = _ridge(moments, l2, biased) if l2 else _least_squares(states, actions, biased)
        layer = np.ascontiguousarray(solution[:-1].T), solution[-1]
        return Fit(Network([layer]), {"l2": l2}, moments=moments)
    from bc_policy.learn.mlp import train_mlp

    recipe = textbook_recipe(preset, len(states), l2)
    network, losses = train_mlp(states, actions, recipe, options.seed, options.track)
    return Fit(network, {"l2": l2}, details={"loss_curve": losses.tolist()})


def _ridge(moments: Moments, l2: float, biased: bool) -> np.ndarray:
    """Solve `(ΦᵀΦ + NλI)·X = ΦᵀA` for `Φ = [s, 1]`: no scaling, and the bias penalised."""
    unshift = np.eye(len(moments.origin) + 1)
    unshift[:, -1] = np.append(moments.origin, biased)
    raw = unshift @ moments.sums[0] @ unshift.T / moments.sums[0, -1, -1]
    phi = np.append(np.arange(moments.width), -1)
    return np.linalg.solve(
        raw[np.ix_(phi, phi)] + l2 * np.eye(len(phi)), raw[phi, moments.width : -1]
    )


def _least_squares(states: np.ndarray, actions: np.ndarray, biased: bool) -> np.ndarray:
    """By QR, a block at a time: without λ, the normal equations would lose half the digits."""
    size, reduced = states.shape[1] + 1, list[np.ndarray]()
    for rows in blocks(slice(0, len(states)), 2**14, states, actions):
        ones = np.full(rows.stop - rows.start, float(biased))
        block = np.column_stack((states[rows], ones, actions[rows]))
        reduced = [np.asarray(np.linalg.qr(np.vstack((*reduced, block)), mode="r"))]
    negligible = np.finfo(float).eps * len(states)
    return np.linalg.lstsq(reduced[0][:, :size], reduced[0][:, size:], rcond=negligible)[0]
