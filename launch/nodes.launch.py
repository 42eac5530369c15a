"""The nodes behind record.launch.py and execute.launch.py.

`ros2 launch` may run in another Python than the nodes do, so this file does not import bc_policy.
An argument that is left empty is not passed on, and the node's own default applies.
"""

import os
import sys
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

CONFIG = Path(__file__).parent.parent / "config"
PARAMETERS = yaml.safe_load((CONFIG / "arguments.yaml").read_text(encoding="utf-8"))
BOOLEANS = ["true", "false", "True", "False"]
ARGUMENTS = [
    DeclareLaunchArgument(
        "sim", default_value="false", choices=BOOLEANS, description="Bring up the simulated arm."
    ),
    DeclareLaunchArgument(
        "namespace", default_value="", description="The nodes' namespace. With sim, default: sim."
    ),
    DeclareLaunchArgument(
        "config", default_value="", description="A parameter file like config/example.yaml."
    ),
    *(
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in PARAMETERS.items()
    ),
]
EXIT_BAD_INPUT = 2


def refuse_unknown_arguments(context: LaunchContext) -> None:
    """launch ignores a misspelt argument, and `smi:=true` would then drive the real arm."""
    known = [argument.name for argument in ARGUMENTS]
    if any(word.endswith(("record.launch.py", "execute.launch.py")) for word in sys.argv):
        for name, _, _ in (word.partition(":=") for word in context.argv if ":=" in word):
            if name not in known:
                raise ValueError(f"Unknown argument {name!r}. Choose from: {', '.join(known)}.")


def checked_config(name: str) -> str:
    """launch only warns of a missing file, and ignores a section with the wrong name."""
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"The config file {path} does not exist.")
    content = yaml.safe_load(path.read_bytes())
    if not isinstance(content, dict) or list(content) != ["/**"]:
        raise ValueError(f"{path} must have the one section /**, as {CONFIG / 'example.yaml'} has.")
    return str(path)


def end_on_bad_input(event: ProcessExited, context: LaunchContext) -> list[Action]:
    return [Shutdown(reason="bad input")] if event.returncode == EXIT_BAD_INPUT else []


def nodes(context: LaunchContext) -> list[Action]:
    refuse_unknown_arguments(context)
    given = context.launch_configurations
    simulated = given["sim"].lower() == "true"
    # As text, or YAML would make a number of a folder named 007.
    values = {k: ParameterValue(given[k], value_type=str) for k in PARAMETERS if given[k]}
    parameters = [*([checked_config(given["config"])] if given["config"] else []), values]
    wanted = {
        "sim_node": simulated,
        "watchdog_node": True,
        "executor_node": True,
        "recorder_node": given.get("bc_policy_record") == "true",
    }
    return [
        Node(
            package="bc_policy",
            executable=name,
            namespace=given["namespace"] or ("sim" if simulated else None),
            parameters=parameters,
            output="screen",
            additional_env={"BC_POLICY_LAUNCHER": str(os.getpid())},
            on_exit=end_on_bad_input,
        )
        for name in wanted
        if wanted[name]
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*ARGUMENTS, OpaqueFunction(function=nodes)])
