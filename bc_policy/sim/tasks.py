"""The simulated tasks: where the arm starts, and where its tip should go."""

from importlib.resources import files

import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.errors import InputError, check_choice

_SIX_JOINTS = ("six_joint.urdf", (0.0, -1.7, 1.7, -1.57, -1.57, 0.0))
# Each task's bundled arm, that arm's ready pose, and how many numbers a goal has.
TASKS = {
    "planar": ("planar.urdf", (-0.6, 1.6), 3),
    "reach": (*_SIX_JOINTS, 3),
    "reach_pose": (*_SIX_JOINTS, 6),
}
TIME_LIMIT_S = 10.0
MIN_DISTANCE_M = 0.1
SPREAD = 0.5  # rad, on each joint either side of the ready pose

# `collect`, `evaluate` and `sim_node` draw from separate streams, so none repeats another's goals.
TEACHING, EVALUATION, LIVE = 0, 1, 2


def bundled_urdf(task: str) -> str:
    check_choice("task", task, TASKS)
    return (files("bc_policy.sim") / "robots" / TASKS[task][0]).read_text(encoding="utf-8")


class Task:
    """Random starts and goals around a ready pose, on the task's own arm or on any other."""

    def __init__(self, name: str, urdf: str = "", tip_link: str = "") -> None:
        bundled = bundled_urdf(name)
        self.robot = robot = Robot(urdf or bundled, tip_link)
        self.ready, self._goal_size = np.array(TASKS[name][1]), TASKS[name][2]
        if robot.urdf != bundled or len(robot.joints) != len(self.ready):
            self.ready = _ready_pose(robot)
        margin = 0.05 * np.minimum(robot.upper - robot.lower, 2 * np.pi)
        self._low = np.maximum(self.ready - SPREAD, robot.lower + margin)
        self._high = np.minimum(self.ready + SPREAD, robot.upper - margin)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Joint positions to start from, and a goal that the tip can reach."""
        for _ in range(1000):
            poses = rng.uniform(self._low, self._high, (2, len(self.ready)))
            tip, goal = self.robot.tips(poses)
            if np.linalg.norm(goal - tip) >= MIN_DISTANCE_M:
                return poses[0], self.robot.pose()[: self._goal_size]
        raise InputError(
            f"Link {self.robot.tip_link!r} cannot move {MIN_DISTANCE_M} m, as the task needs. "
            "Choose a tip link further along the arm."
        )


def episode_rng(seed: int, stream: int, episode: int) -> np.random.Generator:
    return np.random.default_rng((seed, stream, episode))


def _ready_pose(robot: Robot) -> np.ndarray:
    """A pose clear of the joint limits and of singularities, with the tip above the base."""
    poses = robot.sample(np.random.default_rng(0), 1000)
    wanted = np.minimum(2 * SPREAD, (robot.upper - robot.lower) / 4)
    scores = []
    for q in poses:
        robot.update(q)
        room = np.minimum(q - robot.lower, robot.upper - q) / wanted
        scores.append(
            robot.dexterity() * min(room.min(), 1.0) * (1.0 if robot.tip[2] >= 0 else 0.1)
        )
    return poses[int(np.argmax(scores))]
