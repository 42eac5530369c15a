"""Shares episodes out among all cores. Each has its own seed, so the result is the same on any."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

T = TypeVar("T")

_WORTH_S = 3.0  # work that would take less is done before other processes could start
_SHARES_A_CORE = 6
_LARGEST_SHARE = 8


def on_all_cores(run: Callable[[range], Iterable[T]], episodes: int, users: int = 1) -> Iterator[T]:
    """`run` gives a result for each episode's number. The results come in order.

    `users` is how many processes on this machine do so at once.
    """
    began, done, cores = time.monotonic(), 0, cpu_count() // users
    if cores < 2 or not multiprocessing.active_children():  # workers outlast a call
        for done, result in enumerate(run(range(episodes)), start=1):
            yield result
            left = (time.monotonic() - began) / done * (episodes - done)
            if cores > 1 and done >= 2 and left > _WORTH_S:
                break
        else:
            return
    size = min(max((episodes - done) // (cores * _SHARES_A_CORE), 1), _LARGEST_SHARE)
    shares = (range(first, min(first + size, episodes)) for first in range(done, episodes, size))
    for results in Parallel(cores, return_as="generator")(delayed(_listed)(run, s) for s in shares):
        yield from results


def _listed(run: Callable[[range], Iterable[T]], numbers: range) -> list[T]:
    return list(run(numbers))
