"""Trains a network of two ReLU layers with torch, and hands back its layers as arrays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from bc_policy.control.policy import Layer
from bc_policy.learn.fit import Track

_WIDTH = 128
_BATCH = 256
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Recipe:
    steps: int
    weight_decay: float = 0.0  # Adam's: added to the gradient
    anneal: bool = True
    biases: bool = True


def textbook_recipe(rows: int, weight_decay: float) -> Recipe:
    """Fifty epochs at a constant learning rate."""
    return Recipe(50 * math.ceil(rows / _BATCH), weight_decay, anneal=False)


def train_mlp(
    inputs: np.ndarray, targets: np.ndarray, recipe: Recipe, seed: int, track: Track
) -> tuple[list[Layer], np.ndarray]:
    """Minimise the mean squared error with Adam, on CUDA where there is one.

    Also returns the loss curve: rows of a step, and the mean loss since the row before.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y = (torch.as_tensor(a, dtype=torch.float32, device=device) for a in (inputs, targets))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        sizes = [x.shape[1], _WIDTH, _WIDTH, y.shape[1]]
        first, second, last = linears = [
            torch.nn.Linear(size, following, bias=recipe.biases)
            for size, following in pairwise(sizes)
        ]
    network = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last).to(device)
    optimiser = torch.optim.Adam(
        network.parameters(), lr=1e-3, weight_decay=recipe.weight_decay, fused=True
    )
    losses = torch.empty(recipe.steps, device=device)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # at this size more threads gain little, and stall on a busy machine
    try:
        for step, rows in zip(
            track(range(recipe.steps), "Training"), _batches(len(x), seed, device)
        ):
            if recipe.anneal:
                optimiser.param_groups[0]["lr"] = 1e-3 * (
                    1 + math.cos(math.pi * step / recipe.steps)
                )
            optimiser.zero_grad()
            loss = torch.nn.functional.mse_loss(network(x[rows]), y[rows])
            loss.backward()
            losses[step] = loss.detach()
            optimiser.step()
    finally:
        torch.set_num_threads(threads)
    layers = [
        (
            _array(layer.weight),
            _array(layer.bias) if recipe.biases else np.zeros(layer.out_features),
        )
        for layer in linears
    ]
    parts = np.array_split(_array(losses), min(_CURVE_POINTS, recipe.steps))
    return layers, np.column_stack((np.cumsum([*map(len, parts)]), [*map(np.mean, parts)]))


def _batches(rows: int, seed: int, device: str) -> Iterator[torch.Tensor]:
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(rows, generator=generator).to(device).split(_BATCH)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()
