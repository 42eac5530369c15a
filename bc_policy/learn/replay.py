"""Tries a policy in closed loop on an ideal arm, from where a demonstration began."""

from dataclasses import dataclass

import numpy as np

from bc_policy.control.pilot import Pilot
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import IdealPlant, roll_out
from bc_policy.control.step import Controller
from bc_policy.learn.samples import Lesson

_PERIOD_S = 0.04
_SAME_GOAL_M = 1e-3  # goals that were worked out from rounded states differ a little


@dataclass(frozen=True)
class Replay:
    success: bool
    detour: float  # m, by which the demonstration strayed from the policy's path


def replay_to_goal(policy: Policy, lesson: Lesson) -> Replay:
    robot, goal = policy.robot, lesson.goals[-1]
    assert robot is not None
    same_goal = np.abs(lesson.goals[:, :3] - goal[:3]).max(axis=1) < _SAME_GOAL_M
    q = lesson.states[same_goal, : len(robot.joints)]
    duration = min(max(3 * lesson.episode.duration, 10.0), 60.0)
    controller = Controller(robot, _PERIOD_S, policy)
    run = roll_out(controller, IdealPlant(), q[0].copy(), goal, duration, _PERIOD_S)
    shown = robot.tips(q[:: max(len(q) // 30, 1)])
    detour = np.linalg.norm(shown[:, None] - run.tip, axis=2).min(axis=1).max()
    return Replay(run.success, float(detour))


def completes_path(policy: Policy, q: np.ndarray) -> bool:
    """Whether a path policy finishes in time. It may have no URDF, so no limits apply."""
    robot, qd = policy.robot, np.zeros_like(q)
    pilot = Pilot(policy, robot)
    for _ in range(round(pilot.time_limit / _PERIOD_S)):
        if robot:
            robot.update(q)
        qd = np.array(pilot(q, qd, None, 0.0, _PERIOD_S))
        if pilot.arrived:
            return True
        q = q + _PERIOD_S * qd
    return False
