"""Fits any one model to inputs and targets that are already centred, with spreads of about 1."""

import math
from dataclasses import replace

import numpy as np

from bc_policy.control.network import COSINE, RELU, Network
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.moments import Moments

_L2 = 1e-4
_WAVES = 512
_MODES = {"gaussian": 1, "mixture": 4}
_STEPS_AN_EPISODE_STEP = 8  # a recurrent step sees whole episodes, and costs that many others


def fit_model(
    name: str,
    inputs: np.ndarray,
    targets: np.ndarray,
    ends: np.ndarray,
    options: Options,
    recipe: Recipe,
) -> Fit:
    """`ends` is the exclusive end row of each episode. `recipe` is for a network."""
    if name in ("ridge", "fourier"):
        l2 = _L2 if options.l2 is None else options.l2
        width = 1.0 if name == "fourier" else None
        return Fit(closed_form(inputs, targets, [l2], width, options.seed)[0], {"l2": l2})

    steps = recipe.steps // (_STEPS_AN_EPISODE_STEP if name == "recurrent" else 1)
    how = replace(recipe, steps=steps, weight_decay=options.l2 or 0.0), options.seed, options.track
    if name == "recurrent":
        from bc_policy.learn.recurrent import train_recurrent

        network, losses = train_recurrent(inputs, targets, ends, *how)
    elif name in _MODES:
        from bc_policy.learn.mixture import train_mixture

        network, losses = train_mixture(inputs, targets, _MODES[name], *how)
    else:
        from bc_policy.learn.mlp import train_mlp

        network, losses = train_mlp(inputs, targets, *how)
    summary = {"l2": how[0].weight_decay, "steps": steps}
    return Fit(network, summary, details={"loss_curve": losses.tolist()})


def closed_form(
    inputs: np.ndarray, targets: np.ndarray, l2s: list[float], width: float | None, seed: int
) -> list[Network]:
    """Ridge for each λ: on the inputs, or on random Fourier features of a kernel this wide."""
    hidden = []
    if width is not None:
        rng, spread = np.random.default_rng(seed), math.sqrt(inputs.var(axis=0).sum()) or 1.0
        waves = rng.normal(0.0, 1 / (width * spread), (_WAVES, inputs.shape[1]))
        hidden = [(waves, rng.uniform(0.0, math.tau, _WAVES))]

    def encode(rows: np.ndarray) -> np.ndarray:
        return np.cos(rows @ hidden[0][0].T + hidden[0][1]) if hidden else rows

    (weights,), (biases,) = Moments.of(inputs, targets, encode=encode).ridge(l2s)
    return [Network([*hidden, last], COSINE if hidden else RELU) for last in zip(weights, biases)]
