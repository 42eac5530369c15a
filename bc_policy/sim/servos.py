"""What stands between a position command and a real joint: a trajectory controller, and servos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.errors import InputError

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass(frozen=True)
class ServoModel:
    """Position servos that lag, sag and stick.

    With `e = target − q − droop · gravity_torque(q)`, a joint moves at `(|e| − friction) / lag`
    towards its target. `lag` is in s, `droop` in rad/N·m and `friction` in rad; the last two have
    a number for each joint, or none. A continuous joint takes the shorter way round.
    """

    lag: float
    droop: Sequence[float] = ()
    friction: Sequence[float] = ()

    def check_fits(self, robot: "Robot") -> None:
        """Refuse an arm with another number of joints."""
        if len(self.friction) not in (0, len(robot.joints)):
            raise InputError(
                f"These servos are those of an arm with {len(self.friction)} joints, and this one "
                f"has {len(robot.joints)}. Set urdf to that arm's, or choose other servos."
            )

    def velocity(
        self, robot: "Robot", q: np.ndarray, target: np.ndarray, duration: float
    ) -> np.ndarray:
        """Return the mean joint velocities, in rad/s, over the next `duration` seconds."""
        error = robot.shortest(target - q)
        if len(self.droop):
            error = error - self.droop * robot.dynamics.gravity(q)
        if len(self.friction):
            error = np.sign(error) * np.maximum(np.abs(error) - self.friction, 0.0)
        return error * (1 - math.exp(-duration / self.lag) if self.lag else 1.0) / duration


SERVO_MODELS = {
    "industrial": ServoModel(0.03),
    "ideal": ServoModel(0.0),
    # Fitted to a public recording of an SO-101, to within 0.03 rad at shoulder and elbow.
    "so101": ServoModel(1 / 12, (0, 0.146, 0.106, 0.076, 0), (0.005, 0.024, 0.056, 0.024, 0.005)),
}


class Trajectory:
    """One message to a joint trajectory controller, whose points have positions alone.

    Like the real controller, it interpolates from the measured position to a first point that
    lies in the future, and rests at the last. `times` are in s, and `points` is points × joints.
    """

    def __init__(self, times: Sequence[float], points: np.ndarray, measured: np.ndarray) -> None:
        if times[0] > 0:
            times, points = [0.0, *times], np.vstack((measured, points))
        self._times, self._columns, self._time = times, np.transpose(points), 0.0

    def advance(self, duration: float) -> np.ndarray:
        """Return the position target after `duration` more seconds."""
        self._time += duration
        return np.array([np.interp(self._time, self._times, column) for column in self._columns])
