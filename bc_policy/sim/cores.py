"""Shares episodes out among all cores. Each has its own seed, so the result is the same on any."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_WORTH_S = 3.0  # work that would take less is done before other processes could start
_SHARES_A_CORE = 6
_LARGEST_SHARE = 8


def on_all_cores(run: Callable[[range], Iterable[T]], episodes: int) -> Iterator[T]:
    """`run` gives a result for each episode's number. The results come in order."""
    began = time.monotonic()
    for done, result in enumerate(run(range(episodes)), start=1):
        yield result
        if done >= 2 and (time.monotonic() - began) / done * (episodes - done) > _WORTH_S:
            yield from on_workers(run, range(done, episodes))
            return


def on_workers(run: Callable[[range], Iterable[T]], numbers: range, users: int = 1) -> Iterator[T]:
    """The workers stay for the next call. `users` processes share this machine's cores."""
    from joblib import Parallel, cpu_count, delayed

    cores = max(cpu_count() // users, 1)
    size = min(max(len(numbers) // (cores * _SHARES_A_CORE), 1), _LARGEST_SHARE)
    shares = (numbers[first : first + size] for first in range(0, len(numbers), size))
    jobs = (delayed(_listed)(run, share, os.getpid()) for share in shares)
    for results in Parallel(cores, return_as="generator")(jobs):
        yield from results


def _listed(run: Callable[[range], Iterable[T]], numbers: range, caller: int) -> list[T]:
    if os.getpid() != caller:  # which ends its workers after Ctrl-C, without their tracebacks
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    return list(run(numbers))
