"""How often the out-of-distribution stop fires: on ordinary trials, and on far starts and goals."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import bc_policy
from bc_policy.control.limits import DEFAULT_LIMITS
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Rollout, Trial, roll_out
from bc_policy.control.step import Controller
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.runs import PERIOD_S, as_dataset, demonstrate, evaluate
from bc_policy.sim.task import EVALUATION, Task
from bc_policy.sim.tasks import make_task

CASES = [("reach", 3, 50), ("reach", 5, 50), ("reach", 10, 50), ("reach", 25, 50)]
CASES += [("push", 10, 20), ("pick_place", 5, 10), ("wipe", 5, 10)]
UNWATCHED = replace(DEFAULT_LIMITS, max_novelty=np.inf)
FAR_RAD, FAR_M = (1.0, 2.0), 0.5


def fired(run: Rollout) -> bool:
    return "far outside" in run.reason


def far_trials(task: Task, poses: np.ndarray, rng: np.random.Generator) -> Iterator[Trial]:
    """In turn, a joint far beyond all the demonstrated poses, and a goal far from their tips."""
    robot, shown = task.robot, task.robot.tips(poses[::20])
    while True:
        trial, joint = task.draw(rng), rng.integers(len(task.ready))
        beyond, angles = rng.uniform(*FAR_RAD), poses[:, joint]
        trial.start[joint] = rng.choice((angles.min() - beyond, angles.max() + beyond))
        if robot.lower[joint] < trial.start[joint] < robot.upper[joint]:
            yield trial
        if trial.goal is not None:
            goals = robot.tips(robot.sample(rng, 200))
            far = np.linalg.norm(goals[:, None] - shown, axis=2).min(axis=1) > FAR_M
            yield task.draw(rng)._replace(goal=goals[far][0])


def count(task: Task, policy: Policy, shown: np.ndarray, trials: int, seed: int) -> np.ndarray:
    runs = list(evaluate(task, policy, trials, seed))
    stopped = [number for number, run in enumerate(runs) if fired(run)]
    wrongly = sum(r.success for r in evaluate(task, policy, stopped, seed, EVALUATION, UNWATCHED))
    arm, controller = SimulatedArm(task), Controller(task.robot, PERIOD_S, policy)
    far = zip(range(trials), far_trials(task, shown, np.random.default_rng(seed)))
    caught = sum(
        fired(roll_out(controller, arm, task.judge(trial), task.time_limit, PERIOD_S))
        for _, trial in far
    )
    return np.array((wrongly, wrongly + sum(run.success for run in runs), caught, trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[4001, 4002, 4003])
    print("| Task | Demonstrations | Stopped, of runs that would succeed | Stopped, of far runs |")
    print("| --- " * 4 + "|")
    for name, number, trials in CASES:
        task, totals = make_task(name), np.zeros(4, int)
        for seed in parser.parse_args().seeds:
            runs = list(demonstrate(task, "human", number, seed))
            shown = np.vstack([run.q for run in runs])
            totals += count(task, bc_policy.train(as_dataset(task, runs)), shown, trials, seed)
        print("| {} | {} | {} of {} | {} of {} |".format(name, number, *totals), flush=True)


if __name__ == "__main__":
    main()
