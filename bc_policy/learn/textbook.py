"""The textbook recipes, exactly: raw states, every row, and nothing held out."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bc_policy.control.network import Network
from bc_policy.learn import DEFORMABLE, TEXTBOOK
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.ridge import textbook_ridge

if TYPE_CHECKING:
    from bc_policy.learn.descent import Recipe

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


def textbook_recipe(preset: str, rows: int, l2: float | None) -> "Recipe":
    """Fifty epochs at a constant learning rate."""
    from bc_policy.learn.descent import Recipe

    usual, _, batch, width = _PRESETS[preset]
    recipe = Recipe(50 * -(-rows // batch), usual["mlp"], False, batch=batch, width=width)
    return recipe if l2 is None else replace(recipe, weight_decay=l2)


def fit_textbook(states: np.ndarray, actions: np.ndarray, preset: str, options: Options) -> Fit:
    l2 = _PRESETS[preset].l2[options.model] if options.l2 is None else options.l2
    if options.model == "ridge":
        layer = textbook_ridge(states, actions, l2, _PRESETS[preset].biased)
        return Fit(Network([layer]), {"l2": l2})
    from bc_policy.learn.mlp import train_mlp

    recipe = textbook_recipe(preset, len(states), l2)
    network, losses = train_mlp(states, actions, recipe, options.seed, options.track)
    return Fit(network, {"l2": l2}, details={"loss_curve": losses.tolist()})
