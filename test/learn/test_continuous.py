"""A joint that turns without end, whose readings wrap at ±π."""

import numpy as np
import pytest
from closed_loop import ClosedLoop

import bc_policy
from bc_policy.control.policy_run import FINISHED
from bc_policy.control.robot import Robot
from bc_policy.data.episode import Dataset, Episode


@pytest.fixture(scope="module")
def robot(task):
    joint = '"wrist_3_joint" type="{}"'.format
    return Robot(task.robot.urdf.replace(joint("revolute"), joint("continuous")))


def taught(robot, ready, starts, urdf=True, **options):
    """The elbow bends, while the last joint turns on by 0.4 rad and slows to rest."""
    time, episodes = np.arange(0, 4, 0.02), []
    for number, start in enumerate(starts):
        way = (1 - np.exp(-1.5 * time))[:, None] * [0, 0, 0.2, 0, 0, 0.4]
        q = np.array([robot.shortest(row) for row in np.append(ready[:5], start) + way])
        episodes.append(
            Episode.of_motion(str(number), time, q, *[np.gradient(way, time, axis=0)] * 2)
        )
    arm = (robot.urdf, robot.tip_link) if urdf else ()
    return bc_policy.train(Dataset(robot.joints, episodes, *arm), **options)


@pytest.mark.parametrize("urdf", [True, False])
def test_episodes_on_either_side_of_pi_are_one_motion(task, robot, urdf):
    policy = taught(robot, task.ready, [3.13, -3.13, 3.12, -3.14], urdf)
    assert policy.training["episodes"] == 4 and "left out" not in " ".join(policy.training["notes"])


@pytest.mark.parametrize("kind", ["velocity", "trajectory"])
@pytest.mark.parametrize(("shown", "start"), [(3.13, -3.13), (-3.13, 3.13)])
def test_a_run_and_home_turn_the_short_way(task, robot, kind, shown, start):
    policy = taught(robot, task.ready, [shown])
    loop = ClosedLoop(robot, kind, np.append(task.ready[:5], start), policy)
    loop.start()
    assert loop.finish()[-1, 5] - start == pytest.approx(0.4, abs=0.05)
    assert loop.controller.reason == FINISHED
    loop.start("go_home")
    assert loop.run(5)[-1, 5] - start == pytest.approx(0, abs=0.03)
    assert np.ptp(np.array(loop.path)[:, 5]) < 0.45


def test_a_policy_that_reads_raw_angles_sees_them_on_its_own_turn(task, robot):
    policy, ends = taught(robot, task.ready, [3.13, 3.1, 3.0], preset="textbook"), []
    for start in (3.15, 3.15 - 2 * np.pi):
        loop = ClosedLoop(robot, "velocity", np.append(task.ready[:5], start), policy)
        loop.start()
        ends.append(loop.run(2)[-1, 5] - start)
    assert ends[0] == pytest.approx(ends[1]) and 0 < ends[0] < 0.5
