"""Sends a gripper's action one goal at a time, as drivers run overlapping goals side by side."""

import math
from importlib.util import find_spec
from typing import Any

from rclpy.action import ActionClient

from bc_policy.control.setting import Gripper
from bc_policy.errors import InputError, check_choice
from bc_policy.nodes.runtime import Runtime

_SIMPLE, _PARALLEL = (f"control_msgs/action/{kind}GripperCommand" for kind in ("", "Parallel"))
_PATIENCE_S = 1.5  # for a goal to end by itself; one that stalls on an object may never
_CANCELLING_S = 0.5


class GripperAction:
    """A newer position waits for the running goal, which is cancelled if it leads the other way.

    No goal is cancelled unless another follows, since a cancelled grasp lets go. `usual_effort`
    is sent where the user gave none and a zero would mean no force at all.
    """

    def __init__(
        self, runtime: Runtime, name: str, type_name: str, gripper: Gripper, usual_effort: float
    ) -> None:
        check_choice(f"type of the action {name}:", type_name, (_SIMPLE, _PARALLEL))
        if not find_spec("control_msgs"):
            raise InputError(f"{name} is an action, which needs control_msgs installed.")
        import control_msgs.action

        self._action = getattr(control_msgs.action, type_name.rpartition("/")[2])
        self._client = ActionClient(runtime.node, self._action, name)
        self._runtime, self._joint, self._parallel = runtime, gripper.joint, type_name == _PARALLEL
        self._effort, self._usual_effort = runtime.settings.gripper_effort, usual_effort
        self.is_ready = self._client.server_is_ready
        self._waiting: float | None = None
        self._accepted: Any = None  # the future of the running goal's handle
        self._result: Any = None
        self._position = self._direction = self._measured = 0.0
        self._sent_at = self._cancelled_at = math.inf

    def send(self, now: float, position: float, measured: float) -> None:
        """Head for a joint position from the `measured` one, which may be NaN."""
        self._waiting, self._measured = position, measured
        self.poll(now)

    def withdraw(self) -> None:
        """Drop a position that has not been sent, unless the last goal was cancelled for it."""
        if math.isinf(self._cancelled_at):
            self._waiting = None

    def poll(self, now: float) -> None:
        """Call often, to send a position that waits."""
        if (position := self._waiting) is None:
            return
        if self._is_running() and now - self._cancelled_at < _CANCELLING_S:
            onwards = (position - self._position) * self._direction >= 0
            patient = onwards and now - self._sent_at < _PATIENCE_S
            if not patient and math.isinf(self._cancelled_at):
                self._cancelled_at = now
                if self._result:
                    self._accepted.result().cancel_goal_async()
            return
        start = self._measured if math.isfinite(self._measured) else self._position
        self._position, self._direction, self._waiting = position, position - start, None
        self._accepted, self._result = self._client.send_goal_async(self._goal(position)), None
        self._sent_at, self._cancelled_at = now, math.inf

    def _is_running(self) -> bool:
        if self._accepted is None:
            return False
        self._runtime.executor.spin_once(timeout_sec=0)
        if self._result is None and self._accepted.done():
            if not (handle := self._accepted.result()).accepted:
                return False
            self._result = handle.get_result_async()
            if math.isfinite(self._cancelled_at):
                handle.cancel_goal_async()
        return not (self._result and self._result.done())

    def _goal(self, position: float) -> Any:
        goal = self._action.Goal()
        if self._parallel:  # an empty effort is the controller's own
            goal.command.name, goal.command.position = [self._joint], [position]
            goal.command.effort = [self._effort] if self._effort else []
        else:
            goal.command.position = position
            goal.command.max_effort = self._effort or self._usual_effort
        return goal
