"""Demonstrations and evaluations on the simulated arm, in this process."""

from collections.abc import Iterable, Iterator

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Rollout, roll_out
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset, Episode
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.experts import make_expert
from bc_policy.sim.tasks import EVALUATION, TEACHING, TIME_LIMIT_S, Task, episode_rng

PERIOD_S = 0.01


def demonstrate(task: Task, expert: str, episodes: int, seed: int) -> Iterator[Rollout]:
    """Let a scripted expert teleoperate the arm."""
    arm, controller = SimulatedArm(task.robot), Controller(task.robot, PERIOD_S)
    for episode in range(episodes):
        rng = episode_rng(seed, TEACHING, episode)
        start, goal = task.draw(rng)
        yield roll_out(
            controller, arm, start, goal, TIME_LIMIT_S, PERIOD_S, make_expert(expert, rng)
        )


def evaluate(task: Task, policy: Policy, episodes: int, seed: int) -> Iterator[Rollout]:
    """Run a policy, within the default limits, towards goals that no demonstration had."""
    policy.check_fits(task.robot)
    arm, controller = SimulatedArm(task.robot), Controller(task.robot, PERIOD_S, policy)
    for episode in range(episodes):
        start, goal = task.draw(episode_rng(seed, EVALUATION, episode))
        yield roll_out(controller, arm, start, goal, TIME_LIMIT_S, PERIOD_S)


def as_dataset(task: Task, rollouts: Iterable[Rollout]) -> Dataset:
    episodes = []
    for number, run in enumerate(rollouts, start=1):
        goal, taught = np.tile(run.goal, (len(run.time), 1)), np.ones(len(run.time), bool)
        episodes.append(Episode(f"{number:06d}", run.time, run.q, run.qd, run.action, goal, taught))
    return Dataset(task.robot.joints, episodes, task.robot.urdf, task.robot.tip_link)
