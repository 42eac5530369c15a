"""Tasks that bring the tip to a goal."""

import math

import numpy as np

from bc_policy.control.rollout import Operator, Sight, Steering, Trial
from bc_policy.errors import InputError
from bc_policy.sim.hands import Hand, Nerves, towards
from bc_policy.sim.task import Task

MIN_DISTANCE_M = 0.1


class Reach(Task):
    name = "reach"
    experts = (*Task.experts, "joint")
    goal_size = 3

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        for _ in range(1000):
            start, end = self.random_pose(rng), self.random_pose(rng)
            tip, goal = self.robot.tips(np.array((start, end)))
            if np.linalg.norm(goal - tip) >= MIN_DISTANCE_M:
                return Trial(start, self.robot.pose()[: self.goal_size], end=end)
        raise InputError(
            f"Link {self.robot.tip_link!r} cannot move {MIN_DISTANCE_M} m, as the task needs. "
            "Choose a tip link further along the arm."
        )

    def expert(self, name: str, trial: Trial, rng: np.random.Generator) -> Operator:
        return _JointExpert(trial, rng) if name == "joint" else super().expert(name, trial, rng)

    def script(self, trial: Trial, hand: Hand) -> Operator:
        goal = trial.goal
        assert goal is not None
        hand.aim(1.0)
        return lambda sight: Steering(hand(sight.now, sight.robot.error_to(goal, 6)))


class ReachPose(Reach):
    name = "reach_pose"
    goal_size = 6


class Planar(Reach):
    name = "planar"
    arm = "planar.urdf"
    ready_pose = (-0.6, 1.6)


class _JointExpert:
    """Has a human's nerves, and goes straight in joint space to a pose that reaches the goal."""

    def __init__(self, trial: Trial, rng: np.random.Generator) -> None:
        self._end, self._nerves = trial.end, Nerves(rng, len(trial.end))
        self._gain, self._speed = rng.uniform(2.0, 3.0), rng.uniform(0.4, 0.7)

    def __call__(self, sight: Sight) -> Steering:
        error = self._nerves.perceive(sight.now, self._end - sight.robot.q)
        if sight.now < self._nerves.start or math.hypot(*error) < 0.008:
            return Steering(np.zeros(6))
        jog = self._nerves.shake(towards(error, self._gain, self._speed))
        return Steering(np.zeros(6), jog=jog)
