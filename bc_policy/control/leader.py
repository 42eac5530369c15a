"""Teleoperation by a leader arm, whose joints the follower copies."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.states import JointReading, Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_GAIN = 4.0  # 1/s, at which the follower closes what the leader's velocity leaves over
_SMOOTHING_S = 0.04  # of the leader's velocity
_NEAR = 0.002  # rad; closer than this, a joint is left alone
_TOUCHED = 0.05  # rad, by which an operator must move the leader to take over
_TRIGGER_STEP, _TRIGGER_TOUCHED = 0.02, 0.1  # of the gripper's stroke


class LeaderFollower:
    """Gives the joint velocities and the closure that follow a leader, with no jump to begin.

    Until it is `engaged`, it waits for the operator to move the leader or its trigger. The follower
    then copies the leader's motion from wherever it is itself.
    """

    def __init__(self, robot: "Robot") -> None:
        self._robot = robot
        self.release()

    def release(self) -> None:
        """Let go of the follower, until the leader is moved again."""
        self.engaged = False
        self._last: JointReading | None = None
        self._trigger = math.nan

    def touched(self, leader: JointReading, trigger: float) -> bool:
        """Return whether the leader, or the closure of its trigger, has moved since `release`."""
        if self._last is None:
            self._last, self._trigger = leader, trigger
        moved = np.abs(self._robot.shortest(np.subtract(leader.q, self._last.q))).max()
        return bool(moved > _TOUCHED or abs(trigger - self._trigger) > _TRIGGER_TOUCHED)

    def engage(self, leader: JointReading, trigger: float, q: Vector, approach: float) -> None:
        """Follow from `q`, and close the gap to the leader's own pose at `approach` rad/s."""
        self.engaged, self._approach = True, approach
        self._last, self._trigger, self._matched = leader, trigger, False
        self._offset = self._robot.shortest(np.subtract(q, leader.q))
        self._velocity = np.zeros(len(q))

    def velocity(self, leader: JointReading, q: Vector, elapsed: float) -> Vector:
        """Return the follower's joint velocities, in rad/s, `elapsed` s after the last call."""
        robot, last = self._robot, self._last
        assert last is not None
        if (interval := leader.time - last.time) > 0:
            step = robot.shortest(np.subtract(leader.q, last.q))
            self._velocity += (step - interval * self._velocity) / (interval + _SMOOTHING_S)
            self._last = leader
        if gap := np.abs(self._offset).max():
            self._offset *= max(1 - self._approach * elapsed / gap, 0.0)
        wanted = leader.q + self._offset
        within = wanted.clip(robot.lower, robot.upper)
        error = robot.shortest(within - q)
        error -= error.clip(-_NEAR, _NEAR)
        return (_GAIN * error + self._velocity * (within == wanted)).tolist()

    def closure(self, trigger: float, closure: float) -> float | None:
        """Return the gripper's next closure, given the trigger's and its own; None keeps it.

        Until the two have met, the gripper only moves the way that the trigger does, so that
        engaging drops nothing: it waits for a trigger that comes towards it, and chases one that
        moves away.
        """
        if not math.isfinite(trigger + closure):
            return None
        if self._matched or abs(trigger - closure) < _TRIGGER_STEP:
            self._matched = True
            return trigger
        change = trigger - self._trigger
        if abs(change) < _TRIGGER_STEP:
            return None
        self._trigger = trigger
        if (gap := trigger - closure) * change <= 0:
            return None
        self._matched = abs(gap) <= 2 * abs(change)
        return trigger if self._matched else closure + 2 * change
