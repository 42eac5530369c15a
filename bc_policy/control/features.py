"""What a policy sees. Training and execution both compute it here.

A robot policy's state is `[q, q̇, goal − tip]`, or `[q, q̇]` when it has no URDF.

The default features come in blocks. Each block is a joint velocity that leads to the goal and
vanishes there, so a policy built on them rests at its goal. None uses q̇, which a fit would copy.
"""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass
class Features:
    """The state itself, as in the textbook recipe and for plain matrices."""

    kind: ClassVar[str] = "state"

    def __call__(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, error: np.ndarray
    ) -> np.ndarray:
        """The features of one state. `robot` must already be updated to `q`."""
        return np.concatenate((q, qd, error))

    def of_states(self, robot: "Robot | None", joints: int, states: np.ndarray) -> np.ndarray:
        """The features of each row of states."""
        if type(self) is Features:
            return states
        rows = []
        for q, qd, error in zip(*np.split(states, (joints, 2 * joints), axis=1)):
            if robot:
                robot.update(np.ascontiguousarray(q))
            rows.append(self(robot, q, qd, error))
        return np.array(rows)


def _speed_profiles(error: list[float], radii: list[float]) -> np.ndarray:
    """A row for each radius: the error, scaled to level off in length beyond that radius."""
    distance = math.hypot(*error)
    return np.array([[part / (distance + radius) for part in error] for radius in radii])


@dataclass
class TipFeatures(Features):
    """`J⁺e / (‖e‖ + r)` for tip error `e`, with the tool free to turn and with it held level."""

    kind: ClassVar[str] = "tip"
    radii: list[float] = field(default_factory=lambda: [0.03, 0.1, 0.5])  # m

    def __call__(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, error: np.ndarray
    ) -> np.ndarray:
        assert robot is not None
        return _speed_profiles(error.tolist(), self.radii).dot(robot.inverses()[:3]).ravel()


@dataclass
class JointFeatures(Features):
    """`d / (‖d‖ + r)` for the joint offset `d` from an end pose. Needs no URDF."""

    kind: ClassVar[str] = "joint"
    end: list[float] = field(default_factory=list)
    wrapping: list[int] = field(default_factory=list)  # joints whose readings wrap at ±π
    radii: list[float] = field(default_factory=lambda: [0.05, 0.2, 1.0])  # rad

    def offset(self, q: np.ndarray) -> np.ndarray:
        offset = self.end - q
        for joint in self.wrapping:
            offset[joint] = math.remainder(offset[joint], math.tau)
        return offset

    def __call__(
        self, robot: "Robot | None", q: np.ndarray, qd: np.ndarray, error: np.ndarray
    ) -> np.ndarray:
        return _speed_profiles(self.offset(q).tolist(), self.radii).ravel()


FEATURES = {kind.kind: kind for kind in (Features, TipFeatures, JointFeatures)}
