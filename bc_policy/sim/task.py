"""What every simulated task has: an arm, a way to draw trials, a judge and scripted experts."""

from importlib.resources import files
from typing import ClassVar
from xml.etree.ElementTree import canonicalize

import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import Judge, Operator, Trial
from bc_policy.control.sensors import Sensor
from bc_policy.control.setting import NOTHING, Gripper
from bc_policy.errors import InputError, check_choice
from bc_policy.sim.hands import HANDS, Hand
from bc_policy.sim.props import FINGERS, SIMULATED_GRIPPER, Box, Soft
from bc_policy.sim.randomisation import Ranges, draw_conditions

# Demonstrations, evaluations, `sim_node`, learning and its checks each have their own trials.
TEACHING, EVALUATION, LIVE, PRACTICE, VALIDATION, EXPLORATION = range(6)


def episode_rng(seed: int, stream: int, episode: int) -> np.random.Generator:
    return np.random.default_rng((seed, stream, episode))


class Task:
    """A task on its own arm, or on any other. `home` is the tip's pose in the ready pose.

    `sensors` are those that it gives unasked. `ranges` are those of domain randomisation.
    """

    name: ClassVar[str]
    arm: ClassVar[str] = "six_joint.urdf"
    ready_pose: ClassVar[tuple[float, ...]] = (0.0, -1.7, 1.7, -1.57, -1.57, 0.0)
    spread: ClassVar[float] = 0.5  # rad, on each joint either side of the ready pose
    time_limit: ClassVar[float] = 10.0  # s
    tool: ClassVar[str] = ""
    soft: ClassVar[Soft | None] = None
    sensors: ClassVar[list[Sensor]] = []
    cameras: ClassVar[list[Sensor]] = []
    experts: ClassVar[tuple[str, ...]] = tuple(HANDS)

    def __init__(self, urdf: str = "", tip_link: str = "") -> None:
        self.robot = robot = Robot(urdf or self.bundled_urdf(), tip_link)
        self.ranges: Ranges = {}
        self.ready = np.array(self.ready_pose)
        if not self.is_own_arm(robot.urdf) or len(robot.joints) != len(self.ready):
            self.ready = self._find_ready_pose()
        margin = 0.05 * np.minimum(robot.upper - robot.lower, 2 * np.pi)
        self._low = np.maximum(self.ready - self.spread, robot.lower + margin)
        self._high = np.minimum(self.ready + self.spread, robot.upper - margin)
        robot.update(self.ready.copy())
        self.home = robot.pose()

    def __reduce__(self) -> tuple:
        """For other processes, which cannot be handed Pinocchio's memory."""
        return type(self), (self.robot.urdf, self.robot.tip_link), {"ranges": self.ranges}

    @classmethod
    def bundled_urdf(cls) -> str:
        return (files("bc_policy.sim") / "robots" / cls.arm).read_text(encoding="utf-8")

    @classmethod
    def is_own_arm(cls, urdf: str) -> bool:
        """Whether a description is the bundled one, however its XML is spelt."""
        own = canonicalize(cls.bundled_urdf(), strip_text=True)
        return bool(urdf) and canonicalize(urdf.strip(), strip_text=True) == own

    @property
    def gripper(self) -> Gripper | None:
        return SIMULATED_GRIPPER if self.tool == FINGERS else None

    @property
    def boxes(self) -> list[Box]:
        return []

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        """With `unseen`, of a variant that no demonstration has, if the task has variants."""
        raise NotImplementedError

    def trial(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        """A drawn trial, under conditions from `ranges`."""
        trial = self.draw(rng, unseen)
        if not self.ranges:
            return trial
        conditions = {**trial.conditions, **draw_conditions(self.ranges, rng)}
        return trial._replace(conditions=conditions, seed=int(rng.integers(2**31)))

    def shape(self, tip: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """The points that are to be brought into `goal_shape`."""
        return objects[:, :3] if len(objects) else tip[None]

    def goal_shape(self, trial: Trial) -> np.ndarray:
        if trial.goal is None:
            raise InputError(f"{self.name} is judged by its motion, so it has no shape to reward.")
        return trial.goal[None, :3]

    def judge(self, trial: Trial) -> Judge:
        return Judge(trial)

    def expert(self, name: str, trial: Trial, rng: np.random.Generator) -> Operator:
        check_choice(f"expert for {self.name}:", name, self.experts)
        return self.script(trial, HANDS[name](rng))

    def script(self, trial: Trial, hand: Hand) -> Operator:
        """An operator that knows what to do, and does it with this hand."""
        raise NotImplementedError

    def readings(self, objects: np.ndarray) -> np.ndarray:
        """The columns of the task's sensors."""
        return NOTHING

    def random_pose(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(self._low, self._high)

    def _find_ready_pose(self) -> np.ndarray:
        """A pose clear of the joint limits and of singularities, with the tip above the base."""
        poses = self.robot.sample(np.random.default_rng(0), 1000)
        return poses[int(np.argmax([self._merit(q) for q in poses]))]

    def _merit(self, q: np.ndarray) -> float:
        robot = self.robot
        robot.update(q)
        wanted = np.minimum(1.0, (robot.upper - robot.lower) / 4)
        room = np.minimum(q - robot.lower, robot.upper - q) / wanted
        return robot.dexterity() * min(room.min(), 1.0) * (1.0 if robot.tip[2] >= 0 else 0.1)
