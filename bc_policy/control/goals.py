"""Goals as ROS gives them, and as arrays: a position, then a rotation vector or three NaNs."""

import math
from typing import Any

import numpy as np
import pinocchio

from bc_policy.errors import InputError


def goal_in_root(
    message: Any, rotation: np.ndarray, origin: np.ndarray, identity_counts: bool
) -> np.ndarray:
    """A `Pose` message as a goal, given its frame's pose in the root frame.

    The orientation is NaN if its quaternion is unset, or is the identity and that does not count.
    """
    point, turn = message.position, message.orientation
    quaternion = np.array((turn.x, turn.y, turn.z, turn.w))
    goal = np.append(rotation @ (point.x, point.y, point.z) + origin, [math.nan] * 3)
    if not np.isfinite([*goal[:3], *quaternion]).all():
        raise InputError("The goal is not finite.")
    if quaternion[:3].any() or (identity_counts and turn.w):
        goal[3:] = pinocchio.log3(rotation @ quaternion_matrix(quaternion))
    return goal


def quaternion_matrix(xyzw: np.ndarray) -> np.ndarray:
    return pinocchio.Quaternion(xyzw / np.linalg.norm(xyzw)).matrix()


def goal_quaternion(goal: np.ndarray) -> list[float]:
    """A goal's orientation as x, y, z, w; all zeros if it has none."""
    if len(goal) == 3 or math.isnan(goal[3]):
        return [0.0] * 4
    return pinocchio.Quaternion(pinocchio.exp3(goal[3:].copy())).coeffs().tolist()
