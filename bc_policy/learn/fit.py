"""What every recipe takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from bc_policy.control.network import Network
from bc_policy.learn import AUTO, CLOSED_FORM
from bc_policy.learn.moments import Moments

# Wraps a loop to show its progress, given the steps and a description.
Track = Callable[[range, str], Iterable[int]]


def has_torch() -> bool:
    return find_spec("torch") is not None


@dataclass(frozen=True)
class Options:
    """`l2` is ridge's λ or the network's weight decay; None leaves it to the recipe."""

    model: str
    l2: float | None
    seed: int
    track: Track

    def models(self, *choices: str) -> list[str]:
        """The model that was asked for, or else those of a recipe's choices that can be trained."""
        if self.model != AUTO:
            return [self.model]
        return [model for model in choices if model in CLOSED_FORM or has_torch()]


@dataclass(frozen=True)
class Recipe:
    """How a network is trained."""

    steps: int
    weight_decay: float = 0.0  # Adam's: added to the gradient
    anneal: bool = True
    biases: bool = True
    rate: float = 1e-3  # with annealing, the mean over the run
    batch: int = 256
    width: int = 128  # of an MLP


@dataclass
class Fit:
    """`details` are the curves and columns that `inspect` shows, and `train` does not print."""

    network: Network
    summary: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    moments: Moments | None = None  # of the states and the actions, where they are at hand
    squares: np.ndarray | None = None  # likewise, each output's mean squared error in training
