"""Reads goals, twists and wrenches into the control step's inputs, in the root frame.

Each reader raises `InputError` for a message that cannot be followed.
"""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, WrenchStamped
from rclpy.serialization import deserialize_message

from bc_policy.control.goals import goal_in_root
from bc_policy.control.inputs import Inputs
from bc_policy.errors import InputError
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import Inlet, LatchedInlet, MatchingInlet
from bc_policy.nodes.runtime import Runtime

TWIST_TOPIC, GRIP_TOPIC, ENABLE_TOPIC = "teleop_twist", "teleop_gripper", "teleop_enable"
TWIST_TYPES = [Twist, TwistStamped]

_NO_FRAME = ("", "teleop_twist_joy")  # teleop_twist_joy stamps twists with its own name


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


class GoalReader:
    def __init__(self, runtime: Runtime, identity_counts: bool = False) -> None:
        self.inlet = LatchedInlet(runtime, "goal", PoseStamped)
        self._identity_counts = identity_counts
        self.pending: PoseStamped | None = None

    def offer(self, data: bytes) -> None:
        self.pending = deserialize_message(data, PoseStamped)

    def read(self, now: float, frames: Frames, inputs: Inputs) -> bool:
        """Whether there is a new goal. One in a moving frame is fixed where it is on arrival."""
        for data, _ in self.inlet:
            self.offer(data)
        return self.resolve(now, frames, inputs)

    def resolve(self, now: float, frames: Frames, inputs: Inputs) -> bool:
        """Place the pending goal, if any, and keep `frames` up to date for the next."""
        frames.poll(now)
        if self.pending is None or not math.isfinite(sum(inputs.q)):
            return False
        message, self.pending, inputs.goal = self.pending, None, None
        try:
            frame = frames.pose(message.header.frame_id, inputs.q, now)
        except InputError as error:
            raise InputError(f"The goal's frame cannot be used. {error}") from error
        if frame is None:
            self.pending = message
            return False
        inputs.goal = goal_in_root(message.pose, *frame, self._identity_counts)
        return True


class TwistReader:
    """A twist is the tip's velocity. Its frame, or else `teleop_frame`, only chooses the axes."""

    def __init__(self, runtime: Runtime) -> None:
        self.inlet = MatchingInlet(runtime, TWIST_TOPIC, TWIST_TYPES)
        self.frame = ""

    def read(self, now: float, frames: Frames, inputs: Inputs) -> None:
        message = self.inlet.newest()
        if message is None:
            return
        inputs.twist, frame = None, self.frame
        if isinstance(message, TwistStamped):
            if message.header.frame_id not in _NO_FRAME:
                frame = message.header.frame_id
            message = message.twist
        twist = np.array([_xyz(message.linear), _xyz(message.angular)])
        if frame:
            try:
                pose = frames.pose(frame, inputs.q, now)
            except InputError as error:
                raise InputError(f"The twist's frame cannot be used. {error}") from error
            if pose is None:
                return
            twist = twist @ pose[0].T
        inputs.twist, inputs.twist_time = twist.ravel(), now


class WrenchReader:
    def __init__(self, runtime: Runtime, inputs: Inputs) -> None:
        settings = runtime.settings
        self._inlet = Inlet(runtime, settings.wrench_topic, WrenchStamped, 1)
        self._frame, self._sign = settings.wrench_frame, math.copysign(1.0, settings.wrench_sign)
        self._stamp = 0, 0
        inputs.force = [0.0, 0.0, 0.0]  # there is a sensor, so its silence is a fault

    def read(self, now: float, frames: Frames, inputs: Inputs) -> None:
        for data, _ in self._inlet:
            message = deserialize_message(data, WrenchStamped)
            stamp = message.header.stamp.sec, message.header.stamp.nanosec
            if stamp == self._stamp and any(stamp):
                continue  # a frozen driver that repeats itself
            try:
                pose = frames.pose(self._frame or message.header.frame_id, inputs.q, now)
            except InputError as error:
                raise InputError(
                    f"The wrench's frame cannot be used; set wrench_frame. {error}"
                ) from error
            if pose:
                inputs.force = (self._sign * pose[0] @ _xyz(message.wrench.force)).tolist()
                inputs.force_time, self._stamp = now, stamp
