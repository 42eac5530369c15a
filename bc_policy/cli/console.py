"""Jog the arm, record episodes and run the policy from the keyboard."""

import sys
from argparse import ArgumentParser, Namespace

from bc_policy.cli.common import Result, add_robot, add_seed, command, task_of, user_path
from bc_policy.errors import InputError, counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--namespace", default="", help="of the running nodes; sim for a launch with sim:=true"
    )
    parser.add_argument(
        "--sim", action="store_true", help="work a simulated arm in this process, without ROS"
    )
    parser.add_argument("--task", default="reach", help="with --sim; default: reach")
    parser.add_argument(
        "-o",
        "--output",
        type=user_path,
        metavar="DATASET",
        help="with --sim: the dataset to make or add to; default: demos",
    )
    parser.add_argument("--policy", type=user_path, help="with --sim: a policy for Enter to run")
    parser.add_argument("--view", action="store_true", help="with --sim: show the arm in a window")
    add_robot(parser, "with --sim, the task's own arm")
    add_seed(parser)


def run(arguments: Namespace) -> Result:
    from bc_policy.console.screen import run_console

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The console needs a terminal.")
    if not arguments.sim:
        if arguments.output or arguments.policy or arguments.urdf or arguments.view:
            raise InputError("Those options go with --sim. With ROS, give them to ros2 launch.")
        from bc_policy.console.ros_station import RosStation

        run_console(RosStation(arguments.namespace))
        return Result({}, [])

    from bc_policy.console.sim_station import SimStation
    from bc_policy.control.policy_file import load_policy
    from bc_policy.data.folder import episode_files

    dataset = arguments.output or user_path("demos")
    policy = load_policy(arguments.policy) if arguments.policy else None
    run_console(SimStation(task_of(arguments), dataset, policy, arguments.seed, arguments.view))
    episodes = len(episode_files(dataset))
    following = command("bc_policy", "train", dataset, "-o", "policy.npz")
    return Result(
        {"episodes": episodes},
        [f"{dataset} has {counted(episodes, 'episode')}. Next: {following}"] * bool(episodes),
    )
