"""Tells in which of LeRobot's three forms a servo arm's positions are, as no dataset says so."""

import numpy as np

from bc_policy.data.calibration import TICKS_PER_TURN

NORMALISED, DEGREES, TICKS = "LeRobot's -100…100 scale", "degrees", "servo ticks"

_DEGREE_TICKS = 2275  # in 200 degrees, at 4095 to a turn
_MOST_DEGREES = 400  # a servo reads one turn
_LEAST_TICKS = 400  # in any joint's range
_LEAST_LEVELS = 12  # fewer distinct readings could fit a step by chance
_LEAST_CLIPPED = 3  # rows


def evident_form(state: np.ndarray, action: np.ndarray) -> tuple[str, str]:
    """Return the form that the readings prove and the reason, or two empty strings.

    Both tables are frames × columns, without the gripper's; `action` may have no columns.
    """
    widest = np.abs(state).max(initial=0.0)
    if widest > _MOST_DEGREES:
        return TICKS, f"they reach {widest:.0f}"
    if widest > 100.001:
        return DEGREES, f"they reach {widest:.4g}"
    ranges = [ticks_in_range(column) for column in state.T]
    if len(set(ranges) - {0, _DEGREE_TICKS}) > 1:
        return NORMALISED, "each joint's readings divide -100…100 into steps of its own size"
    sizes = np.abs(np.hstack((state, action)))
    clipped = ((sizes == 100).sum(axis=0) >= _LEAST_CLIPPED) & (sizes.max(axis=0) == 100)
    steps = np.array([_least_step(column) for column in state.T])
    if 2 * (np.abs(steps * TICKS_PER_TURN / 360 - 1) < 5e-4).sum() > len(steps):
        return DEGREES, "they come in steps of 0.088, which is a servo's tick in degrees"
    if clipped.any():
        return NORMALISED, "they stop at exactly ±100"
    return "", ""


def ticks_in_range(readings: np.ndarray) -> int:
    """Return how many equal steps a joint's readings divide -100…100 into; 0 if they show none."""
    if not (step := _least_step(readings)):
        return 0
    shares = (np.unique(readings) + 100) / 200
    # Single precision blurs the step, so the neighbouring counts are tried too.
    for ticks in range(round(200 / step) - 2, round(200 / step) + 3):
        misses = shares * ticks - np.round(shares * ticks)
        if _LEAST_TICKS <= ticks < TICKS_PER_TURN and np.abs(misses).max() < 0.01:
            return ticks
    return 0


def _least_step(readings: np.ndarray) -> float:
    levels = np.unique(readings)
    return float(np.diff(levels).min()) if len(levels) >= _LEAST_LEVELS else 0.0
