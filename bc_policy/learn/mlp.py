"""Trains a network of two ReLU layers with torch, and hands back its layers as arrays."""

import numpy as np
import torch
from torch.nn import Linear, ReLU, Sequential

from bc_policy.control.network import Network
from bc_policy.learn.descent import descend, device, layers_of, seeded, tensor
from bc_policy.learn.fit import Recipe, Track


def stack(inputs: int, outputs: int, biases: bool = True, width: int = Recipe.width) -> Sequential:
    first, second = Linear(inputs, width, biases), Linear(width, width, biases)
    return Sequential(first, ReLU(), second, ReLU(), Linear(width, outputs, biases)).to(device())


def train_mlp(
    inputs: np.ndarray, targets: np.ndarray, recipe: Recipe, seed: int, track: Track
) -> tuple[Network, np.ndarray]:
    """Minimise the mean squared error. Also returns the loss curve."""
    x, y = tensor(inputs), tensor(targets)
    with seeded(seed):
        network = stack(x.shape[1], y.shape[1], recipe.biases, recipe.width)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(network(x[rows]), y[rows])

    losses = descend(network.parameters(), loss_of, len(x), recipe, seed, track)
    return Network(layers_of(network)), losses
