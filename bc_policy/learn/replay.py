"""Tries a policy in closed loop on an ideal arm, from where a demonstration began."""

from dataclasses import dataclass

import numpy as np

from bc_policy.control.inputs import Inputs
from bc_policy.control.pilot import Pilot
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import IdealPlant, Judge, Trial, roll_out
from bc_policy.control.step import Controller
from bc_policy.learn.samples import Lesson, is_moving

_PERIOD_S = 0.04
_SAME_GOAL_M = 1e-3  # goals that were worked out from rounded states differ a little
_HORIZON_S = 0.6
_LONGEST_S = 30.0  # of an episode, for its drift


@dataclass(frozen=True)
class Replay:
    success: bool
    detour: float  # m, by which the demonstration strayed from the policy's path
    error: float  # m, from the demonstration's goal or end


def stray(replays: list[Replay]) -> float:
    """How far, in m, a policy usually gets from repeating a demonstration."""
    return float(np.median([max(replay.detour, replay.error) for replay in replays]))


def _detour(policy: Policy, shown: np.ndarray, tips: np.ndarray) -> float:
    assert policy.robot is not None
    shown = policy.robot.tips(shown[:: max(len(shown) // 30, 1)])
    return float(np.linalg.norm(shown[:, None] - tips, axis=2).min(axis=1).max())


class _Still(IdealPlant):
    """An ideal arm, whose sensors keep one reading."""

    def __init__(self, policy: Policy, lesson: Lesson) -> None:
        self._count = len(policy.require_setting().sensors)
        self._readings = lesson.episode.sensors[lesson.rows[0]]

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        inputs.sensors, inputs.sensor_times = self._readings, [now] * self._count
        return super().sense(now, inputs)


def replay_to_goal(policy: Policy, lesson: Lesson) -> Replay:
    robot, goal = policy.robot, lesson.goals[-1]
    assert robot is not None
    same_goal = np.abs(lesson.goals[:, :3] - goal[:3]).max(axis=1) < _SAME_GOAL_M
    q = lesson.states[same_goal, : len(robot.joints)]
    duration = min(max(3 * lesson.episode.duration, 10.0), 60.0)
    controller, judge = Controller(robot, _PERIOD_S, policy), Judge(Trial(q[0].copy(), goal))
    run = roll_out(controller, _Still(policy, lesson), judge, duration, _PERIOD_S)
    return Replay(run.success, _detour(policy, q, run.tip), run.error)


def replay_path(policy: Policy, lesson: Lesson) -> Replay:
    """Success is to finish in time. The policy may have no URDF, so no limits apply."""
    robot, shown = policy.robot, lesson.episode.known_q
    pilot, sensors = Pilot(policy, robot), lesson.episode.sensors[lesson.rows[0]]
    path, qd = [shown[0].copy()], np.zeros(shown.shape[1])
    while not pilot.arrived and len(path) * _PERIOD_S < pilot.time_limit:
        if robot:
            robot.update(path[-1])
        qd = np.array(pilot(path[-1], qd, None, 0.0, sensors, _PERIOD_S))
        path.append(path[-1] + _PERIOD_S * qd)
    if robot is None:
        return Replay(bool(pilot.arrived), 0.0, 0.0)
    tips = robot.tips(np.array(path))
    error = float(np.linalg.norm(tips[-1] - robot.tips(shown[-1:])))
    return Replay(bool(pilot.arrived), _detour(policy, shown, tips), error)


def drift(policy: Policy, lesson: Lesson) -> float:
    """How far, in m, the policy's tip gets from the demonstration's in 0.6 s, on average.

    The arm is in closed loop, and is put back after each such stretch. Objects and sensors do as
    they did in the recording, which longer stretches would make untrue.
    """
    robot, episode = policy.robot, lesson.episode
    assert robot is not None
    pilot, time = Pilot(policy, robot), episode.time[lesson.rows]
    began = time[is_moving(episode, lesson.rows, pilot.setting.action_space).argmax()]
    moments = np.arange(began, min(time[-1], began + _LONGEST_S), _PERIOD_S)
    rows = np.searchsorted(time, moments, side="right") - 1
    states, distances = policy.require_setting().split(lesson.states[rows]), []
    steps = max(min(round(_HORIZON_S / _PERIOD_S), len(rows) - 1), 1)
    for first in range(0, len(rows) - steps, steps):
        q, qd, pilot.progress = states[first].q, states[first].qd, states[first].progress
        for state, goal in zip(states[first : first + steps], lesson.goals[rows[first:]]):
            robot.update(q)
            qd = np.array(pilot(q, qd, goal, state.gripper.sum(), state.sensors, _PERIOD_S))
            q = q + _PERIOD_S * qd
        ours, theirs = robot.tips(np.array((q, states[first + steps].q)))
        distances.append(float(np.linalg.norm(ours - theirs)))
    return float(np.nan_to_num(np.mean(distances or [0.0]), nan=np.inf))
