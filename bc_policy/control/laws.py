"""Turns joint velocities, and a stop, into the numbers that each kind of controller takes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.servo import STIFF_LEAD, Servo
from bc_policy.control.spaces import SERVO_GAIN
from bc_policy.control.states import JointReading, Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

REPEAT_S = 0.1  # how long a stop is repeated, as a best-effort subscriber can miss one

_DELAY_S = 0.07  # allowed for a state's age, a command's way to the motors, and a stiff arm's lag
_SPEED_S = 0.02  # a joint's speed is measured over this long
_STILL, _STILL_S = 0.002, 0.08  # a joint is at rest once it has kept within this for this long
_OBSTRUCTED = 0.025  # rad or m beyond its deadband, at which a joint at rest is being held back
_UNMOVED = 0.01  # rad or m, since a stop
_RUN_OUT_S = 0.02  # of a trajectory after a stop, as the controller may be that far ahead
_BRAKING_S = 0.2  # of damping alone, after which a spring would no longer pull the arm back
_STIFFNESS = SERVO_GAIN**2 / 4  # critically damped


class VelocityLaw:
    """Each run is `begin`, any number of `move`s, and then `stop`s. Times are in seconds.

    A stop takes from `stop_s` until the law is `settled`.
    """

    stop_s = REPEAT_S
    must_hold = False  # whether the arm needs commands even to stay still
    settled = True
    servo: Servo | None = None  # how the arm follows, if it follows a target

    def begin(self, now: float, reading: JointReading) -> None:
        """Take up the arm where it is."""

    def watch(self, reading: JointReading) -> None:
        """Note a joint state, although there is nothing to send."""

    def forget(self) -> None:
        """Drop a target that others may since have moved the arm away from."""

    def move(self, now: float, reading: JointReading, velocity: Vector) -> Vector:
        """Return the command that gives these joint velocities."""
        return velocity

    def stop(self, now: float, reading: JointReading, blocked: bool = False) -> Vector | None:
        """Return the command that stops the arm, or None where silence is safer than any.

        `blocked` says that the arm is known not to have followed its commands.
        """
        return [0.0] * len(reading.q)


class _MeasuredMotion:
    """How fast each joint moves and whether it rests, from its positions alone."""

    def __init__(self, reading: JointReading) -> None:
        self.speeds = [0.0] * len(reading.q)
        self.places, self._since = list(reading.q), [reading.time] * len(reading.q)
        self._last = reading

    def add(self, reading: JointReading) -> None:
        elapsed = reading.time - self._last.time
        if not elapsed >= _SPEED_S:
            return
        for joint, (q, before) in enumerate(zip(reading.q, self._last.q)):
            self.speeds[joint] = abs(math.remainder(q - before, math.tau)) / elapsed
            if abs(q - self.places[joint]) > _STILL:
                self.places[joint], self._since[joint] = q, reading.time
        self._last = reading

    @property
    def resting(self) -> list[bool]:
        return [self._last.time - since >= _STILL_S for since in self._since]


class PositionLaw(VelocityLaw):
    """A target that moves at the commanded velocity, and waits for an arm that falls behind.

    A joint state can make the target wait, and never moves it. A stop keeps the target, since one
    at the measured position would pull back an arm that lags and drop one that sags. With no
    robot, the law can only stop. `period` is the time between commands.
    """

    servo: Servo

    def __init__(self, robot: "Robot | None", servo: Servo, period: float) -> None:
        self._robot, self.servo, self._period = robot, servo, period
        self._ranges = list(zip(robot.lower.tolist(), robot.upper.tolist())) if robot else []
        self._delay = _DELAY_S + servo.lag
        self._motion: _MeasuredMotion | None = None
        self._moved_at = -math.inf
        self.forget()

    def forget(self) -> None:
        self._target: Vector | None = None
        self._send_until: float | None = None
        self._released: set[int] = set()

    def watch(self, reading: JointReading) -> None:
        if self._motion:
            self._motion.add(reading)
        elif math.isfinite(reading.time):
            self._motion = _MeasuredMotion(reading)

    def begin(self, now: float, reading: JointReading) -> None:
        """An arm that is where it stopped keeps its target, and so does not sag again."""
        target, q = self._target, reading.q
        moved = not self._motion or math.dist(q, self._motion.places) > _UNMOVED
        if moved or target is None or max(self._excess(q, target)) > _OBSTRUCTED:
            target = self._holding(q)
        self.forget()
        self._target, self._motion, self._moved_at = target, _MeasuredMotion(reading), now

    def move(self, now: float, reading: JointReading, velocity: Vector) -> Vector:
        assert self._target is not None
        # After a hiccup, the target carries on from where it was rather than jump.
        elapsed, self._moved_at = min(now - self._moved_at, 1.5 * self._period), now
        self._target = self._advance(self._target, reading, velocity, elapsed)
        return self._target

    def _advance(
        self, target: Vector, reading: JointReading, velocity: Vector, time: float
    ) -> Vector:
        """Return the target after `time`, or from when a joint has all the lead that it may."""
        assert self._motion is not None
        self._motion.add(reading)
        delay, joints = self._delay, []
        for at, q, v, lead, speed, (lower, upper) in zip(
            target, reading.q, velocity, self.servo.lead, self._motion.speeds, self._ranges
        ):
            if abs(at - q) > math.pi:  # stay on the same turn as a reading that wraps
                at = _near(at, q)
            if v > 0:
                ahead, end = q + lead + delay * (speed if speed < v else v), upper
            else:
                ahead, end = q - lead - delay * (speed if speed < -v else -v), lower
            if not v or (end - at) * v <= 0:
                v = 0.0
            elif (room := (ahead - at) / v) < time:  # all wait, which keeps the direction
                time = max(room, 0.0)
            joints.append((at, v, end))
        return [
            end if (at + v * time - end) * v > 0 else at + v * time  # up to the joint's limit
            for at, v, end in joints
        ]

    def stop(self, now: float, reading: JointReading, blocked: bool = False) -> Vector | None:
        self.watch(reading)
        if self._send_until is None:
            self._send_until = now + REPEAT_S
        resting = self._motion.resting if self._motion and reading.is_fresh(now) else [False]
        if any(resting) and (target := self._release(reading.q, resting, blocked)):
            self._target, self._send_until = target, now + REPEAT_S
        self.settled = now >= self._send_until and (all(resting) or not reading.is_fresh(now))
        return self._target if now < self._send_until else None

    def _release(self, q: Vector, resting: list[bool], blocked: bool) -> Vector | None:
        """Take the lead off joints that are held back, so that they do not lunge when freed.

        Returns the new target, if there is one.
        """
        if self._target is None:  # whoever sent the last target is gone
            if self.servo.is_soft or not all(resting):
                return None
            self._released.update(range(len(q)))
            return q
        excess = self._excess(q, self._target)
        # Where the sag is not known, a lead within the deadband may be what carries the joint.
        knows_sag = any(self.servo.droop)
        held = [i for i, rests in enumerate(resting) if rests and (knows_sag or excess[i] > 0)]
        blocked = blocked or any(excess[joint] > _OBSTRUCTED for joint in held)
        if not blocked or self._released.issuperset(held):
            return None
        target, holding = list(self._target), self._holding(q)
        for joint in set(held) - self._released:
            target[joint] = holding[joint]
        self._released.update(held)
        return target

    def _excess(self, q: Vector, target: Vector) -> Vector:
        """Return how far each joint's target lies beyond those that would leave it at rest."""
        columns = q, target, self.servo.sag(self._robot, q), self.servo.deadband
        return [abs(_near(at, q) - q - sag) - deadband for q, at, sag, deadband in zip(*columns)]

    def _holding(self, q: Vector) -> Vector:
        """Return a target that holds the arm at `q`, with little more lead than that takes."""
        columns = q, self.servo.sag(self._robot, q), self.servo.deadband, self._ranges
        target = []
        for position, sag, deadband, (lower, upper) in zip(*columns):
            at = position + math.copysign(max(abs(sag) - deadband / 3, 0.0), sag)
            target.append(min(max(at, min(lower, position)), max(upper, position)))
        return target


class TrajectoryLaw(PositionLaw):
    """Each command is a straight piece of trajectory, from where the last one has got to by now.

    The commands that it returns are the pieces' ends, each `duration` after its `start`. Given a
    single point, the controller would set off from the measured position every time, and so lose
    all the way by which the arm lags.
    """

    def __init__(self, robot: "Robot | None", servo: Servo, period: float) -> None:
        super().__init__(robot, servo, period)
        self._horizon = self.duration = max(0.04, 2 * period)
        self._delay += self._horizon
        self.start: Vector = []

    def begin(self, now: float, reading: JointReading) -> None:
        super().begin(now, reading)
        self.start = self._target or []

    def move(self, now: float, reading: JointReading, velocity: Vector) -> Vector:
        start = self._position(now)
        self._target = self._advance(start, reading, velocity, self._horizon)
        self.start = list(map(_near, start, self._target))
        self._moved_at, self.duration = now, self._horizon
        return self._target

    def _position(self, time: float) -> Vector:
        assert self._target is not None
        share = min((time - self._moved_at) / self.duration, 1.0)
        return [a + share * (b - a) for a, b in zip(self.start, self._target)]

    def stop(self, now: float, reading: JointReading, blocked: bool = False) -> Vector | None:
        if self._target is not None:
            left = min(self._moved_at + self.duration - now, _RUN_OUT_S)
            self.start, self._target = self._position(now), self._position(now + _RUN_OUT_S)
            self._moved_at, self.duration = now, left if left > 1e-3 else _RUN_OUT_S
        before, command = self._target, super().stop(now, reading, blocked)
        if self._target is not before:  # a slope would be a velocity to follow
            self.start = self._target or []
        return command


class EffortLaw(VelocityLaw):
    """Computed torque towards a target that moves. Zero torque would drop the arm.

    With no `spring`, a torque policy's own torque goes out while it is within the limits.
    """

    stop_s = 0.5  # torques take time to bring the arm to rest
    must_hold = True

    def __init__(
        self, robot: "Robot", period: float, add_gravity: bool, spring: bool = True
    ) -> None:
        self._dynamics, self._limit = robot.dynamics, robot.max_effort
        self._add_gravity, self._spring = add_gravity, spring
        self.servo = Servo.stiff(len(robot.joints))
        self._positions = PositionLaw(robot, self.servo, period)
        self.forget()

    def forget(self) -> None:
        self._rest: Vector | None = None
        self._stopped_at = self._blind_since = math.inf

    def begin(self, now: float, reading: JointReading) -> None:
        self.forget()
        self._positions.forget()
        self._positions.begin(now, reading)

    def move(self, now: float, reading: JointReading, velocity: Vector) -> Vector:
        target = self._positions.move(now, reading, velocity) if self._spring else reading.q
        return self._torque(reading.q, np.array(reading.qd), target, velocity)

    def stop(self, now: float, reading: JointReading, blocked: bool = False) -> Vector | None:
        if math.isinf(reading.time):
            return None
        q, qd, rest = reading.q, np.array(reading.qd), [0.0] * len(reading.q)
        if not reading.is_fresh(now):  # brake away the last known speed, and leave gravity's share
            self._blind_since = min(self._blind_since, now)
            return self._torque(q, qd * math.exp(SERVO_GAIN * (self._blind_since - now)), q, rest)
        self._stopped_at, self._blind_since = min(self._stopped_at, now), math.inf
        if self._rest is None or now - self._stopped_at < _BRAKING_S:
            self._rest = q
        self._rest = (q + _lead(self._rest, q)).tolist()  # an arm that is pushed away stays there
        return self._torque(q, qd, self._rest, rest)

    def _torque(self, q: Vector, qd: np.ndarray, target: Vector, velocity: Vector) -> Vector:
        position = np.array(q)
        acceleration = _STIFFNESS * _lead(target, q) + SERVO_GAIN * (velocity - qd)
        torque = self._dynamics.torque(position, qd, acceleration)
        if not self._add_gravity:
            torque -= self._dynamics.gravity(position)
        return np.clip(torque, -self._limit, self._limit).tolist()


def _lead(target: Vector, q: Vector) -> np.ndarray:
    """Return as much of the way to the target as a spring may pull by."""
    return np.subtract(list(map(_near, target, q)), q).clip(-STIFF_LEAD, STIFF_LEAD)


def _near(angle: float, other: float) -> float:
    """Return `angle` on the turn that is nearest to `other`."""
    return angle + math.tau * round((other - angle) / math.tau)
