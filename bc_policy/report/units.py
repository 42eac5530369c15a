"""The unit of each number that a policy takes and gives, in plain ASCII."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bc_policy.control.policy import Policy
from bc_policy.control.sensors import ENCODED, NUMBERS, Sensor

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_OWN = "as in the training data"
_CLOSURE = "0 open, 1 closed"
_OF_SENSOR = {NUMBERS: "as on its topic", ENCODED: "learned"}
# For a joint that turns, and for one that slides.
_OF_JOINT = {
    "joint_position": ("rad", "m"),
    "joint_velocity": ("rad/s", "m/s"),
    "joint_torque": ("N m", "N"),
}


def with_units(names: Iterable[str], units: list[str]) -> list[str]:
    return [f"{name} ({unit})" for name, unit in zip(names, units, strict=True)]


def space_units(space: str, joints: list[str], robot: "Robot | None") -> list[str]:
    """The units of an action. Only a URDF says which joints slide."""
    if space == "twist":
        return ["m/s"] * 3 + ["rad/s"] * 3
    turning, sliding = _OF_JOINT[space]
    if robot is None:
        return [f"as recorded; {turning} or {sliding} in ROS"] * len(joints)
    kinds = [robot.description.joints[joint].kind for joint in joints]
    return [sliding if kind == "prismatic" else turning for kind in kinds]


def sensor_units(sensors: list[Sensor]) -> list[str]:
    return [
        _OF_SENSOR.get(sensor.kind, "m" if column < sensor.positions else "rad")
        for sensor in sensors
        for column in range(len(sensor.columns))
    ]


def input_units(policy: Policy) -> list[str]:
    if (setting := policy.setting) is None:
        return [_OWN] * len(policy.inputs)
    positions = space_units("joint_position", setting.joints, policy.robot)
    units = positions + space_units("joint_velocity", setting.joints, policy.robot)
    units += (["m"] * 3 + ["rad"] * 3)[: setting.goal_size] + [_CLOSURE] * setting.has_gripper
    units += sensor_units(setting.sensors) + positions * setting.has_start
    units += ["m; a turn counts 0.1 m a radian"] * len(setting.cues)
    return units + ["0 at the path's start, 1 at its end"] * setting.has_progress


def watched_units(policy: Policy) -> list[str]:
    """Of the inputs that are compared with the demonstrations."""
    if (setting := policy.setting) is None:
        return input_units(policy)
    units = space_units("joint_position", setting.joints, policy.robot)
    return units + ["m"] * 3 * bool(setting.goal_size) + sensor_units(setting.sensors)


def output_units(policy: Policy) -> list[str]:
    if (setting := policy.setting) is None:
        return [_OWN] * len(policy.outputs)
    units = space_units(setting.action_space, setting.joints, policy.robot)
    return units + [_CLOSURE] * setting.has_gripper
