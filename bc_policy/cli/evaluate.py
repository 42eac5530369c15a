"""Measure a policy's success in closed loop, in simulation, on trials that it has not seen."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from bc_policy.cli._outputs import OutputKind, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import (
    Result,
    add_force,
    add_task,
    task_for,
    user_path,
)
from bc_policy.errors import InputError, check_choice
from bc_policy.sim import TASK_NAMES

if TYPE_CHECKING:
    from bc_policy.control.policy import Policy
    from bc_policy.control.rollout import Rollout


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    others = "; or a Gymnasium environment, as ID or MODULE:ID"
    add_task(parser, 100, "the one that the policy was taught on", others)
    parser.add_argument(
        "--view", action="store_true", help="show each run in a window, at its own pace"
    )
    parser.add_argument(
        "--video", type=user_path, metavar="FILE", help="film the first five runs, as .gif or .mp4"
    )
    add_force(parser)


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import load_policy

    policy = load_policy(arguments.policy)
    if arguments.video:
        from bc_policy.sim.video import check_video, is_own_video

        check_video(arguments.video)
        check_output(arguments.video, OutputKind("a video from evaluate", is_own_video), arguments)
    if not any(mark in arguments.task for mark in "-:/"):
        check_choice("task", arguments.task, TASK_NAMES)
    result = (_on_arm if arguments.task in TASK_NAMES else _in_environment)(policy, arguments)
    if arguments.video:
        result.lines.append(f"Wrote {arguments.video}.")
    return result


def _on_arm(policy: "Policy", arguments: Namespace) -> Result:
    from bc_policy.sim.cores import on_all_cores
    from bc_policy.sim.runs import evaluate

    task = task_for(policy, arguments)
    some = partial(evaluate, task, policy, seed=arguments.seed)
    with ExitStack() as stack:
        runs = on_all_cores(some, arguments.episodes)
        if arguments.view:
            from bc_policy.sim.viewer import Viewer

            viewer = stack.enter_context(closing(Viewer(task.robot, task)))
            runs = map(viewer.play, some(arguments.episodes))
        done = list(progress(runs, "Evaluating", arguments.episodes))
    if arguments.video:
        from bc_policy.sim.video import FILMED, film, write_video

        write_video(progress(film(task, done[:FILMED]), "Filming"), arguments.video)
    return score(done)


def score(runs: "Sequence[Rollout]") -> Result:
    from statistics import median

    from bc_policy.report.scores import success_rate

    values, line = success_rate([run.success for run in runs])
    error = median(run.error for run in runs)
    lines = [line, f"The median final error is {1000 * error:.1f} mm."]
    stopped = [run.reason for run in runs if run.reason and not run.success]
    for cause, count in Counter(reason.partition(" is ")[0] for reason in stopped).most_common(3):
        example = next(reason for reason in stopped if reason.startswith(cause))
        lines.append(f"{count} of the failures stopped like this: {example}.")
    return Result(values | {"median_error_m": error}, lines)


def _in_environment(policy: "Policy", arguments: Namespace) -> Result:
    if arguments.view or arguments.urdf or arguments.tip_link or arguments.randomise is not None:
        raise InputError("Gymnasium takes none of --view, --urdf, --tip-link and --randomise.")
    import numpy as np

    from bc_policy.report.scores import success_rate
    from bc_policy.sim.cores import on_all_cores
    from bc_policy.sim.environments import run_environment

    count = arguments.episodes
    some = partial(run_environment, arguments.task, policy, seed=arguments.seed)
    outcomes = list(progress(on_all_cores(some, count), "Evaluating", count))
    if arguments.video:
        from bc_policy.sim.video import FILMED, write_video

        filmed = some(range(min(count, FILMED)), filming=True)
        frames = (frame for outcome in filmed for frame in outcome.frames)
        write_video(frames, arguments.video, outcomes[0].frame_rate)
    rewards = np.array([outcome.reward for outcome in outcomes])
    mean, reach = float(rewards.mean()), float(1.96 * rewards.std() / np.sqrt(max(count - 1, 1)))
    values, line = success_rate([bool(outcome.success) for outcome in outcomes])
    if all(outcome.success is None for outcome in outcomes):
        values |= {"success_rate": None, "interval": None}
        line = "The environment's info has no success or is_success, so there is no success rate."
    lines = [line, f"The mean return is {mean:.4g} ± {reach:.2g}."]
    return Result(values | {"mean_return": mean}, lines)
