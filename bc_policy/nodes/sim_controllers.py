"""Simulated ros2_control controllers, with the real ones' quirks.

A forward controller holds its last command for ever. It ignores one that is empty or not finite,
and is deactivated by one of the wrong length. A trajectory controller rejects bad points silently,
and sets off from the measured position unless a trajectory says where to.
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
from bc_policy.nodes.parameters import EFFORT, KINDS, POSITION, TRAJECTORY, VELOCITY, command_topic
from bc_policy.nodes.runtime import Runtime
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.servos import SERVO_MODELS, Trajectory


class SimulatedController:
    """Its kind is `command_kind`, or else the one in its name. Like the manager, it clamps.

    A gripper with no interface of its own is one of its joints, and `finger` is then its target.
    """

    def __init__(self, runtime: Runtime, robot: Robot) -> None:
        self._log, self._robot, settings = runtime.log, robot, runtime.settings
        named = [kind for kind in KINDS if kind in settings.controller]
        has_finger = bool(settings.gripper_joint and not settings.gripper_interface)
        unnamed = POSITION if has_finger else VELOCITY
        self.kind = settings.command_kind or (named[-1] if named else unnamed)
        self._servos, self._driven = SERVO_MODELS[settings.servos], list(robot.joints)
        self._servos.check_fits(robot)
        if has_finger:
            if self.kind not in (POSITION, TRAJECTORY):
                raise InputError(
                    f"A {self.kind} controller cannot position the simulated gripper. "
                    "Give it a topic in gripper_interface."
                )
            self._driven.append(settings.gripper_joint)
        self._joints = settings.joints or self._driven
        if sorted(self._joints) != sorted(self._driven):
            raise InputError(
                f"joints is {listing(self._joints)}, but the arm has {listing(self._driven)}."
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
        self._trajectory: Trajectory | None = None
        self._active = True

    @property
    def finger(self) -> float | None:
        arm = len(self._robot.joints)
        return None if self._command is None else next(iter(self._command[arm:].tolist()), None)

    def read(self, measured: Sequence[float]) -> None:
        """Take the waiting commands. `measured` has the arm's positions, then any gripper's."""
        for data, _ in self._inlet:
            if self.kind == TRAJECTORY:
                self._take_trajectory(deserialize_message(data, JointTrajectory), measured)
            else:
                self._take(decode_floats(data))

    def _take_trajectory(self, message: JointTrajectory, measured: Sequence[float]) -> None:
        names, points = message.joint_names, message.points
        times = [p.time_from_start.sec + p.time_from_start.nanosec * 1e-9 for p in points]
        if (
            points
            and sorted(names) == sorted(self._joints)
            and all(len(point.positions) == len(names) for point in points)
            and not any(points[-1].velocities)
            and (np.diff(times) > 0).all()
        ):
            rows = np.array([self._ordered(names, point.positions) for point in points])
            self._trajectory = Trajectory(times, rows, np.array(measured[: len(names)]))

    def _take(self, values: Sequence[float]) -> None:
        if not self._active or not values or not math.isfinite(sum(values)):
            return
        if len(values) != len(self._joints):
            self._active, self._command = False, None
            self._log.error(f"Deactivated by a command of {len(values)} numbers.")
            return
        self._command = np.array(self._ordered(self._joints, values))

    def _ordered(self, names: Sequence[str], values: Sequence[float]) -> list[float]:
        return [values[names.index(joint)] for joint in self._driven]

    def drive(self, arm: SimulatedArm, duration: float) -> None:
        robot = self._robot
        if self._trajectory:
            self._command = self._trajectory.advance(duration)
        if self._command is None:  # the brakes are on
            arm.apply([0.0] * len(robot.joints), duration)
            return
        command = self._command[: len(robot.joints)]
        if self.kind == EFFORT:
            arm.apply_effort(command.clip(-robot.max_effort, robot.max_effort).tolist(), duration)
            return
        if self.kind != VELOCITY:
            command = self._servos.velocity(robot, arm.targets.copy(), command, duration)
        lowest = np.maximum(-robot.max_velocity, (robot.lower - arm.targets) / duration)
        highest = np.minimum(robot.max_velocity, (robot.upper - arm.targets) / duration)
        arm.apply(np.minimum(np.maximum(command, lowest), highest).tolist(), duration)
