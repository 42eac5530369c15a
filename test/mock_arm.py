"""A driver that can misbehave: real rclpy, on a thread of the test's process."""

import math
import threading
import time

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from bc_policy.control.robot import Robot
from bc_policy.data.messages import decode_floats
from bc_policy.nodes.inlets import LATCHED, Inlet
from bc_policy.nodes.parameters import command_topic
from bc_policy.nodes.runtime import Runtime, ros_arguments
from bc_policy.sim.servos import SERVO_MODELS, Trajectory

PERIOD = 0.005


class MockArm:
    """It follows a controller's commands as its `servos` do, and publishes best-effort.

    Set `speed` (0 blocks it), `deaf`, `paused`, `force`, or `distort`, which turns each joint
    state into a list of messages to publish.
    """

    def __init__(
        self,
        namespace,
        task,
        kind="velocity",
        others=(),
        urdf=None,
        clock=False,
        servos="industrial",
    ):
        self.runtime = runtime = Runtime("mock_arm", ros_arguments(namespace))
        self.kind, self.names = kind, [*others, *task.robot.joints[::-1]]
        self.q = np.r_[np.full(len(others), 0.02), task.ready[::-1]]
        self.command, self.lengths, self._trajectory = None, set(), None
        self._robot, self._servos = Robot(task.robot.urdf), SERVO_MODELS[servos]
        self._arm = np.arange(len(others), len(self.q))[::-1]
        self.speed, self.deaf, self.paused, self.force = 1.0, False, False, None
        self.distort = lambda state: [state]
        self.time = 0.0 if clock else None

        name = f"forward_{kind}_controller"
        controller = Node(name, context=runtime.context)
        controller.declare_parameter("joints", self.names)
        if kind == "trajectory":
            controller.declare_parameter("command_interfaces", ["position"])
        else:
            controller.declare_parameter("interface_name", kind)
        runtime.executor.add_node(controller)
        publisher = runtime.node.create_publisher
        message = JointTrajectory if kind == "trajectory" else Float64MultiArray
        self._commands = Inlet(runtime, command_topic(name, kind), message)
        self._states = publisher(JointState, "joint_states", qos_profile_sensor_data)
        self._wrenches = publisher(WrenchStamped, "wrench", qos_profile_sensor_data)
        self._clock = publisher(Clock, "/clock", 1) if clock else None
        publisher(String, "robot_description", LATCHED).publish(
            String(data=urdf or task.robot.urdf)
        )
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    @property
    def arm_q(self):
        return self.q[self._arm]

    def close(self):
        self.runtime.ending = "closed"
        self._thread.join()
        self.runtime.close()

    def _run(self):
        last = time.monotonic()
        while not self.runtime.ending:
            time.sleep(PERIOD)
            now = time.monotonic()
            elapsed, last = now - last, now
            self.runtime.serve(now, 0.02)
            for data, _ in self._commands:
                if self.kind == "trajectory":
                    self._take_trajectory(deserialize_message(data, JointTrajectory))
                    continue
                values = np.array(decode_floats(data))
                self.lengths.add(len(values) if np.isfinite(values).all() else math.nan)
                self.command = self.command if self.deaf else values
            if not self.paused:
                self._advance(elapsed)

    def _take_trajectory(self, message):
        assert message.joint_names == self.names
        times = [point.time_from_start.nanosec * 1e-9 for point in message.points]
        self._trajectory = Trajectory(times, [point.positions for point in message.points], self.q)

    def _wanted(self, elapsed):
        if self.kind == "velocity":
            return self.command
        error = (self.command - self.q + np.pi) % (2 * np.pi) - np.pi
        wanted, arm = error / max(elapsed, 0.02), self._arm
        wanted[arm] = self._servos.velocity(
            self._robot, self.q[arm], (self.q + error)[arm], elapsed
        )
        return wanted

    def _advance(self, elapsed):
        if self._trajectory:
            self.command = self._trajectory.advance(elapsed)
        qd = np.zeros(len(self.q)) if self.command is None else self.speed * self._wanted(elapsed)
        self.q = self.q + elapsed * qd
        state = JointState(name=self.names, position=self.q.tolist(), velocity=qd.tolist())
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(time.time_ns(), 10**9)
        if self._clock:
            self.time += elapsed
            state.header.stamp.sec, state.header.stamp.nanosec = divmod(
                round(self.time * 1e9), 10**9
            )
            self._clock.publish(Clock(clock=state.header.stamp))
        for message in self.distort(state):
            self._states.publish(message)
        if self.force is not None:
            wrench = WrenchStamped()
            wrench.wrench.force.x, wrench.wrench.force.y, wrench.wrench.force.z = map(
                float, self.force
            )
            self._wrenches.publish(wrench)
