"""Say what in the live ROS graph would keep the arm from moving, and how to fix it."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bc_policy.cli.common import Result


def _launch_argument(text: str) -> tuple[str, str]:
    name, separator, value = text.partition(":=")
    if not separator or not name.isidentifier():
        raise ArgumentTypeError(f"{text!r} is not a launch argument such as robot:=ur")
    return name, value


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "settings",
        nargs="*",
        type=_launch_argument,
        metavar="NAME:=VALUE",
        help="the arguments that you would give to ros2 launch",
    )


def run(arguments: Namespace) -> Result:
    from bc_policy.nodes.check import check

    found, problems, warnings = check(dict(arguments.settings))
    verdict = "Not ready." if problems else "Ready. Nothing was moved."
    return Result(
        {"ready": not problems, "found": found, "problems": problems, "warnings": warnings},
        [*found, *warnings, *problems, verdict],
        status=int(bool(problems)),
    )
