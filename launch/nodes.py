"""The nodes behind record.launch.py and execute.launch.py.

`ros2 launch` may run in another Python than the nodes do, so this file does not import bc_policy.
An argument that is left empty is not passed on, and the node's own default applies.
"""

import os
import runpy
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

CONFIG = Path(__file__).parent.parent / "config"
PARAMETERS = yaml.safe_load((CONFIG / "arguments.yaml").read_text(encoding="utf-8"))
ROBOTS = {path.stem: path for path in sorted(CONFIG.glob("robots/*.yaml"))}
OF_LAUNCH = {
    "sim": "Bring up the simulated arm. Default: false.",
    "namespace": "The nodes' namespace. With sim, default: sim.",
    "config": "A parameter file like config/example.yaml.",
    "robot": f"A ready config: {', '.join(ROBOTS)}.",
    "viewer": "Show the arm and its goal in a window. Default: false.",
    "use_sim_time": "Follow a simulator's /clock. Default: false.",
}
ARGUMENTS = [
    DeclareLaunchArgument(name, default_value="", description=description)
    for name, description in (OF_LAUNCH | PARAMETERS).items()
]
EXIT_BAD_INPUT = 2

given_arguments = runpy.run_path(str(Path(__file__).with_name("given_arguments.py")))[
    "given_arguments"
]


def is_true(name: str, value: str) -> bool:
    """Read a switch, which is off if it was left empty."""
    if value.lower() not in ("", "true", "false"):
        raise ValueError(f"Unknown {name} value {value!r}. Choose from: true, false.")
    return value.lower() == "true"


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
    """End the launch with an error, as a mere shutdown would end it with status 0."""

    def fail(context: LaunchContext) -> None:
        raise ValueError(f"{event.process_name} refused its input, for the reason above.")

    refused = event.returncode == EXIT_BAD_INPUT and not context.is_shutdown
    return [OpaqueFunction(function=fail)] if refused else []


def nodes(context: LaunchContext, recording: bool) -> list[Action]:
    """Choose the nodes and their parameters."""
    given = given_arguments(context, ARGUMENTS)
    simulated = is_true("sim", given["sim"])
    values = chosen_parameters(given)
    if simulated and not recording:
        values.setdefault("trials", "evaluation")
    teleop = values.get("teleop")
    commanding = not recording or teleop not in ("hand", "passive")
    # As text, or YAML would make a number of a folder named 007. The nodes read it.
    parameters = {name: ParameterValue(value, value_type=str) for name, value in values.items()}
    if "use_sim_time" in values:
        parameters["use_sim_time"] = is_true("use_sim_time", values["use_sim_time"])
    wanted = {
        "sim_node": simulated,
        "watchdog_node": commanding,
        "executor_node": commanding,
        "recorder_node": recording,
        "gamepad_node": teleop == "gamepad",
        "viewer_node": is_true("viewer", given["viewer"]),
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


def describe(recording: bool) -> LaunchDescription:
    """Describe a launch. Its arguments are in a group, so that no default reaches a parent."""
    start = OpaqueFunction(function=nodes, kwargs={"recording": recording})
    return LaunchDescription([GroupAction(ARGUMENTS), start])
