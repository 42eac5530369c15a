"""Sends commands in the form that a controller takes. The executor and the watchdog share it."""

import math
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rclpy.serialization import serialize_message
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bc_policy.control.laws import EffortLaw, PositionLaw, TrajectoryLaw, VelocityLaw
from bc_policy.control.servo import Servo
from bc_policy.control.states import JointReading, Vector
from bc_policy.data.messages import encode_floats
from bc_policy.nodes.parameters import EFFORT, RECORDER, TRAJECTORY, VELOCITY
from bc_policy.nodes.runtime import Runtime

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # an endpoint whose node has not been discovered, or has died

_SETTLING_S = 0.7  # the longest that a stop waits for the arm to come to rest


@dataclass(frozen=True)
class Target:
    """All that it takes to command, or to stop, one arm. Topic names are full."""

    topic: str
    kind: str
    joints: list[str]  # the controller's, in its order
    arm: list[str]
    continuous: list[int]  # the arm's joints that turn without end
    top_speed: float  # rad/s, which none of them can reach
    servo: dict[str, Any]  # the fields of its `Servo`
    state_topic: str
    period: float  # between commands
    controller: str  # its node, if that answers questions
    urdf: str = ""  # for efforts only, like the two below
    tip_link: str = ""
    add_gravity: bool = True


def listeners(node: Any, topic: str) -> list[Any]:
    """The subscriptions on a command topic that could be the controller's."""
    found = node.get_subscriptions_info_by_topic(topic)
    return [listener for listener in found if listener.node_name not in (RECORDER, UNKNOWN_NODE)]


def law_for(target: Target, robot: "Robot | None" = None, spring: bool = True) -> VelocityLaw:
    """Return the law for a controller. Without a robot, it can only stop the arm."""
    if target.kind == VELOCITY:
        return VelocityLaw()
    if target.kind != EFFORT:
        kind = TrajectoryLaw if target.kind == TRAJECTORY else PositionLaw
        return kind(robot, Servo(**target.servo), target.period)
    from bc_policy.control.robot import Robot

    robot = robot or Robot(target.urdf, target.tip_link)
    return EffortLaw(robot, target.period, target.add_gravity, spring)


class _TrajectoryEncoder:
    """Serialises trajectories of two points, by writing the numbers into one that rclpy made.

    The points have positions alone, so the trajectory ends at rest; velocities alone can crash the
    controller manager. Its zero stamp means "now".
    """

    def __init__(self, joints: list[str]) -> None:
        self._positions, self._nanoseconds = struct.Struct(f"={len(joints)}d"), struct.Struct("=I")
        marks = [math.e] * len(joints), [math.pi] * len(joints)
        points = [JointTrajectoryPoint(positions=mark) for mark in marks]
        points[1].time_from_start.nanosec = time_mark = 999_999_999
        self._data = bytearray(
            serialize_message(JointTrajectory(joint_names=joints, points=points))
        )
        self._start, self._end = (self._data.index(self._positions.pack(*mark)) for mark in marks)
        self._duration = self._data.rindex(self._nanoseconds.pack(time_mark))

    def __call__(self, start: Vector, end: Vector, duration: float) -> bytes:
        """`duration` is under a second."""
        self._positions.pack_into(self._data, self._start, *start)
        self._positions.pack_into(self._data, self._end, *end)
        self._nanoseconds.pack_into(self._data, self._duration, math.ceil(duration * 1e9))
        return bytes(self._data)


class Output:
    """Only whole, finite commands leave here.

    The controller's joints that are not the arm's get their value from `held`, or else zero.
    """

    def __init__(self, runtime: Runtime, target: Target, law: VelocityLaw) -> None:
        self.target, self.law, self.held = target, law, dict[str, float]()
        self._columns = [target.arm.index(j) if j in target.arm else None for j in target.joints]
        self._stop_began, self._blocked = -math.inf, False
        self._encode = _TrajectoryEncoder(target.joints) if target.kind == TRAJECTORY else None
        message_type = JointTrajectory if target.kind == TRAJECTORY else Float64MultiArray
        self._publisher = runtime.node.create_publisher(message_type, target.topic, 1)
        self._publish_raw = self._publisher.handle.publish_raw

    @property
    def connected(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def begin(self, now: float, reading: JointReading) -> None:
        """Take up the arm where it is, which ends any stop."""
        self._stop_began = -math.inf
        self.law.begin(now, reading)

    def move(self, now: float, reading: JointReading, velocity: Vector, scaling: float) -> None:
        """`scaling` is the share of its usual rate at which the controller's own time passes."""
        self._send(self.law.move(now, reading, velocity), scaling)

    def begin_stop(self, monotonic: float, blocked: bool = False) -> None:
        """From now on, call `stop` for as long as `is_stopping`."""
        self._stop_began, self._blocked = monotonic, blocked

    def is_stopping(self, monotonic: float) -> bool:
        age = monotonic - self._stop_began
        return age < self.law.stop_s or (age < _SETTLING_S and not self.law.settled)

    def stop(self, now: float, reading: JointReading) -> None:
        if (values := self.law.stop(now, reading, self._blocked)) is not None:
            self._send(values)

    def _send(self, arm_values: Vector, scaling: float = 1.0) -> None:
        values = self._for_controller(arm_values)
        if not math.isfinite(sum(values)):
            return
        if self._encode and isinstance(law := self.law, TrajectoryLaw):
            start = self._for_controller(law.start)
            self._publish_raw(self._encode(start, values, law.duration * scaling))
        else:
            self._publish_raw(encode_floats(values))

    def _for_controller(self, arm_values: Vector) -> Vector:
        if self.target.joints == self.target.arm:
            return arm_values
        absent = 0.0 if self.target.kind == VELOCITY else math.nan
        return [
            self.held.get(joint, absent) if column is None else arm_values[column]
            for joint, column in zip(self.target.joints, self._columns)
        ]
