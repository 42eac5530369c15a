"""Takes in twists and goals, and brings them into the root frame."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped

from bc_policy.control.robot import Robot
from bc_policy.control.step import Inputs
from bc_policy.errors import InputError
from bc_policy.nodes.inlets import LatchedInlet, MatchingInlet
from bc_policy.nodes.runtime import Runtime

_NO_FRAME = ("", "teleop_twist_joy")  # teleop_twist_joy stamps twists with its own name


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


class Steering:
    """Both readers raise `InputError` for a message that cannot be followed."""

    def __init__(self, runtime: Runtime, depth: int = 16) -> None:
        self.twists = MatchingInlet(runtime, "teleop_twist", [Twist, TwistStamped], depth)
        self.goals = LatchedInlet(runtime, "goal", PoseStamped, depth)

    def match(self) -> None:
        self.twists.match()
        self.goals.match()

    def read_twist(self, now: float, robot: Robot, inputs: Inputs) -> None:
        message = self.twists.newest()
        if message is None:
            return
        inputs.twist, frame = None, ""
        if isinstance(message, TwistStamped):
            frame, message = message.header.frame_id, message.twist
        twist = np.array([_xyz(message.linear), _xyz(message.angular)])
        if frame not in _NO_FRAME:
            twist = twist @ _pose_of(frame, "twist", robot, inputs)[0].T
        inputs.twist, inputs.twist_time = twist.ravel(), now

    def read_goal(self, robot: Robot, inputs: Inputs) -> None:
        message = self.goals.newest()
        if message is None:
            return
        inputs.goal = None
        point = _xyz(message.pose.position)
        if not math.isfinite(sum(point)):
            raise InputError("the goal is not finite")
        rotation, origin = _pose_of(message.header.frame_id, "goal", robot, inputs)
        inputs.goal = rotation @ point + origin


def _pose_of(frame: str, what: str, robot: Robot, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    robot.update(np.array(inputs.q))
    try:
        return robot.link_pose(frame)
    except InputError as error:
        raise InputError(f"the {what}'s frame cannot be used. {error}".rstrip(".")) from error
