"""Flies a policy: finds its goal, asks it for an action, and sees when its run is over."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.features import JointFeatures
from bc_policy.control.policy import Policy

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_ARRIVED_M = 0.003
_ARRIVED_RAD = 0.005
_NO_ERROR = np.empty(0)


class Pilot:
    """A policy, bound to an arm that it fits."""

    def __init__(self, policy: Policy, robot: "Robot") -> None:
        self.setting = setting = policy.require_setting()
        self._policy, self._robot = policy, robot
        # Without a URDF, a policy has its joints in the order in which they were recorded.
        self._order = [robot.joints.index(joint) for joint in setting.joints]
        self._inverse = np.argsort(self._order)
        self.home = np.array(setting.home)[self._inverse]
        self._end = np.array(setting.end)
        self._end_tip = robot.tips(self._end[None, self._inverse])[0]
        self.time_limit = 3 * setting.longest_s
        self.arrived = False

    def follows(self, goal: np.ndarray | None) -> bool:
        """Whether the policy heads for this goal, rather than for where its teaching ended."""
        return goal is not None and bool(self.setting.urdf)

    def __call__(self, q: np.ndarray, qd: np.ndarray, goal: np.ndarray | None) -> list[float]:
        """The joint velocities that the policy asks for. The robot must be updated to `q`."""
        policy, robot = self._policy, self._robot
        if self.setting.urdf:
            error = (self._end_tip if goal is None else goal) - robot.tip
            self.arrived = goal is None and math.hypot(*error.tolist()) < _ARRIVED_M
            return policy.forward(policy.features(robot, q, qd, error)).tolist()
        q, qd, features = q[self._order], qd[self._order], policy.features
        offset = features.offset(q) if isinstance(features, JointFeatures) else self._end - q
        self.arrived = np.abs(offset).max() < _ARRIVED_RAD
        return policy.forward(features(None, q, qd, _NO_ERROR))[self._inverse].tolist()
