"""What the verbs share: options and results."""

import os
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bc_policy.sim import TASK_NAMES

if TYPE_CHECKING:
    from bc_policy.control.policy import Policy
    from bc_policy.sim.task import Task


class Result(NamedTuple):
    """What a verb found: `values` for `--json`, and `lines` for people."""

    values: dict[str, Any]
    lines: list[str]
    status: int = 0


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise ArgumentTypeError(f"must be a whole number from {low} to {high}, not {text!r}")
        return int(text)

    return parse


def number(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if low <= float(text) <= high:
                return float(text)
        raise ArgumentTypeError(f"must be a number from {low:g} to {high:g}, not {text!r}")

    return parse


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def user_path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=whole_number(0, 2**31), default=0, help="default: 0")


def add_output(parser: ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("-o", "--output", type=user_path, required=True, metavar=metavar, help=help)
    add_force(parser)


def add_force(parser: ArgumentParser) -> None:
    """Add `--force`, which `check_output` reads."""
    parser.add_argument(
        "--force", action="store_true", help="replace a file of another kind, or a dataset"
    )


def add_robot(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--urdf", default="", metavar="FILE", help=f"the robot; default: {default}")
    parser.add_argument(
        "--tip-link",
        default="",
        metavar="LINK",
        help="the link that is steered; default: the usual one",
    )


def add_task(
    parser: ArgumentParser, episodes: int, default_robot: str, more: str = "", required: bool = True
) -> None:
    parser.add_argument("--task", required=required, help=", ".join(TASK_NAMES) + more)
    parser.add_argument(
        "--episodes",
        type=whole_number(1, 100_000),
        default=episodes,
        metavar="N",
        help=f"default: {episodes}",
    )
    add_robot(parser, default_robot)
    parser.add_argument(
        "--randomise",
        "--randomize",
        nargs="?",
        const="",
        metavar="FILE",
        help="vary physics, noise, latency and the camera's pose, over a YAML file's ranges or the "
        "usual ones",
    )
    add_seed(parser)


def task_of(arguments: Namespace, urdf: str = "", tip_link: str = "") -> "Task":
    """The task on the arm that the options name, or else on the one given here."""
    from bc_policy.control.urdf import read_urdf
    from bc_policy.sim.randomisation import USUAL_RANGES, read_ranges
    from bc_policy.sim.tasks import make_task

    urdf = read_urdf(arguments.urdf) if arguments.urdf else urdf
    task = make_task(arguments.task, urdf, arguments.tip_link or tip_link)
    if (file := getattr(arguments, "randomise", None)) is not None:
        task.ranges = read_ranges(user_path(file)) if file else USUAL_RANGES
    return task


def task_for(policy: "Policy", arguments: Namespace) -> "Task":
    """A bundled arm belongs to its tasks, so a policy for another task's arm will be refused."""
    from bc_policy.sim.tasks import TASKS

    setting = policy.require_setting()
    bundled = any(task.is_own_arm(setting.urdf) for task in TASKS.values())
    return task_of(arguments, "" if bundled else setting.urdf, setting.tip_link)


def command(*words: object) -> str:
    """A command that can be pasted into a shell."""
    return shlex.join(map(str, words))
