"""Trains a GRU on whole episodes, with an MLP that sees both the input and the GRU's state."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from bc_policy.control.network import Network
from bc_policy.errors import InputError
from bc_policy.learn.descent import array, descend, device, layers_of, seeded, tensor
from bc_policy.learn.fit import Recipe, Track
from bc_policy.learn.mlp import stack

MAX_EPISODE_ROWS = 5000
_MEMORY = 32
_EPISODES_A_BATCH = 16
_RATE = 3e-3
_NOISE = 0.05  # on the scaled inputs: a memory of exact inputs learns each episode by heart
_KEEPING = 2.0  # the update gate's first bias, so that the state lasts from the start


def train_recurrent(
    inputs: np.ndarray,
    targets: np.ndarray,
    ends: np.ndarray,
    recipe: Recipe,
    seed: int,
    track: Track,
) -> tuple[Network, np.ndarray]:
    """`ends` is the exclusive end row of each episode. Also returns the loss curve."""
    lengths = np.diff(ends, prepend=0).tolist()
    if max(lengths) > MAX_EPISODE_ROWS:
        raise InputError(
            f"A recurrent policy learns episodes of up to {MAX_EPISODE_ROWS} rows, and one has "
            f"{max(lengths)}. Give the episodes' ends, or use fewer rows a second."
        )
    x, y, real = (
        pad_sequence(list(tensor(table).split(lengths)), batch_first=True)
        for table in (inputs, targets, np.ones((len(inputs), 1)))
    )
    with seeded(seed):
        gru = torch.nn.GRU(x.shape[2], _MEMORY, batch_first=True).to(device())
        head = stack(x.shape[2] + _MEMORY, y.shape[2])
    given, own, given_bias, own_bias = gru.parameters()
    own_bias.data[_MEMORY : 2 * _MEMORY] += _KEEPING
    noise = torch.Generator(device()).manual_seed(seed)

    def loss_of(episodes: torch.Tensor) -> torch.Tensor:
        # Drawn for the whole batch, so that it is the same however many processes share that.
        shape = _EPISODES_A_BATCH, *x.shape[1:]
        jitter = torch.randn(shape, generator=noise, device=device())
        seen = x[episodes] + _NOISE * jitter[episodes % _EPISODES_A_BATCH]
        errors = head(torch.cat((seen, gru(seen)[0]), dim=2)) - y[episodes]
        return (errors.square() * real[episodes]).mean() / real.mean()

    recipe = replace(recipe, rate=_RATE, batch=_EPISODES_A_BATCH)
    losses = descend([*gru.parameters(), *head.parameters()], loss_of, len(x), recipe, seed, track)
    memory = [(array(given), array(given_bias)), (array(own), array(own_bias))]
    return Network(layers_of(head), memory=memory), losses
