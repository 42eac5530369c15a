"""Notices an arm that does not do as it is told."""

import math
from typing import TYPE_CHECKING

from bc_policy.control.servo import Servo
from bc_policy.control.states import Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_WINDOW_S = 0.1
_WINDOWS = 3  # in a row; fewer could be the arm's latency
_STALLED_SHARE = 0.02  # of the commanded motion; a speed slider leaves more than this
_STALLED_DISTANCE = 0.02  # rad or m, commanded in vain
_RUNAWAY_DISTANCE = 0.015  # moved without a command
_NOISE = 1e-4


class _Joint:
    """One joint's current streaks of suspect windows.

    It may stand still while it is commanded by `play`, and travel by `slack` when it is not.
    """

    def __init__(self, q: float, play: float, slack: float, reach: tuple[float, float]) -> None:
        self._play, self._slack, self._reach = play, slack, reach
        self._q = self._stalled_at = q
        self._stalls = self._runs = 0
        self._owed = self._excess = self._asked_before = 0.0

    def check(self, q: float, asked: float) -> str:
        moved, self._q = math.remainder(q - self._q, math.tau), q

        self._stalls, self._owed = self._stalls + 1, self._owed + asked
        progress = abs(math.remainder(q - self._stalled_at, math.tau))
        followed = progress > _STALLED_SHARE * abs(self._owed) + _NOISE
        at_limit = q >= self._reach[1] if asked > 0 else q <= self._reach[0]
        if abs(asked) < 10 * _NOISE or followed or at_limit:
            self._stalls, self._owed, self._stalled_at = 0, 0.0, q
        if self._stalls >= _WINDOWS and abs(self._owed) >= _STALLED_DISTANCE + self._play:
            return "does not follow its commands"

        excess = abs(moved) - 2 * max(abs(asked), abs(self._asked_before))
        self._asked_before = asked
        if excess <= _NOISE or moved * self._excess < 0:
            self._runs, self._excess = 0, 0.0
        else:
            self._runs, self._excess = self._runs + 1, self._excess + math.copysign(excess, moved)
        if self._runs >= _WINDOWS and abs(self._excess) >= _RUNAWAY_DISTANCE + self._slack:
            return "moves without being commanded to"
        return ""


class FollowingMonitor:
    """Compares each joint's commanded and measured motion.

    `servo` says how the joints follow position targets, if they are given any.
    """

    def __init__(self, robot: "Robot", now: float, q: Vector, servo: Servo | None) -> None:
        self._names, self._joints = robot.joints, []
        for index, position in enumerate(q):
            lead, deadband = (servo.lead[index], servo.deadband[index]) if servo else (0.0, 0.0)
            short = servo.shortfall[index] if servo else 0.0
            reach = robot.lower[index] + short, robot.upper[index] - short
            self._joints.append(_Joint(position, min(2 * deadband, lead), lead, reach))
        self._asked = [0.0] * len(q)
        self._last = self._window_began = now

    def problem(self, now: float, q: Vector, command: Vector) -> str:
        """Call about every 10 ms, with the command that was in force since the last call."""
        elapsed, self._last = now - self._last, now
        self._asked = [asked + v * elapsed for asked, v in zip(self._asked, command)]
        if now - self._window_began < 0.97 * _WINDOW_S:
            return ""
        asked, self._asked, self._window_began = self._asked, [0.0] * len(q), now
        for name, joint, position, distance in zip(self._names, self._joints, q, asked):
            if problem := joint.check(position, distance):
                return f"{name} {problem}"
        return ""
