"""Flies a policy: keeps what it remembers of a run, and turns its action into joint velocities."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.encoder import Memory
from bc_policy.control.familiar import watched
from bc_policy.control.features import BlockFeatures, PathFeatures, TipFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.setting import NOTHING, State
from bc_policy.errors import InputError

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_ARRIVED_M = 0.003
_ARRIVED_RAD = 0.02
_RESTING_SPEED = 0.03  # rad/s
_RESTING_S = 2.0
_WORKSPACE_MARGIN = 0.4  # share of the arm's length, added all round the demonstrations


class Pilot:
    """A policy, bound to an arm that it fits. With no robot, joints are in the policy's order.

    After a call, `arrived` says whether a run without a goal is over, and `gripper` is the closure
    that the policy wants, if it has a gripper.
    """

    def __init__(self, policy: Policy, robot: "Robot | None") -> None:
        self.setting = setting = policy.require_setting()
        self._policy = replace(policy, network=replace(policy.network))  # with a memory of its own
        self._robot, self._space = robot, setting.space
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
        self.progress = np.zeros(int(self.setting.has_progress))
        self._start: np.ndarray | None = None
        self._seen = Memory()
        self._memory_due = self._rested = 0.0
        self.arrived = False
        self._policy.reset()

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
        self,
        q: np.ndarray,
        qd: np.ndarray,
        goal: np.ndarray | None,
        gripper: float,
        sensors: np.ndarray,
        elapsed: float,
    ) -> list[float]:
        """The joint velocities that the policy asks for. The robot must be updated to `q`."""
        robot, setting = self._robot, self.setting
        if self._order:
            q, qd = q[self._order], qd[self._order]
        if self._start is None:
            self._start = self._policy.features.start(robot, q, sensors)
        if self._policy.encoder:
            sensors = self._policy.features.recalled(self._seen, sensors, self.progress, elapsed)
        error = NOTHING
        if robot and setting.goal_size:
            error = robot.error_to(self._end_pose if goal is None else goal, setting.goal_size)
        closure = np.array([gripper]) if setting.has_gripper else NOTHING
        self._state = state = State(q, qd, error, closure, sensors, self._start, self.progress)

        if remember := self._memory_due < 1e-9:  # a memory steps at the rate it was trained at
            self._memory_due += setting.memory_period_s
        if setting.memory_period_s:
            self._memory_due -= elapsed
        try:
            action = self._policy.act(robot, state, remember)
        except InputError:  # a user's feature function failed
            return [math.nan] * len(q)
        if setting.has_gripper:
            action, self.gripper = action[:-1], float(action[-1])
        velocity = self._space.to_velocity(robot, q, qd, action)
        if not self.follows(goal):
            self._advance(state, velocity, elapsed)
        return (velocity[self._inverse] if self._order else velocity).tolist()

    def novelty(self, limit: float, under_way: bool) -> tuple[float, str]:
        """How novel the last state was, as a share of `limit`; and from 1 up, in what."""
        if (familiar := self._policy.familiar) is None:
            return 0.0, ""
        values = watched(self._robot, self._state)
        novelty, which = familiar.novelty(values, len(self._end) * under_way)
        return novelty / limit, familiar.describe(values, which) if novelty >= limit else ""

    def _advance(self, state: State, velocity: np.ndarray, elapsed: float) -> None:
        features = self._policy.features
        if isinstance(features, PathFeatures):
            offset = features.locate(self._robot, state)[2]
            self.arrived = state.progress[0] >= 1 and np.abs(offset).max() < features.tolerance / 2
            self.progress = state.progress + elapsed * features.pace(state, offset)
        elif isinstance(features, TipFeatures):
            moved, turned = math.hypot(*state.error[:3]), math.hypot(*state.error[3:])
            self.arrived = moved < _ARRIVED_M and turned < _ARRIVED_RAD
        else:
            resting = np.abs(velocity).max() < _RESTING_SPEED
            self._rested = self._rested + elapsed if resting else 0.0
            self.arrived = self._rested > _RESTING_S
