"""The textbook recipes, exactly: raw states, every row, and nothing held out."""

import numpy as np

from bc_policy.control.network import Network
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.ridge import textbook_ridge

_L2 = {"ridge": 1e-3, "mlp": 1e-4}


def fit_textbook(states: np.ndarray, actions: np.ndarray, options: Options) -> Fit:
    l2 = _L2[options.model] if options.l2 is None else options.l2
    if options.model == "ridge":
        return Fit(Network([textbook_ridge(states, actions, l2)]), {"l2": l2})
    from bc_policy.learn.mlp import textbook_recipe, train_mlp

    recipe = textbook_recipe(len(states), l2)
    network, losses = train_mlp(states, actions, recipe, options.seed, options.track)
    return Fit(network, {"l2": l2}, details={"loss_curve": losses.tolist()})
