"""Shares episodes out among all cores. Each has its own seed, so the result is the same on any."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_WORTH_S = 3.0  # work that would take less is done before other processes could start
_SHARE_S = 0.5  # about what each share should take


def on_all_cores(run: Callable[[range], Iterable[T]], episodes: int) -> Iterator[T]:
    """`run` gives a result for each episode's number. The results come in order."""
    began, done = time.monotonic(), 0
    for result in run(range(episodes)):
        yield result
        done += 1
        each = (time.monotonic() - began) / done
        if done >= 2 and each * (episodes - done) > _WORTH_S:
            break
    else:
        return
    from joblib import Parallel, cpu_count, delayed

    size = max(min(round(_SHARE_S / each), (episodes - done) // cpu_count()), 1)
    shares = (range(first, min(first + size, episodes)) for first in range(done, episodes, size))
    for results in Parallel(-1, return_as="generator")(delayed(_listed)(run, s) for s in shares):
        yield from results


def _listed(run: Callable[[range], Iterable[T]], numbers: range) -> list[T]:
    return list(run(numbers))
