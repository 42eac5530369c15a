"""Works the nodes from outside, as an operator does: services, twists, and a view of the arm."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import Judge, Operator, Rollout
from bc_policy.errors import InputError
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import Steering

_PERIOD_S = 0.02


class Remote:
    def __init__(self, namespace: str) -> None:
        self.runtime = Runtime("bc_policy_remote", ["--ros-args", "-r", f"__ns:={namespace}"])
        self._twists = self.runtime.node.create_publisher(Twist, "teleop_twist", 1)
        self._states = Inlet(self.runtime, "joint_states", JointState)
        self._steering = Steering(self.runtime)
        self._clients: dict[str, Any] = {}

    def close(self) -> None:
        self.runtime.close()

    def call(self, service: str, timeout: float = 20.0) -> tuple[bool, str]:
        """Call a `Trigger` service, and return its success and its message."""
        node = self.runtime.node
        if service not in self._clients:
            self._clients[service] = node.create_client(Trigger, service)
        client, deadline = self._clients[service], time.monotonic() + timeout
        while client.wait_for_service(max(deadline - time.monotonic(), 0.0)):
            # A request or its answer is lost if it is sent before both ends have matched.
            future = client.call_async(Trigger.Request())
            self.runtime.executor.spin_until_future_complete(future, min(timeout, 2.0))
            if future.done():
                return future.result().success, future.result().message
            client.remove_pending_request(future)
            if time.monotonic() > deadline:
                break
        return False, f"{self.runtime.resolve(service)} does not answer."

    def insist(self, service: str, timeout: float = 20.0) -> str:
        """Call a service until it succeeds, as nodes refuse while they are still starting."""
        deadline = time.monotonic() + timeout
        while True:
            success, message = self.call(service, timeout)
            if success:
                return message
            if time.monotonic() > deadline:
                raise InputError(message)
            time.sleep(0.05)

    def send_twist(self, twist: np.ndarray | list[float]) -> None:
        message = Twist()
        message.linear.x, message.linear.y, message.linear.z = map(float, twist[:3])
        message.angular.x, message.angular.y, message.angular.z = map(float, twist[3:])
        self._twists.publish(message)

    def run_episode(
        self,
        robot: Robot,
        duration: float,
        begin: Callable[[], object],
        operator: Operator | None = None,
    ) -> Rollout:
        """Reset the simulated arm, call `begin`, and watch until the tip rests at the new goal."""
        tracker = JointTracker(robot.joints)
        inputs = tracker.inputs
        self.insist("sim_node/reset")
        list(self._states)  # these may be from before the reset

        def look(now: float) -> None:
            for data, _ in self._states:
                tracker.add(now, data)
            robot.update(np.array(inputs.q))

        deadline = time.monotonic() + 10.0
        for now in ticks(_PERIOD_S):
            look(now)
            self._steering.goals.match()
            if inputs.state_time == now:
                self._steering.read_goal(robot, inputs)
            if inputs.goal is not None:
                break
            if now > deadline:
                raise InputError("sim_node sent no joint states or no goal.")
        assert inputs.goal is not None
        begin()
        judge, rows, began = Judge(inputs.goal), [], time.monotonic()
        for now in ticks(_PERIOD_S):
            look(now)
            if operator:
                self.send_twist(operator(now - began, robot.error_to(inputs.goal, 6)))
            rows.append((now - began, inputs.q, inputs.qd, robot.tip, inputs.qd))
            success = judge(now, robot, inputs.qd)
            if success or now - began > duration:
                break
        elapsed, q, qd, tip, action = map(np.array, zip(*rows))
        return Rollout(inputs.goal, elapsed, q, qd, tip, action, success, judge.error)
