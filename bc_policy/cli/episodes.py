"""List, drop, restore, trim or merge episodes. No recording is ever rewritten or deleted."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bc_policy.cli._outputs import NEW_FOLDER, check_output
from bc_policy.cli.common import Result, add_force, command, user_path
from bc_policy.errors import InputError, counted, listing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "drop", "restore", "trim", "merge"))
    parser.add_argument("dataset", type=user_path, metavar="DATASET")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="episodes, by number; for merge, more datasets"
    )
    for option, meaning in (("--start", "from"), ("--end", "up to")):
        parser.add_argument(
            option,
            type=float,
            metavar="SECONDS",
            help=f"trim keeps the recording {meaning} here; with neither, a trim is undone",
        )
    parser.add_argument("-o", "--output", type=user_path, metavar="DATASET", help="for merge")
    add_force(parser)


def run(arguments: Namespace) -> Result:
    from bc_policy.data import editing, folder
    from bc_policy.files import staged

    action, path, names = arguments.action, arguments.dataset, arguments.names
    folder.read_header(path)
    if (action == "merge") != bool(arguments.output):
        raise InputError("merge needs -o DATASET, and the others change the dataset in place.")
    if action != "trim" and (arguments.start, arguments.end) != (None, None):
        raise InputError("--start and --end are for trim.")
    if (action == "list") == bool(names):
        raise InputError("Name the episodes, or for merge the other datasets; list takes none.")

    if action == "list":
        return _listed(path)
    if action == "merge":
        check_output(arguments.output, NEW_FOLDER, arguments)
        with staged(arguments.output, over_folder=arguments.force) as draft:
            lines = editing.merge([path, *map(user_path, names)], draft)
        path = arguments.output
    elif action == "trim":
        files = editing.trim(path, names, arguments.start, arguments.end)
        lines = [f"Set the trim of {listing(file.stem for file in files)}."]
    else:
        files = (editing.drop if action == "drop" else editing.restore)(path, names)
        lines = [f"Moved {listing(file.stem for file in files)} to {files[0].parent}."]
        if action == "drop":
            lines.append(f"To undo: {command('bc_policy', 'episodes', 'restore', path, *names)}")
    count = len(folder.episode_files(path))
    return Result(
        {"episodes": count, "notes": lines}, [*lines, f"{path} has {counted(count, 'episode')}."]
    )


def _listed(path: Path) -> Result:
    from bc_policy.data import editing, folder

    listed = editing.list_episodes(path)
    dropped = [file.stem for file in folder.discarded_files(path)]
    lines = [
        f"{episode['name']}  {episode['frames']:7d} frames"
        + ("" if episode["duration_s"] is None else f"  {episode['duration_s']:7.1f} s")
        + f"  {'; '.join(episode['remarks'])}".rstrip()
        for episode in listed
    ]
    values = {"episodes": len(listed), "list": listed, "dropped": dropped}
    return Result(
        values, [*lines, f"{counted(len(listed), 'episode')}. Dropped: {listing(dropped)}."]
    )
