"""Features for a policy that reacts to objects and sensors, and steers the tip by twists."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pinocchio

from bc_policy.control.features import Features
from bc_policy.control.setting import State
from bc_policy.control.spaces import JointVelocity

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

NEAR_M = 0.03  # offsets are also given in a form that levels off beyond this
LEVEL_GAIN = 2.5  # 1/s
LEVEL_SPEED = 0.7  # rad/s
FLOOR_GAIN = 4.0  # 1/s
_ROOT_AXES = np.eye(3)


@dataclass
class SceneFeatures(Features):
    """Where the objects and the goal are, relative to the tip; then any other sensors.

    With `facing`, the axes turn about z so that x leads from the first object to the goal. One
    push then teaches the pushes in all directions. The network's output is the tip's velocity
    along the same axes; then its turning, unless it is held as `usual`; then the closure.
    """

    kind: ClassVar[str] = "scene"
    points: list[int] = field(default_factory=list)  # where positions start among the sensors
    turns: list[int] = field(default_factory=list)  # and rotation vectors
    numbers: list[int] = field(default_factory=list)  # the other columns that are used
    usual: list[float] = field(default_factory=lambda: [0.0] * 6)  # the tip's mean pose
    aims: bool = False  # whether there is a goal
    turning: bool = False
    facing: bool = False
    placed: bool = False  # whether the tip's own position is a feature
    floor: float = -1e3  # m; the tip is steered no lower than this, as there may be a table
    settled: float = 0.0  # m; with the first object this near the goal, the arm rests

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.array(self.points, int)[:, None] + np.arange(3)

    @cached_property
    def _usual(self) -> np.ndarray:
        return np.array(self.usual)

    @property
    def tip_offsets(self) -> int:
        """How many offsets are from the tip. After them may come the goal's from the object."""
        return len(self.points) + self.placed + (self.aims and not self.points)

    def to_goal(self, robot: "Robot", state: State) -> np.ndarray:
        """From the first object."""
        return robot.tip + state.error[:3] - state.sensors[self._columns[0]]

    def axes(self, robot: "Robot", state: State) -> np.ndarray:
        """A row for each."""
        if not self.facing:
            return _ROOT_AXES
        x, y, _ = self.to_goal(robot, state).tolist()
        angle = math.atan2(y, x)
        cos, sin = math.cos(angle), math.sin(angle)
        return np.array(((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)))

    def view(self, robot: "Robot", state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The axes, a row for each offset along them, and the other features."""
        axes, offsets = self.axes(robot, state), [state.sensors[self._columns] - robot.tip]
        if self.placed:
            offsets.append(self._usual[:3] - robot.tip)
        if self.aims:
            offsets.append(self.to_goal(robot, state) if self.points else state.error[:3])
        others = [
            axes.dot(pinocchio.exp3(state.sensors[start : start + 3].copy())[:, :2]).ravel()
            for start in self.turns
        ]
        if self.turning:
            others.append(state.error[3:] if len(state.error) == 6 else self._tilt(robot))
        others += [state.sensors[self.numbers], state.gripper]
        return axes, np.vstack(offsets).dot(axes.T), np.concatenate(others)

    def _tilt(self, robot: "Robot") -> np.ndarray:
        return robot.error_to(self._usual, 6)[3:]

    def other_groups(self, others: np.ndarray) -> list[int]:
        """The sizes of the runs of other features that share a unit."""
        sizes = [6 * len(self.turns), 3 * self.turning]
        return sizes + [1] * (others.shape[-1] - sum(sizes))

    def encode(self, offsets: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The features of one view, or of many.

        The goal's full distance from an object is none of them: a fit tells episodes apart by it.
        """
        lengths = np.sqrt((offsets * offsets).sum(axis=-1, keepdims=True))
        parts = offsets[..., : self.tip_offsets, :], offsets / (lengths + NEAR_M)
        flat = np.concatenate(parts, axis=-2)
        flat = flat.reshape(*others.shape[:-1], 3 * flat.shape[-2])
        return np.concatenate((flat, others), axis=-1)

    def __call__(self, robot: "Robot | None", space: JointVelocity, state: State) -> np.ndarray:
        assert robot is not None
        return self.encode(*self.view(robot, state)[1:])

    def action(
        self, robot: "Robot | None", space: JointVelocity, state: State, output: np.ndarray
    ) -> np.ndarray:
        assert robot is not None
        if self.turning:
            turn = output[3:6]
        else:
            turn = self._tilt(robot)
            turn = turn * min(LEVEL_GAIN, LEVEL_SPEED / max(math.hypot(*turn), 1e-9))
        twist = np.concatenate((output[:3].dot(self.axes(robot, state)), turn))
        twist[2] = max(twist[2], FLOOR_GAIN * (self.floor - robot.tip[2]))
        if self.settled and math.hypot(*self.to_goal(robot, state)) < self.settled:
            twist *= 0.0
        action = space.of_velocity(robot, state.q, state.qd, robot.resolve(twist))
        return np.append(action, output[-1]) if len(state.gripper) else action
