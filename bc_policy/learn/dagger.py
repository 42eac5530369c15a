"""DAgger: a policy drives, an expert says what it should have done, and it is trained again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.limits import DEFAULT_LIMITS
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Operator, Rollout, Sight
from bc_policy.control.step import Controller
from bc_policy.data.episode import CORRECTED, Dataset, Episode
from bc_policy.data.folder import check_alike
from bc_policy.learn.fit import Track
from bc_policy.learn.ranks import on_all_ranks
from bc_policy.learn.retraining import retrain
from bc_policy.sim.runs import PERIOD_S, as_dataset, as_episode, demonstrate, evaluate, successes
from bc_policy.sim.task import PRACTICE, VALIDATION, Task, episode_rng

_LABELLED_S = 10.0  # of each run: a policy that is stuck shows one state over and over


class Improved(NamedTuple):
    """`successes` has the share of validation trials passed before each round, and at the end."""

    policy: Policy
    successes: list[float]


def dagger(
    policy: Policy,
    data: Dataset,
    task: Task,
    rounds: int,
    episodes: int,
    seed: int,
    track: Track = lambda steps, description: steps,
) -> Improved:
    """Returns whichever policy did best on the validation trials, the first one included."""
    topics = [sensor.topic for sensor in data.sensors if sensor in task.sensors + task.cameras]
    simulated = as_dataset(task, [], data.action_space, topics)
    check_alike(data, simulated, "The data", f"the task {task.name}")

    def validated(candidate: Policy) -> float:
        some = partial(successes, task, candidate, seed, VALIDATION)
        return float(np.mean(on_all_ranks(some, range(2 * episodes))))

    tried, rates = [policy], [validated(policy)]
    for number in track(range(rounds), "Correcting"):
        if rates[-1] == 1:
            break
        numbers = range(number * episodes, (number + 1) * episodes)
        corrections = _corrections(task, tried[-1], numbers, seed, data)
        data = replace(data, episodes=[*data.episodes, *corrections])
        tried.append(retrain(policy, data, seed, lambda steps, description: steps))
        rates.append(validated(tried[-1]))
    return Improved(tried[int(np.argmax(rates))], rates)


def _corrections(
    task: Task, policy: Policy, numbers: Iterable[int], seed: int, data: Dataset
) -> Iterator[Episode]:
    """Where the right action depends on the past, the expert shows a failed trial anew."""
    space, sensors = data.action_space, data.sensors
    everywhere = replace(DEFAULT_LIMITS, max_novelty=np.inf)  # novel states are what it must learn
    for number, run in zip(numbers, evaluate(task, policy, numbers, seed, PRACTICE, everywhere)):
        name = f"correction {number + 1}"
        if run.goal is not None and not isinstance(policy.features, PathFeatures):
            rng = episode_rng(seed, PRACTICE, number)
            labels = _labels(task, run, task.expert("clean", run.trial, rng))
            episode = as_episode(task, labels, name, space, sensors)
            episode = episode.part(slice(int(_LABELLED_S / PERIOD_S)))
            yield replace(episode, source=np.full_like(episode.source, CORRECTED))
        elif not run.success:
            (shown,) = demonstrate(task, "clean", [number], seed, space, PRACTICE)
            yield as_episode(task, shown, name, space, sensors)


def _labels(task: Task, run: Rollout, expert: Operator) -> Rollout:
    """The run, with the expert's action in each of its states."""
    robot, actions = task.robot, []
    controller = Controller(robot, PERIOD_S)
    for time, q, qd, gripper, objects in zip(run.time, run.q, run.qd, run.gripper, run.objects):
        robot.update(q.copy())
        twist = expert(Sight(time, robot, qd.tolist(), gripper[0], objects)).twist
        actions.append(controller.within_speeds(q.tolist(), robot.resolve(twist)))
    return replace(run, action=np.array(actions))
