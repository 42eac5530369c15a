"""Demonstrations in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.errors import InputError

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

GAP_S = 0.1  # a silence is a gap when it is longer than this, and than five usual intervals
STILL_RANGE = 0.005  # rad or m; a joint that stays within this range only shows sensor noise


def gap_threshold(time: np.ndarray) -> float:
    """The interval, in seconds, above which samples at these times count as missing."""
    return max(GAP_S, 5 * float(np.median(np.diff(time)))) if len(time) > 1 else GAP_S


@dataclass(frozen=True)
class Episode:
    """One demonstration, with a row for each joint state. NaN marks what is not known.

    `time` is measured, in seconds from the first row. `action` holds joint velocities, and `goal`
    tip positions in the root frame. `taught` is false where no demonstrator chose the action.
    `notes` say what went wrong in the recording.
    """

    name: str
    time: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    action: np.ndarray
    goal: np.ndarray
    taught: np.ndarray
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        rows = len(self.time)
        shapes = [a.shape for a in (self.time, self.qd, self.action, self.goal, self.taught)]
        expected = [(rows,), self.q.shape, self.q.shape, (rows, 3), (rows,)]
        if not rows or self.q.ndim != 2 or len(self.q) != rows or shapes != expected:
            raise InputError(f"Episode {self.name} is empty, or its arrays differ in length.")

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    @property
    def has_goal(self) -> bool:
        return bool(np.isfinite(self.goal).any())

    @cached_property
    def known_q(self) -> np.ndarray:
        """The rows of `q` that are whole."""
        return self.q[np.isfinite(self.q).all(axis=1)]

    @cached_property
    def moves(self) -> bool:
        q = self.known_q
        return len(q) > 1 and bool(np.ptp(np.unwrap(q, axis=0), axis=0).max() > STILL_RANGE)


@dataclass
class Dataset:
    """Demonstrations on one arm. With a URDF, `joints` is the chain that ends at `tip_link`."""

    joints: list[str]
    episodes: list[Episode]
    urdf: str = ""
    tip_link: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def frames(self) -> int:
        return sum(len(episode.time) for episode in self.episodes)

    @property
    def duration(self) -> float:
        return sum(episode.duration for episode in self.episodes)

    @cached_property
    def robot(self) -> "Robot | None":
        if not self.urdf:
            return None
        from bc_policy.control.robot import Robot

        return Robot(self.urdf, self.tip_link)


@dataclass(frozen=True)
class Matrices:
    """Plain states and actions, with no robot, time or units."""

    states: np.ndarray
    actions: np.ndarray
    episode_ends: np.ndarray  # the exclusive end row of each episode
    duration: None = None

    @property
    def frames(self) -> int:
        return len(self.states)

    @property
    def episodes(self) -> list[slice]:
        ends = self.episode_ends.tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends)]
