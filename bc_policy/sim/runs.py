"""Demonstrations and evaluations on the simulated arm, in this process."""

from collections.abc import Iterable, Iterator

from bc_policy.control.laws import EffortLaw
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Plant, Rollout, roll_out
from bc_policy.control.spaces import SPACES, JointTorque, JointVelocity
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset, Episode
from bc_policy.sim.arm import SimulatedArm, TorqueDrivenArm
from bc_policy.sim.experts import make_expert
from bc_policy.sim.tasks import EVALUATION, TEACHING, TIME_LIMIT_S, Task, episode_rng

PERIOD_S = 0.01


def plant_for(task: Task, action_space: str, policy: Policy | None = None) -> Plant:
    """Torques drive an arm with no servos and with gravity; all else drives one with servos."""
    if action_space != JointTorque.name:
        return SimulatedArm(task.robot)
    return TorqueDrivenArm(task.robot, EffortLaw(task.robot, add_gravity=True, spring=not policy))


def demonstrate(
    task: Task, expert: str, episodes: int, seed: int, action_space: str = JointVelocity.name
) -> Iterator[Rollout]:
    """Let a scripted expert teleoperate the arm."""
    arm, controller = plant_for(task, action_space), Controller(task.robot, PERIOD_S)
    for episode in range(episodes):
        rng = episode_rng(seed, TEACHING, episode)
        start, goal = task.draw(rng)
        yield roll_out(
            controller, arm, start, goal, TIME_LIMIT_S, PERIOD_S, make_expert(expert, rng)
        )


def evaluate(task: Task, policy: Policy, episodes: int, seed: int) -> Iterator[Rollout]:
    """Run a policy, within the default limits, towards goals that no demonstration had."""
    policy.check_fits(task.robot)
    arm = plant_for(task, policy.require_setting().action_space, policy)
    controller = Controller(task.robot, PERIOD_S, policy)
    for episode in range(episodes):
        start, goal = task.draw(episode_rng(seed, EVALUATION, episode))
        yield roll_out(controller, arm, start, goal, TIME_LIMIT_S, PERIOD_S)


def as_dataset(
    task: Task, rollouts: Iterable[Rollout], action_space: str = JointVelocity.name
) -> Dataset:
    robot, episodes = task.robot, []
    for number, run in enumerate(rollouts, start=1):
        action = SPACES[action_space].of_velocities(robot, run.q, run.qd, run.action)
        episodes.append(Episode.of_motion(f"{number:06d}", run.time, run.q, run.qd, action))
        episodes[-1].goal[:, : len(run.goal)] = run.goal
    return Dataset(robot.joints, episodes, robot.urdf, robot.tip_link, action_space)
