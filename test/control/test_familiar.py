"""Knowing when to stop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.control.familiar import Familiar
from bc_policy.control.rollout import IdealPlant, Judge, Trial, roll_out
from bc_policy.control.step import Controller


def run(task, policy, start, goal):
    judge = Judge(Trial(start, np.array(goal)))
    return roll_out(Controller(task.robot, 0.01, policy), IdealPlant(), judge, 10.0, 0.01)


def test_a_far_start_or_goal_is_named_and_nothing_moves(task, policy):
    turned = task.ready + np.array([0, 0, 0, 0, 2.0, 0])
    for start, goal, name in (
        (turned, task.home[:3], "wrist_2_joint.position is 0.43, far outside"),
        (task.ready, (-0.6, 0.0, 0.4), "goal.x is -0.6, far outside"),
    ):
        result = run(task, policy, start, goal)
        assert result.reason.startswith(name) and not np.ptp(result.q, axis=0).any()


def test_it_slows_before_it_stops(task, policy):
    familiar = policy.familiar
    edge = task.ready.copy()
    edge[5] = familiar.low[5] - 0.9 * familiar.margins[5]  # the last joint leaves the tip alone
    goal = task.home[:3] + np.array([0, 0.2, 0])
    usual, wary = (run(task, policy, start, goal) for start in (task.ready, edge))
    speeds = [np.linalg.norm(result.tip[16] - result.tip[15]) for result in (usual, wary)]
    assert wary.success and 0.25 < speeds[1] / speeds[0] < 0.7


@given(st.floats(-20, 20), st.floats(-20, 20), st.integers(-3, 3))
def test_novelty_is_the_farthest_input_in_margins(x, y, turns):
    familiar = Familiar(["x", "y", "angle", "fixed"], [0, 0, 0, 0], [1, 4, 1, 0], [1, 2, 1, 0], [2])
    expected = max(-x, x - 1, -y / 2, (y - 4) / 2, 0)
    assert familiar.novelty([x, y, 0.5 + 2 * np.pi * turns, 99])[0] == pytest.approx(expected)
