"""Make a dataset of bags, LeRobot, HDF5 or zarr sets, CSV files, or plain matrices."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bc_policy.cli._outputs import NEW_FOLDER, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import (
    Result,
    add_output,
    add_robot,
    command,
    names,
    number,
    user_path,
)
from bc_policy.errors import counted

_DIAGNOSED_FRAMES = 500_000  # longer recordings are left to `inspect`, which needs more memory


def _gripper(text: str) -> object:
    from bc_policy.control.setting import Gripper

    try:
        joint, opened, closed = names(text)
        if 0 < abs(float(opened) - float(closed)) < math.inf:
            return Gripper(joint, float(opened), float(closed))
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a joint and two positions, as in jaw,0.04,0, not {text!r}")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        type=user_path,
        metavar="SOURCE",
        help="a recording, or a folder of them",
    )
    add_output(parser, "DATASET", "a new folder")
    add_robot(parser, "the bag's robot_description, if it has one")
    add("--topic", default="", help="the JointState topic that holds the state")
    add(
        "--action-topic",
        default="",
        metavar="TOPIC",
        help="the topic of joint commands, or 'measured' for the motion itself",
    )
    for option, meaning in {
        "--state": "the state's joints, columns or arrays; columns also by number, as in 1-7",
        "--action": "the action's columns or arrays; in a bag, the joints of a command array",
        "--joints": "new names for the state's joints, such as the URDF's",
        "--sensors": "a bag's topics for the policy to see; or the cameras of other sources",
    }.items():
        add(option, type=names, default=[], metavar="A,B,…", help=meaning)
    for option, (choices, meaning) in {
        "--action-kind": ("position velocity torque other", "what the action's columns command"),
        "--units": (
            "rad deg range other",
            "of joint positions; range spreads LeRobot's -100…100 over the URDF's limits, and "
            "other units make plain matrices",
        ),
        "--time-unit": ("s ms us ns min h d", "of a CSV file's time column"),
        "--layout": ("textbook", "plain matrices are [q, q̇, goal − tip]; needs --urdf and --rate"),
    }.items():
        add(option, choices=choices.split(), default="", help=meaning)
    add(
        "--calibration",
        default="",
        metavar="FILE",
        help="the follower's LeRobot calibration, to convert -100…100, degrees or servo ticks",
    )
    add("--gripper", type=_gripper, metavar="JOINT,OPEN,CLOSED", help="a gripper and its positions")
    add("--time", default="", metavar="COLUMN", help="the column that holds the time")
    add(
        "--rate",
        type=number(1e-3, 1e6),
        default=0.0,
        metavar="HZ",
        help="rows a second, in place of a time",
    )
    add(
        "--max-speed",
        type=number(1e-3, 1e9),
        default=0.0,
        metavar="RAD/S",
        help="the joint speed above which a table's units are doubted (default: 15)",
    )
    add("--episode", default="", metavar="COLUMN", help="the CSV column that tells episodes apart")
    add(
        "--split",
        type=number(1e-3, 1e6),
        default=0.0,
        metavar="SECONDS",
        help="start a new episode after a rest or a gap this long, and where the time starts again",
    )
    add("--salvage", action="store_true", help="take the whole part of a bag that is cut short")


def run(arguments: Namespace) -> Result:
    from dataclasses import fields, replace

    from bc_policy.data.checks.findings import findings
    from bc_policy.data.episode import Dataset
    from bc_policy.data.folder import write_dataset
    from bc_policy.data.sources import ImportOptions, import_sources
    from bc_policy.files import staged

    check_output(arguments.output, NEW_FOLDER, arguments)
    options = ImportOptions(**{f.name: getattr(arguments, f.name) for f in fields(ImportOptions)})
    imported = import_sources(arguments.sources, options, progress)
    dataset = imported.dataset
    with staged(arguments.output, over_folder=arguments.force) as draft:
        write_dataset(dataset, draft)
    found = []
    if dataset.frames > _DIAGNOSED_FRAMES:
        imported.taken.append(f"To check it: {command('bc_policy', 'inspect', arguments.output)}")
    elif isinstance(dataset, Dataset):
        # Findings name the episodes as the folder does.
        named = [replace(e, name=f"{n:06d}") for n, e in enumerate(dataset.episodes, start=1)]
        found = findings(replace(dataset, episodes=named))
    return Result(
        {
            "episodes": len(dataset.episodes),
            "frames": dataset.frames,
            "joints": dataset.joints if isinstance(dataset, Dataset) else [],
            "taken": imported.taken,
            "findings": found,
        },
        [
            *imported.taken,
            *found,
            f"Wrote {counted(len(dataset.episodes), 'episode')}, {dataset.frames} frames, "
            f"to {arguments.output}.",
            f"Next: {command('bc_policy', 'train', arguments.output, '-o', 'policy.npz')}",
        ],
    )
