"""Turns joint velocities, and a stop, into the numbers that each kind of controller takes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.limits import Vector
from bc_policy.control.spaces import SERVO_GAIN

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

MAX_LEAD = 0.05  # rad or m, by which a position target may lead the measured position

_STIFFNESS = SERVO_GAIN**2 / 4  # critically damped


class VelocityLaw:
    """Each run is `begin`, any number of `move`s, and then `stop`s."""

    slack = 0.0  # how far the arm may still travel after it is asked to rest
    stop_s = 0.1  # how long a stop is repeated, as a best-effort subscriber can miss one
    must_hold = False  # whether the arm needs commands even to stay still

    def begin(self, q: Vector) -> None:
        """Take up the arm where it is."""

    def forget(self) -> None:
        """Drop a target that others may since have moved the arm away from."""

    def move(self, q: Vector, qd: Vector, velocity: Vector, elapsed: float) -> Vector:
        return velocity

    def stop(self, q: Vector, qd: Vector, age: float | None) -> Vector | None:
        """`age` is None while the state is fresh, else the time since it went stale.

        Returns None if nothing that could be sent would be safer than silence.
        """
        return [0.0] * len(q)


class PositionLaw(VelocityLaw):
    """A target that moves at the commanded velocity, and waits for an arm that falls behind.

    `lead_s` is how long the controller takes to get to a target. With no robot, it can only stop.
    """

    slack = MAX_LEAD

    def __init__(self, robot: "Robot | None", lead_s: float = 0.0) -> None:
        self._lead_s = lead_s
        self._ranges = list(zip(robot.lower.tolist(), robot.upper.tolist())) if robot else []
        self._target: Vector | None = None
        self._held = False

    def begin(self, q: Vector) -> None:
        self._target, self._held = q, False

    def move(self, q: Vector, qd: Vector, velocity: Vector, elapsed: float) -> Vector:
        assert self._target is not None
        # The remainder keeps the target on the same turn as a reading that wraps at ±π.
        leads = [math.remainder(target - now, math.tau) for target, now in zip(self._target, q)]
        time = elapsed + self._lead_s
        for lead, v in zip(leads, velocity):
            if v:  # all joints wait together, which keeps the direction of motion
                time = min(time, max((math.copysign(MAX_LEAD, v) - lead) / v, 0.0))

        def ahead(seconds: float) -> Vector:
            return [
                now
                + min(
                    max(lead + v * seconds, -MAX_LEAD, min(lower - now, 0.0)),
                    MAX_LEAD,
                    max(upper - now, 0.0),
                )
                for now, lead, v, (lower, upper) in zip(q, leads, velocity, self._ranges)
            ]

        self._target = ahead(max(time - self._lead_s, 0.0))
        return ahead(time) if self._lead_s else self._target

    def stop(self, q: Vector, qd: Vector, age: float | None) -> Vector | None:
        """Hold where the arm is, so that a blocked arm does not lunge when it is freed."""
        if not self._held and age is None:
            self._target, self._held = q, True
        return self._target

    def forget(self) -> None:
        self._target, self._held = None, False


class EffortLaw(PositionLaw):
    """Computed torque towards the moving target. Zero torque would drop the arm."""

    stop_s = 0.5  # torques take time to bring the arm to rest
    must_hold = True

    def __init__(self, robot: "Robot", add_gravity: bool, spring: bool = True) -> None:
        """With no `spring`, a torque policy's own torque goes out while it is within the limits."""
        super().__init__(robot)
        self._dynamics, self._limit = robot.dynamics, robot.max_effort
        self._add_gravity, self._spring = add_gravity, spring

    def move(self, q: Vector, qd: Vector, velocity: Vector, elapsed: float) -> Vector:
        target = super().move(q, qd, velocity, elapsed)
        return self._torque(q, np.array(qd), target if self._spring else q, velocity)

    def stop(self, q: Vector, qd: Vector, age: float | None) -> Vector | None:
        if not math.isfinite(sum(q)):
            if self._target is None:
                return None
            q = self._target
        rest = [0.0] * len(q)
        if age is not None:  # blind: brake away the last known speed, and leave gravity's share
            return self._torque(q, np.array(qd) * math.exp(-SERVO_GAIN * age), q, rest)
        super().stop(q, qd, age)
        return self._torque(q, np.array(qd), super().move(q, qd, rest, 0.0), rest)

    def _torque(self, q: Vector, qd: np.ndarray, target: Vector, velocity: Vector) -> Vector:
        position = np.array(q)
        acceleration = _STIFFNESS * (target - position) + SERVO_GAIN * (velocity - qd)
        torque = self._dynamics.torque(position, qd, acceleration)
        if not self._add_gravity:
            torque -= self._dynamics.gravity(position)
        return np.clip(torque, -self._limit, self._limit).tolist()
