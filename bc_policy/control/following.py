"""Notices an arm that does not do as it is told."""

import math

from bc_policy.control.limits import Vector

_WINDOW_S = 0.1
_WINDOWS = 3  # in a row; fewer could be the arm's latency
_STALLED_SHARE = 0.02  # of the commanded motion; a speed slider leaves more than this
_STALLED_DISTANCE = 0.02  # rad or m, commanded in vain
_RUNAWAY_DISTANCE = 0.015  # moved without a command
_NOISE = 1e-4


class _Joint:
    """One joint's current streaks of suspect windows."""

    def __init__(self, q: float) -> None:
        self._q = self._stalled_at = q
        self._stalls = self._runs = 0
        self._owed = self._excess = self._asked_before = 0.0

    def check(self, q: float, asked: float, slack: float) -> str:
        moved, self._q = math.remainder(q - self._q, math.tau), q

        self._stalls, self._owed = self._stalls + 1, self._owed + asked
        progress = abs(math.remainder(q - self._stalled_at, math.tau))
        if abs(asked) < 10 * _NOISE or progress > _STALLED_SHARE * abs(self._owed) + _NOISE:
            self._stalls, self._owed, self._stalled_at = 0, 0.0, q
        if self._stalls >= _WINDOWS and abs(self._owed) >= _STALLED_DISTANCE:
            return "does not follow its commands"

        excess = abs(moved) - 2 * max(abs(asked), abs(self._asked_before))
        self._asked_before = asked
        if excess <= _NOISE or moved * self._excess < 0:
            self._runs, self._excess = 0, 0.0
        else:
            self._runs, self._excess = self._runs + 1, self._excess + math.copysign(excess, moved)
        if self._runs >= _WINDOWS and abs(self._excess) >= _RUNAWAY_DISTANCE + slack:
            return "moves without being commanded to"
        return ""


class FollowingMonitor:
    """Compares each joint's commanded and measured motion.

    `slack` is how far a joint may still travel after its command is zero.
    """

    def __init__(self, names: list[str], now: float, q: Vector, slack: float) -> None:
        self._names, self._slack = names, slack
        self._joints = [_Joint(position) for position in q]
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
            if problem := joint.check(position, distance, self._slack):
                return f"{name} {problem}"
        return ""
