"""Works out when messages arrived, where only the time at which they were taken is known.

Cyclone DDS keeps no time of arrival, so a node that polls gets its messages in bunches. Their
times of sending have the right spacing, but are on the publisher's clock, which may be skewed.
"""

import numpy as np

_SAMPLE = 10_000  # messages that are looked at to tell whether a topic is bunched
_JITTER_NS = 2 * 10**6  # arrivals vary by less than this, and than half of their usual interval
_DRIFT, _WAIT_NS = 0.02, 10**8  # by how much two clocks' measures of one recording may differ
_WINDOW_NS = 10 * 10**9  # longer than a queue can hold a message back


class ArrivalClock:
    """Moves one subscription's times of sending onto this machine's clock. Times are in ns.

    A message arrived after the queue was last empty, and before it was taken. The skew is changed
    by the least that keeps each message within those bounds, so it stays zero on one machine.
    """

    def __init__(self) -> None:
        self._skew = 0

    def arrival(self, sent: int, emptied: int, taken: int) -> int:
        """Return the time of arrival of a message. `sent` is 0 if the middleware gave none."""
        if not sent:
            return taken
        arrival = min(max(sent + self._skew, emptied), taken)
        self._skew = arrival - sent
        return arrival


def unbunched(logged: np.ndarray, sent: np.ndarray) -> np.ndarray:
    """Return a topic's times of arrival, which are `logged` itself unless that is bunched.

    Both arrays are in ns, with an entry for each message in any order.
    """
    if (logged[1:] < logged[:-1]).any():
        order = np.argsort(logged, kind="stable")
        times = np.empty_like(logged)
        times[order] = unbunched(logged[order], sent[order])
        return times
    if not _is_bunched(logged, sent):
        return logged
    from scipy.ndimage import grey_opening

    # The least delay nearby is the clocks' skew, which drifts, and the time in transit.
    delays = logged - sent
    size = int(_WINDOW_NS * len(sent) / max(int(sent[-1] - sent[0]), _WINDOW_NS))
    least = grey_opening(delays - delays.min(), size=max(size, 2)) + delays.min()
    return np.maximum.accumulate(sent + least)


def _is_bunched(logged: np.ndarray, sent: np.ndarray) -> bool:
    """Whether messages were sent evenly and logged unevenly, by clocks that run at one rate."""
    span = int(logged[-1] - logged[0])
    if len(sent) < 5 or abs(int(sent[-1] - sent[0]) - span) > _DRIFT * span + _WAIT_NS:
        return False
    steps = np.diff([logged[:_SAMPLE], sent[:_SAMPLE]])
    usual = np.median(steps[1])
    logging, sending = np.percentile(np.abs(steps - usual), 75, axis=1)
    return bool(usual > 0 and logging > max(min(_JITTER_NS, usual / 2), 2 * sending))
