"""One run of a policy, under the guards that hold for every kind: envelope, novelty and time."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.envelope import SafetyEnvelope
from bc_policy.control.inputs import Inputs
from bc_policy.control.pilot import Pilot
from bc_policy.control.policy import Policy
from bc_policy.control.states import JointReading, Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

FINISHED = "the policy finished"

_NOVELTY_PERIOD_S = 0.019
_WARY_FROM = 0.7  # share of the novelty limit at which a policy begins to slow
_WARY_SPEED = 0.25  # share of its speed that is left at the limit


class PolicyRun:
    """After a `step`, `ending` says why the run is over, and `far` why it must not go on for now.

    `pace` is the share of its speed that the policy may use. The run is `open` from `begin` until
    it is over or is abandoned.
    """

    def __init__(self, policy: Policy, robot: "Robot", max_novelty: float) -> None:
        self.pilot = pilot = Pilot(policy, robot)
        self.envelope = SafetyEnvelope(policy, robot, pilot.visited, max_novelty)
        self._robot, self._max_novelty = robot, max_novelty
        self.open = self.has_acted = False
        self.first_closure: float | None = None
        self.proceed()

    def begin(self) -> None:
        """Begin anew. The robot must be updated to where the arm is."""
        self.pilot.reset()
        self.envelope.begin(self._robot.tool_point())
        self.open, self.has_acted, self.first_closure = True, False, None
        self.proceed()

    def proceed(self) -> None:
        """Go on from where the run stands, with its whole time limit."""
        self._time_left, self._novelty_due = self.pilot.time_limit, 0.0
        self.pace, self._under_way = 1.0, False
        self.ending = self.far = ""

    def step(self, elapsed: float, reading: JointReading, inputs: Inputs) -> Vector:
        """Return the joint velocities that the policy asks for, `elapsed` s after the last step."""
        pilot, goal = self.pilot, inputs.goal
        self.envelope.follow(goal, inputs.sensors, inputs.sensor_times)
        pilot.floor, qd = self.envelope.box[2], np.array(reading.qd)
        request = pilot(self._robot.q, qd, goal, inputs.gripper, inputs.sensors, elapsed)
        self._novelty_due -= elapsed
        if self._novelty_due <= 0 and not self.far:
            self._weigh_novelty()
        if self.far:
            return request
        if not self.has_acted:
            self.has_acted, self.first_closure = True, pilot.gripper
        if pilot.gripper is not None and not math.isfinite(pilot.gripper):
            return [math.nan] * len(request)
        if not pilot.follows(goal):
            self._time_left -= elapsed * inputs.speed_scaling
            if pilot.arrived:
                self.ending = FINISHED
            elif self._time_left < 0:
                self.ending = "the policy took three times its longest demonstration"
        return request

    def prepare(self, within: float, spare: float) -> None:
        """Weigh the novelty now if that is due `within` so many seconds, and not for `spare`."""
        if 0 < self._novelty_due < within:
            self._weigh_novelty()
            self._novelty_due += spare

    def _weigh_novelty(self) -> None:
        """Slow a policy that nears the edge of what it was shown, and hold one that is past it."""
        novelty, self.far = self.pilot.novelty(self._max_novelty, self._under_way)
        if not self.far:
            self._under_way = self._under_way or novelty < _WARY_FROM
            wary = max(novelty - _WARY_FROM, 0.0) / (1 - _WARY_FROM)
            self.pace, self._novelty_due = 1 - wary * (1 - _WARY_SPEED), _NOVELTY_PERIOD_S
