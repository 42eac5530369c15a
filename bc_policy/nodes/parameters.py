"""Every node parameter, declared once. Launch arguments and the reference are made from these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from bc_policy.control.limits import DEFAULT_LIMITS
from bc_policy.errors import InputError, check_choice

EXECUTOR, RECORDER, SIM = "executor_node", "recorder_node", "sim_node"
_ARM = (EXECUTOR, RECORDER, SIM)
_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


@dataclass(frozen=True)
class Parameter:
    """The default's type is the parameter's. Any value may also be given as text."""

    default: Any
    nodes: tuple[str, ...]
    description: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(self.default, bool):
            check_choice(f"{name} value", str(value).lower(), ("true", "false"))
            return str(value).lower() == "true"
        if isinstance(self.default, list):
            items = value if isinstance(value, list) else str(value).strip("[] ").split(",")
            return [text for item in items if (text := str(item).strip(" '\""))]
        if isinstance(self.default, str):
            if self.choices and value != self.default:
                check_choice(name, value, self.choices)
            return str(value)
        return self._number(name, value)

    def _number(self, name: str, value: Any) -> float:
        low, high = self.bounds
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        kind = type(self.default)
        if not low <= number <= high or kind(number) != number:
            what = "whole number" if kind is int else "number"
            raise InputError(f"{name} must be a {what} from {low:g} to {high:g}, not {value!r}.")
        return kind(number)


PARAMETERS = {
    "controller": Parameter(
        "forward_velocity_controller", _ARM, "The ros2_control controller that drives the arm."
    ),
    "joints": Parameter([], _ARM, "The controller's joints, in its order. Empty: ask it."),
    "command_kind": Parameter(
        "", _ARM, "What the controller takes. Empty: ask it.", choices=("velocity",)
    ),
    "urdf": Parameter("", _ARM, "A URDF file. Empty: use robot_description."),
    "tip_link": Parameter(
        "", _ARM, "The link that is steered. Empty: the policy's, the dataset's or the usual one."
    ),
    "rate": Parameter(
        500.0,
        (EXECUTOR, RECORDER),
        "Commands a second, and the most frames a second in an episode.",
        bounds=(10, 5000),
    ),
    "policy": Parameter("", (EXECUTOR, RECORDER), "A policy file. Empty: teleoperation only."),
    "autostart": Parameter(False, (EXECUTOR,), "Start once, as soon as nothing is missing."),
    "max_tip_speed": Parameter(
        DEFAULT_LIMITS.max_tip_speed, (EXECUTOR,), "In m/s.", bounds=(0.001, 5)
    ),
    "max_joint_velocity": Parameter(
        DEFAULT_LIMITS.max_joint_velocity,
        (EXECUTOR,),
        "In rad/s; the URDF's limits apply too.",
        bounds=(0.001, 20),
    ),
    "max_joint_acceleration": Parameter(
        DEFAULT_LIMITS.max_joint_acceleration, (EXECUTOR,), "In rad/s².", bounds=(0.01, 1000)
    ),
    "dataset": Parameter("demos", (RECORDER,), "The dataset folder to make or to add to."),
    "task": Parameter(
        "reach", (SIM,), "The simulated task.", choices=("planar", "reach", "reach_pose")
    ),
    "state_rate": Parameter(500.0, (SIM,), "Simulated joint states a second.", bounds=(20, 5000)),
    "seed": Parameter(0, (SIM,), "Seeds the simulated starts and goals.", bounds=(0, 2**31)),
}


def settings_for(node: str, given: Mapping[str, Any]) -> SimpleNamespace:
    """A node's settings. Other nodes' parameters may be given too, as one file serves them all."""
    for name in given:
        if not name.startswith(_OF_ROS):
            check_choice("parameter", name, PARAMETERS)
    return SimpleNamespace(
        **{
            name: parameter.parse(name, given.get(name, parameter.default))
            for name, parameter in PARAMETERS.items()
            if node in parameter.nodes
        }
    )
