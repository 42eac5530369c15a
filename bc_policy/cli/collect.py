"""Make a dataset of scripted demonstrations on the simulated arm."""

from argparse import ArgumentParser, Namespace
from functools import partial

from bc_policy.cli._outputs import NEW_FOLDER, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import Result, add_output, add_task, command, names, task_of
from bc_policy.errors import check_choice


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser, episodes=10, default_robot="the task's own arm")
    parser.add_argument(
        "--expert", default="clean", help="clean (the default) or human; for reaching, also joint"
    )
    parser.add_argument(
        "--action-space",
        default="joint_velocity",
        metavar="SPACE",
        help="joint_velocity (the default), joint_position, joint_torque or twist",
    )
    parser.add_argument(
        "--sensors",
        type=names,
        default=[],
        metavar="A,B,…",
        help="in place of the task's own: camera/image,camera/depth or camera/points",
    )
    add_output(parser, "DATASET", "a new folder")


def run(arguments: Namespace) -> Result:
    from bc_policy.control.spaces import SPACES
    from bc_policy.data.folder import write_dataset
    from bc_policy.files import staged
    from bc_policy.sim.cores import on_all_cores
    from bc_policy.sim.runs import as_dataset, demonstrate, sensors_named

    check_output(arguments.output, NEW_FOLDER, arguments)
    check_choice("action space", space := arguments.action_space, SPACES)
    task = task_of(arguments)
    sensors_named(task, arguments.sensors)
    some = partial(demonstrate, task, arguments.expert, seed=arguments.seed, action_space=space)
    runs = on_all_cores(some, arguments.episodes)
    rollouts = list(progress(runs, "Demonstrating", arguments.episodes))
    dataset = as_dataset(task, progress(rollouts, "Recording"), space, arguments.sensors)
    with staged(arguments.output, over_folder=arguments.force) as draft:
        write_dataset(dataset, draft)
    reached = sum(rollout.success for rollout in rollouts)
    return Result(
        {"episodes": len(rollouts), "frames": dataset.frames, "reached": reached},
        [
            f"Wrote {len(rollouts)} scripted demonstrations to {arguments.output}; "
            f"{reached} succeeded.",
            f"Next: {command('bc_policy', 'train', arguments.output, '-o', 'policy.npz')}",
        ],
    )
