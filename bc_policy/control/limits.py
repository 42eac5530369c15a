"""Turns any requested joint velocity into one that keeps to the arm's limits.

Every limit is a bound that zero velocity satisfies. The speed towards a joint limit or a wall is
bounded by `distance / horizon`, where the horizon is the time that the whole arm takes to stop.
Slowing all joints by one factor therefore always suffices, and keeps the direction of motion.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

Vector = list[float]

_REACTION_S = 0.05  # allowed for the way from a joint state, through a command, to the motors
_JOINT_MARGIN = 0.005  # rad or m, kept from each position limit
_SINGULAR_BELOW = 0.3  # dexterity at which slowing begins
_SINGULAR_SPEED = 0.25  # share of the speed limits left in a singularity, so the arm can leave it
_DEXTERITY_PERIOD_S = 0.05


@dataclass(frozen=True)
class Limits:
    """Speed limits. The URDF's apply too, where they are lower."""

    max_tip_speed: float = 0.25  # m/s
    max_joint_velocity: float = 1.0  # rad/s
    max_joint_acceleration: float = 4.0  # rad/s²


DEFAULT_LIMITS = Limits()


class Limiter:
    """Limits the commands of one arm, one tick at a time.

    It works on lists, which for a handful of joints are several times faster than arrays.
    """

    def __init__(self, robot: "Robot", limits: Limits, period: float) -> None:
        self._robot = robot
        self._tip_speed = limits.max_tip_speed
        self._speeds = np.minimum(robot.max_velocity, limits.max_joint_velocity).tolist()
        self._step = limits.max_joint_acceleration * period
        self._horizon = max(self._speeds) / limits.max_joint_acceleration + _REACTION_S + period
        self._lower, self._upper = robot.lower.tolist(), robot.upper.tolist()
        self._ticks_between_checks = max(round(_DEXTERITY_PERIOD_S / period), 1)
        robot.dexterity()  # the first call is slow, and must not fall in a tick
        self.reset()

    def reset(self) -> None:
        """Take the arm to be at rest."""
        self.action: Vector = [0.0] * len(self._speeds)  # the request, within the speed limits
        self.command: Vector = self.action  # and within the acceleration limit too
        self._ticks = 0
        self._slowing = 1.0

    def __call__(self, q: Vector, request: Vector) -> Vector:
        """The next command. The robot must already be updated to `q`."""
        if self._ticks % self._ticks_between_checks == 0:
            self._slowing = min(max(self._robot.dexterity() / _SINGULAR_BELOW, _SINGULAR_SPEED), 1)
        self._ticks += 1
        rows = self._robot.linear_rows

        fastest = max([abs(v) / limit for v, limit in zip(request, self._speeds)])
        scale = self._slowing / fastest if fastest > self._slowing else 1.0
        target = self._clear_of_joint_limits(q, [v * scale for v in request])
        scale = self._tip_share(rows, target, self._slowing)
        self.action = target = [v * scale for v in target] if scale < 1.0 else target

        if max([abs(v - before) for v, before in zip(target, self.command)]) > self._step:
            target = self._ramp(q, rows, target)
        self.command = target
        return target

    def _clear_of_joint_limits(self, q: Vector, velocity: Vector) -> Vector:
        """Slow each joint that nears a position limit, and leave the others alone."""
        horizon, slowed = self._horizon, []
        for position, v, lower, upper in zip(q, velocity, self._lower, self._upper):
            room = (upper - position if v > 0 else position - lower) - _JOINT_MARGIN
            slowed.append(
                v if abs(v) * horizon <= room else math.copysign(max(room, 0) / horizon, v)
            )
        return slowed

    def _tip_share(self, rows: Sequence[Vector], velocity: Vector, slowing: float = 1.0) -> float:
        """How much of a joint velocity the tip's limits allow, from 0 to 1."""
        speed = math.hypot(*[sum(map(mul, row, velocity)) for row in rows])
        allowed = self._tip_speed * slowing
        return allowed / speed if speed > allowed else 1.0

    def _ramp(self, q: Vector, rows: Sequence[Vector], target: Vector) -> Vector:
        """Brake as much as the limits demand, then spend the acceleration left on the target."""
        last, step = self.command, self._step
        share = self._tip_share(rows, last)
        for v, allowed in zip(last, self._clear_of_joint_limits(q, last)):
            if allowed != v:
                share = min(share, allowed / v)
        if share < 1.0:
            share = max(share, 1.0 - step / max(map(abs, last)))

        progress = 1.0
        for v, wanted in zip(last, target):
            change = wanted - v * share
            if change:
                reachable = v + math.copysign(step, change) - v * share
                progress = min(progress, max(reachable / change, 0.0))
        ramped = [v * share + progress * (wanted - v * share) for v, wanted in zip(last, target)]
        # A joint that is already past a limit gets no time to brake.
        return [
            0.0 if (position >= upper if v > 0 else position <= lower) else v
            for position, v, lower, upper in zip(q, ramped, self._lower, self._upper)
        ]
