"""`push`: move a block to a target, given the block's pose."""

import math

import numpy as np

from bc_policy.control.rollout import Judge, Operator, Sight, Steering, Trial
from bc_policy.control.sensors import OBJECT_TOPIC, Sensor
from bc_policy.sim.hands import Hand
from bc_policy.sim.props import PUSHER, Box
from bc_policy.sim.tabletop import Tabletop

_BLOCK = (0.025, 0.025, 0.015)
_SQUARE_M = 0.15
_DISTANCES_M = (0.1, 0.15)
_TOLERANCE_M = 0.02

# The expert's habits.
_CLEAR_M = 0.07  # from the block's centre, where it goes round
_STRIDE_M = 0.02  # how far ahead it aims while it pushes
_GOOD_ENOUGH_M = 0.01


class Push(Tabletop):
    name = "push"
    tool = PUSHER
    sensors = [Sensor.of_pose(OBJECT_TOPIC)]  # noqa: RUF012

    @property
    def boxes(self) -> list[Box]:
        centre = self.on_table(0, 0, _BLOCK[2])[:3]
        return [self.table, Box(_BLOCK, (0.85, 0.25, 0.2, 1.0), centre, loose=True)]

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        x, y = rng.uniform(-_SQUARE_M / 2, _SQUARE_M / 2, 2)
        yaw, heading = rng.uniform(-math.pi, math.pi, 2)
        block = np.append(self.on_table(x, y, _BLOCK[2])[:3], (0.0, 0.0, yaw))
        way = rng.uniform(*_DISTANCES_M) * np.array((math.cos(heading), math.sin(heading), 0.0))
        return Trial(self.random_pose(rng), block[:3] + way, block[None])

    def judge(self, trial: Trial) -> Judge:
        return _PushJudge(trial)

    def readings(self, objects: np.ndarray) -> np.ndarray:
        return objects[0]

    def script(self, trial: Trial, hand: Hand) -> Operator:
        goal = trial.goal
        assert goal is not None
        hand.aim(0.0)

        def operator(sight: Sight) -> Steering:
            error, block = sight.robot.error_to(self.home, 6), sight.objects[0, :3]
            error[:3] = _aim(sight.robot.tip - block, goal[:3] - block)
            return Steering(hand(sight.now, error))

        return operator


class _PushJudge(Judge):
    def achieved(self, sight: Sight) -> bool:
        assert self.trial.goal is not None
        self.error = float(np.linalg.norm(self.trial.goal[:3] - sight.objects[0, :3]))
        return self.error < _TOLERANCE_M


def _aim(tip: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Where to move the tip, given it and the goal from the block: behind the block, then on."""
    distance = math.hypot(*goal[:2])
    if distance < _GOOD_ENOUGH_M:
        return np.zeros(3)
    # In the plane, as complex numbers, with the goal along the real axis.
    heading = complex(*goal[:2]) / distance
    place, height = complex(*tip[:2]) / heading, float(tip[2])
    radius, angle = abs(place), math.atan2(-place.imag, -place.real)  # 0 is straight behind
    outward = place / max(radius, 1e-9)
    circling = outward * complex(_CLEAR_M - radius, -min(max(angle, -0.6), 0.6) * _CLEAR_M)
    above = -_CLEAR_M - place
    pushing = complex(min(_STRIDE_M, distance / 2 + 0.002), -1.3 * place.imag)
    high = min(max((height - 0.025) / 0.02, 0.0), 1.0)
    ready = math.exp(-((angle / 0.6) ** 4)) * math.exp(-((height / 0.015) ** 2))
    flat = heading * (ready * pushing + (1 - ready) * (high * above + (1 - high) * circling))
    # It stays above the block until it is beside it.
    floor = high * min(abs(above), 0.06)
    return np.array((flat.real, flat.imag, floor - height))
