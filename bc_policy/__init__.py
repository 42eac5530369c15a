"""Teach a robot arm by demonstration.

The names below load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bc_policy.errors import InputError

if TYPE_CHECKING:
    from bc_policy.control.plugins import feature
    from bc_policy.control.policy_file import load_policy, save_policy
    from bc_policy.data.sources import load_dataset
    from bc_policy.learn.training import train
    from bc_policy.sim.simulation import Simulation

__all__ = [
    "InputError",
    "Simulation",
    "feature",
    "load_dataset",
    "load_policy",
    "save_policy",
    "train",
]

_MODULES = {
    "Simulation": "sim.simulation",
    "feature": "control.plugins",
    "load_policy": "control.policy_file",
    "save_policy": "control.policy_file",
    "load_dataset": "data.sources",
    "train": "learn.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
