"""Policy gradients for a Gaussian policy whose mean is linear in its weights, and whose σ is 1.

Weights are groups × outputs × inputs. The groups are decisions that share their inputs.
"""

from typing import NamedTuple

import numpy as np

from bc_policy.learn.models import closed_form
from bc_policy.learn.reward import discounted

CLIP = 0.6
_TRACE = 0.9  # λ of the generalised advantage estimate
_CRITIC_L2 = 1e-3
_CRITIC_WIDTH = 1.0


class Decisions(NamedTuple):
    """A row for each: its inputs, the noise that was added to the mean, and what that gained."""

    inputs: np.ndarray
    noise: np.ndarray
    advantages: np.ndarray


def gradient(decisions: Decisions, change: np.ndarray, clip: float = np.inf) -> np.ndarray:
    """Of the summed advantages, for weights that differ by `change` from those that explored.

    With no change, it is REINFORCE's `Σ ∇log π · advantage`. With a `clip`, it is PPO's.
    """
    inputs, noise, advantages = decisions
    left = noise - np.einsum("gmd,nd->ngm", change, inputs, optimize=True)
    ratios = np.exp((noise**2 - left**2).sum(axis=2) / 2)
    free = np.sign(advantages)[:, None] * (ratios - 1) < clip
    weights = free * ratios * advantages[:, None]
    return np.einsum("ngm,nd->gmd", weights[..., None] * left, inputs, optimize=True)


def above_the_mean(rewards: list[np.ndarray], discount: float) -> list[np.ndarray]:
    """Each return, less the other runs' mean from the same step. The last reward is a tail."""
    table = np.zeros((len(rewards), max(map(len, rewards))))
    for row, own in zip(table, rewards):
        row[:] = own[-1]
        row[: len(own)] = discounted(own, discount)
    table = (table - table.mean(axis=0)) * len(table) / (len(table) - 1)
    return [row[: len(own) - 1] for row, own in zip(table, rewards)]


def above_the_critic(
    inputs: list[np.ndarray], rewards: list[np.ndarray], discount: float
) -> list[np.ndarray]:
    """Generalised advantages. Each half of the runs is judged by a critic fitted to the other."""
    scale = np.concatenate([own[:-1] for own in rewards]).std() or 1.0
    # The last reward tells the critic how far the task is from done, which the inputs may not.
    paid = [np.append(own[0], own[:-2]) for own in rewards]
    seen = [np.column_stack((x, 3 * last / scale)) for x, last in zip(inputs, paid)]
    standing = [last / (1 - discount) for last in paid]
    gains = [discounted(own, discount)[:-1] - base for own, base in zip(rewards, standing)]
    half, advantages = len(rewards) // 2, []
    for judged, fitted in ((slice(half), slice(half, None)), (slice(half, None), slice(half))):
        data = np.vstack(seen[fitted]), np.concatenate(gains[fitted])[:, None]
        (critic,) = closed_form(*data, [_CRITIC_L2], _CRITIC_WIDTH, seed=0)
        for x, own, base in zip(seen[judged], rewards[judged], standing[judged]):
            values = np.append(base + critic(x)[:, 0], own[-1])
            surprises = own[:-1] + discount * values[1:] - values[:-1]
            advantages.append(discounted(surprises, discount * _TRACE))
    return advantages
