"""Record, train and execute on a simulated arm, through real ROS 2 nodes where there is rclpy."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from bc_policy.cli.common import Result, add_seed, user_path, whole_number
from bc_policy.cli.evaluate import score
from bc_policy.errors import printable

if TYPE_CHECKING:
    from bc_policy.control.rollout import Rollout


def add_arguments(parser: ArgumentParser) -> None:
    number = whole_number(1, 1000)
    parser.add_argument("--demonstrations", type=number, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--episodes",
        type=number,
        default=10,
        metavar="N",
        help="new goals to reach for; default: 10",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=user_path,
        metavar="FOLDER",
        help="a new folder; default: demo_output/1, /2 and so on",
    )
    add_seed(parser)


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def _watch(runs: "Iterable[Rollout]", what: str) -> "list[Rollout]":
    done = []
    for run in runs:
        done.append(run)
        verdict = "reached" if run.success else "missed"
        _say(
            f"    {what} {len(done):2d}: {verdict} in {run.time[-1]:.1f} s, "
            f"{1000 * run.error:.1f} mm off"
        )
    return done


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import save_policy
    from bc_policy.data.folder import check_vacant, write_dataset
    from bc_policy.learn.training import train
    from bc_policy.report.plots import plot_runs
    from bc_policy.report.summaries import describe_training
    from bc_policy.sim import runs as in_process
    from bc_policy.sim.tasks import make_task

    numbered = (Path("demo_output", str(number)) for number in count(1))
    folder = arguments.output or next(path for path in numbered if not path.exists())
    check_vacant(folder)
    dataset, policy_file, picture = folder / "demos", folder / "policy.npz", folder / "result.png"
    task, seed, with_ros = make_task("reach"), arguments.seed, find_spec("rclpy") is not None

    with ExitStack() as stack:
        _say(f"1/3 Recording {arguments.demonstrations} demonstrations by a scripted operator.")
        if with_ros:
            from bc_policy.nodes.demo import Demo
            from bc_policy.nodes.private_graph import PrivateGraph

            _say("    Simulator, executor, watchdog and recorder talk over DDS, on this host only.")
            graph = stack.enter_context(PrivateGraph(folder / "logs"))
            nodes = Demo(graph, task, seed)
            shown = nodes.record(dataset, arguments.demonstrations)
            taught = _watch(shown, "demonstration")
        else:
            _say("    rclpy is not installed, so the same steps run in this process, without ROS.")
            shown = in_process.demonstrate(task, "human", arguments.demonstrations, seed)
            taught = _watch(shown, "demonstration")
            write_dataset(in_process.as_dataset(task, taught), dataset)

        _say("2/3 Training.")
        policy = train(dataset, seed=seed)
        save_policy(policy, policy_file)
        _say(*(f"    {line}" for line in describe_training(policy)))

        _say(f"3/3 Executing the policy towards {arguments.episodes} goals that it has not seen.")
        if with_ros:
            tried = nodes.execute(policy_file, arguments.episodes)
        else:
            tried = in_process.evaluate(task, policy, arguments.episodes, seed)
        runs = _watch(tried, "goal")

    plot_runs(task.robot, taught, runs, picture)
    values, lines, _ = score(runs)
    return Result(
        values | {"ros": with_ros, "folder": str(folder), "plot": str(picture)},
        [*lines, f"The plot is {picture}; the dataset and the policy are beside it."],
    )
