"""What a joint trajectory controller makes of its messages: one joint's target at each moment.

A message replaces the one before it when it arrives. The target runs from where it was to the
first point, then through the others, and stays at the last. Times are in seconds.
"""

from typing import NamedTuple

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.data.episode import GAP_S


class Points(NamedTuple):
    """One joint's points in all of a topic's messages, in order of arrival.

    `came`, `stamps` and `counts` have an entry for each message: its arrival, its header stamp,
    and its number of points. `rows` has each point's time from start, position, velocity and
    acceleration, with NaN for what was not sent. `others` are the arrivals of the messages that
    leave this joint out, and so stop it.
    """

    came: np.ndarray
    stamps: np.ndarray
    counts: np.ndarray
    rows: np.ndarray
    others: np.ndarray


def sample(
    points: Points, time: np.ndarray, q: np.ndarray, wraps: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the target at each time, and when it last changed or was sent; NaN before the first.

    `q` is the joint's measured position at each time, and `wraps` says that it is continuous.
    All times are on the controller's clock.
    """
    came, counts, rows = _accepted(points)
    if not len(came):
        return np.full(len(time), np.nan), np.full(len(time), np.nan)
    first = np.cumsum(counts) - counts
    ends = np.maximum(rows[first + counts - 1, 0], came)
    stops = np.append(points.others, np.inf)[np.searchsorted(points.others, came, side="right")]
    fresh = came > np.append(-np.inf, ends[:-1]) + GAP_S

    # Each message gains a knot for where it starts from: at rest, unless it interrupts another.
    rest = np.where(fresh, 0.0, np.nan)
    starts = np.column_stack((np.minimum(came, rows[first, 0]), 0 * came, rest, rest))
    knots, first = np.insert(rows, first, starts, axis=0), first + np.arange(len(came))
    replaced = np.append(came[1:], np.inf)
    order = knots[:, 0].clip(np.repeat(came, counts + 1), np.repeat(replaced, counts + 1))

    last = first + counts
    begun = np.searchsorted(order, came, side="right").clip(first + 1, last)  # the first knot ahead

    def at(messages: np.ndarray, moments: np.ndarray) -> np.ndarray:
        moments = np.minimum(moments, stops[messages])
        after = np.searchsorted(order, moments).clip(begun[messages], last[messages])
        return _interpolate(knots[after - 1], knots[after], moments)

    # Where a message leaves the target is linear in where it started: find both coefficients.
    every, handovers = np.arange(len(came)), np.append(came[1:], ends[-1])
    constant = at(every, handovers)
    knots[first, 1] = 1.0
    weight = at(every, handovers) - constant
    known = np.isfinite(q)
    measured = q[known][(np.searchsorted(time[known], came, side="right") - 1).clip(min=0)]
    left = np.nan
    for message, knot in enumerate(first.tolist()):
        aim = knots[knot + 1, 1]
        repeated = abs(aim - left) < 1e-9  # as to fingers that hold something, which stay closed
        start = measured[message] if fresh[message] and not repeated else left
        knots[knot, 1] = start = aim + wrapped(start - aim) if wraps else start
        left = constant[message] + weight[message] * start

    newest = np.searchsorted(came, time, side="right") - 1
    targets = at(newest.clip(min=0), time)
    return np.where(newest >= 0, targets, np.nan), np.where(newest >= 0, ends[newest], np.nan)


def _accepted(points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrivals, counts and rows of the messages that a controller takes, with times due.

    It rejects one that ended in the past, lacks a position, or whose times do not rise.
    """
    came, counts, rows = points.came, points.counts, points.rows.copy()
    if not len(came):
        return came, counts, rows
    first = np.cumsum(counts) - counts
    rises = np.diff(rows[:, 0], prepend=0) > 0
    rises[first] = True
    rows[:, 0] += np.repeat(np.where(points.stamps > 0, points.stamps, came), counts)
    sound = np.logical_and.reduceat(rises & np.isfinite(rows[:, 1]), first)
    sound &= rows[first + counts - 1, 0] > came - GAP_S
    return came[sound], counts[sound], rows[np.repeat(sound, counts)]


def _interpolate(before: np.ndarray, after: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Linear between two knots; cubic if both have velocities, and quintic with accelerations."""
    (t0, p0, v0, a0), (t1, p1, v1, a1) = before.T, after.T
    span = np.maximum(t1 - t0, 1e-9)
    s = np.where(time >= t1, 1.0, ((time - t0) / span).clip(0, 1))
    r, step = 1 - s, p1 - p0
    cubic = s * r * (r * (v0 * span - step) - s * (v1 * span - step))
    # The quintic adds what makes up for the cubic's own accelerations at the two ends.
    short0 = a0 * span**2 - (6 * step - (4 * v0 + 2 * v1) * span)
    short1 = a1 * span**2 + (6 * step - (2 * v0 + 4 * v1) * span)
    quintic = (s * r) ** 2 * (r * short0 + s * short1) / 2
    return p0 + s * step + np.nan_to_num(cubic) + np.nan_to_num(quintic)
