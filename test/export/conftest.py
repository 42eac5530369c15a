"""Policies of every kind, on an arm with a sliding joint, slanted axes and off-centre masses."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from bc_policy.control.features import Features, PathFeatures, TipFeatures
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.robot import Robot
from bc_policy.control.scene_features import SceneFeatures
from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.control.setting import Setting
from bc_policy.control.spaces import SPACES

_KINDS = ["revolute", "prismatic", "continuous", "fixed", "revolute", "fixed"]


def _urdf(rng):
    def three():
        return " ".join(map(str, rng.uniform(-0.4, 0.4, 3)))

    parts = ['<link name="link0"/>']
    for i, kind in enumerate(_KINDS, start=1):
        parts.append(
            f'<link name="link{i}"><inertial><origin xyz="{three()}" rpy="{three()}"/>'
            f'<mass value="{i}"/><inertia ixx=".03" iyy=".02" izz=".04" ixy=".01" ixz="0" iyz="0"/>'
            f'</inertial></link><joint name="joint{i}" type="{kind}"><parent link="link{i - 1}"/>'
            f'<child link="link{i}"/><origin xyz="{three()}" rpy="{three()}"/>'
            f'<axis xyz="{three()}"/><limit lower="-2" upper="2" velocity="1" effort="9"/></joint>'
        )
    return f'<robot name="odd">{"".join(parts)}</robot>'


def _layers(rng, *sizes):
    return [(rng.normal(size=(m, d)), rng.normal(size=m)) for d, m in itertools.pairwise(sizes)]


def _network(rng, inputs, outputs, activation="relu", modes=1, memory=0):
    layers = _layers(rng, inputs + memory, 6, outputs * modes + modes * (modes > 1))
    gru = _layers(rng, inputs, 3 * memory) + _layers(rng, memory, 3 * memory)
    return Network(layers, activation, modes, gru if memory else [])


def _with_sensors(rng, robot, path):
    """Each branch of a scene's recipe, each action space and each kind of network."""
    sensors = [Sensor("force */", NUMBERS, ("a", "b")), Sensor.of_pose("object")]
    sensors += [Sensor.of_points("keypoints", 1)]
    scene = SceneFeatures(usual=[0.1, 0.2, 0.3, 2.0, -1.0, 0.5], aims=True, floor=0.1)
    push = replace(scene, points=[2, 8], turns=[5], facing=True, settled=0.05)
    rich = replace(scene, points=[8], numbers=[0, 1], aims=False, turning=True, placed=True)
    cases = {
        "push": (push, 3, "joint_velocity", False, {"activation": "cos"}),
        "rich": (rich, 0, "joint_torque", True, {"memory": 2}),
        "posed": (replace(scene, turning=True), 6, "twist", False, {"modes": 3}),
        "felt": (replace(scene, numbers=[1], aims=False), 0, "joint_position", True, {}),
        "anchored": (replace(path, anchors=rng.random(9).tolist()), 0, "joint_velocity", True, {}),
    }
    for name, (features, goal, space, gripper, network) in cases.items():
        follows = features.kind == "path"
        setting = Setting(robot.joints, robot.urdf, "link6", space, goal, True, gripper, follows)
        setting = replace(setting, sensors=sensors, has_start=follows, memory_period_s=0.05)
        policy = Policy("mlp", Network([]), features, setting)
        width = policy.features_of(np.zeros((1, len(setting.inputs)))).shape[1]
        size = len(setting.outputs) if follows else 3 + 3 * features.turning + gripper
        policy.network = _network(rng, width, size, **network)
        yield name, policy


@pytest.fixture(scope="session")
def policies():
    """By name. Their weights are random, so that every feature counts."""
    rng = np.random.default_rng(0)
    robot = Robot(_urdf(rng), "link6")
    knots = np.cumsum(rng.normal(0, 0.05, (9, 4)), axis=0).tolist()
    path = PathFeatures(knots, rng.random(9).tolist(), 2.0, 0.3, 1.5, wrapping=[2])
    found = {
        "ridge": Policy("ridge", Network(_layers(rng, 5, 3))),
        "single": Policy("ridge", Network(_layers(rng, 1, 1))),
        "mlp": Policy("mlp", Network(_layers(rng, 5, 16, 16, 3))),
    }
    kinds = [("position", TipFeatures(), 3), ("pose", TipFeatures(), 6), ("path", path, 0)]
    cases = [(*kind, space, robot.urdf) for kind in kinds for space in SPACES]
    cases += [("textbook", Features(), 3, "joint_velocity", robot.urdf)]
    cases += [("bare_path", path, 0, "joint_position", "")]
    for index, (name, features, goal, space, urdf) in enumerate(cases):
        gripper = index % 3 == 0
        setting = Setting(robot.joints, urdf, "link6", space, goal, True, gripper, not goal)
        policy = found[f"{name}_{space}"] = Policy("ridge", Network([]), features, setting)
        width = policy.features_of(np.zeros((1, len(setting.inputs)))).shape[1]
        policy.network = Network(_layers(rng, width, *[8] * (index % 2), len(setting.outputs)))
    found["all_in_one"] = Policy("recurrent", _network(rng, 2, 3, "cos", modes=2, memory=4))
    return found | dict(_with_sensors(rng, robot, path))


@pytest.fixture(scope="session")
def states_for():
    """The states of a new run, which take every branch.

    For plain matrices they are as large as a servo's ticks, unless that would saturate a memory.
    """

    def states(policy):
        policy.reset()
        rng = np.random.default_rng(1)
        rows = rng.normal(size=(24, len(policy.inputs)))
        if policy.setting is None:
            return rows if policy.network.memory else 3000 * rows
        rows *= np.logspace(-3, 0.6, len(rows))[:, None]
        if policy.setting.has_progress:
            rows[:, -1] = rng.permutation([0.0, 1.0, *np.linspace(-0.2, 1.2, len(rows) - 2)])
            if policy.features.anchors:  # near enough the shifted path for progress
                offsets = [policy.features.locate(None, s)[2] for s in policy.setting.split(rows)]
                rows[::2, :4] += 0.9 * np.array(offsets)[::2]
        return rows

    return states
