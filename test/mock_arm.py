"""A driver that can misbehave: real rclpy, on a thread of the test's process."""

import math
import threading
import time

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from bc_policy.data.messages import decode_floats
from bc_policy.nodes.inlets import LATCHED, Inlet
from bc_policy.nodes.runtime import Runtime, ros_arguments

PERIOD = 0.005


class MockArm:
    """It follows a forward controller's commands, and publishes best-effort.

    Set `speed` (0 blocks it), `deaf`, `paused`, `force`, or `distort`, which turns each joint
    state into a list of messages to publish.
    """

    def __init__(self, namespace, task, kind="velocity", others=(), urdf=None, clock=False):
        self.runtime = runtime = Runtime("mock_arm", ros_arguments(namespace))
        self.kind, self.names = kind, [*others, *task.robot.joints[::-1]]
        self.q = np.r_[np.full(len(others), 0.02), task.ready[::-1]]
        self.command, self.lengths = None, set()
        self.speed, self.deaf, self.paused, self.force = 1.0, False, False, None
        self.distort = lambda state: [state]
        self.time = 0.0 if clock else None

        name = f"forward_{kind}_controller"
        controller = Node(name, context=runtime.context)
        controller.declare_parameter("joints", self.names)
        controller.declare_parameter("interface_name", kind)
        runtime.executor.add_node(controller)
        publisher = runtime.node.create_publisher
        self._commands = Inlet(runtime, f"{name}/commands", Float64MultiArray)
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
        return self.q[::-1][:6].copy()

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
                values = np.array(decode_floats(data))
                self.lengths.add(len(values) if np.isfinite(values).all() else math.nan)
                self.command = self.command if self.deaf else values
            if not self.paused:
                self._advance(elapsed)

    def _advance(self, elapsed):
        qd = np.zeros(len(self.q))
        if self.command is not None:
            wanted = (
                self.command
                if self.kind == "velocity"
                else ((self.command - self.q + np.pi) % (2 * np.pi) - np.pi) / max(elapsed, 0.02)
            )
            qd = self.speed * wanted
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
