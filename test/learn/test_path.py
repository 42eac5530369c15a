"""Demonstrations with no goal: out, pause and grip, round a corner, and back to the start."""

from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.inputs import Inputs
from bc_policy.control.rollout import Trial
from bc_policy.control.setting import Gripper
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset, Episode
from bc_policy.sim.arm import SimulatedArm

CORNERS = np.array([[0, 0, 0], [0.4, 0.2, 0], [0.4, 0.2, 0], [0.4, -0.2, 0.3], [0, 0, 0]])


def scripted(task, rng, corners=CORNERS):
    points = np.tile(task.ready, (len(corners), 1))
    points[:, :3] += corners
    points[0] += rng.normal(0, 0.03, 6)
    moments = 0.5 + np.r_[0, np.cumsum(rng.uniform(1.2, 2.0, len(corners) - 1))]
    time = np.arange(0, moments[-1] + 0.7, 0.01)
    q = np.column_stack([np.interp(time, moments, column) for column in points.T])
    qd = np.gradient(q, time, axis=0)
    closed = ((time > moments[1] + 0.3) & (time < moments[3])).astype(float)
    episode = Episode.of_motion(f"{rng.integers(1000)}", time, q, qd, qd)
    return replace(episode, gripper=np.c_[closed, closed])


@pytest.fixture(scope="module")
def lap(task):
    rng, robot = np.random.default_rng(0), task.robot
    episodes = [scripted(task, rng) for _ in range(4)]
    return Dataset(
        robot.joints, episodes, robot.urdf, robot.tip_link, gripper=Gripper("finger", 0.04, 0.0)
    )


def run(task, policy):
    """Joint offsets from the ready pose, and the gripper's command, until the run ends."""
    controller, arm = Controller(task.robot, 0.01, policy), SimulatedArm(task)
    arm.reset(Trial(task.ready + 0.15))
    inputs, rows = Inputs(*arm.read(), gripper=0.0), []
    controller.start(0.0, inputs)
    while controller.running:
        now = inputs.state_time = inputs.gripper_time = 0.01 * len(rows)
        inputs.q, inputs.qd = arm.read()
        arm.apply(controller.step(now, inputs), 0.01)
        rows.append([*(inputs.q - task.ready)[:3], controller.gripper])
    assert controller.reason == "the policy finished"
    return np.array(rows)[:, :3], np.array(rows)[:, 3]


def assert_does_the_lap(task, policy):
    path, gripper = run(task, policy)
    distances = np.linalg.norm(path[:, None] - CORNERS, axis=2)
    assert distances.min(axis=0).max() < 0.04 and distances[-1, -1] < 0.02
    closes = np.flatnonzero(np.diff(gripper) > 0)
    assert len(closes) == 1 and distances[closes[0], 1] < 0.02 and gripper[-1] == 0
    assert (distances[:, 1] < 0.02).sum() > 100, "it pauses to grip"


@pytest.mark.parametrize("model", ["ridge", "mlp"])
def test_it_repeats_a_path_that_pauses_and_ends_where_it_began(task, lap, model):
    assert_does_the_lap(task, bc_policy.train(lap, model))


def test_it_needs_no_urdf_and_takes_joints_in_any_order(task, lap):
    episodes = [
        replace(e, q=e.q[:, ::-1], qd=e.qd[:, ::-1], action=e.action[:, ::-1]) for e in lap.episodes
    ]
    bare = replace(lap, joints=lap.joints[::-1], episodes=episodes, urdf="", tip_link="")
    assert_does_the_lap(task, bc_policy.train(bare))


def test_another_motion_is_left_out_and_not_averaged_in(task, lap):
    odd = replace(scripted(task, np.random.default_rng(1), -CORNERS), name="odd")
    policy = bc_policy.train(replace(lap, episodes=[odd, *lap.episodes]))
    assert "Episodes odd are left out" in policy.training["notes"][0]
    assert_does_the_lap(task, policy)


def test_readings_that_wrap_cause_no_spin():
    time = np.arange(0, 2, 0.01)
    q = ((3.0 + 0.2 * time + np.pi) % (2 * np.pi) - np.pi)[:, None]
    qd = np.full_like(q, 0.2)
    policy = bc_policy.train(Dataset(["joint"], [Episode.of_motion("1", time, q, qd, qd)]))
    assert policy([q[150, 0], 0.0, 0.75]) == pytest.approx([0.2], abs=0.05)
