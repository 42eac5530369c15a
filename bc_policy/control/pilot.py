"""Flies a policy: keeps its goal and its progress, and turns its action into joint velocities."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.features import BlockFeatures, PathFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.setting import State

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_ARRIVED_M = 0.003
_ARRIVED_RAD = 0.02
_WORKSPACE_MARGIN = 0.4  # share of the arm's length, added all round the demonstrations
_NOTHING = np.empty(0)


class Pilot:
    """A policy, bound to an arm that it fits. With no robot, joints are in the policy's order.

    After a call, `arrived` says whether a run without a goal is over, and `gripper` is the closure
    that the policy wants, if it has a gripper.
    """

    def __init__(self, policy: Policy, robot: "Robot | None") -> None:
        self.setting = setting = policy.require_setting()
        self._policy, self._robot, self._space = policy, robot, setting.space
        # Without a URDF, a policy has its joints in the order in which they were recorded.
        joints = robot.joints if robot else setting.joints
        self._order = None if joints == setting.joints else [*map(joints.index, setting.joints)]
        self._inverse = [setting.joints.index(joint) for joint in joints]
        self.home = np.array(setting.home)[self._inverse]
        self._end = np.array(setting.end)
        if robot:
            robot.update(self._end[self._inverse])
            self._end_pose = robot.pose()
        self.time_limit = 3 * setting.longest_s
        self.gripper: float | None = None
        self.reads_gripper = setting.has_gripper and not isinstance(policy.features, BlockFeatures)
        self.reset()

    def reset(self) -> None:
        self._progress = np.zeros(int(self.setting.has_progress))
        self.arrived = False

    def workspace(self, robot: "Robot") -> tuple[float, ...]:
        """A generous box around the tool point's demonstrated positions."""
        points = []
        for q in np.array(self.setting.visited)[:, self._inverse]:
            robot.update(q.copy())
            points.append(robot.tool_point())
        margin = _WORKSPACE_MARGIN * robot.length
        return (
            *(np.min(points, axis=0) - margin).tolist(),
            *(np.max(points, axis=0) + margin).tolist(),
        )

    def follows(self, goal: np.ndarray | None) -> bool:
        """Whether the policy heads for this goal, rather than for where its teaching ended."""
        return goal is not None and self.setting.goal_size > 0

    def __call__(
        self, q: np.ndarray, qd: np.ndarray, goal: np.ndarray | None, gripper: float, elapsed: float
    ) -> list[float]:
        """The joint velocities that the policy asks for. The robot must be updated to `q`."""
        policy, robot, setting = self._policy, self._robot, self.setting
        if self._order:
            q, qd = q[self._order], qd[self._order]
        error = _NOTHING
        if robot and setting.goal_size:
            error = robot.error_to(self._end_pose if goal is None else goal, setting.goal_size)
        closure = np.array([gripper]) if setting.has_gripper else _NOTHING
        state = State(q, qd, error, closure, self._progress)

        action = policy.network(policy.features(robot, self._space, state))
        if setting.has_gripper:
            action, self.gripper = action[:-1], float(action[-1])
        if not self.follows(goal):
            self._advance(state, elapsed)
        velocity = self._space.to_velocity(robot, q, qd, action)
        return (velocity[self._inverse] if self._order else velocity).tolist()

    def _advance(self, state: State, elapsed: float) -> None:
        features = self._policy.features
        if isinstance(features, PathFeatures):
            offset = features.locate(state)[2]
            self.arrived = state.progress[0] >= 1 and np.abs(offset).max() < features.tolerance / 2
            self._progress = state.progress + elapsed * features.pace(state, offset)
        elif len(state.error):
            moved, turned = math.hypot(*state.error[:3]), math.hypot(*state.error[3:])
            self.arrived = moved < _ARRIVED_M and turned < _ARRIVED_RAD
        else:
            self.arrived = np.abs(self._end - state.q).max() < _ARRIVED_RAD
