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
ROBOTS = {path.stem: path for path in sorted(CONFIG.glob("robots/*.yaml"))}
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
    DeclareLaunchArgument(
        "robot", default_value="", description=f"A ready config: {', '.join(ROBOTS)}."
    ),
    DeclareLaunchArgument(
        "viewer",
        default_value="false",
        choices=BOOLEANS,
        description="Show the arm and its goal in a window.",
    ),
    DeclareLaunchArgument(
        "use_sim_time",
        default_value="",
        choices=["", *BOOLEANS],
        description="Follow a simulator's /clock.",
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


def read_config(name: str | Path) -> dict:
    """launch only warns of a missing file, and ignores a section with the wrong name."""
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"The config file {path} does not exist.")
    try:
        content = yaml.safe_load(path.read_bytes())
        if list(content) == ["/**"]:
            return dict(content["/**"]["ros__parameters"] or {})
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not YAML: {error}") from error
    except (TypeError, KeyError, ValueError):
        pass
    raise ValueError(f"{path} must have the one section /**, as {CONFIG / 'example.yaml'} has.")


def chosen_parameters(given: dict[str, str]) -> dict[str, str]:
    """The robot's config, then the user's, then the arguments. Later ones win."""
    if given["robot"] and given["robot"] not in ROBOTS:
        raise ValueError(f"Unknown robot {given['robot']!r}. Choose from: {', '.join(ROBOTS)}.")
    values = {}
    for file in filter(None, (ROBOTS.get(given["robot"]), given["config"])):
        values |= {
            name: "" if value is None else str(value) for name, value in read_config(file).items()
        }
    return values | {name: given[name] for name in (*PARAMETERS, "use_sim_time") if given[name]}


def end_on_bad_input(event: ProcessExited, context: LaunchContext) -> list[Action]:
    return [Shutdown(reason="bad input")] if event.returncode == EXIT_BAD_INPUT else []


def nodes(context: LaunchContext) -> list[Action]:
    refuse_unknown_arguments(context)
    given = context.launch_configurations
    simulated = given["sim"].lower() == "true"
    values = chosen_parameters(given)
    teleop, recording = values.get("teleop"), given.get("bc_policy_record") == "true"
    commanding = not recording or teleop not in ("hand", "passive")
    # As text, or YAML would make a number of a folder named 007. The nodes read it.
    parameters = {name: ParameterValue(value, value_type=str) for name, value in values.items()}
    if "use_sim_time" in values:
        parameters["use_sim_time"] = values["use_sim_time"].lower() == "true"
    wanted = {
        "sim_node": simulated,
        "watchdog_node": commanding,
        "executor_node": commanding,
        "recorder_node": recording,
        "gamepad_node": teleop == "gamepad",
        "viewer_node": given["viewer"].lower() == "true",
    }
    namespace = given["namespace"] or ("sim" if simulated else None)
    actions = [
        Node(
            package="bc_policy",
            executable=name,
            namespace=namespace,
            parameters=[parameters],
            output="screen",
            additional_env={"BC_POLICY_LAUNCHER": str(os.getpid())},
            on_exit=end_on_bad_input,
        )
        for name in wanted
        if wanted[name]
    ]
    if teleop == "gamepad":  # first, so that nothing else starts if the package is missing
        actions.insert(
            0, Node(package="joy", executable="game_controller_node", namespace=namespace)
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*ARGUMENTS, OpaqueFunction(function=nodes)])
