"""An object's pose, or keypoints, as a sensor's numbers in the root frame."""

import math
from typing import Any

import numpy as np

from bc_policy.control.goals import goal_in_root
from bc_policy.control.sensors import Sensor
from bc_policy.errors import InputError


def placed_poses(
    topic: str, message: Any, turn: np.ndarray, origin: np.ndarray
) -> tuple[Sensor, list[float]]:
    """`message` is a `PoseArray` or a `PoseStamped`, and its frame has this pose."""
    if hasattr(message, "poses"):
        points = [(p.position.x, p.position.y, p.position.z) for p in message.poses]
        placed = np.reshape(points, (-1, 3)) @ turn.T + origin
        return Sensor.of_points(topic, len(points)), placed.ravel().tolist()
    try:
        pose = np.nan_to_num(goal_in_root(message.pose, turn, origin, identity_counts=True))
    except InputError:  # a tracker that has lost its object
        pose = np.full(6, math.nan)
    return Sensor.of_pose(topic), pose.tolist()
