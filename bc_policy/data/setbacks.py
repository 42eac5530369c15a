"""Finds where a clock was set back, from the order in which messages were written.

All times are in ns.
"""

import numpy as np

from bc_policy.data.episode import gap_threshold

_NEARBY = 10  # messages on each side of a step back, which tell whether it lasts
_STRIDE = 100  # messages over which the usual interval is taken, as they may come in bunches


def lost_time(times: np.ndarray) -> np.ndarray:
    """Return what to add to each of a topic's N times, so that they run on through any setback.

    It is all zeros for messages that are only out of order, which sorting puts right.
    """
    steps, lost = np.diff(times), np.zeros(len(times), np.int64)
    if not (steps < 0).any():
        return lost
    gap = 1e9 * gap_threshold((times - times[0]) * 1e-9)
    lag = int(np.clip(len(times) // 20, 1, _STRIDE))
    usual = max(float(np.median(times[lag:] - times[:-lag])) / lag, 0.0)
    ahead = times - times[0] - usual * np.arange(len(times))
    for row in np.flatnonzero(steps < 0) + 1:
        before, after = ahead[max(row - _NEARBY, 0) : row], ahead[row : row + _NEARBY]
        size = usual - steps[row - 1]
        if before.min() - after.max() > size / 2:
            lost[row] = round(size)
    # Whole chunks that are out of order neither overlap nor leave a new gap once they are sorted.
    in_order = np.diff(np.sort(times))
    overlap = steps[(lost[1:] == 0) & (abs(steps) <= gap)].sum() - in_order[in_order <= gap].sum()
    if overlap <= 0 and (in_order > gap).sum() <= (steps > gap).sum():
        lost[:] = 0
    return np.cumsum(lost)


class Setbacks:
    """The setbacks that one topic shows. `places` number its messages among all of the bag's.

    `moments` has the corrected time of the first message after each, and `total` their sum.
    """

    def __init__(self, places: np.ndarray, times: np.ndarray) -> None:
        lost = lost_time(times)
        self._places, self._times = places, times + lost
        self._shifts, self._stretches = np.unique(lost, return_inverse=True)
        self.moments: list[int] = self._times[1:][np.diff(lost) > 0].tolist()
        self.total = int(lost[-1])

    def shifts(self, places: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return what to add to the times of any topic's messages.

        Topics are written in turns, so a message near a setback may lie on the wrong side of it.
        It gets the shift that brings it nearest to its neighbour in the file.
        """
        rows = np.searchsorted(self._places, places).clip(max=len(self._places) - 1)
        options = self._shifts.take(self._stretches[rows, None] + (0, -1, 1), mode="clip")
        misses = abs((times - self._times[rows])[:, None] + options)
        return options[np.arange(len(rows)), misses.argmin(axis=1)]
