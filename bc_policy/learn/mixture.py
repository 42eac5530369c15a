"""Trains an MLP by the likelihood of a mixture of Gaussians, with a fitted σ for each output.

Squared error averages two ways round an obstacle into one that hits it. A mixture keeps both.
"""

import math

import numpy as np
import torch

from bc_policy.control.network import Network
from bc_policy.learn.descent import descend, device, layers_of, seeded, tensor
from bc_policy.learn.fit import Recipe, Track
from bc_policy.learn.mlp import stack

_LEAST_SIGMA = 0.02  # of targets whose spread is 1; without a floor, one output takes all the care
_FIRST_SIGMA = 0.5
_MODE_SPREAD = 0.5  # modes that start alike stay alike


def train_mixture(
    inputs: np.ndarray, targets: np.ndarray, modes: int, recipe: Recipe, seed: int, track: Track
) -> tuple[Network, np.ndarray]:
    """One mode is a plain Gaussian. Also returns the curve of the negative log-likelihood."""
    x, y = tensor(inputs), tensor(targets)
    size, scores = y.shape[1], modes * (modes > 1)
    with seeded(seed):
        network = stack(x.shape[1], modes * size + scores)
        apart = _MODE_SPREAD * torch.randn(modes * size + scores)
    list(network.parameters())[-1].data[: modes * size] += apart[: modes * size].to(device())
    spread = torch.nn.Parameter(torch.full((size,), math.log(_FIRST_SIGMA), device=device()))

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        results, sigma = network(x[rows]), spread.exp() + _LEAST_SIGMA
        means = results[:, : modes * size].reshape(-1, modes, size)
        densities = -(((means - y[rows, None]) / sigma).square() / 2 + sigma.log()).sum(dim=2)
        if scores:
            densities = densities + results[:, -scores:].log_softmax(dim=1)
        return -densities.logsumexp(dim=1).mean() / size + math.log(math.tau) / 2

    losses = descend([*network.parameters(), spread], loss_of, len(x), recipe, seed, track)
    return Network(layers_of(network), modes=modes), losses
