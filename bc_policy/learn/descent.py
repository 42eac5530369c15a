"""The one gradient-descent loop, which every network is trained by."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch.optim.adam import adam

from bc_policy.control.network import Layer
from bc_policy.learn.fit import Recipe, Track
from bc_policy.learn.ranks import ranks, summed

_CURVE_POINTS = 100


def device() -> str:
    if not torch.cuda.is_available():
        return "cpu"
    return f"cuda:{ranks().own_on_this_machine % torch.cuda.device_count()}"


def tensor(array: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device())


def array(values: torch.Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()


def layers_of(module: torch.nn.Module) -> list[Layer]:
    return [
        (array(part.weight), np.zeros(part.out_features) if part.bias is None else array(part.bias))
        for part in module.modules()
        if isinstance(part, torch.nn.Linear)
    ]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw weights from a seed, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descend(
    parameters: Iterable[torch.nn.Parameter],
    loss_of: Callable[[torch.Tensor], torch.Tensor],
    samples: int,
    recipe: Recipe,
    seed: int,
    track: Track,
) -> np.ndarray:
    """Minimise a loss with Adam. `loss_of` is given the numbers of a batch of samples.

    It is their mean loss. Under `torchrun`, each process is given its share of each batch.
    Returns the loss curve: rows of a step, and the mean loss since the row before.
    """
    parameters, own = list(parameters), ranks()
    # The function, since the optimiser's class takes over a second to import torch's compiler.
    first, second = ([torch.zeros_like(part) for part in parameters] for _ in range(2))
    counts = [torch.zeros((), device=part.device) for part in parameters]
    usual = partial(adam, fused=True, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False)

    def update(gradients: Iterable[torch.Tensor], rate: float) -> None:
        dense = [part.contiguous() for part in gradients]
        usual(
            [*parameters],
            dense,
            first,
            second,
            [],
            counts,
            lr=rate,
            weight_decay=recipe.weight_decay,
            maximize=False,
        )

    losses = torch.empty(recipe.steps, device=device())
    steps = track(range(recipe.steps), "Training")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # at this size more threads gain little, and stall on a busy machine
    try:
        for step, rows in zip(steps, _batches(samples, recipe.batch, seed)):
            share = 1 + recipe.anneal * math.cos(math.pi * step / recipe.steps)
            if own.size > 1:
                losses[step], gradients = _shared(parameters, loss_of, rows, own.share)
            else:
                loss = loss_of(rows)
                losses[step], gradients = loss.detach(), torch.autograd.grad(loss, parameters)
            with torch.no_grad():
                update(gradients, recipe.rate * share)
    finally:
        torch.set_num_threads(threads)
    parts = np.array_split(array(losses), min(_CURVE_POINTS, recipe.steps))
    return np.column_stack((np.cumsum([*map(len, parts)]), [*map(np.mean, parts)]))


def _shared(
    parameters: list[torch.nn.Parameter],
    loss_of: Callable[[torch.Tensor], torch.Tensor],
    rows: torch.Tensor,
    share: slice,
) -> tuple[torch.Tensor, tuple[torch.Tensor, ...]]:
    """The loss and the gradients of the whole batch."""
    own = rows[share]
    loss = loss_of(own if len(own) else rows) * (len(own) / len(rows))
    gradients = torch.autograd.grad(loss, parameters)
    flat = summed(torch.cat([part.flatten() for part in (*gradients, loss.detach())]))
    parts = flat[:-1].split([parameter.numel() for parameter in parameters])
    return flat[-1], tuple(map(torch.Tensor.view_as, parts, parameters))


def _batches(samples: int, size: int, seed: int) -> Iterator[torch.Tensor]:
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(samples, generator=generator).to(device()).split(size)
