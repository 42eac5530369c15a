"""Gaps, slow rates and missing values. These look at every row."""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import whole
from bc_policy.data.episode import Episode

_SLOW_HZ = 9.0  # just under 10 Hz, which is common and works
_SLOW_SHARE = 0.4  # of the other episodes' rate


def rate_of(episode: Episode) -> float:
    """The usual number of frames a second; NaN if time stands still."""
    intervals = np.diff(episode.time)
    interval = float(np.median(intervals, overwrite_input=True)) if len(intervals) else 0.0
    return 1 / interval if interval > 0 else np.nan


def rates_of(episodes: list[Episode]) -> list[tuple[float, float]]:
    """Each episode's rate, and beside it the usual one."""
    rates = list(map(rate_of, episodes))
    usual = float(np.nanmedian(rates)) if np.isfinite(rates).any() else np.nan
    return [(rate, usual) for rate in rates]


def timing_faults(episode: Episode, rate: float, usual_rate: float, gap: float) -> Iterator[Fault]:
    time = episode.time
    if len(gaps := np.flatnonzero(np.diff(time) > gap)):
        lengths = time[gaps + 1] - time[gaps]
        yield Fault(
            f"gaps in the joint states, the longest {lengths.max():.2f} s at "
            f"{time[gaps[lengths.argmax()]]:.1f} s ({len(gaps)} in all)",
            "Nothing is filled in; check the driver and the network",
        )
    if rate < _SLOW_HZ:
        yield Fault(
            f"the rate is slow, {rate:.3g} Hz",
            "Record at 10 Hz or more, or check that the time is in seconds",
        )
    elif rate < _SLOW_SHARE * usual_rate:
        yield Fault(
            f"the rate is slow, {rate:.3g} Hz where other episodes have {usual_rate:.3g} Hz",
            "Check the load on the recording computer, and record it again",
        )
    if missing := int((~whole(episode.q)).sum()):
        yield Fault(
            f"{missing} frames lack a joint's position",
            "Training leaves them out; check that the driver reports every joint",
        )
