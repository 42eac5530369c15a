"""Shares a pass over many rows among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Event
from typing import TypeVar

T = TypeVar("T")
_MOST = 8  # more would only wait for memory


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Kept, as starting a thread takes as long as a small job. A forked child needs its own."""
    return ThreadPoolExecutor(_MOST - 1)


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(work: Callable[[slice, Event], T], rows: int, least: int) -> list[T]:
    """The result of each run of at least `least` rows. Each run has a thread.

    `work` should return early once its event is set, as it is after Ctrl-C.
    """
    count, abandoned = max(min(rows // least, _cores(), _MOST), 1), Event()
    first, *rest = (slice(rows * i // count, rows * (i + 1) // count) for i in range(count))
    try:
        others = [_pool(os.getpid()).submit(work, run, abandoned) for run in rest]
        return [work(first, abandoned), *(other.result() for other in others)]
    finally:
        abandoned.set()
