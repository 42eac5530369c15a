"""Turns any requested joint velocity into one that keeps to the arm's limits.

Every limit is a bound that zero velocity satisfies. The speed towards a joint limit or a wall is
bounded by `distance / horizon`, where the horizon is the time that the whole arm takes to stop.
Slowing all joints by one factor therefore always suffices, and keeps the direction of motion.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul, sub, truediv
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bc_policy.control.states import Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_REACTION_S = 0.05  # allowed for the way from a joint state, through a command, to the motors
JOINT_MARGIN = 0.005  # rad or m, kept from each position limit
_WALL_MARGIN = 0.01  # m, kept from the workspace; this far past any wall, there is no braking
_WALL_PERIOD_S = 0.01
_FAR_M, _FAR_RAD = 0.05, 0.3  # beyond its braking distance, a limit need not be watched closely
_RISE = 0.2  # slope at which a tool that slides beyond a wall is led back
_SLIDING_BIAS = 1e-4  # m/s away from a wall, so that rounding never reads as motion into it
_SINGULAR_BELOW = 0.3  # dexterity at which slowing begins
_SINGULAR_SPEED = 0.25  # share of the speed limits left in a singularity, so the arm can leave it
_LOOK_S = 0.05  # between looks at singularities, and at limits that are far


@dataclass(frozen=True)
class Limits:
    """The URDF's limits apply too, where they are lower."""

    max_tip_speed: float = 0.25  # m/s
    max_joint_velocity: float = 1.0  # rad/s
    max_joint_acceleration: float = 4.0  # rad/s²
    max_force: float = 30.0  # N, where there is a sensor
    max_novelty: float = 1.0  # see `Familiar`
    workspace: Sequence[float] = ()  # the tool point's least x, y and z, then its greatest, in m


DEFAULT_LIMITS = Limits()


class _Barrier(NamedTuple):
    """The tool may move along `normal` at no more than `speed`. It is `depth` m past the wall."""

    normal: Vector
    speed: float
    breached: bool
    depth: float = 0.0


def _barrier_share(barriers: Sequence[_Barrier], tool_velocity: Vector) -> float:
    """How much of a velocity the barriers allow, from 0 to 1."""
    share = 1.0
    for normal, speed, _, _ in barriers:
        if (towards := sum(map(mul, normal, tool_velocity))) > speed:
            share = min(share, speed / towards)
    return share


class Limiter:
    """Limits the commands of one arm, one tick at a time.

    It works on lists, which for a handful of joints are several times faster than arrays.
    `lag` is how many seconds the arm follows behind its commands.
    """

    def __init__(self, robot: "Robot", limits: Limits, period: float, lag: float = 0.0) -> None:
        self._robot, self._period = robot, period
        self._tip_speed, self._max_force = limits.max_tip_speed, limits.max_force
        self._workspace = [
            (low + _WALL_MARGIN, high - _WALL_MARGIN)
            for low, high in zip(limits.workspace[:3], limits.workspace[3:])
        ]
        self._walls = self._workspace
        self._envelope: Sequence[float] = ()
        self._speeds = np.minimum(robot.max_velocity, limits.max_joint_velocity).tolist()
        acceleration = min(limits.max_joint_acceleration, robot.max_acceleration)
        self._step = acceleration * period
        # With less than four times its delay to stop in, an arm overshoots.
        delay = _REACTION_S + period
        self._horizon = max(max(self._speeds) / acceleration + delay + lag, 4 * (delay + lag))
        self._ticks_between_walls = max(round(_WALL_PERIOD_S / period), 1)
        self._lower, self._upper = robot.lower.tolist(), robot.upper.tolist()
        self.joint_range = robot.lower + JOINT_MARGIN, robot.upper - JOINT_MARGIN
        self._ticks_between_checks = max(round(_LOOK_S / period), 1)
        robot.dexterity()  # the first call is slow, and must not fall in a tick
        self.reset()

    def reset(self) -> None:
        """Take the arm to be at rest."""
        self.action: Vector = [0.0] * len(self._speeds)  # the request, within the speed limits
        self.command: Vector = self.action  # and within the acceleration limit too
        self._ticks = self._walls_due = self._dexterity_due = 0
        self._near_walls: list[_Barrier] = []
        self._near_joint_limit = True
        self._slowing = 1.0

    def confine(self, envelope: Sequence[float]) -> None:
        """Keep the tool point in this box too: least x, y, z, then greatest, in m; or in none."""
        if envelope is not self._envelope:
            self._envelope, self._walls_due = envelope, 0
            walls = list(zip(envelope[:3], envelope[3:]))
            both = [(max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(walls, self._workspace)]
            self._walls = both or walls or self._workspace

    def prepare(self, ahead: float = 0.0) -> None:
        """See how near limits and singularities are, if that falls due within so many seconds."""
        if self._ticks + ahead / self._period >= self._walls_due:
            self._find_near_limits()
            self._walls_due += 2 if ahead else 0  # so that it falls in the next preparation too
        if self._ticks + ahead / self._period >= self._dexterity_due:
            self._slowing = min(max(self._robot.dexterity() / _SINGULAR_BELOW, _SINGULAR_SPEED), 1)
            self._dexterity_due += self._ticks_between_checks

    def __call__(self, q: Vector, request: Vector, force: Vector | None = None) -> Vector:
        """The next command. The robot must already be updated to `q`. `force` acts on the tool."""
        if self._ticks >= self._dexterity_due or self._ticks >= self._walls_due:
            self.prepare()
        self._ticks += 1
        barriers = self._near_walls
        if force and (size := math.hypot(*force)) > self._max_force:
            barriers = [*barriers, _Barrier([-part / size for part in force], 0.0, breached=True)]

        target = self.within_speeds(q, request)
        if barriers and _barrier_share(barriers, self._tool_velocity(target)) < 1.0:
            target = self.within_speeds(q, self._slide(barriers, target))
            share = _barrier_share(barriers, self._tool_velocity(target))
            target = [v * share for v in target]
        self.action = target

        if max(map(abs, map(sub, target, self.command))) > self._step:
            target = self._ramp(q, barriers, target)
        self.command = target
        return target

    def _tool_velocity(self, velocity: Vector) -> Vector:
        x, y, z = self._robot.tool_rows
        return [sum(map(mul, x, velocity)), sum(map(mul, y, velocity)), sum(map(mul, z, velocity))]

    def _find_near_limits(self) -> None:
        q, reach = self._robot.q.tolist(), 1.2 * self._tip_speed * self._horizon
        room = min(*map(sub, q, self._lower), *map(sub, self._upper, q))
        self._near_joint_limit = room < max(self._speeds) * (self._horizon + _LOOK_S) + _FAR_RAD
        self._near_walls, nearest = [], math.inf
        for axis, (position, (low, high)) in enumerate(zip(self._robot.tool_point(), self._walls)):
            for sign, room in ((-1.0, position - low), (1.0, high - position)):
                nearest = min(nearest, room)
                if room < reach:
                    normal = [sign * (axis == other) for other in range(3)]
                    speed, depth = max(room, 0.0) / self._horizon, max(-room, 0.0)
                    self._near_walls.append(_Barrier(normal, speed, depth >= _WALL_MARGIN, depth))
        far = nearest > reach + self._tip_speed * _LOOK_S + _FAR_M
        self._walls_due = self._ticks + (
            self._ticks_between_checks if far else self._ticks_between_walls
        )

    def within_speeds(self, q: Vector, velocity: Vector) -> Vector:
        fastest = max(map(abs, map(truediv, velocity, self._speeds)))
        if fastest > self._slowing:
            velocity = [v * (self._slowing / fastest) for v in velocity]
        if self._near_joint_limit:
            velocity = self._clear_of_joint_limits(q, velocity)
        speed, allowed = math.hypot(*self._tool_velocity(velocity)), self._tip_speed * self._slowing
        return [v * (allowed / speed) for v in velocity] if speed > allowed else velocity

    def _slide(self, barriers: list[_Barrier], velocity: Vector) -> Vector:
        """Take away the motion into the barriers, and keep that along them."""
        before = wanted = np.array(self._tool_velocity(velocity))
        for normal, speed, _, depth in barriers:
            if (excess := wanted.dot(normal) - speed) > 0:
                wanted = wanted - excess * np.array(normal)
                # Straight steps along a wall are arcs of the tool, which would creep through it.
                back = min(depth / self._horizon, _RISE * math.hypot(*wanted))
                wanted = wanted - (back + _SLIDING_BIAS) * np.array(normal)
        # Only by shifting the level tool: tilting it would let the arm creep on at a wall.
        shifts = self._robot.inverses()[:3, len(velocity) :].T
        change = (
            shifts @ np.linalg.lstsq(self._robot.tool_rows @ shifts, wanted - before, rcond=1e-3)[0]
        )
        return (velocity + change).tolist()

    def _clear_of_joint_limits(self, q: Vector, velocity: Vector) -> Vector:
        """Slow each joint that nears a position limit, and leave the others alone."""
        horizon, slowed = self._horizon, []
        for position, v, lower, upper in zip(q, velocity, self._lower, self._upper):
            room = (upper - position if v > 0 else position - lower) - JOINT_MARGIN
            slowed.append(
                v if abs(v) * horizon <= room else math.copysign(max(room, 0) / horizon, v)
            )
        return slowed

    def _ramp(self, q: Vector, barriers: list[_Barrier], target: Vector) -> Vector:
        """Brake as much as the limits demand, then spend the acceleration left on the target."""
        last, step = self.command, self._step
        tool = self._tool_velocity(last)
        share = min(_barrier_share(barriers, tool), self._tip_speed / max(math.hypot(*tool), 1e-12))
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
        # What is already past a limit gets no time to brake.
        ramped = [
            0.0 if (position >= upper if v > 0 else position <= lower) else v
            for position, v, lower, upper in zip(q, ramped, self._lower, self._upper)
        ]
        breached = [barrier for barrier in barriers if barrier.breached]
        if breached and _barrier_share(breached, self._tool_velocity(ramped)) < 1.0:
            return [0.0] * len(ramped)
        return ramped
