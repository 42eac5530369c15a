"""Measure a policy's success in closed loop on the simulated arm, with goals it has not seen."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from bc_policy.cli.common import Result, add_task, progress, task_of, user_path

if TYPE_CHECKING:
    from bc_policy.control.rollout import Rollout


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    add_task(parser, episodes=100, default_robot="the one that the policy was taught on")
    parser.add_argument(
        "--view", action="store_true", help="show each run in a window, at its own pace"
    )


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import load_policy
    from bc_policy.sim.runs import evaluate
    from bc_policy.sim.tasks import TASKS, bundled_urdf

    policy = load_policy(arguments.policy)
    setting = policy.require_setting()
    # A bundled arm belongs to its task, so a policy for another task's arm is refused.
    own_arm = "" if setting.urdf in map(bundled_urdf, TASKS) else setting.urdf
    task = task_of(arguments, own_arm, setting.tip_link)
    runs = evaluate(task, policy, arguments.episodes, arguments.seed)
    with ExitStack() as stack:
        if arguments.view:
            from bc_policy.sim.viewer import Viewer

            viewer = stack.enter_context(closing(Viewer(task.robot)))
            runs = map(viewer.play, runs)
        return score(list(progress(runs, "Evaluating", arguments.episodes)))


def score(runs: "Sequence[Rollout]") -> Result:
    from statistics import median

    reached, error = sum(run.success for run in runs), median(run.error for run in runs)
    return Result(
        {"success_rate": reached / len(runs), "episodes": len(runs), "median_error_m": error},
        [
            f"Reached {reached} of {len(runs)} new goals ({reached / len(runs):.0%}); "
            f"the median final error is {1000 * error:.1f} mm."
        ],
    )
