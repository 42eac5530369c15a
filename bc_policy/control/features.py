"""What a policy's layers see. Training and execution both compute it here.

The default features are blocks. Each block is a joint velocity that leads where the policy should
go and vanishes there, expressed in the policy's action space. None uses q̇, which a fit would copy.
After the blocks come the space's action for rest, if it has one, and then the gripper's features.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bc_policy.control.encoder import Memory
from bc_policy.control.setting import NOTHING, State
from bc_policy.control.spaces import JointVelocity

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass
class Features:
    """The state itself, as in the textbook recipe and for plain matrices.

    `custom` names a user's function, whose `added` numbers follow the features of any kind.
    """

    kind: ClassVar[str] = "state"
    custom: str = field(default="", kw_only=True)
    added: int = field(default=0, kw_only=True)

    def __call__(self, robot: "Robot | None", space: JointVelocity, state: State) -> np.ndarray:
        """The features of one state. `robot` must already be updated to it."""
        return state.flat()

    def action(
        self, robot: "Robot | None", space: JointVelocity, state: State, output: np.ndarray
    ) -> np.ndarray:
        """The action that the network's output stands for."""
        return output

    def start(self, robot: "Robot | None", q: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        """What a run's states keep of its first moment."""
        return NOTHING

    def recalled(
        self, memory: Memory, sensors: np.ndarray, progress: np.ndarray, elapsed: float
    ) -> np.ndarray:
        """The sensors' readings as a state has them, given what its run has seen so far."""
        return sensors


@dataclass
class BlockFeatures(Features):
    def __call__(self, robot: "Robot | None", space: JointVelocity, state: State) -> np.ndarray:
        parts = [space.linear(robot, self.velocities(robot, state)).ravel()]
        if (offset := space.offset(robot, state.q, state.qd)) is not None:
            parts.append(offset)
        if len(state.gripper):
            parts.append(np.array(self.grip(state)))
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def velocities(self, robot: "Robot | None", state: State) -> np.ndarray:
        """A row for each block."""
        raise NotImplementedError

    def grip(self, state: State) -> list[float]:
        raise NotImplementedError


def _speed_profiles(error: list[float], radii: list[float]) -> np.ndarray:
    """A row for each radius: the error, scaled to level off in length beyond that radius."""
    distance = math.hypot(*error)
    x, y, z = error
    return np.array([(x / (size := distance + radius), y / size, z / size) for radius in radii])


@dataclass
class TipFeatures(BlockFeatures):
    """`J⁺e / (‖e‖ + r)` for each radius `r`, where `e` is the tip's error.

    For a position, each radius has two blocks: with the tool free to turn, and with it held level.
    For a pose, the blocks for moving the level tool come first, then those for turning it.
    """

    kind: ClassVar[str] = "tip"
    radii: list[float] = field(default_factory=lambda: [0.03, 0.1, 0.5])  # m
    turn_radii: list[float] = field(default_factory=lambda: [0.1, 0.3, 1.5])  # rad
    near: float = 0.012  # m; within this, the gripper does what it did at the goal

    def velocities(self, robot: "Robot | None", state: State) -> np.ndarray:
        assert robot is not None
        error, inverses, joints = state.error.tolist(), robot.inverses(), len(state.q)
        moving = _speed_profiles(error[:3], self.radii).dot(inverses[:3])
        if len(error) == 3:
            return moving.reshape(-1, joints)
        turning = _speed_profiles(error[3:], self.turn_radii).dot(inverses[3:])
        return np.concatenate((moving, turning))[:, joints:]

    def grip(self, state: State) -> list[float]:
        near = float(math.hypot(*state.error[:3]) < self.near)
        return [1.0 - near, near]


@dataclass
class PathFeatures(BlockFeatures):
    """Two blocks that follow a taught path: its own velocity, and the way back onto it.

    Progress waits for an arm that lags, so a slow or blocked arm cuts no corner. It needs no URDF.
    """

    kind: ClassVar[str] = "path"
    knots: list[list[float]] = field(default_factory=list)  # joint positions, evenly spaced in time
    closures: list[float] = field(default_factory=list)  # the gripper's command at each knot
    duration: float = 1.0  # s
    tolerance: float = 0.01  # the lag, on any joint, at which progress begins to slow
    speed: float = 1.0  # the way back onto the path is taken no faster than this
    gain: float = 5.0  # 1/s
    wrapping: list[int] = field(default_factory=list)  # joints whose readings wrap at ±π
    anchors: list[float] = field(default_factory=list)  # how far each knot shifts with the start

    @cached_property
    def _knots(self) -> np.ndarray:
        return np.array(self.knots)

    def start(self, robot: "Robot | None", q: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        return q if self.anchors else NOTHING

    def _place(self, state: State) -> tuple[int, float]:
        """The knot behind the state's progress, and the share of the way to the next."""
        steps = len(self.knots) - 1
        place = min(max(float(state.progress[0]), 0.0), 1.0) * steps
        knot = min(int(place), steps - 1)
        return knot, place - knot

    def locate(self, robot: "Robot | None", state: State) -> tuple[int, np.ndarray, np.ndarray]:
        """The knot behind the state's progress, the step to the next, and the arm's offset."""
        knot, share = self._place(state)
        step = self._knots[knot + 1] - self._knots[knot]
        offset = self._knots[knot] + share * step - state.q
        if self.anchors:
            shift = self._wrapped(state.start - self._knots[0])
            change = self.anchors[knot + 1] - self.anchors[knot]
            offset += (self.anchors[knot] + share * change) * shift
            step = step + change * shift
        return knot, step, self._wrapped(offset)

    def _wrapped(self, offset: np.ndarray) -> np.ndarray:
        for joint in self.wrapping:
            offset[joint] = math.remainder(offset[joint], math.tau)
        return offset

    def pace(self, state: State, offset: np.ndarray) -> float:
        """Progress a second: the taught pace, falling to nothing at three times the tolerance."""
        lag = max(map(abs, offset.tolist())) / self.tolerance
        return min(max(1.5 - lag / 2, 0.0), 1.0) / self.duration if state.progress[0] < 1 else 0.0

    def velocities(self, robot: "Robot | None", state: State) -> np.ndarray:
        _, step, offset = self.locate(robot, state)
        along = step * (self.pace(state, offset) * (len(self.knots) - 1))
        back = offset * min(self.gain, self.speed / max(*map(abs, offset.tolist()), 1e-12))
        return np.array((along, back))

    def grip(self, state: State) -> list[float]:
        return [self.closures[-1 if state.progress[0] >= 1 else self._place(state)[0]]]
