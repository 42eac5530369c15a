"""Decides which joint states may be believed, so that no single bad one moves the arm."""

import math
from collections.abc import Collection, Sequence
from operator import sub
from typing import NamedTuple

Vector = list[float]

STATE_TIMEOUT_S = 0.1

_TOP_SPEED = 4.0  # rad/s, which no joint passes unless it is told to
_JUMP = 0.1  # rad or m; beyond what the top speed explains, as states bunch up and get lost
_SURPRISE = 0.004  # rad or m, off the line through the last two states
_SURPRISING_ACCELERATION = 10.0  # rad/s²
_SURPRISING_VELOCITY = 0.5  # rad/s, off the last one
_SEAM = 0.5  # rad, either side of where a reading wraps
_DISTRUST_S = 1.2  # after a bad state; a rival publisher sends its next one sooner
# A jump is real once so many states, over this long, have agreed with it.
_AGREEING, _AGREEING_S, _AGREEING_IN_USE_S = 3, 0.03, 1.0


def top_speed(speed_limit: float) -> float:
    """Return the speed, in rad/s, that no joint reaches under this limit on its commands."""
    return max(_TOP_SPEED, 2 * speed_limit)


class JointReading(NamedTuple):
    """Joint positions and velocities, in SI units, and when they arrived."""

    time: float
    q: Vector
    qd: Vector

    def is_fresh(self, now: float) -> bool:
        """Return whether it is recent enough to act on."""
        return now - self.time <= STATE_TIMEOUT_S


class StateFilter:
    """Keeps `reading` at the newest joint state that the arm can have had.

    A state that the arm cannot have reached is a `problem`. One that is merely surprising counts
    only once another follows it. `continuous` has the indices of the joints that turn without end.
    Set `in_use` while commands rest on the reading, and `can_wait` unless the arm would fall
    without one.
    """

    def __init__(
        self, joints: Sequence[str], continuous: Collection[int] = (), top_speed: float = _TOP_SPEED
    ) -> None:
        self._joints, self._continuous, self._top_speed = joints, continuous, top_speed
        self.in_use, self.can_wait = False, True
        self.reset()

    def reset(self) -> None:
        """Believe the next state, whatever came before."""
        self._steps = [0.0] * len(self._joints)
        self.reading = JointReading(-math.inf, [math.nan] * len(self._joints), self._steps)
        self._jumped: list[JointReading] = []  # the first, and the newest few, since a jump
        self._before_doubt: JointReading | None = None  # while a surprising state is set aside
        self._problem, self._bad_at = "", -math.inf

    def problem(self, now: float) -> str:
        """Return why the joint states cannot be relied on, or an empty string."""
        recent = 0 <= now - self._bad_at < _DISTRUST_S  # a simulator's clock can be set back
        return self._problem if self._jumped or recent else ""

    def add(self, now: float, q: Vector, qd: Vector) -> None:
        """Take a joint state that arrived at `now`."""
        then, last, last_qd = self.reading
        steps, elapsed = list(map(sub, q, last)), now - then
        if elapsed > STATE_TIMEOUT_S:
            elapsed = STATE_TIMEOUT_S
        usual = _SURPRISE + _SURPRISING_ACCELERATION * elapsed * elapsed
        if (
            math.dist(steps, self._steps) <= usual
            and math.dist(qd, last_qd) <= _SURPRISING_VELOCITY
            and not (self._before_doubt or self._jumped)
        ):
            self.reading, self._steps = JointReading(now, q, qd), steps
        else:
            self._weigh(JointReading(now, q, qd))

    def _weigh(self, new: JointReading) -> None:
        if not math.isfinite(sum(new.q)):
            bad = [name for name, q in zip(self._joints, new.q) if not math.isfinite(q)]
            self._problem = f"the position of {', '.join(bad)} is not finite"
            self._bad_at = new.time
        elif math.isinf(self.reading.time):
            self.reading = new
        elif (joint := self._unreachable(self._before_doubt or self.reading, new)) is not None:
            self._problem = (
                f"{self._joints[joint]} jumped from {self.reading.q[joint]:.2f} to "
                f"{new.q[joint]:.2f} in the joint states, which the arm cannot do"
            )
            self._follow_jump(new)
        elif self._jumped:
            self._problem += " (does a second node publish them, such as joint_state_publisher?)"
            self._jumped, self._bad_at = [], new.time
            self.reading, self._before_doubt = new, None
        elif self._before_doubt:
            self._steps = [step / 2 for step in self._steps_between(self.reading, new)]
            self.reading, self._before_doubt = new, None
        else:
            self._before_doubt = self.reading
            if self.reading.is_fresh(new.time):
                self.reading = self.reading._replace(time=new.time)

    def _follow_jump(self, new: JointReading) -> None:
        """Believe states that stay where they jumped to, as a simulator's do after a reset."""
        if self._jumped and self._unreachable(self._jumped[-1], new) is not None:
            self._jumped = []
        self._jumped = [*self._jumped[: _AGREEING - 1], new]
        needed = _AGREEING_IN_USE_S if self.in_use and self.can_wait else _AGREEING_S
        unfilled = self.in_use and not any(new.q)
        agreed = len(self._jumped) == _AGREEING and new.time - self._jumped[0].time >= needed
        if agreed and not unfilled:
            self.reading, self._jumped, self._before_doubt = new, [], None

    def _unreachable(self, old: JointReading, new: JointReading) -> int | None:
        """Return the joint that is farthest beyond where it could have got to, if any is."""
        distances = [abs(step) for step in self._steps_between(old, new)]
        reach = _JUMP + self._top_speed * min(new.time - old.time, 2 * STATE_TIMEOUT_S)
        return distances.index(farthest) if (farthest := max(distances)) > reach else None

    def _steps_between(self, old: JointReading, new: JointReading) -> Vector:
        """A reading may wrap at ±π, and a continuous joint's between 0 and 2π too."""
        steps = []
        for joint, (before, after) in enumerate(zip(old.q, new.q)):
            seams = (-math.pi, 0.0) if joint in self._continuous else (-math.pi,)
            wraps = any(abs(min(before, after) - seam) < _SEAM for seam in seams)
            step = after - before
            if wraps and abs(step) > math.pi:
                step -= math.copysign(math.tau, step)
            steps.append(step)
        return steps
