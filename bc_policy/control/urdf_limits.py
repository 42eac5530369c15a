"""A joint's limits, from the three places in a URDF where ros2_control looks for them.

Those are `<limit>`, `<safety_controller>` and the command interfaces in `<ros2_control>`. The
tightest wins, since the controller manager clamps commands to it.
"""

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element

_UNBOUNDED = -math.inf, math.inf


class JointLimits(NamedTuple):
    """Limits in rad or m, with seconds, and N·m or N. One that is not stated is infinite."""

    lower: float
    upper: float
    velocity: float
    effort: float
    acceleration: float


def joint_limits(joint: Element, robot: Element) -> JointLimits:
    """Read the limits of a `<joint>` in a `<robot>`. A malformed number raises `ValueError`."""
    commanded = _command_ranges(joint.get("name", ""), robot)
    position = commanded.get("position", _UNBOUNDED)
    if joint.get("type") == "continuous":
        # Kinova gives ±2π to joints that turn without end, and reports them wrapped to ±π.
        lower, upper = position if position[1] - position[0] < math.tau else _UNBOUNDED
    else:
        lower, upper = _narrowed(_numbers(joint, "limit", "lower", "upper"), position)
    soft = _numbers(joint, "safety_controller", "soft_lower_limit", "soft_upper_limit")

    def magnitude(interface: str, *attributes: str) -> float:
        stated = (*_numbers(joint, "limit", *attributes), *commanded.get(interface, ()))
        return min((abs(limit) for limit in stated if abs(limit) > 0), default=math.inf)

    return JointLimits(
        *_narrowed((lower, upper), soft),
        magnitude("velocity", "velocity"),
        magnitude("effort", "effort"),
        magnitude("acceleration", "acceleration", "deceleration"),
    )


def _numbers(joint: Element, tag: str, *attributes: str) -> tuple[float, ...]:
    """As in urdfdom, one that is left out is zero."""
    element = joint.find(tag)
    return tuple(0.0 if element is None else float(element.get(key, 0)) for key in attributes)


def _narrowed(hard: tuple[float, ...], tighter: tuple[float, ...]) -> tuple[float, float]:
    """As in ros2_control, a range that leaves no room, such as 0 to 0, is no limit."""
    lower, upper = max(hard[0], tighter[0]), min(hard[1], tighter[1])
    return (lower, upper) if lower < upper else (hard[0], hard[1])


def _command_ranges(name: str, robot: Element) -> dict[str, tuple[float, float]]:
    """The `min` and `max` of each of a joint's command interfaces whose limits are enabled."""
    ranges = {}
    for joint in robot.findall("ros2_control/joint"):
        if joint.get("name") != name or not _enabled(joint):
            continue
        for interface in filter(_enabled, joint.findall("command_interface")):
            given = {param.get("name"): param.text for param in interface.findall("param")}
            try:
                least, most = float(given.get("min") or "-inf"), float(given.get("max") or "inf")
            except ValueError:
                continue  # ros2_control skips them too
            if least < most:
                ranges[interface.get("name", "")] = least, most
    return ranges


def _enabled(element: Element) -> bool:
    return all(tag.get("enable", "").lower() != "false" for tag in element.findall("limits"))
