"""Keeping time on the monotonic clock."""

import math
import signal
import time
from collections.abc import Callable, Iterator

# Each ends a loop in good order. Ctrl-Z is among them, or it would freeze a loop that moves an arm.
ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP


def ticks(
    period: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[float]:
    """Yield the time at each deadline of a fixed grid, so that errors do not add up.

    After a late tick, deadlines less than half a period away are skipped rather than caught up on.
    """
    deadline = now = clock()
    while True:
        yield now
        deadline += period * (1 + max(math.floor((now - deadline) / period + 0.5), 0))
        wait = deadline - clock()
        if wait > 0:
            sleep(wait)
        now = clock()


class RateMeter:
    """`rate` is how fast a count rose over the last whole second."""

    def __init__(self) -> None:
        self._since, self._count, self.rate = time.monotonic(), 0, 0.0

    def note(self, now: float, count: int) -> None:
        if now - self._since >= 1.0:
            self.rate = (count - self._count) / (now - self._since)
            self._since, self._count = now, count


class Every:
    """Says when a slower job within a loop is due."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._next = -math.inf

    def due(self, now: float) -> bool:
        if now < self._next:
            return False
        self._next = max(self._next, now - self._period / 2) + self._period
        return True
