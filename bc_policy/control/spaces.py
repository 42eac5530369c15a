"""What a policy's action means.

In a given state, each space is an affine function of a joint velocity. Every action is turned
into that velocity before it moves anything, so one set of limits guards them all.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

SERVO_GAIN = 20.0  # 1/s: a torque closes a velocity error at this rate
POSITION_LEAD_S = 0.1  # a position target is to be reached in this time


def _known(robot: "Robot | None") -> "Robot":
    assert robot is not None, "this space needs a URDF"
    return robot


class JointVelocity:
    """In rad/s or m/s. In all methods, `robot` must already be updated to `q`."""

    name = "joint_velocity"
    needs_urdf = False

    def names(self, joints: list[str]) -> list[str]:
        return [f"{joint}.{self.name.removeprefix('joint_')}" for joint in joints]

    def linear(self, robot: "Robot | None", velocities: np.ndarray) -> np.ndarray:
        """What a joint velocity, or each row of them, adds to the action."""
        return velocities

    def offset(self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray) -> np.ndarray | None:
        """The action that asks for rest, or None if that is always zero."""
        return None

    def to_velocity(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        return action

    def of_velocity(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, velocity: np.ndarray
    ) -> np.ndarray:
        """The action that asks for a joint velocity."""
        offset = self.offset(robot, q, qd)
        return self.linear(robot, velocity) + (0.0 if offset is None else offset)

    def of_velocities(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, velocities: np.ndarray
    ) -> np.ndarray:
        """The action that asks for each row's joint velocity. This one updates `robot` itself."""
        if type(self) is JointVelocity:
            return velocities
        actions = []
        for position, speed, wanted in zip(*map(np.ascontiguousarray, (q, qd, velocities))):
            if robot:
                robot.update(position)
            actions.append(self.of_velocity(robot, position, speed, wanted))
        return np.array(actions)


class JointPosition(JointVelocity):
    """A target for each joint, a little ahead of where it is."""

    name = "joint_position"

    def linear(self, robot: "Robot | None", velocities: np.ndarray) -> np.ndarray:
        return velocities * POSITION_LEAD_S

    def offset(self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray) -> np.ndarray:
        return q

    def to_velocity(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        return (action - q) / POSITION_LEAD_S


class JointTorque(JointVelocity):
    """In N·m or N, gravity included."""

    name = "joint_torque"
    needs_urdf = True

    def linear(self, robot: "Robot | None", velocities: np.ndarray) -> np.ndarray:
        robot = _known(robot)
        return SERVO_GAIN * velocities.dot(robot.dynamics.inertia(robot.q))

    def offset(self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray) -> np.ndarray:
        return _known(robot).dynamics.torque(q, qd, -SERVO_GAIN * qd)

    def to_velocity(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        inertia = _known(robot).dynamics.inertia(q)
        return np.linalg.solve(SERVO_GAIN * inertia, action - self.offset(robot, q, qd))


class Twist(JointVelocity):
    """The tip's linear and angular velocity in the root frame, in m/s and rad/s."""

    name = "twist"
    needs_urdf = True

    def names(self, joints: list[str]) -> list[str]:
        return [f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"]

    def linear(self, robot: "Robot | None", velocities: np.ndarray) -> np.ndarray:
        return velocities.dot(_known(robot).jacobian.T)

    def to_velocity(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        return _known(robot).resolve(action)


SPACES = {space.name: space for space in (JointVelocity(), JointPosition(), JointTorque(), Twist())}
