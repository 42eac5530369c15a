"""How an arm's servos follow a position target."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.states import Vector

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

STIFF_LEAD = 0.05  # rad or m, by which a target may lead a stiff joint that stands still
_SOFT_LAG_S = 0.08  # of servos that are only known to need more


@dataclass(frozen=True)
class Servo:
    """A joint rests anywhere within `deadband` of its target less `droop · gravity_torque(q)`.

    It follows `lag` seconds behind a target that moves. `lead` is how far the target may be from
    a joint that stands still. The lists have a number for each joint, in rad and rad/N·m.
    """

    lag: float
    lead: Vector
    deadband: Vector
    droop: Vector

    @classmethod
    def stiff(cls, joints: int) -> "Servo":
        """Return the servos of an arm that comes to rest at its target."""
        return cls(0.0, [STIFF_LEAD] * joints, [0.0] * joints, [0.0] * joints)

    @property
    def is_soft(self) -> bool:
        """Whether the arm would sag if its target were put at its measured position."""
        return max(self.deadband) > STIFF_LEAD / 5 or any(self.droop)

    @property
    def shortfall(self) -> Vector:
        """How far each joint may stop short of a limit, which its target does not pass."""
        return self.lead if self.is_soft else [0.0] * len(self.lead)

    def with_lead(self, lead: float) -> "Servo":
        """Return these servos with the user's lead. More than a stiff arm's says they are soft."""
        joints = len(self.lead)
        if self.is_soft or lead <= STIFF_LEAD:
            return replace(self, lead=[lead] * joints)
        return Servo(_SOFT_LAG_S, [lead] * joints, [lead - STIFF_LEAD] * joints, [0.0] * joints)

    def reordered(self, order: list[int]) -> "Servo":
        """Return the servos of the joints with these indices."""
        columns = (self.lead, self.deadband, self.droop)
        return Servo(self.lag, *([column[joint] for joint in order] for column in columns))

    def sag(self, robot: "Robot | None", q: Vector) -> Vector:
        """Return how far, in rad, each joint's target lies from it because of gravity."""
        if robot is None or not any(self.droop):
            return [0.0] * len(q)
        sag = robot.dynamics.gravity(np.array(q)) * self.droop
        return sag.clip(-np.array(self.lead), self.lead).tolist()
