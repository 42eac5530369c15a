"""Demonstrations in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.sensors import Sensor
from bc_policy.control.setting import NOTHING, Gripper
from bc_policy.control.spaces import JointVelocity
from bc_policy.data.footage import Footage
from bc_policy.errors import InputError
from bc_policy.large import Pile

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

GAP_S = 0.1  # a silence is a gap when it is longer than this, and than five usual intervals
UNTAUGHT, DEMONSTRATED, CORRECTED = 0, 1, 2  # values of `Episode.source`
STILL_RANGE = 0.005  # rad or m; a joint that stays within this range only shows sensor noise
EPISODE_ARRAYS = ("time", "q", "qd", "action", "goal", "gripper", "sensors", "source", "target")


def gap_threshold(time: np.ndarray) -> float:
    """The interval, in seconds, above which samples at these times count as missing."""
    if len(time) < 2:
        return GAP_S
    return max(GAP_S, 5 * float(np.median(np.diff(time), overwrite_input=True)))


def newest_rows(times: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each moment, the newest of a topic's rows, and whether that is fresh. Times are in ns."""
    newest = np.searchsorted(times, moments, side="right") - 1
    age = (moments - times[newest]) * 1e-9
    return newest, (newest >= 0) & (age <= gap_threshold((times - times[0]) * 1e-9))


@dataclass(frozen=True)
class Episode:
    """One demonstration, with a row for each joint state. NaN marks what is not known.

    `time` is measured, in seconds from the first row. `action` is in the dataset's action space.
    `goal` is a position and a rotation vector in the root frame. `gripper` holds the measured and
    the commanded closure, or has no columns. `sensors` has the columns of the dataset's sensors.
    `source` says who chose each action. `notes` say what went wrong in the recording, and `origin`
    what it was imported from. `footage` has each camera's frames, by its topic.

    `target` holds the position targets that the arm's controller had been sent, whatever the action
    space: N × joints, in rad or m, with a row of NaN where none was in force. It is N × 0 where
    they are not known.
    """

    name: str
    time: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    action: np.ndarray
    goal: np.ndarray
    gripper: np.ndarray
    sensors: np.ndarray
    source: np.ndarray
    notes: list[str] = field(default_factory=list)
    origin: str = ""
    footage: dict[str, Footage] = field(default_factory=dict)
    target: np.ndarray = field(default_factory=lambda: NOTHING)

    def __post_init__(self) -> None:
        if not self.target.size:
            object.__setattr__(self, "target", np.empty((len(self.time), 0)))
        tables = (self.q, self.qd, self.action, self.goal, self.gripper, self.sensors)
        if not (
            len(self.time)
            and self.time.shape == self.source.shape == self.time.shape[:1]
            and all(table.ndim == 2 and len(table) == len(self.time) for table in tables)
            and self.qd.shape == self.q.shape
            and self.target.shape in (self.q.shape, (len(self.time), 0))
            and self.goal.shape[1] == 6
            and self.gripper.shape[1] in (0, 2)
        ):
            raise InputError(f"Episode {self.name} is empty, or its arrays do not fit together.")

    @classmethod
    def of_motion(
        cls, name: str, time: np.ndarray, q: np.ndarray, qd: np.ndarray, action: np.ndarray
    ) -> "Episode":
        """An episode that was demonstrated throughout, with no goal, gripper or sensors."""
        rows = len(time)
        goal, source = np.full((rows, 6), np.nan), np.full(rows, DEMONSTRATED, np.int8)
        return cls(
            name, time, q, qd, action, goal, np.empty((rows, 0)), np.empty((rows, 0)), source
        )

    def widened(self) -> "Episode":
        """The same in double precision. Long recordings are imported in single precision."""
        names = ("q", "qd", "action", "target")
        return replace(self, **{n: getattr(self, n).astype(float, copy=False) for n in names})

    def part(self, rows: slice) -> "Episode":
        """A run of rows, as an episode whose time starts from zero."""
        arrays = {name: getattr(self, name)[rows] for name in EPISODE_ARRAYS}
        start, end = arrays["time"][[0, -1]]
        footage = {topic: frames.between(start, end) for topic, frames in self.footage.items()}
        return replace(self, **arrays | {"time": arrays["time"] - start}, footage=footage)

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    def is_filmed(self, times: np.ndarray) -> np.ndarray:
        """Whether every camera has a fresh frame, at each of these times."""
        fresh = [newest_rows(f.time * 1e9, times * 1e9)[1] for f in self.footage.values()]
        return np.all([np.ones(len(times), bool), *fresh], axis=0)

    @property
    def has_goal(self) -> bool:
        return bool(np.isfinite(self.goal[:, 0]).any())

    @cached_property
    def known_q(self) -> np.ndarray:
        """The rows of `q` that are whole."""
        return self.q[np.isfinite(self.q).all(axis=1)]

    @cached_property
    def moves(self) -> bool:
        return any(map(_travels, self.q.T))


def _travels(positions: np.ndarray) -> bool:
    """Whether a joint leaves its first position. A reading that wraps at ±π is no motion."""
    away = positions[np.isfinite(positions)]
    away -= away[:1] - np.pi
    away %= 2 * np.pi
    return len(away) > 1 and bool(np.ptp(away) > STILL_RANGE)


@dataclass
class Dataset:
    """Demonstrations on one arm. With a URDF, `joints` is the chain that ends at `tip_link`."""

    joints: list[str]
    episodes: list[Episode]
    urdf: str = ""
    tip_link: str = ""
    action_space: str = JointVelocity.name
    gripper: Gripper | None = None
    sensors: list[Sensor] = field(default_factory=list)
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
    """Plain states and actions, with no robot and no known units. Their policy drives no arm.

    Names and `time`, in seconds from each episode's first row, are there if the source had them.
    """

    states: np.ndarray
    actions: np.ndarray
    episode_ends: np.ndarray  # the exclusive end row of each episode
    state_names: list[str] = field(default_factory=list)
    action_names: list[str] = field(default_factory=list)
    time: np.ndarray | None = None
    episode_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: "Iterable[Matrices]") -> "Matrices":
        """The episodes of all parts, which have the same columns. Only one is held at a time."""
        states, actions, rest = Pile(), Pile(), []
        for part in parts:
            states.add(part.states)
            actions.add(part.actions)
            rest.append(replace(part, states=NOTHING, actions=NOTHING))
        times = [part.time for part in rest if part.time is not None]
        return replace(
            rest[0],
            states=states.stacked(),
            actions=actions.stacked(),
            episode_ends=np.cumsum([r.stop - r.start for part in rest for r in part.episodes]),
            time=np.concatenate(times) if len(times) == len(rest) else None,
            episode_names=[name for part in rest for name in part.episode_names],
            notes=[note for part in rest for note in part.notes],
        )

    def part(self, rows: slice) -> "Matrices":
        """A run of rows, as one episode whose time starts from zero."""
        states, actions = self.states[rows], self.actions[rows]
        time = None if self.time is None else self.time[rows] - self.time[rows][0]
        ends = np.array([len(states)])
        return Matrices(states, actions, ends, self.state_names, self.action_names, time)

    @property
    def rate(self) -> float | None:
        """The usual number of rows a second."""
        steps = np.diff(self.time) if self.time is not None else np.empty(0)
        steps = steps[steps > 0]
        if not len(steps):
            return None
        usual, unbroken = np.median(steps), steps[steps <= GAP_S]
        if len(unbroken) and unbroken.mean() > 2 * usual:  # the rows came in bunches
            usual = unbroken.mean()
        return float(1 / usual)

    @property
    def duration(self) -> float | None:
        return None if self.time is None else float(self.time[self.episode_ends - 1].sum())

    @property
    def frames(self) -> int:
        return len(self.states)

    @property
    def episodes(self) -> list[slice]:
        ends = self.episode_ends.tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends)]
