"""Tries a policy in closed loop on an ideal arm, from a demonstration's start to its goal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.features import JointFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import IdealPlant, roll_out
from bc_policy.control.step import Controller
from bc_policy.learn.samples import Lesson

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_PERIOD_S = 0.04
_JOINT_TOLERANCE = 0.02  # rad


@dataclass(frozen=True)
class Replay:
    success: bool
    detour: float  # m, by which the demonstration strayed from the policy's path; 0 with no URDF


def replay(policy: Policy, robot: "Robot | None", lesson: Lesson) -> Replay:
    q = lesson.states[:, : len(policy.require_setting().joints)]
    duration = min(max(3 * lesson.episode.duration, 10.0), 60.0)
    if robot is None:
        return Replay(_reaches_end(policy, q[0], duration), 0.0)
    q = q[(lesson.goals == lesson.goals[-1]).all(axis=1)]
    controller = Controller(robot, _PERIOD_S, policy)
    run = roll_out(controller, IdealPlant(), q[0].copy(), lesson.goals[-1], duration, _PERIOD_S)
    shown = robot.tips(q[:: max(len(q) // 30, 1)])
    detour = np.linalg.norm(shown[:, None] - run.tip, axis=2).min(axis=1).max()
    return Replay(run.success, float(detour))


def _reaches_end(policy: Policy, q: np.ndarray, duration: float) -> bool:
    """With no URDF there is no tip and there are no limits, so the joints are simply integrated."""
    assert isinstance(policy.features, JointFeatures)
    for _ in range(round(duration / _PERIOD_S)):
        if np.abs(policy.features.offset(q)).max() < _JOINT_TOLERANCE:
            return True
        q = q + _PERIOD_S * policy(np.concatenate((q, np.zeros_like(q))))
    return False
