"""An ideal arm with one object, whose response to the tip is fitted to the demonstrations."""

import math
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from bc_policy.control.inputs import Inputs
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import IdealPlant, Judge, Sight, Trial, roll_out
from bc_policy.control.states import Vector
from bc_policy.control.step import Controller
from bc_policy.learn.samples import Lesson

_PERIOD_S = 0.05
_NEIGHBOURS = 24
_NEAR = np.array((0.004, 0.01, 0.2))  # what counts as near: in distance, height and closure
_SLOW = 1e-5  # (m/s)²; neighbours in which the tip hardly moved say that the object stays


def _ways(offset: np.ndarray, velocity: np.ndarray, closure: float) -> tuple[np.ndarray, ...]:
    """Where the object is from the tip, and its velocity if pushed along, aside, or carried."""
    distance = math.hypot(*offset[:2])
    normal = offset * (1, 1, 0) / max(distance, 1e-9)
    closing = max(float(velocity @ normal), 0.0)
    ways = velocity * (1, 1, 0) * (closing > 0), closing * normal, velocity * closure
    return np.array((distance, offset[2], closure)) / _NEAR, np.array(ways)


class FittedScene(IdealPlant):
    """`column` is where the object's position starts among the sensors."""

    def __init__(self, policy: Policy, lessons: list[Lesson], column: int) -> None:
        assert policy.robot is not None
        self._robot, self._place = policy.robot, slice(column, column + 3)
        self._sensors, samples = len(policy.require_setting().sensors), []
        for lesson in lessons:
            episode, rows = lesson.episode, lesson.rows
            tips, places = self._robot.tips(episode.q[rows]), episode.sensors[rows, self._place]
            steps = np.diff(episode.time[rows])[:, None]
            moves = np.diff(tips, axis=0) / steps, np.diff(places, axis=0) / steps
            closures = episode.gripper[rows, :1].sum(axis=1)
            for offset, closure, velocity, moved in zip(places - tips, closures, *moves):
                samples.append((*_ways(offset, velocity, closure), moved))
        places, self._ways, self._moved = map(np.array, zip(*samples))
        self._tree, self._shares = KDTree(places), cache(self._fit_shares)

    def _fit_shares(self, cell: tuple[int, ...]) -> np.ndarray:
        near = self._tree.query(cell, min(_NEIGHBOURS, self._tree.n))[1]
        ways = self._ways[near].reshape(-1, 3, 3)
        gram = np.einsum("nax,nbx->ab", ways, ways) + _SLOW * len(ways) * np.eye(3)
        return np.linalg.solve(gram, np.einsum("nax,nx->a", ways, self._moved[near].reshape(-1, 3)))

    def reset(self, trial: Trial) -> None:
        """Here, the trial's objects are one row of all the sensors' readings."""
        super().reset(trial)
        self._readings = trial.objects[0].copy()

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        super().sense(now, inputs)
        inputs.sensors, inputs.sensor_times = self._readings.copy(), [now] * self._sensors
        return inputs.sensors[None, self._place]

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None:
        super().apply(command, duration, closure)
        offset = self._readings[self._place] - self._robot.tip
        place, ways = _ways(offset, self._robot.jacobian[:3] @ command, closure or 0.0)
        self._readings[self._place] += duration * self._shares(tuple(place.round())) @ ways

    def delivers(self, policy: Policy, lesson: Lesson, tolerance: float) -> bool:
        """Whether the policy brings the object to the goal, from where an episode began."""
        episode, first = lesson.episode, lesson.rows[0]
        trial = Trial(episode.q[first].copy(), lesson.goals[-1], episode.sensors[None, first])
        controller = Controller(self._robot, _PERIOD_S, policy, monitored=False)
        duration = min(2 * episode.duration, 60.0)
        return roll_out(controller, self, _Delivery(trial, tolerance), duration, _PERIOD_S).success


class _Delivery(Judge):
    def __init__(self, trial: Trial, tolerance: float) -> None:
        super().__init__(trial)
        self._tolerance = tolerance

    def achieved(self, sight: Sight) -> bool:
        assert self.trial.goal is not None
        return bool(np.linalg.norm(self.trial.goal[:3] - sight.objects[0]) < self._tolerance)
