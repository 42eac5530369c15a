"""Hobby servos, which sag and stick, as a real SO-101's recording shows them."""

import numpy as np
import pytest
from closed_loop import ClosedLoop

import bc_policy
from bc_policy.control.policy_run import FINISHED
from bc_policy.control.servo import STIFF_LEAD
from bc_policy.data.episode import Dataset, Episode
from bc_policy.learn.servo import fit_servo


@pytest.fixture(scope="module")
def taught(so101):
    return bc_policy.load_policy(so101)


def running(policy, kind="position", servos="so101"):
    loop = ClosedLoop(policy.robot, kind, policy.setting.home, policy, servos)
    loop.closure = 1.0
    loop.start()
    return loop


def grasp_of(loop):
    """Where the tip is when the fingers have first opened and closed again."""
    closures = np.array(loop.closures[5:])
    opened = np.argmax(closures < 0.8)
    return loop.robot.tips(np.array([loop.path[5 + opened + np.argmax(closures[opened:] > 0.88)]]))


@pytest.mark.parametrize("kind", ["position", "trajectory"])
def test_the_recording_runs_to_its_end_and_grasps_where_ideal_servos_do(taught, kind):
    loops = [running(taught, kind, servos) for servos in ("ideal", "so101")]
    for loop in loops:
        loop.finish()
        assert loop.controller.reason == FINISHED
    assert np.linalg.norm(grasp_of(loops[0]) - grasp_of(loops[1])) < 0.015
    assert grasp_of(loops[0])[0, :2] == pytest.approx([0.225, 0.135], abs=0.02)


@pytest.mark.parametrize("seconds", [1.0, 2.0, 4.2, 5.5])
def test_a_blocked_arm_faults_and_neither_lunges_nor_drops_when_freed(taught, seconds):
    loop = running(taught)
    loop.run(seconds)
    loop.blocked = True
    assert len(loop.finish()) < 150 and "does not follow" in loop.controller.reason
    loop.run(0.05)
    loop.blocked, before = False, loop.q
    assert loop.run(1)[-1] == pytest.approx(before, abs=0.015)


@pytest.mark.parametrize("with_policy", [True, False])
def test_stops_and_starts_do_not_let_the_arm_sink(taught, with_policy):
    policy, lead = (taught, 0) if with_policy else (None, 0.2)
    loop = ClosedLoop(taught.robot, "position", [0, 0.3, 0, 0, -1.5], policy, "so101", lead)
    loop.inputs.enabled = False
    loop.start()
    before = loop.run(1)[-1]
    assert not with_policy or before == pytest.approx(loop.path[0], abs=0.015)
    for _ in range(4):
        loop.controller.stop("asked")
        loop.run(0.8)
        loop.start()
        loop.run(0.3)
    assert loop.q == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(("past", "finishes"), [(0.03, True), (0.5, False)])
def test_a_path_that_ends_just_past_a_joint_limit_finishes(task, past, finishes):
    robot, time = task.robot, np.arange(0, 2, 0.02)
    q = np.tile(task.ready, (len(time), 1))
    q[:, 5] = robot.upper[5] + past + 0.5 * (time - time[-1])
    episode = Episode.of_motion("1", time, q, *[np.gradient(q, time, axis=0)] * 2)
    policy = bc_policy.train(Dataset(robot.joints, [episode], robot.urdf, robot.tip_link))
    loop = ClosedLoop(robot, "position", q[0], policy)
    loop.start()
    assert loop.finish()[:, 5].max() < robot.upper[5]
    assert (loop.controller.reason == FINISHED) == finishes


@pytest.mark.parametrize(("offset", "lead"), [(0.0, STIFF_LEAD), (1.0, 0.25)])
def test_a_stiff_arm_needs_no_more_lead_and_no_data_unlocks_much(task, offset, lead):
    robot, time = task.robot, np.arange(0, 5, 0.01)
    q = task.ready + 0.3 * np.sin(time[:, None] * np.arange(1, 7) / 3)
    qd = np.gradient(q, time, axis=0)
    episode = Episode.of_motion("1", time, q, qd, q + 0.03 * qd + offset)
    dataset = Dataset(robot.joints, [episode], robot.urdf, robot.tip_link, "joint_position")
    servo = fit_servo(dataset, [episode])
    assert servo.lead == [lead] * 6
    assert offset or (servo.lag == pytest.approx(0.03, abs=1e-3) and not servo.is_soft)
