"""A start after a stop."""

import numpy as np
import pytest
from closed_loop import ClosedLoop

from bc_policy.control.policy_run import FINISHED
from bc_policy.control.step import RESUMING


@pytest.fixture
def carrying(picks, picker):
    """Stopped on the way, with a cube in the fingers."""
    loop = ClosedLoop(picks.robot, "trajectory", picks.episodes[0].q[0], picker)
    loop.part = 0.5
    assert loop.start() == ""
    loop.run(20, until=lambda: loop.closure == 0.5)
    loop.run(1.2)
    loop.controller.stop("asked")
    loop.run(1.0)
    return loop


def test_it_resumes_with_its_hold_and_ends_where_an_unbroken_run_does(picks, picker, carrying):
    unbroken = ClosedLoop(picks.robot, "trajectory", picks.episodes[0].q[0], picker)
    unbroken.start()
    whole = picks.robot.tips(unbroken.finish())
    assert carrying.start() == RESUMING
    carrying.run(0.5)
    assert set(carrying.closures[-150:]) == {0.5}
    carrying.finish()
    assert carrying.controller.reason == FINISHED
    tips = picks.robot.tips(np.array(carrying.path))
    assert np.linalg.norm(tips[:, None] - whole, axis=2).min(axis=1).max() < 0.01
    assert carrying.start() == "" and carrying.controller.source == "policy"


def test_an_arm_that_was_moved_keeps_its_hold_until_it_is_sent_home(carrying):
    carrying.q = carrying.q + 0.1
    carrying._trajectory = carrying._command = None
    carrying.run(0.2)
    for _ in range(2):
        carrying.start()
        assert "would drop" in carrying.controller.reason
        assert np.ptp(carrying.run(0.3), axis=0).max() < 1e-9 and carrying.closure == 0.5
    assert "over" in carrying.start("go_home")
    carrying.run(6)
    assert carrying.closure == 0.5
    assert carrying.start() == "" and len(carrying.run(0.5)) and carrying.closure == 0


def test_with_nothing_left_in_the_fingers_it_says_that_it_begins_anew(carrying):
    carrying.closure, carrying.controller.gripper = 0.0, None
    carrying.run(0.1)
    assert "begins anew" in carrying.start()
    assert carrying.controller.pilot.progress[0] == 0


def test_a_state_of_zeros_is_not_remembered_as_the_grippers_hold(carrying):
    carrying.start()
    carrying.run(0.02)
    truth, carrying.distort, carrying.closure = carrying.distort, lambda q, qd: ([0.0] * 6, qd), 1.0
    carrying.run(0.01)
    carrying.distort, carrying.closure = truth, 0.5
    carrying.run(1.5)
    assert carrying.controller.faulted and carrying.start() == RESUMING
