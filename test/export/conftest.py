"""Policies of every kind, on an arm with a sliding joint, slanted axes and off-centre masses."""

import itertools

import numpy as np
import pytest

from bc_policy.control.features import Features, PathFeatures, TipFeatures
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.robot import Robot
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
    return found


@pytest.fixture(scope="session")
def states_for():
    """States that take every branch; for plain matrices, as large as a servo's ticks."""

    def states(policy):
        rng = np.random.default_rng(1)
        rows = rng.normal(size=(24, len(policy.inputs)))
        if policy.setting is None:
            return 3000 * rows
        rows *= np.logspace(-3, 0.6, len(rows))[:, None]
        if policy.setting.has_progress:
            rows[:, -1] = rng.permutation([0.0, 1.0, *np.linspace(-0.2, 1.2, len(rows) - 2)])
        return rows

    return states
