"""Commands a gripper when its wanted closure changes, through whatever its driver offers."""

import math
from typing import Any

from rclpy.action import get_action_names_and_types
from std_msgs.msg import Float64MultiArray

from bc_policy.control.robot import Robot
from bc_policy.control.setting import Gripper
from bc_policy.errors import InputError
from bc_policy.nodes.gripper_action import GripperAction
from bc_policy.nodes.outputs import Target, listeners
from bc_policy.nodes.parameters import POSITION, TRAJECTORY
from bc_policy.nodes.runtime import Runtime

_CHANGE = 0.03  # of the stroke, which is worth a goal of an action
_FINE_CHANGE = 0.003  # and a position
_INTERVAL_S, _FINE_INTERVAL_S = 0.1, 0.02
_USUAL_EFFORT = 20.0  # N or N·m, and at most half the URDF's limit
# A topic's subscriber may be best-effort, or may not know the publisher yet. So a command that
# leaves the fingers where they were is sent again.
_UNHEARD_S, _REPEATS = 0.3, 10


class GripperOutput:
    """Nothing here ever releases the gripper: a stop simply sends no more.

    A gripper in the arm's own controller is commanded through `held`, which the arm's commands
    must take in.
    """

    def __init__(self, runtime: Runtime, gripper: Gripper, robot: Robot, target: Target) -> None:
        self._runtime, self._gripper = runtime, gripper
        joint = robot.description.joints.get(gripper.joint)
        self._usual_effort = min(_USUAL_EFFORT, joint.effort / 2 if joint else math.inf)
        self._action: GripperAction | None = None
        self._publisher: Any = None
        self._sent_at, self._measured, self._repeats = -math.inf, math.nan, 0
        self.closure: float | None = None  # as last commanded
        self.held: dict[str, float] = {}
        self._asked_at = math.inf  # when it was told to move, if it has not reported since
        name = runtime.settings.gripper_interface
        self._name = name and runtime.resolve(name)
        positioned = gripper.joint in target.joints and target.kind in (POSITION, TRAJECTORY)
        if not name and not positioned:
            raise InputError(
                f"The arm's controller cannot position {gripper.joint}. Set gripper_interface "
                "to the gripper's action or position topic."
            )

    @property
    def is_action(self) -> bool:
        return self._action is not None

    def missing(self) -> list[str]:
        """Look for the gripper's driver, and say so if it is not there."""
        node, name = self._runtime.node, self._name
        if name and not (self._action or self._publisher):
            if types := dict(get_action_names_and_types(node)).get(name):
                self._action = GripperAction(
                    self._runtime, name, types[0], self._gripper, self._usual_effort
                )
            elif self._has_driver():
                self._publisher = node.create_publisher(Float64MultiArray, name, 1)
        if self._action:
            ready = self._action.is_ready()
        else:
            ready = not name or (self._has_driver() and self._publisher.get_subscription_count())
        return [] if ready else [f"the gripper's driver on {name}"]

    def _has_driver(self) -> bool:
        return bool(listeners(self._runtime.node, self._name))

    def command(self, now: float, closure: float, measured: float, last: bool) -> None:
        """`last` is for a run's final tick, whose command cannot wait."""
        waited = now - self._sent_at
        change, interval = (
            (_CHANGE, _INTERVAL_S) if self._action else (_FINE_CHANGE, _FINE_INTERVAL_S)
        )
        if self.closure is None or abs(closure - self.closure) > change:
            if not last and waited < interval:
                return
            self._repeats = _REPEATS if self._publisher else 0
        elif self._repeats and waited > _UNHEARD_S:
            unheard = abs(measured - self._measured) < _CHANGE < abs(measured - closure)
            self._repeats = (self._repeats - 1) * unheard
            if not unheard:
                return
        else:
            return
        position = float(self._gripper.position(closure))
        if self._action:
            self._action.send(now, position, self._gripper.position(measured))
        elif self._publisher:
            self._publisher.publish(Float64MultiArray(data=[position]))
        else:
            self.held[self._gripper.joint] = position
        self.closure, self._measured, self._sent_at = closure, measured, now
        if not abs(closure - measured) < _CHANGE:
            self._asked_at = min(self._asked_at, now)

    def known_until(self, now: float, reported: float) -> float:
        """Return until when the position that was `reported` at that time can be relied on.

        Some drivers are silent unless the fingers are told to move.
        """
        if reported >= self._asked_at:
            self._asked_at = math.inf
        return min(now, self._asked_at) if math.isfinite(reported) else reported

    def poll(self, now: float) -> None:
        """Send a command that had to wait for the last one."""
        if self._action:
            self._action.poll(now)

    def withdraw(self) -> None:
        """Drop a command that still waits."""
        if self._action:
            self._action.withdraw()

    def forget(self) -> None:
        """Others may have moved the gripper since the last run."""
        self.closure, self._asked_at = None, math.inf
