"""Sends commands in the form that a controller takes. The executor and the watchdog share it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bc_policy.control.inputs import STATE_TIMEOUT_S, Inputs
from bc_policy.control.laws import EffortLaw, PositionLaw, VelocityLaw
from bc_policy.control.limits import Vector
from bc_policy.data.messages import encode_floats
from bc_policy.nodes.parameters import EFFORT, RECORDER, TRAJECTORY, VELOCITY
from bc_policy.nodes.runtime import Runtime

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # an endpoint whose node has not been discovered, or has died


@dataclass(frozen=True)
class Target:
    """All that it takes to command, or to stop, one arm. Topic names are full."""

    topic: str
    kind: str
    joints: list[str]  # the controller's, in its order
    arm: list[str]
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


class Output:
    """Only whole, finite commands leave here.

    The controller's joints that are not the arm's get their value from `held`, or else zero.
    """

    def __init__(
        self, runtime: Runtime, target: Target, robot: "Robot | None" = None, spring: bool = True
    ) -> None:
        self.target, self.held = target, dict[str, float]()
        self.law = _law(target, robot, spring)
        self._columns = [target.arm.index(j) if j in target.arm else None for j in target.joints]
        self._blind_since: float | None = None
        self._trajectory = None
        if target.kind == TRAJECTORY:
            # One point, of positions alone, so the trajectory ends at rest. Its zero stamp means
            # "now". Velocities alone, or no time to get there, can crash the controller manager.
            point = JointTrajectoryPoint()
            point.time_from_start.nanosec = round(2 * target.period * 1e9)
            self._trajectory = JointTrajectory(joint_names=target.joints, points=[point])
        message_type = JointTrajectory if self._trajectory else Float64MultiArray
        self._publisher = runtime.node.create_publisher(message_type, target.topic, 1)
        self._publish_raw = self._publisher.handle.publish_raw

    @property
    def connected(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def move(self, inputs: Inputs, velocity: Vector, elapsed: float) -> None:
        self._blind_since = None
        self._send(self.law.move(inputs.q, inputs.qd, velocity, elapsed))

    def stop(self, now: float, inputs: Inputs) -> None:
        if now - inputs.state_time <= STATE_TIMEOUT_S and math.isfinite(sum(inputs.q)):
            self._blind_since = None
        elif self._blind_since is None:
            self._blind_since = now
        age = None if self._blind_since is None else now - self._blind_since
        values = self.law.stop(inputs.q, inputs.qd, age)
        if values is not None:
            self._send(values)

    def _send(self, arm_values: Vector) -> None:
        values = arm_values
        if self.target.joints != self.target.arm:
            absent = 0.0 if self.target.kind == VELOCITY else math.nan
            values = [
                self.held.get(joint, absent) if column is None else arm_values[column]
                for joint, column in zip(self.target.joints, self._columns)
            ]
        if not math.isfinite(sum(values)):
            return
        if self._trajectory:
            self._trajectory.points[0].positions = values
            self._publisher.publish(self._trajectory)
        else:
            self._publish_raw(encode_floats(values))


def _law(target: Target, robot: "Robot | None", spring: bool) -> VelocityLaw:
    if target.kind == VELOCITY:
        return VelocityLaw()
    if target.kind != EFFORT:
        return PositionLaw(robot, lead_s=2 * target.period if target.kind == TRAJECTORY else 0.0)
    from bc_policy.control.robot import Robot

    return EffortLaw(robot or Robot(target.urdf, target.tip_link), target.add_gravity, spring)
