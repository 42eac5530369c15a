"""What training says and does about faults in its data."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy.data.checks.findings import findings
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.data.glitches import glitch_rows
from bc_policy.data.motion import fill_velocities

TIME = np.arange(0, 3, 0.02)


def shown(task, spoil=lambda q: None):
    q = task.ready + np.sin(TIME)[:, None] * [0.4, -0.2, 0.2, 0, 0, 0]
    spoil(q)
    fill_velocities(TIME, q, qd := np.full_like(q, np.nan))
    episode, robot = Episode.of_motion("1", TIME, q, qd, qd), task.robot
    return Dataset(robot.joints, [episode], robot.urdf, robot.tip_link)


@pytest.mark.parametrize("rows", [[0], [0, 1, 2], range(20), [70], [-1], range(5, 150, 5)])
def test_rows_of_zeros_are_named_and_shape_neither_the_path_nor_the_floor(task, rows):
    clean = bc_policy.train(shown(task))
    policy = bc_policy.train(shown(task, lambda q: q.__setitem__(list(rows), 0.0)))
    assert f"left out {len(rows)} row" in policy.training["notes"][0]
    for poses in (policy.features.knots, policy.setting.visited, [policy.setting.home]):
        apart = np.linalg.norm(np.array(poses)[:, None] - clean.features.knots, axis=2)
        assert apart.min(axis=1).max() < 0.03


@given(st.integers(0, 149), st.floats(0.5, 3.5), st.floats(0.1, 6.0), st.booleans())
def test_one_wild_row_is_found_and_a_fast_or_wrapping_motion_is_not(row, size, speed, wraps):
    q = np.column_stack((speed * TIME, np.sin(TIME)))
    q[:, 0] = (q[:, 0] + np.pi) % (2 * np.pi) - np.pi if wraps else q[:, 0]
    assert not len(glitch_rows(TIME, q))
    q[row, 1] += size + speed / 4
    assert row in glitch_rows(TIME, q) and len(glitch_rows(TIME, q)) <= 7


def test_actions_that_copy_the_state_are_named_for_arms_and_matrices(task):
    data = shown(task)
    copies = [replace(episode, action=episode.q) for episode in data.episodes]
    arm = replace(data, episodes=copies, action_space="joint_position")
    assert "only copy the joint positions" in " ".join(bc_policy.train(arm).training["notes"])
    states = np.random.default_rng(0).normal(size=(300, 4))
    states[7, 0] = 1e4
    notes = bc_policy.train(Matrices(states, states[:, 2:], np.array([300])), "ridge").training
    assert "state[0] is 1e+04 in row 7" in notes["notes"][0]
    assert "action[0] is state[2]" in notes["notes"][1]


@pytest.mark.parametrize(("idle", "named"), [(0.95, True), (0.3, False)])
def test_a_set_that_is_mostly_idle_is_named_however_short_its_pauses(idle, named):
    time, rng = np.arange(0, 40, 0.01), np.random.default_rng(0)
    qd = (time % 2 >= 2 * idle)[:, None] * np.array([0.5, -0.3])
    q = 0.01 * np.cumsum(qd, axis=0) + rng.normal(0, 1e-4, qd.shape)
    arm = Dataset(["a", "b"], [Episode.of_motion("1", time, q, qd, qd)])
    for data in (arm, Matrices(q, qd, np.array([len(q)]))):
        assert any("of all rows" in finding for finding in findings(data)) == named


def test_too_many_columns_are_refused():
    data = Matrices(np.zeros((20, 12288)), np.zeros((20, 2)), np.array([20]))
    with pytest.raises(bc_policy.InputError, match=r"12290 columns.*at most 4096"):
        bc_policy.train(data)
