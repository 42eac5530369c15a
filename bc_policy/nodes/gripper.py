"""Commands a gripper when its wanted closure changes, through whatever its driver offers."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from rclpy.action import ActionClient, get_action_names_and_types
from std_msgs.msg import Float64MultiArray

from bc_policy.control.setting import Gripper
from bc_policy.errors import InputError, check_choice
from bc_policy.nodes.outputs import Output
from bc_policy.nodes.parameters import POSITION, TRAJECTORY
from bc_policy.nodes.runtime import Runtime

_ACTIONS = ("control_msgs/action/GripperCommand", "control_msgs/action/ParallelGripperCommand")
_CHANGE = 0.03  # of the stroke
_INTERVAL_S = 0.1
# A topic's subscriber may be best-effort, or may not know the publisher yet. So a command that
# leaves the fingers where they were is sent again.
_UNHEARD_S, _REPEATS = 0.3, 10


class GripperOutput:
    """Nothing here ever releases the gripper: a stop simply sends no more."""

    def __init__(self, runtime: Runtime, gripper: Gripper, arm_output: Output) -> None:
        self._runtime, self._gripper = runtime, gripper
        self._effort = runtime.settings.gripper_effort
        self._send: Callable[[float], object] | None = None
        self._ready: Callable[[], object] = lambda: True
        self._sent_at, self._measured = -math.inf, math.nan
        self._may_be_lost, self._repeats = False, 0
        self.closure: float | None = None  # as last commanded
        target, name = arm_output.target, runtime.settings.gripper_interface
        self._name = name and runtime.resolve(name)
        if not name:
            if gripper.joint not in target.joints or target.kind not in (POSITION, TRAJECTORY):
                raise InputError(
                    f"The arm's controller cannot position {gripper.joint}. Set gripper_interface "
                    "to the gripper's action or position topic."
                )
            self._send = lambda position: arm_output.held.update({gripper.joint: position})

    def missing(self) -> list[str]:
        """Look for the gripper's driver, and say so if it is not there."""
        node = self._runtime.node
        if self._send is None:
            if types := dict(get_action_names_and_types(node)).get(self._name):
                self._use_action(types[0])
            elif node.count_subscribers(self._name):
                publisher = node.create_publisher(Float64MultiArray, self._name, 1)
                self._send = lambda position: publisher.publish(Float64MultiArray(data=[position]))
                self._ready, self._may_be_lost = publisher.get_subscription_count, True
        return [] if self._send and self._ready() else [f"the gripper's driver on {self._name}"]

    def _use_action(self, type_name: str) -> None:
        check_choice(f"type of the action {self._name}:", type_name, _ACTIONS)
        if not find_spec("control_msgs"):
            raise InputError(f"{self._name} is an action, which needs control_msgs installed.")
        import control_msgs.action

        action = getattr(control_msgs.action, type_name.rpartition("/")[2])
        client = ActionClient(self._runtime.node, action, self._name)

        def goal(position: float) -> Any:
            goal = action.Goal()
            if type_name == _ACTIONS[0]:
                goal.command.position, goal.command.max_effort = position, self._effort
            else:
                goal.command.name, goal.command.position = [self._gripper.joint], [position]
                goal.command.effort = [self._effort] if self._effort else []
            return goal

        self._send = lambda position: client.send_goal_async(goal(position))
        self._ready = client.server_is_ready

    def command(self, now: float, closure: float, measured: float, last: bool) -> None:
        """`last` is for a run's final tick, whose command cannot wait."""
        waited = now - self._sent_at
        if self.closure is None or abs(closure - self.closure) > _CHANGE:
            if not last and waited < _INTERVAL_S:
                return
            self._repeats = _REPEATS * self._may_be_lost
        elif self._repeats and waited > _UNHEARD_S:
            unheard = abs(measured - self._measured) < _CHANGE < abs(measured - closure)
            self._repeats = (self._repeats - 1) * unheard
            if not unheard:
                return
        else:
            return
        if self._send:
            self._send(float(self._gripper.position(closure)))
            self.closure, self._measured, self._sent_at = closure, measured, now

    def forget(self) -> None:
        """Others may have moved the gripper since the last run."""
        self.closure = None
