"""The presets, against what their drivers' sources say."""

from pathlib import Path

import pytest
import yaml

from bc_policy.control.robot import Robot
from bc_policy.control.urdf import read_urdf
from bc_policy.nodes.parameters import EXECUTOR, settings_for

PRESETS = Path(__file__).parents[2] / "config/robots"
# The lowest velocity and acceleration of any arm joint in each driver's configuration. UR's and
# Franka's velocities are only in their URDFs, which the executor reads for itself.
DRIVER_LIMITS = {
    "franka": (float("inf"), 1.875),
    "kinova": (1.6, 0.34),
    "kinova_gen3": (1.2218, 8.6),
    "so101": (6.28, 10.0),
    "ur": (float("inf"), 5.0),
    "xarm": (2.14, 10.0),
}


def settings(name):
    content = yaml.safe_load((PRESETS / f"{name}.yaml").read_text(encoding="utf-8"))
    return settings_for(EXECUTOR, content["/**"]["ros__parameters"])


@pytest.mark.parametrize("name", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_a_preset_keeps_within_its_drivers_limits(name):
    velocity, acceleration = DRIVER_LIMITS[name]
    assert settings(name).max_joint_velocity <= velocity
    assert settings(name).max_joint_acceleration <= acceleration


def test_the_so101_preset_fits_its_urdf(samples):
    preset = settings("so101")
    robot = Robot(read_urdf(samples / "urdf/so101.urdf"), preset.tip_link)
    jaw = robot.description.joints[preset.gripper_joint]
    assert len(robot.joints) == 5
    assert (preset.gripper_closed, preset.gripper_open) == (jaw.lower, jaw.upper)
