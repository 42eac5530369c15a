"""What a policy was taught on, and the state that it sees there."""

from dataclasses import dataclass, field

import numpy as np

from bc_policy.control.sensors import Sensor, sensor_names
from bc_policy.control.servo import Servo
from bc_policy.control.spaces import SPACES, JointVelocity

NOTHING = np.empty(0)


@dataclass(frozen=True)
class Gripper:
    """A gripper's joint, and that joint's positions when open and when closed.

    Everything but its driver speaks of closure: 0 is open, and 1 is closed.
    """

    joint: str
    open: float
    closed: float

    def closure(self, position: float | np.ndarray) -> float | np.ndarray:
        return (position - self.open) / (self.closed - self.open)

    def position(self, closure: float) -> float:
        return self.open + closure * (self.closed - self.open)


@dataclass(slots=True)
class State:
    """A policy's input. Parts that its setting lacks are empty."""

    q: np.ndarray
    qd: np.ndarray
    error: np.ndarray  # goal − tip; for a pose, then the rotation vector from tip to goal
    gripper: np.ndarray  # its closure
    sensors: np.ndarray
    start: np.ndarray  # what the features keep of the moment when the run began
    progress: np.ndarray  # along a taught path, from 0 to 1

    def flat(self) -> np.ndarray:
        parts = self.q, self.qd, self.error, self.gripper, self.sensors, self.start, self.progress
        return np.concatenate(parts)


@dataclass
class Setting:
    joints: list[str]
    urdf: str = ""
    tip_link: str = ""
    action_space: str = JointVelocity.name
    goal_size: int = 0  # 3 for a position, 6 for a pose
    needs_goal: bool = False
    has_gripper: bool = False
    has_progress: bool = False
    end: list[float] = field(default_factory=list)  # joint positions where a demonstration ended
    home: list[float] = field(default_factory=list)  # and where one began
    visited: list[list[float]] = field(default_factory=list)  # a sample, with the extremes
    longest_s: float = 0.0
    sensors: list[Sensor] = field(default_factory=list)
    has_start: bool = False  # whether a state keeps the joint positions at the start of its run
    cues: list[str] = field(default_factory=list)  # or these other things of that moment
    memory_period_s: float = 0.0  # between the steps of a recurrent policy's memory
    continuous: list[int] = field(default_factory=list)  # joints to which a whole turn is nothing
    servo: Servo | None = None  # how the arm followed position targets, if it was given any

    @property
    def space(self) -> JointVelocity:
        return SPACES[self.action_space]

    @property
    def given_goal_size(self) -> int:
        """0 where each episode's end only stood in for a goal."""
        return self.goal_size * self.needs_goal

    @property
    def inputs(self) -> list[str]:
        """The name of each number in a state."""
        names = [f"{joint}.{part}" for part in ("position", "velocity") for joint in self.joints]
        errors = [f"{part}.{axis}" for part in ("goal_minus_tip", "turn_to_goal") for axis in "xyz"]
        names += errors[: self.goal_size]
        names += ["gripper.closure"] * self.has_gripper + sensor_names(self.sensors)
        names += [f"{joint}.start" for joint in self.joints] * self.has_start + self.cues
        return names + ["progress"] * self.has_progress

    @property
    def outputs(self) -> list[str]:
        """The name of each number in an action."""
        return self.space.names(self.joints) + ["gripper.closure"] * self.has_gripper

    def split(self, states: np.ndarray) -> list[State]:
        """Each row of a matrix of states, in parts."""
        count = len(self.joints)
        sensed, start = len(sensor_names(self.sensors)), count * self.has_start + len(self.cues)
        ends = np.cumsum((count, count, self.goal_size, self.has_gripper, sensed, start))
        parts = map(np.ascontiguousarray, np.split(states, ends, axis=1))
        return [State(*row) for row in zip(*parts)]
