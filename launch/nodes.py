"""The nodes behind record.launch.py and execute.launch.py.

`ros2 launch` may run in another Python than the nodes do, so this file does not import bc_policy.
An argument that is left empty is not passed on, and the node's own default applies.
"""

import os
import runpy
from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

SETTINGS, GIVEN = (
    runpy.run_path(str(Path(__file__).with_name(name)))
    for name in ("settings.py", "given_arguments.py")
)
ARGUMENTS = [
    DeclareLaunchArgument(name, default_value="", description=description)
    for name, description in SETTINGS["DESCRIPTIONS"].items()
]
EXIT_BAD_INPUT = 2


def end_on_bad_input(event: ProcessExited, context: LaunchContext) -> list[Action]:
    """End the launch with an error, as a mere shutdown would end it with status 0."""

    def fail(context: LaunchContext) -> None:
        raise ValueError(f"{event.process_name} refused its input, for the reason above.")

    refused = event.returncode == EXIT_BAD_INPUT and not context.is_shutdown
    return [OpaqueFunction(function=fail)] if refused else []


def nodes(context: LaunchContext, recording: bool) -> list[Action]:
    """Choose the nodes and their parameters."""
    given = GIVEN["given_arguments"](context, ARGUMENTS)
    values, namespace, simulated, viewed = SETTINGS["read_arguments"](given)
    if simulated and not recording:
        values.setdefault("trials", "evaluation")
    teleop = values.get("teleop")
    commanding = not recording or teleop not in ("hand", "passive")
    # As text, or YAML would make a number of a folder named 007. The nodes read it.
    parameters = {name: ParameterValue(value, value_type=str) for name, value in values.items()}
    if "use_sim_time" in values:
        parameters["use_sim_time"] = values["use_sim_time"] == "true"
    wanted = {
        "sim_node": simulated,
        "watchdog_node": commanding,
        "executor_node": commanding,
        "recorder_node": recording,
        "gamepad_node": teleop == "gamepad",
        "viewer_node": viewed,
    }
    actions = [
        Node(
            package="bc_policy",
            executable=name,
            namespace=namespace or None,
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
            0, Node(package="joy", executable="game_controller_node", namespace=namespace or None)
        )
    return actions


def describe(recording: bool) -> LaunchDescription:
    """Describe a launch. Its arguments are in a group, so that no default reaches a parent."""
    start = OpaqueFunction(function=nodes, kwargs={"recording": recording})
    return LaunchDescription([GroupAction(ARGUMENTS), start])
