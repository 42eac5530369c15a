"""Make a dataset of ROS 2 bags, with an episode for each."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli.common import Result, add_output, add_robot, command, progress, user_path


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=user_path, metavar="SOURCE", help="a bag folder, .mcap or .db3"
    )
    add_output(parser, "DATASET", "a new folder")
    add_robot(parser, "the bag's robot_description, if it has one")
    parser.add_argument("--topic", default="", help="the JointState topic that holds the state")
    parser.add_argument(
        "--action-topic",
        default="",
        metavar="TOPIC",
        help="the topic of joint velocity commands, or 'measured' for the motion itself",
    )
    parser.add_argument(
        "--state", type=_names, default=[], metavar="A,B,…", help="the joints to use"
    )
    parser.add_argument(
        "--action",
        type=_names,
        default=[],
        metavar="A,B,…",
        help="the joints of a command array, in its order",
    )


def run(arguments: Namespace) -> Result:
    from dataclasses import fields

    from bc_policy.data.folder import check_vacant, write_dataset
    from bc_policy.data.sources import ImportOptions, import_sources
    from bc_policy.report.findings import findings

    check_vacant(arguments.output)
    options = ImportOptions(**{f.name: getattr(arguments, f.name) for f in fields(ImportOptions)})
    imported = import_sources(progress(arguments.sources, "Reading"), options)
    dataset = imported.dataset
    write_dataset(dataset, arguments.output)
    found = findings(dataset)
    return Result(
        {
            "episodes": len(dataset.episodes),
            "frames": dataset.frames,
            "joints": dataset.joints,
            "taken": imported.taken,
            "findings": found,
        },
        [
            *imported.taken,
            *found,
            f"Wrote {len(dataset.episodes)} episodes, {dataset.frames} frames, "
            f"to {arguments.output}.",
            f"Next: {command('bc_policy', 'train', arguments.output, '-o', 'policy.npz')}",
        ],
    )
