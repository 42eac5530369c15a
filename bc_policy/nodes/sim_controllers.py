"""Simulated ros2_control controllers, with the real ones' quirks.

A forward controller holds its last command for ever. It ignores one that is empty or not finite,
and is deactivated by one of the wrong length. A trajectory controller rejects bad points silently.
"""

import math
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from bc_policy.control.robot import Robot
from bc_policy.data.messages import decode_floats
from bc_policy.errors import InputError, listing
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.parameters import EFFORT, KINDS, TRAJECTORY, VELOCITY, command_topic
from bc_policy.nodes.runtime import Runtime
from bc_policy.sim.arm import SimulatedArm


class SimulatedController:
    """Its kind is `command_kind`, or else the one in its name. Like the manager, it clamps."""

    def __init__(self, runtime: Runtime, robot: Robot) -> None:
        self._log, self._robot, settings = runtime.log, robot, runtime.settings
        named = [kind for kind in KINDS if kind in settings.controller]
        self.kind = settings.command_kind or (named[-1] if named else VELOCITY)
        self._joints = settings.joints or robot.joints
        if sorted(self._joints) != sorted(robot.joints):
            raise InputError(
                f"joints is {listing(self._joints)}, but the arm has {listing(robot.joints)}."
            )

        namespace, _, name = runtime.resolve(settings.controller).rpartition("/")
        node = Node(name, namespace=namespace, context=runtime.context, use_global_arguments=False)
        node.declare_parameter("joints", self._joints)
        if self.kind == TRAJECTORY:
            node.declare_parameter("command_interfaces", ["position"])
        else:
            node.declare_parameter("interface_name", self.kind)
        runtime.executor.add_node(node)
        message_type = JointTrajectory if self.kind == TRAJECTORY else Float64MultiArray
        self._inlet = Inlet(runtime, command_topic(settings.controller, self.kind), message_type)
        self.reset()

    def reset(self) -> None:
        self._command: np.ndarray | None = None
        self._time_left, self._active = 0.0, True

    def read(self) -> None:
        for data, _ in self._inlet:
            if self.kind == TRAJECTORY:
                self._take_trajectory(deserialize_message(data, JointTrajectory))
            else:
                self._take(self._joints, decode_floats(data))

    def _take_trajectory(self, message: JointTrajectory) -> None:
        if message.points and sorted(message.joint_names) == sorted(self._joints):
            point = message.points[-1]
            if len(point.positions) == len(self._joints) and not any(point.velocities):
                self._take(message.joint_names, point.positions)
                self._time_left = point.time_from_start.sec + point.time_from_start.nanosec * 1e-9

    def _take(self, names: Sequence[str], values: Sequence[float]) -> None:
        if not self._active or not values or not math.isfinite(sum(values)):
            return
        if len(values) != len(names):
            self._active, self._command = False, None
            self._log.error(f"Deactivated by a command of {len(values)} numbers.")
            return
        self._command = np.array([values[names.index(joint)] for joint in self._robot.joints])

    def drive(self, arm: SimulatedArm, duration: float) -> None:
        robot, command = self._robot, self._command
        if command is None:  # the brakes are on
            arm.apply([0.0] * len(robot.joints), duration)
        elif self.kind == EFFORT:
            arm.apply_effort(command.clip(-robot.max_effort, robot.max_effort).tolist(), duration)
        else:
            if self.kind != VELOCITY:
                command = (command - arm.targets) / max(self._time_left, duration)
                self._time_left -= duration
            lowest = np.maximum(-robot.max_velocity, (robot.lower - arm.targets) / duration)
            highest = np.minimum(robot.max_velocity, (robot.upper - arm.targets) / duration)
            arm.apply(np.minimum(np.maximum(command, lowest), highest).tolist(), duration)
