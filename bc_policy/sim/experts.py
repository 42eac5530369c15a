"""Scripted operators, who see the tip's error and steer with twists."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from bc_policy.control.rollout import Operator
from bc_policy.errors import check_choice


def _twist(velocity: np.ndarray, turn: np.ndarray) -> np.ndarray:
    return np.concatenate((velocity, _towards(turn, gain=2.5, speed=0.7)))


def _towards(error: np.ndarray, gain: float, speed: float) -> np.ndarray:
    return error * min(gain, speed / max(math.hypot(*error), 1e-9))


class CleanExpert:
    """Goes straight to the goal."""

    def __init__(self, rng: np.random.Generator) -> None:
        """It needs no randomness."""

    def __call__(self, now: float, error: np.ndarray) -> np.ndarray:
        return _twist(_towards(error[:3], gain=4.0, speed=0.24), error[3:])


class HumanExpert:
    """Starts late, reacts late, trembles, and curves to a misjudged spot before it corrects."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._start = rng.uniform(0.3, 0.9)  # s
        self._delay = rng.uniform(0.12, 0.25)  # s
        self._speed = rng.uniform(0.16, 0.25)  # m/s
        self._gain = rng.uniform(2.0, 3.0)  # 1/s
        self._curl = rng.normal(0.0, 0.3, 3)
        self._misjudged = rng.normal(0.0, 0.015, 3)  # m
        self._tremor = np.zeros(3)
        self._seen: deque[tuple[float, np.ndarray]] = deque()

    def __call__(self, now: float, error: np.ndarray) -> np.ndarray:
        elapsed = now - self._seen[-1][0] if self._seen else 0.0
        self._seen.append((now, error))
        while self._seen[0][0] < now - self._delay:
            self._seen.popleft()
        error, turn = np.split(self._seen[0][1], 2)
        distance = math.hypot(*error)
        if now < self._start or (distance < 0.006 and math.hypot(*turn) < 0.03):
            return np.zeros(6)

        if math.hypot(*(error + self._misjudged)) < 0.03:  # near enough to see the mistake
            self._misjudged *= math.exp(-elapsed / 0.3)
        velocity = _towards(error + self._misjudged, self._gain, self._speed)
        velocity += np.cross(self._curl, velocity) * min(distance / 0.2, 1.0)
        kept = math.exp(-elapsed / 0.15)
        self._tremor = kept * self._tremor + math.sqrt(1 - kept**2) * self._rng.normal(size=3)
        return _twist(velocity + self._tremor * (0.2 * math.hypot(*velocity) + 0.003), turn)


EXPERTS: dict[str, Callable[[np.random.Generator], Operator]] = {
    "clean": CleanExpert,
    "human": HumanExpert,
}


def make_expert(name: str, rng: np.random.Generator) -> Operator:
    check_choice("expert", name, EXPERTS)
    return EXPERTS[name](rng)
