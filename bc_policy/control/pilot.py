"""Flies a policy: keeps what it remembers of a run, and turns its action into joint velocities."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.encoder import Memory
from bc_policy.control.familiar import watched
from bc_policy.control.features import BlockFeatures, PathFeatures, TipFeatures
from bc_policy.control.limits import JOINT_MARGIN
from bc_policy.control.policy import Policy
from bc_policy.control.setting import NOTHING, State
from bc_policy.errors import InputError

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_ARRIVED_M = 0.003
_ARRIVED_RAD = 0.02
_RESTING_SPEED = 0.03  # rad/s
_RESTING_S = 2.0
# A path counts as followed where the arm is kept from it by a limit that it passes by no more.
_PAST_JOINT_LIMIT = 0.1  # rad
_PAST_FLOOR_M = 0.03
_SETTLING_S = 0.5  # for the arm to get as near to the end of such a path as it can


class Pilot:
    """A policy, bound to an arm that it fits. With no robot, joints are in the policy's order.

    After a call, `arrived` says whether a run without a goal is over, and `gripper` is the closure
    that the policy wants, if it has a gripper. `floor` is the height, in m, that the tool point
    will not be let below.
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
        self.visited = np.array(setting.visited)[:, self._inverse]
        endless = [self._inverse[joint] for joint in robot.continuous] if robot else []
        self._continuous = sorted({*setting.continuous, *endless})
        self.continuous = [self._inverse.index(joint) for joint in self._continuous]
        self.floor = -math.inf
        self._end = np.array(setting.end)
        if robot:
            robot.update(self._end[self._inverse])
            self._end_pose = robot.pose()
            short = JOINT_MARGIN + np.array(policy.servo_for(robot).shortfall)
            self._reach = np.array((robot.lower + short, robot.upper - short, short))
            self._reach = self._reach[:, self._order or slice(None)]
        self.time_limit = 3 * setting.longest_s
        self.gripper: float | None = None
        self.reads_gripper = setting.has_gripper and not isinstance(policy.features, BlockFeatures)
        self.reset()

    def reset(self) -> None:
        self.progress = np.zeros(int(self.setting.has_progress))
        self._start: np.ndarray | None = None
        self._seen = Memory()
        # A path's angles are on the turn of its start, and all others on that of their middle.
        setting = self.setting
        middle = (np.min(setting.visited, axis=0) + np.max(setting.visited, axis=0)) / 2
        self._angles = np.array(setting.home if setting.has_progress else middle)[self._continuous]
        self._memory_due = self._rested = 0.0
        self.arrived = False
        self._policy.reset()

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
        if self._continuous:
            self._angles = self._angles + wrapped(q[self._continuous] - self._angles)
            q = q.copy()
            q[self._continuous] = self._angles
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
            lag, near = max(map(abs, offset.tolist())), features.tolerance / 2
            if lag >= near and self._robot:
                offset = self._within_limits(self._robot, features, state.q, offset)
            if state.progress[0] >= 1:
                self._rested = self._rested + elapsed if np.abs(offset).max() < near else 0.0
                self.arrived = lag < near or self._rested > _SETTLING_S
            self.progress = state.progress + elapsed * features.pace(state, offset)
        elif isinstance(features, TipFeatures):
            moved, turned = math.hypot(*state.error[:3]), math.hypot(*state.error[3:])
            self.arrived = moved < _ARRIVED_M and turned < _ARRIVED_RAD
        else:
            resting = np.abs(velocity).max() < _RESTING_SPEED
            self._rested = self._rested + elapsed if resting else 0.0
            self.arrived = self._rested > _RESTING_S

    def _within_limits(
        self, robot: "Robot", features: PathFeatures, q: np.ndarray, offset: np.ndarray
    ) -> np.ndarray:
        """The arm's offset from its path, less what the joint limits or the floor keep it from."""
        if features.kind != PathFeatures.kind:  # the path is the tip's
            barred = offset[2] - min(self.floor - robot.tool_point()[2], 0.0)
            offset[2] -= min(max(barred, -_PAST_FLOOR_M), 0.0)
            return offset
        lower, upper, short = self._reach
        barred = offset - np.minimum(
            np.maximum(offset, (lower - q).clip(max=0)), (upper - q).clip(0)
        )
        return offset - np.minimum(np.abs(barred), _PAST_JOINT_LIMIT + short) * np.sign(barred)
