"""Keeping time on the monotonic clock."""

import math
import signal
import time
from collections.abc import Callable, Iterator

# Each ends a loop in good order. Ctrl-Z is among them, or it would freeze a loop that moves an arm.
ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP

_LEAD = 0.2  # share of a period by which messages should precede the ticks, as both jitter
_GAIN, _SLEW = 0.1, 0.02  # the share of an error that one shift removes, and the most of a period
_DRIFT = 2e-4  # two computers' clocks differ in rate by less than this


class Phase:
    """Slides a loop's deadlines until each comes just after one of a topic's messages.

    Otherwise a message waits for half a period on average, and for a whole one with bad luck. The
    rate is kept: all shifts together stay within a period, and what two clocks can drift apart.
    """

    def __init__(self, period: float) -> None:
        self._period = period
        self._total, self._then = 0.0, -math.inf
        self.shift = 0.0  # of the next deadline, and with it all later ones

    def follow(self, now: float, waited: float) -> None:
        """Call in a tick, at about 100 Hz, with how long before it the newest message came."""
        period, drift, self._then = self._period, _DRIFT * (now - self._then), now
        total = _within(self._total, max(abs(self._total) - drift, 0.0))
        wanted = _within(_GAIN * math.remainder(_LEAD * period - waited, period), _SLEW * period)
        self._total = _within(total + wanted, period)
        self.shift = self._total - total


def _within(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


def ticks(
    period: float,
    phase: Phase | None = None,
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
        if phase and phase.shift:
            deadline, phase.shift = deadline + phase.shift, 0.0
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
