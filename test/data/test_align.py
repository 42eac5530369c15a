import bags
import numpy as np
import pytest

from bc_policy import InputError
from bc_policy.data.align import align
from bc_policy.data.bag import read_bag
from bc_policy.data.checks.findings import findings
from bc_policy.data.episode import Dataset
from bc_policy.sim.tasks import make_task

TIMES = np.arange(200) / 100
TRUE_Q, TRUE_QD = np.array([bags.swing(t) for t in TIMES]).transpose(1, 0, 2)


@pytest.fixture
def episode_of(tmp_path):
    def make(entries, joints=("a", "b"), robot=None, **metadata):
        path = bags.write_bag(
            tmp_path / f"{len(list(tmp_path.iterdir()))}.mcap", entries, **metadata
        )
        return align(read_bag(path), Dataset(list(joints), [], robot.urdf if robot else "")).episode

    return make


def actions(times, source="teleop"):
    """Actions whose value is the time at which they were sent."""
    return [
        (t, "/executor_node/action", bags.joint_state("ab", [0, 0], [t, t], frame=source))
        for t in times
    ]


def test_joints_are_matched_by_name_and_a_gripper_shares_the_topic(episode_of):
    entries = [(t + 0.004, "/joint_states", bags.joint_state(["finger"], [0.02])) for t in TIMES]
    for index, t in enumerate(TIMES):
        order = slice(None, None, 1 if index % 2 else -1)
        entries.append(
            (
                t,
                "/joint_states",
                bags.joint_state("ab"[order], TRUE_Q[index][order], TRUE_QD[index][order]),
            )
        )
    episode = episode_of(entries)
    assert np.array_equal(episode.q, TRUE_Q) and np.array_equal(episode.action, TRUE_QD)
    assert episode.time == pytest.approx(TIMES)


def test_no_action_is_paired_with_a_later_state(episode_of):
    episode = episode_of(bags.swing_states(TIMES) + actions(np.arange(0.003, 2.1, 0.03)))
    lead = episode.action[:, 0] - episode.time
    assert (lead >= 0).all() and (lead <= 0.03).all()


def test_gaps_are_reported_and_not_filled(episode_of):
    states, sent = TIMES[(TIMES < 0.3) | (TIMES > 0.7)], TIMES[(TIMES < 1.0) | (TIMES > 1.6)]
    episode = episode_of(bags.swing_states(states) + actions(sent + 0.001))
    assert episode.time == pytest.approx(states)
    assert np.isnan(episode.action[(states > 1.0) & (states < 1.4)]).all()
    found = " ".join(findings(Dataset(["a", "b"], [episode])))
    assert (
        "gaps in the joint states, the longest 0.42 s" in found
        and "gaps in /executor_node/action" in found
    )


def test_a_clean_recording_has_no_findings(episode_of):
    episode = episode_of(bags.swing_states(TIMES) + actions(TIMES + 0.001))
    assert findings(Dataset(["a", "b"], [episode])) == []


def test_only_the_operators_actions_are_taught(episode_of):
    sent = TIMES + 0.001
    episode = episode_of(
        bags.swing_states(TIMES)
        + actions(sent[:50], "policy")
        + actions(sent[50:100], "correction")
        + actions(sent[100:])
    )
    assert episode.source.tolist() == [0] * 50 + [2] * 50 + [1] * 100


def test_missing_velocities_come_from_positions_even_across_a_wrap(episode_of):
    angles = (3.0 + 0.5 * TIMES + np.pi) % (2 * np.pi) - np.pi
    episode = episode_of(
        [
            (t, "/joint_states", bags.joint_state("ab", [q, t], [np.nan] * 2))
            for t, q in zip(TIMES, angles)
        ]
    )
    assert episode.qd[1:] == pytest.approx(np.tile([0.5, 1.0], (199, 1)))


def test_unnamed_commands_are_ordered_by_the_motion(episode_of):
    commands = [
        (t + 0.001, "/arm/commands", bags.floats(1.05 * qd[::-1])) for t, qd in zip(TIMES, TRUE_QD)
    ]
    assert episode_of(bags.swing_states(TIMES) + commands).action == pytest.approx(1.05 * TRUE_QD)


def test_position_commands_are_not_taken_for_velocities(episode_of):
    commands = [(t + 0.001, "/arm/commands", bags.floats(q)) for t, q in zip(TIMES, TRUE_Q)]
    assert episode_of(bags.swing_states(TIMES) + commands).action == pytest.approx(TRUE_QD)


def test_a_goal_counts_from_its_arrival_and_in_its_own_frame(episode_of):
    robot = make_task("planar").robot
    states = bags.swing_states(TIMES, robot.joints)
    goals = [
        (0.495, "/goal", bags.goal((0.1, 0.2, 0.0))),
        (0.995, "/goal", bags.goal((0.0, 0.0, 0.1), "tool0")),
    ]
    goal = episode_of(states + goals, robot.joints, robot).goal[:, :3]
    assert np.isnan(goal[:50]).all() and (goal[50:100] == (0.1, 0.2, 0.0)).all()
    assert goal[-1] == pytest.approx(robot.tips(TRUE_Q[100:101])[0] + (0, 0, 0.1))
    with pytest.raises(InputError, match="camera"):
        episode_of(
            [*states, (0.5, "/goal", bags.goal((0.1, 0.2, 0.0), "camera"))], robot.joints, robot
        )


def test_the_recorders_rate_thins_frames_and_invents_none(episode_of):
    assert len(episode_of(bags.swing_states(TIMES), rate="20").time) == 40
    assert len(episode_of(bags.swing_states(TIMES), rate="500").time) == 200
