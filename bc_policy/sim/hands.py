"""How a scripted expert moves: it is shown the way to where it aims, and answers with a twist."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np


def towards(error: np.ndarray, gain: float, speed: float) -> np.ndarray:
    return error * min(gain, speed / max(math.hypot(*error), 1e-9))


def _twist(velocity: np.ndarray, turn: np.ndarray) -> np.ndarray:
    return np.concatenate((velocity, towards(turn, gain=2.5, speed=0.7)))


class Hand:
    """Goes straight to where it aims."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def aim(self, sloppiness: float) -> None:
        """Turn to a new spot. 1 is as for a reach through free air."""

    def __call__(self, now: float, error: np.ndarray) -> np.ndarray:
        return _twist(towards(error[:3], gain=4.0, speed=0.24), error[3:])


class Nerves:
    """A late start, a reaction delay and a tremor."""

    def __init__(self, rng: np.random.Generator, size: int) -> None:
        self._rng = rng
        self.start = rng.uniform(0.3, 0.9)  # s
        self._delay = rng.uniform(0.12, 0.25)  # s
        self._tremor = np.zeros(size)
        self._seen: deque[tuple[float, np.ndarray]] = deque()
        self.elapsed = 0.0

    def perceive(self, now: float, error: np.ndarray) -> np.ndarray:
        self.elapsed = now - self._seen[-1][0] if self._seen else 0.0
        self._seen.append((now, error))
        while self._seen[0][0] < now - self._delay:
            self._seen.popleft()
        return self._seen[0][1]

    def shake(self, velocity: np.ndarray) -> np.ndarray:
        kept, jolt = math.exp(-self.elapsed / 0.15), self._rng.normal(size=len(velocity))
        self._tremor = kept * self._tremor + math.sqrt(1 - kept**2) * jolt
        return velocity + self._tremor * (0.2 * math.hypot(*velocity) + 0.003)


class HumanHand(Hand):
    """Starts late, reacts late, trembles, and curves to a misjudged spot before it corrects."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self._nerves = Nerves(rng, 3)
        self._speed = rng.uniform(0.16, 0.25)  # m/s
        self._gain = rng.uniform(2.0, 3.0)  # 1/s
        self._curl = self._misjudged = np.zeros(3)

    def aim(self, sloppiness: float) -> None:
        self._curl = self.rng.normal(0.0, 0.3 * sloppiness, 3)
        self._misjudged = self.rng.normal(0.0, 0.015 * sloppiness, 3)  # m

    def __call__(self, now: float, error: np.ndarray) -> np.ndarray:
        seen = self._nerves.perceive(now, error)
        error, turn = seen[:3], seen[3:]
        distance = math.hypot(*error)
        if now < self._nerves.start or (distance < 0.006 and math.hypot(*turn) < 0.03):
            return np.zeros(6)
        if math.hypot(*(error + self._misjudged)) < 0.03:  # near enough to see the mistake
            self._misjudged *= math.exp(-self._nerves.elapsed / 0.3)
        velocity = towards(error + self._misjudged, self._gain, self._speed)
        velocity += np.cross(self._curl, velocity) * min(distance / 0.2, 1.0)
        return _twist(self._nerves.shake(velocity), turn)


HANDS: dict[str, Callable[[np.random.Generator], Hand]] = {"clean": Hand, "human": HumanHand}
