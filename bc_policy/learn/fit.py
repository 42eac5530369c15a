"""What every recipe takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from bc_policy.control.network import Network

# Wraps a loop to show its progress, given the steps and a description.
Track = Callable[[range, str], Iterable[int]]


@dataclass(frozen=True)
class Options:
    """`l2` is ridge's λ or the network's weight decay; None leaves it to the recipe."""

    model: str
    l2: float | None
    seed: int
    track: Track


@dataclass
class Fit:
    """`details` are the curves and columns that `inspect` shows, and `train` does not print."""

    network: Network
    summary: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
