"""Kinematics of one arm. Lengths are in metres, and vectors in the URDF's root frame."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pinocchio

from bc_policy.control.angles import wrapped
from bc_policy.control.dynamics import Dynamics
from bc_policy.control.urdf import Description
from bc_policy.errors import InputError, listing

_ALIGNED = pinocchio.ReferenceFrame.LOCAL_WORLD_ALIGNED
_DAMPING = 0.015  # of the pseudo-inverse, as a share of the arm's length
# What a radian of the tip's orientation counts for, as a share of the arm's length. An arm of
# fewer than six joints cannot have both, so there position comes first.
_TURN_WEIGHT = 0.15
_SHORT_ARM_TURN_WEIGHT = 0.03
_SAME_ARM_TOLERANCE = 0.02  # m; a calibrated URDF differs from the nominal one by millimetres
_SAME_ARM_TURN = 0.05  # rad


class Robot:
    """The joints that move a tip link.

    `update(q)` sets `tip` and `jacobian`, and the other methods speak of that pose.
    `among` names the joints that are known to be measured or commanded; it helps to find the tip.
    `tip_offset` places the tool point, which the limits guard, in the tip link's frame.
    """

    def __init__(
        self,
        urdf: str,
        tip_link: str = "",
        among: Sequence[str] = (),
        tip_offset: Sequence[float] = (),
    ) -> None:
        self.urdf = urdf
        self.description = Description(urdf)
        self.tip_link = tip_link or self.description.find_tip(among)
        chain = self.description.arm(self.tip_link)
        self.joints = [joint.name for joint in chain]
        self.lower, self.upper, self.max_velocity, self.max_effort = np.array(
            [[joint.lower, joint.upper, joint.velocity, joint.effort] for joint in chain]
        ).T
        self.max_acceleration = min(joint.acceleration for joint in chain)
        self.continuous = [i for i, joint in enumerate(chain) if joint.kind == "continuous"]
        try:
            self._model = pinocchio.buildModelFromXML(self.description.bare_arm(self.tip_link))
        except ValueError as error:
            raise InputError(f"The URDF cannot be read: {error}") from error
        self._data = self._model.createData()
        self._frame = self._model.getFrameId(self.tip_link, pinocchio.FrameType.BODY)
        self._tip = self._data.oMf[self._frame].translation  # a view, which follows each update
        self.rotation = self._data.oMf[self._frame].rotation
        self._offset = np.array(tip_offset) if len(tip_offset) else None
        self.update(np.zeros(len(chain)))

        self.length = max(
            float(np.linalg.norm(np.diff(self.skeleton(), axis=0), axis=1).sum()), 0.1
        )
        self.turn_weight = turn = self.length * (
            _TURN_WEIGHT if len(chain) >= 6 else _SHORT_ARM_TURN_WEIGHT
        )
        self._weights = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 1, turn, turn, turn]])[:, None, :]
        self._squared_weights = self._weights**2
        self.damping = (_DAMPING * self.length) ** 2
        self._damping = self.damping * np.eye(len(chain))

    def update(self, q: np.ndarray) -> None:
        """Move to joint positions `q`. The Jacobian is 6×n, with the linear rows first."""
        self.q = q
        jacobian = pinocchio.computeFrameJacobian(self._model, self._data, q, self._frame, _ALIGNED)
        self.jacobian: np.ndarray = jacobian.reshape(6, -1)
        self.tip: np.ndarray = self._tip.copy()
        linear = self.jacobian[:3]
        if self._offset is not None:
            linear = linear - pinocchio.skew(self.rotation @ self._offset) @ self.jacobian[3:]
        self.tool_rows: list[list[float]] = linear.tolist()  # the tool point's Jacobian
        self._inverses: np.ndarray | None = None

    def nudge(self, q: np.ndarray) -> None:
        """Move so little that only `tip` needs to follow. The Jacobian and its inverses stay."""
        self.q = q
        pinocchio.framesForwardKinematics(self._model, self._data, q)
        self.tip = self._tip.copy()

    def shortest(self, offset: np.ndarray, wrapping: Sequence[int] = ()) -> np.ndarray:
        """Return a change of joint positions, with continuous joints turning the shorter way.

        So do the joints in `wrapping`, whose readings wrap although the URDF limits them.
        """
        if joints := [*self.continuous, *wrapping]:
            offset = offset.copy()
            offset[joints] = wrapped(offset[joints])
        return offset

    def tool_point(self) -> list[float]:
        return (
            self.tip if self._offset is None else self.tip + self.rotation @ self._offset
        ).tolist()

    def pose(self) -> np.ndarray:
        """The tip's position, then its orientation as a rotation vector."""
        return np.concatenate((self.tip, pinocchio.log3(self.rotation)))

    def error_to(self, goal: np.ndarray, size: int) -> np.ndarray:
        """Goal − tip; for a `size` of 6, then the turn to the goal's orientation, if it has one."""
        error = goal[:3] - self.tip
        if size == 3:
            return error
        turn = np.zeros(3)
        if len(goal) == 6 and not math.isnan(goal[3]):
            turn = pinocchio.log3(pinocchio.exp3(goal[3:].copy()) @ self.rotation.T)
        return np.concatenate((error, turn))

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics(self._model)

    def tips(self, positions: np.ndarray) -> np.ndarray:
        """The tip's position for each row of joint positions."""
        return np.reshape([self.tip for _ in self.through(positions)], (-1, 3))

    def through(self, positions: np.ndarray) -> Iterator[None]:
        """Move to each row of joint positions in turn."""
        for q in positions:
            self.update(np.array(q, dtype=float))
            yield

    def skeleton(self) -> np.ndarray:
        """The origin of each joint, then the tip."""
        pinocchio.forwardKinematics(self._model, self._data, self.q)
        origins = [self._data.oMi[i + 1].translation for i in range(len(self.joints))]
        return np.array([*origins, self.tip])

    @property
    def inverted(self) -> bool:
        """Whether `inverses` was needed since the last update."""
        return self._inverses is not None

    def inverses(self) -> np.ndarray:
        """Two damped pseudo-inverses, transposed and side by side (6×2n).

        A twist times this gives two sets of joint velocities. The first ignores the twist's
        angular part and lets the tip turn freely. The second follows all of it.
        """
        if self._inverses is None:
            weighted = self.jacobian.T * self._squared_weights
            both = np.linalg.solve(weighted @ self.jacobian + self._damping, weighted)
            self._inverses = both.reshape(-1, 6).T.copy()
        return self._inverses

    def resolve(self, twist: np.ndarray) -> np.ndarray:
        """The joint velocities that give the tip a twist."""
        return twist.dot(self.inverses())[len(self.joints) :]

    def link_pose(self, link: str) -> tuple[np.ndarray, np.ndarray]:
        """The rotation and origin of a link that is fixed or moved by this arm. "" is the root."""
        link = link or self.description.root
        others = [j.name for j in self.description.chain(link) if j.name not in self.joints]
        if others:
            raise InputError(f"Link {link!r} is moved by {listing(others)}, outside this arm.")
        pinocchio.forwardKinematics(self._model, self._data, self.q)
        frame = self._model.getFrameId(link, pinocchio.FrameType.BODY)
        pose = pinocchio.updateFramePlacement(self._model, self._data, frame)
        return pose.rotation.copy(), pose.translation.copy()

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Random joint positions within the limits, and within one turn."""
        lower = np.maximum(self.lower, np.minimum(-np.pi, self.upper - 2 * np.pi))
        return rng.uniform(lower, np.minimum(self.upper, lower + 2 * np.pi), (count, len(lower)))

    def difference(self, other: "Robot") -> str:
        """How another arm differs from this one, in words; empty if it is the same."""
        if other.joints != self.joints:
            return f"its joints are {listing(other.joints)}, not {listing(self.joints)}"
        poses = self.sample(np.random.default_rng(0), 8)
        apart = np.linalg.norm(self.tips(poses) - other.tips(poses), axis=1).max()
        if apart > _SAME_ARM_TOLERANCE:
            return f"its tip {other.tip_link!r} is up to {apart:.2f} m from {self.tip_link!r}"
        turned = max(
            np.linalg.norm(pinocchio.log3(self.rotation.T @ other.rotation))
            for _ in zip(self.through(poses), other.through(poses))
        )
        if turned > _SAME_ARM_TURN:
            return (
                f"its tip {other.tip_link!r} is turned by up to {math.degrees(turned):.0f}° "
                f"from {self.tip_link!r}"
            )
        return ""

    def dexterity(self) -> float:
        """Distance from a singularity: 0 in one, and 1 in a typical pose."""
        rank, typical = self._typical_singular_value
        return float(self._singular_values()[rank - 1] / typical)

    def _singular_values(self) -> np.ndarray:
        weights = self._weights[int(len(self.joints) >= 6)]
        return np.linalg.svd(self.jacobian.T * weights, compute_uv=False)

    @cached_property
    def _typical_singular_value(self) -> tuple[int, float]:
        """The Jacobian's usual rank, and the median of the singular value at that rank."""
        current, values = self.q, []
        for q in self.sample(np.random.default_rng(0), 64):
            self.update(q)
            values.append(self._singular_values())
        self.update(current)
        median = np.median(values, axis=0)
        rank = max(int((median > 1e-6).sum()), 1)
        return rank, max(float(median[rank - 1]), 1e-6)
