"""Demonstrations and evaluations on the simulated arm, in this process."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bc_policy.control.laws import EffortLaw
from bc_policy.control.limits import DEFAULT_LIMITS, Limits
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Rollout, roll_out
from bc_policy.control.spaces import SPACES, JointTorque, JointVelocity
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError, listing
from bc_policy.sim.arm import SimulatedArm, TorqueDrivenArm
from bc_policy.sim.task import EVALUATION, TEACHING, Task, episode_rng

PERIOD_S = 0.01
_ATTEMPTS = 3  # like a person, an expert discards a demonstration that failed and tries again


def plant_for(task: Task, action_space: str, policy: Policy | None = None) -> SimulatedArm:
    """Torques drive an arm with no servos and with gravity; all else drives one with servos."""
    if action_space != JointTorque.name:
        return SimulatedArm(task)
    return TorqueDrivenArm(task, EffortLaw(task.robot, add_gravity=True, spring=not policy))


def demonstrate(
    task: Task,
    expert: str,
    episodes: int | Iterable[int],
    seed: int,
    action_space: str = JointVelocity.name,
    stream: int = TEACHING,
) -> Iterator[Rollout]:
    """Let a scripted expert teleoperate the arm. `episodes` is a count, or their numbers."""
    arm, controller = plant_for(task, action_space), Controller(task.robot, PERIOD_S)
    for episode in range(episodes) if isinstance(episodes, int) else episodes:
        trial = task.draw(rng := episode_rng(seed, stream, episode))
        for _ in range(_ATTEMPTS):
            judge, operator = task.judge(trial), task.expert(expert, trial, rng)
            run = roll_out(controller, arm, judge, task.time_limit, PERIOD_S, operator)
            if run.success:
                break
        yield run


def check_runs_on(task: Task, policy: Policy) -> None:
    """Refuse a policy that was taught on another arm, or needs what the task does not give."""
    policy.check_fits(task.robot)
    setting = policy.require_setting()
    if setting.sensors and setting.sensors != task.sensors:
        raise InputError(
            f"The policy reads {listing(sensor.topic for sensor in setting.sensors)}, and the "
            f"task {task.name} gives {listing(sensor.topic for sensor in task.sensors)}."
        )
    if setting.needs_goal and task.draw(episode_rng(0, EVALUATION, 0)).goal is None:
        raise InputError(f"The policy needs a goal, and the task {task.name} has none.")


def evaluate(
    task: Task,
    policy: Policy,
    episodes: int | Iterable[int],
    seed: int,
    stream: int = EVALUATION,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Rollout]:
    """Run a policy on trials that no demonstration had. `episodes` is a count, or their numbers."""
    check_runs_on(task, policy)
    arm = plant_for(task, policy.require_setting().action_space, policy)
    controller = Controller(task.robot, PERIOD_S, policy, limits)
    for episode in range(episodes) if isinstance(episodes, int) else episodes:
        judge = task.judge(
            task.draw(episode_rng(seed, stream, episode), unseen=stream == EVALUATION)
        )
        yield roll_out(controller, arm, judge, task.time_limit, PERIOD_S)


def as_episode(task: Task, run: Rollout, name: str, action_space: str) -> Episode:
    action = SPACES[action_space].of_velocities(task.robot, run.q, run.qd, run.action)
    episode = Episode.of_motion(name, run.time, run.q, run.qd, action)
    if run.goal is not None:
        episode.goal[:, : len(run.goal)] = run.goal
    return replace(episode, gripper=run.gripper[:, : 2 * bool(task.gripper)], sensors=run.sensors)


def as_dataset(
    task: Task, rollouts: Iterable[Rollout], action_space: str = JointVelocity.name
) -> Dataset:
    robot, numbered = task.robot, enumerate(rollouts, start=1)
    episodes = [as_episode(task, run, f"{number:06d}", action_space) for number, run in numbered]
    arm = robot.urdf, robot.tip_link, action_space
    return Dataset(robot.joints, episodes, *arm, task.gripper, task.sensors)
