"""Demonstrations and evaluations on the simulated arm, in this process."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bc_policy.control import encoder
from bc_policy.control.laws import EffortLaw
from bc_policy.control.limits import DEFAULT_LIMITS, Limits
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Rollout, roll_out
from bc_policy.control.sensors import Sensor, cameras_of, on_topics, sensor_names
from bc_policy.control.spaces import SPACES, JointTorque, JointVelocity
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.footage import Footage, Reel
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.sim.arm import SimulatedArm, TorqueDrivenArm
from bc_policy.sim.camera import Camera
from bc_policy.sim.drawing import Moment
from bc_policy.sim.sensing import SensedArm
from bc_policy.sim.task import EVALUATION, EXPLORATION, TEACHING, Task, episode_rng

PERIOD_S = 0.01
_ATTEMPTS = 3  # like a person, an expert discards a demonstration that failed and tries again


def plant_for(task: Task, action_space: str, policy: Policy | None = None) -> SensedArm:
    """Torques drive an arm with no servos and with gravity; all else drives one with servos."""
    if action_space != JointTorque.name:
        return SensedArm(SimulatedArm(task), task, policy)
    law = EffortLaw(task.robot, PERIOD_S, add_gravity=True, spring=not policy)
    return SensedArm(TorqueDrivenArm(task, law), task, policy)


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
        trial = task.trial(rng := episode_rng(seed, stream, episode))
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
    read, given = on_topics(setting.sensors), task.sensors + task.cameras
    if any(sensor not in given for sensor in read):
        raise InputError(
            f"The policy reads {listing(sensor.topic for sensor in read)}, and the "
            f"task {task.name} gives {listing(sensor.topic for sensor in given)}."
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
            task.trial(episode_rng(seed, stream, episode), unseen=stream == EVALUATION)
        )
        yield roll_out(controller, arm, judge, task.time_limit, PERIOD_S)


def successes(
    task: Task, policy: Policy, seed: int, stream: int, episodes: Iterable[int]
) -> Iterator[bool]:
    return (run.success for run in evaluate(task, policy, episodes, seed, stream))


@dataclass(frozen=True)
class Runner:
    """Runs any policy on numbered trials, each for at most `duration`."""

    task: Task
    seed: int
    stream: int
    period: float
    duration: float

    def noise(self, number: int) -> np.random.Generator:
        return episode_rng(self.seed, EXPLORATION, number)

    def run(self, policy: Policy, number: int) -> Rollout:
        task = self.task
        arm = plant_for(task, policy.require_setting().action_space, policy)
        controller = Controller(task.robot, self.period, policy)
        judge = task.judge(task.trial(episode_rng(self.seed, self.stream, number)))
        return roll_out(controller, arm, judge, self.duration, self.period)


def sensors_named(task: Task, topics: Sequence[str]) -> list[Sensor]:
    """With no topics, the task's own sensors."""
    given = {sensor.topic: sensor for sensor in task.sensors + task.cameras}
    for topic in topics:
        check_choice(f"sensor for {task.name}:", topic, given)
    return [given[topic] for topic in dict.fromkeys(topics)] or task.sensors


def as_episode(
    task: Task, run: Rollout, name: str, action_space: str, sensors: list[Sensor]
) -> Episode:
    action = SPACES[action_space].of_velocities(task.robot, run.q, run.qd, run.action)
    episode = Episode.of_motion(name, run.time, run.q, run.qd, action)
    if run.goal is not None:
        episode.goal[:, : len(run.goal)] = run.goal
    episode = replace(episode, gripper=run.gripper[:, : 2 * bool(task.gripper)])
    if cameras := cameras_of(sensors):
        numbers = run.sensors[:, : len(sensor_names(sensors))]
        return replace(episode, sensors=numbers, footage=_footage(task, run, cameras))
    return replace(episode, sensors=run.sensors)


def _footage(task: Task, run: Rollout, cameras: list[Sensor]) -> dict[str, Footage]:
    camera, reels = Camera(task, run.trial), [Reel(sensor.kind) for sensor in cameras]
    times = run.time[:: round(encoder.PERIOD_S / PERIOD_S)]
    for time in times - run.trial.conditions.get("latency", 0.0):
        for reel, frame in zip(reels, camera.shoot(Moment.of(run, time), cameras)):
            reel.add(frame)
    return {sensor.topic: reel.footage(times) for sensor, reel in zip(cameras, reels)}


def as_dataset(
    task: Task,
    rollouts: Iterable[Rollout],
    action_space: str = JointVelocity.name,
    topics: Sequence[str] = (),
) -> Dataset:
    robot, sensors = task.robot, sensors_named(task, topics)
    episodes = [
        as_episode(task, run, f"{number:06d}", action_space, sensors)
        for number, run in enumerate(rollouts, start=1)
    ]
    arm = robot.urdf, robot.tip_link, action_space
    return Dataset(robot.joints, episodes, *arm, task.gripper, sensors)
