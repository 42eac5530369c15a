"""Shares work among the processes that `torchrun` starts. Without it, there is one."""

import atexit
import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    import torch

    from bc_policy.control.policy import Policy

T = TypeVar("T")


class Ranks(NamedTuple):
    own: int = 0
    size: int = 1
    on_this_machine: int = 1
    own_on_this_machine: int = 0

    @property
    def share(self) -> slice:
        return slice(self.own, None, self.size)


def ranks() -> Ranks:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return Ranks()
    names = ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "LOCAL_RANK")
    return Ranks(*(int(os.environ[name]) for name in names))


@cache
def _group() -> Any:
    """Gloo, unlike NCCL, also serves processes that share a GPU or have none."""
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo")
        atexit.register(distributed.destroy_process_group)
    return distributed


def summed(values: "torch.Tensor") -> "torch.Tensor":
    if ranks().size > 1:
        _group().all_reduce(values)
    return values


def from_each(value: T) -> list[T]:
    """Every process's value, in the order of their ranks."""
    values = [value] * ranks().size
    if len(values) > 1:
        _group().all_gather_object(values, value)
    return values


def save_once(policy: "Policy", path: Path) -> None:
    """Every process has the same policy, and the first writes it."""
    from bc_policy.control.policy_file import save_policy

    if ranks().own == 0:
        save_policy(policy, path)


def on_all_ranks(
    run: Callable[[range], Iterable[T]],
    numbers: range,
    watch: Callable[[range], Iterable[int]] = iter,
) -> list[T]:
    """`run` gives a result for each episode's number. Every process gets them all, in order.

    `watch` may show the progress through this process's share.
    """
    from bc_policy.sim.cores import on_workers

    own = numbers[ranks().share]
    results = on_workers(run, own, ranks().on_this_machine)
    parts = from_each([result for _, result in zip(watch(own), results, strict=True)])
    return [parts[index % len(parts)][index // len(parts)] for index in range(len(numbers))]
