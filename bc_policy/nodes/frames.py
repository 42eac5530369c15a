"""Where a frame is, in the URDF's root frame: by the arm's kinematics, or else by tf."""

import math
from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time

from bc_policy.control.goals import quaternion_matrix
from bc_policy.control.limits import Vector
from bc_policy.control.robot import Robot
from bc_policy.errors import InputError
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.runtime import Runtime

_PATIENCE_S = 4.0  # for tf's publishers to be discovered


class _Tf:
    """A tf buffer, fed only when asked. tf's own listener needs a thread or a busy executor."""

    def __init__(self, runtime: Runtime) -> None:
        from tf2_msgs.msg import TFMessage
        from tf2_ros import Buffer, TransformException

        self._buffer, self._unknown = Buffer(), TransformException
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._feeds = (
            (Inlet(runtime, "/tf", TFMessage, 100), self._buffer.set_transform),
            (Inlet(runtime, "/tf_static", TFMessage, latched), self._buffer.set_transform_static),
        )

    def lookup(self, root: str, frame: str) -> Any:
        for inlet, store in self._feeds:
            for data, _ in inlet:
                for transform in deserialize_message(data, inlet.type).transforms:
                    store(transform, "tf")
        try:
            return self._buffer.lookup_transform(root, frame, Time()).transform
        except self._unknown:
            return None


class Frames:
    def __init__(self, runtime: Runtime, robot: Robot) -> None:
        self._runtime, self._robot = runtime, robot
        self._has_tf = find_spec("tf2_ros") is not None
        self._tf: _Tf | None = None
        self._first_asked = -math.inf

    def pose(self, frame: str, q: Vector, now: float) -> tuple[np.ndarray, np.ndarray] | None:
        """A frame's rotation and origin; None while tf may yet learn of it. "" is the root."""
        self._robot.nudge(np.array(q))
        try:
            return self._robot.link_pose(frame)
        except InputError as error:
            if not self._has_tf:
                raise InputError(f"{error} Other frames need tf2_ros.") from error
            if self._tf is None:
                self._tf, self._first_asked = _Tf(self._runtime), now
            found = self._tf.lookup(self._robot.description.root, frame)
            if found is None and now - self._first_asked > _PATIENCE_S:
                raise InputError(f"{error} tf does not know it either.") from error
        if found is None:
            return None
        turn, shift = found.rotation, found.translation
        rotation = quaternion_matrix(np.array((turn.x, turn.y, turn.z, turn.w)))
        return rotation, np.array((shift.x, shift.y, shift.z))
