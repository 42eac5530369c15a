"""Reinforcement on top of imitation: minimises `λ_IL·L_IL − λ_RL·J + λ_reg·Ω` from a clone.

`L_IL` is the squared distance from the clone's actions, which stand in for its demonstrations. `J`
is the return, in spreads of its advantages. `Ω` is the squared change of the weights.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.policy import Policy
from bc_policy.learn import policy_gradient as estimator
from bc_policy.learn import reward
from bc_policy.learn.actors import Actor, NetworkActor, PathActor
from bc_policy.learn.checkpoint import Checkpoint
from bc_policy.learn.fit import Track
from bc_policy.learn.plan import PPO, Plan
from bc_policy.learn.ranks import from_each, on_all_ranks
from bc_policy.sim.runs import Runner, check_runs_on, successes
from bc_policy.sim.task import EVALUATION, PRACTICE, VALIDATION, Task, episode_rng

_RUNS = 32  # in a round: each trial twice, with opposite noise
_PERIOD_S = 0.04  # of the control step while it explores
_PATIENCE = 1.5  # an exploring run may take this many times the longest demonstration
_SIZING_RUNS = 4
_CHECK_ROUNDS = 20
_CHECK_TRIALS = 40
_EPOCHS = 8
_RATE = 1.0
_SLOWING_ROUNDS = 30  # after which the rate has halved
_EVENING = 0.5  # a power, so that a pair which both fail still shows the way
_OUTLIER = 2.5  # spreads, at which an advantage is cut off


class Tuned(NamedTuple):
    """`checks` are the validation's success rates. The outcomes are those of `evaluate`."""

    policy: Policy
    checks: list[float]
    before: list[bool]
    after: list[bool]
    resumed_at: int


class _Lesson(NamedTuple):
    inputs: np.ndarray
    noise: np.ndarray
    rewards: np.ndarray


def finetune(
    clone: Policy,
    task: Task,
    plan: Plan,
    trials: int,
    seed: int,
    checkpoint: Path,
    track: Track = lambda steps, description: steps,
) -> Tuned:
    """The clone is handed back unless the result does at least as well on `trials` trials."""
    check_runs_on(task, clone)
    task.goal_shape(task.draw(episode_rng(seed, PRACTICE, 0)))
    duration = min(_PATIENCE * clone.require_setting().longest_s, task.time_limit)
    runner = Runner(task, seed, PRACTICE, _PERIOD_S, duration)
    actor: Actor
    if isinstance(clone.features, PathFeatures):
        actor = PathActor(clone, clone.features)
    else:
        actor = NetworkActor(clone, runner, range(_SIZING_RUNS))

    def evaluated(policy: Policy, title: str) -> list[bool]:
        some = partial(successes, task, policy, seed, EVALUATION)
        return on_all_ranks(some, range(trials), lambda own: track(own, title))

    def validated(policy: Policy) -> float:
        some = partial(successes, task, policy, seed, VALIDATION)
        return float(np.mean(on_all_ranks(some, range(min(trials, _CHECK_TRIALS)))))

    job = (
        task.name,
        task.robot.urdf,
        task.ranges,
        seed,
        min(trials, _CHECK_TRIALS),
        plan._replace(rounds=0),
    )
    state = from_each(Checkpoint.resumed(checkpoint, clone, job, actor.shape))[0]
    resumed_at = state.rounds
    state.checks = state.checks or [validated(clone)]
    for number in track(range(state.rounds, plan.rounds), "Practising"):
        if state.checks[-2:] == [1.0, 1.0]:
            break
        explore = partial(_explore, actor, runner, plan, state.weights)
        lessons = on_all_ranks(explore, range(number * _RUNS, (number + 1) * _RUNS))
        rate = _RATE / (1 + number / _SLOWING_ROUNDS)
        state.weights = from_each(_improved(state.weights, lessons, actor, plan, rate))[0]
        state.rounds = number + 1
        if state.rounds % _CHECK_ROUNDS == 0 or state.rounds == plan.rounds:
            state.checks.append(validated(actor.policy(state.weights)))
            state.best = state.weights if state.checks[-1] == max(state.checks) else state.best
        state.save(checkpoint)

    before = evaluated(clone, "Evaluating the clone")
    if state.best.any():
        tuned = actor.policy(state.best)
        if sum(after := evaluated(tuned, "Evaluating the result")) >= sum(before):
            summary = {"task": task.name, "seed": seed, **plan._asdict(), "rounds": state.rounds}
            tuned.training = clone.training | {"finetuned": summary}
            return Tuned(tuned, state.checks, before, after, resumed_at)
    return Tuned(clone, state.checks, before, before, resumed_at)


def _explore(
    actor: Actor, runner: Runner, plan: Plan, weights: np.ndarray, numbers: Iterable[int]
) -> Iterator[_Lesson]:
    for number in numbers:
        run, inputs, noise = actor.explore(runner, weights, number // 2, (-1.0) ** number)
        rewards = reward.rewards(plan, runner.task, run)
        # What follows the last decision, such as a stop, is a part of its outcome.
        tail = reward.discounted(rewards, reward.discount(plan))[len(inputs)]
        yield _Lesson(inputs, noise, np.append(rewards[: len(inputs)], tail))


def _improved(
    weights: np.ndarray, lessons: list[_Lesson], actor: Actor, plan: Plan, rate: float
) -> np.ndarray:
    """Steps are taken in whitened inputs, so that each moves the actions by about as much."""
    lessons = [lesson for lesson in lessons if len(lesson.inputs)]
    if len(lessons) < 2:
        return weights
    inputs = np.vstack([lesson.inputs for lesson in lessons])
    values, vectors = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    usual = values[max(len(values) - 2, 0)] or 1.0  # the greatest is often only a constant's
    whitener = vectors / np.sqrt(values + actor.damping * usual)
    white, rewards = inputs @ whitener, [lesson.rewards for lesson in lessons]

    discount = reward.discount(plan)
    if plan.method != PPO:
        advantages = np.concatenate(estimator.above_the_mean(rewards, discount))
    elif actor.plans:
        returns = np.array([own[0] + discount * own[1] for own in rewards])
        advantages = returns - returns.reshape(-1, 2)[:, ::-1].ravel()
        advantages = np.sign(advantages) * np.abs(advantages) ** _EVENING
    else:
        parts = np.split(white, np.cumsum([len(own) - 1 for own in rewards])[:-1])
        advantages = np.concatenate(estimator.above_the_critic(parts, rewards, discount))
    advantages = (advantages / (advantages.std() or 1.0)).clip(-_OUTLIER, _OUTLIER) / len(white)
    decisions = estimator.Decisions(white, np.vstack([x.noise for x in lessons]), advantages)

    epochs, change = _EPOCHS if plan.method == PPO else 1, np.zeros(weights.shape)
    largest = max(plan.imitation, plan.reinforcement, plan.regularisation / (actor.damping * usual))
    for _ in range(epochs):
        whole = weights + change @ whitener.T
        penalties = plan.imitation * whole @ inputs.T @ white / len(white)
        penalties += plan.regularisation * whole @ whitener
        ascent = plan.reinforcement * estimator.gradient(decisions, change, estimator.CLIP)
        change += rate / (largest or 1.0) * (ascent - 2 * penalties) / epochs**0.5
    return weights + change @ whitener.T
