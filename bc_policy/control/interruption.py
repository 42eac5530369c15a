"""What is remembered of a run that was stopped part of the way, so that it can be resumed."""

import math
from dataclasses import dataclass

from bc_policy.control.states import Vector

_SAME_PLACE = 0.03  # rad or m
_COASTING_S = 0.25  # for which an arm may keep its speed after a stop
_LET_GO = 0.3  # of the gripper's stroke
_GRIPPING = 0.1
_SQUEEZING = 0.05


@dataclass(frozen=True)
class Interruption:
    """The arm when it was stopped: joint positions and commanded velocities, and the gripper.

    `closure` is the measured one, or NaN; `wanted` is the last that was commanded, if any.
    """

    q: Vector
    velocity: Vector
    closure: float
    wanted: float | None

    def still_holds(self, q: Vector, closure: float) -> bool:
        """Return whether the arm is where it stopped, and its gripper has not been opened."""
        return not closure < self.closure - _LET_GO and all(
            abs(math.remainder(now - then, math.tau)) <= _SAME_PLACE + _COASTING_S * abs(v)
            for now, then, v in zip(q, self.q, self.velocity)
        )


def would_drop(closure: float, wanted: float | None, first: float | None) -> bool:
    """Return whether a new run, which commands `first`, could let go of something in the gripper.

    The fingers are at `closure`, which may be NaN, and were last told to go to `wanted`.
    """
    if wanted is None or first is None:
        return False
    if math.isnan(closure):
        return wanted > first + _GRIPPING
    if min(closure, wanted) > first + _GRIPPING:
        return True
    return closure > _GRIPPING and wanted > closure + _SQUEEZING
