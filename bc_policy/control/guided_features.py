"""Features that follow a path of the tip, bent to where the objects were when the run began."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pinocchio

from bc_policy.control.encoder import Memory
from bc_policy.control.features import PathFeatures
from bc_policy.control.setting import State

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

TURN_M = 0.1  # in poses and cues, what a radian counts for
_WEIGHTS = np.array([1.0, 1.0, 1.0, TURN_M, TURN_M, TURN_M])


@dataclass
class GuidedFeatures(PathFeatures):
    """Here a knot is a pose: the tip's position, and `TURN_M` times its turn from `usual`.

    The cues are that pose at the start, the objects' positions then, and their orientations;
    then the last `encoded` numbers of an encoder before its doubt, as remembered from all frames
    until progress passes `looking`. Each knot is moved by `bends[knot] @ (cues − usual_cues)`.
    """

    kind: ClassVar[str] = "guided"
    usual: list[float] = field(default_factory=lambda: [0.0] * 3)  # a rotation vector
    places: list[int] = field(default_factory=list)  # the sensors' columns that are positions
    turns: list[int] = field(default_factory=list)  # and where their rotation vectors start
    usual_cues: list[float] = field(default_factory=list)
    bends: list[list[list[float]]] = field(default_factory=list)
    encoded: int = 0
    looking: float = 0.0

    @cached_property
    def _bends(self) -> np.ndarray:
        return np.array(self.bends)

    @cached_property
    def _unturned(self) -> np.ndarray:
        return pinocchio.exp3(np.array(self.usual)).T

    def pose(self, robot: "Robot") -> np.ndarray:
        return np.concatenate((robot.tip, TURN_M * pinocchio.log3(robot.rotation @ self._unturned)))

    def start(self, robot: "Robot | None", q: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        assert robot is not None
        turns = [pinocchio.exp3(sensors[i : i + 3].copy())[:, :2].ravel() for i in self.turns]
        return np.concatenate((self.pose(robot), sensors[self.places], TURN_M * np.ravel(turns)))

    def recalled(
        self, memory: Memory, sensors: np.ndarray, progress: np.ndarray, elapsed: float
    ) -> np.ndarray:
        if not self.encoded:
            return sensors
        if progress[0] <= self.looking or not len(memory.held):
            memory.add(sensors[-1 - self.encoded :], elapsed)
        return np.concatenate((sensors[: -1 - self.encoded], memory.held))

    def cues(self, start: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        return np.concatenate((start, sensors[-1 - self.encoded : -1])) if self.encoded else start

    def locate(self, robot: "Robot | None", state: State) -> tuple[int, np.ndarray, np.ndarray]:
        assert robot is not None
        knot, share = self._place(state)
        near = slice(knot, knot + 2)
        cues = self.cues(state.start, state.sensors) - self.usual_cues
        here, ahead = self._knots[near] + self._bends[near] @ cues
        return knot, ahead - here, here + share * (ahead - here) - self.pose(robot)

    def velocities(self, robot: "Robot | None", state: State) -> np.ndarray:
        assert robot is not None
        twists = super().velocities(robot, state) / _WEIGHTS
        return np.array([robot.resolve(twist) for twist in twists])
