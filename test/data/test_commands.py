"""The commands that anyone sent, to the arm's controller or to its gripper."""

import bags
import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore
from scipy.interpolate import BPoly

import bc_policy
from bc_policy.control.setting import Gripper
from bc_policy.data.align import align
from bc_policy.data.bag import read_bag
from bc_policy.data.episode import Dataset

TIMES = np.arange(400) / 100
SENT = TIMES[::2] - 0.003
ARM, JTC = "/arm/commands", "/arm/joint_trajectory"
JAW = Gripper("jaw", open=1.7, closed=0.0)


def wanted(time):
    return np.sin(np.multiply.outer(time, [1.0, 2.5]))


def jaw_wanted(time):
    """It opens a third of the way, and is then told to close on an object."""
    return np.interp(time, [0.5, 1.0, 2.0, 2.5], [0.0, 0.55, 0.55, 0.0])


def jaw_at(time):
    return np.where(time > 2, np.maximum(jaw_wanted(time - 0.05), 0.3), jaw_wanted(time - 0.05))


def states(q=None, jaw=None):
    """An arm that lags and sags."""
    q = wanted(TIMES - 0.05) - 0.03 if q is None else q
    rows = np.column_stack((q, jaw_at(TIMES) if jaw is None else jaw))
    return [
        (t, "/joint_states", bags.joint_state(["a", "b", "jaw"], row, stamp=100 + t))
        for t, row in zip(TIMES, rows)
    ]


@pytest.fixture
def episode_of(tmp_path):
    def make(entries, space="", **metadata):
        path = bags.write_bag(tmp_path / "log.mcap", entries, **metadata)
        return align(read_bag(path), Dataset(["a", "b"], [], "", "", space, JAW)).episode

    return make


def sent_as(form, topic, names, values):
    """A driver's messages for `values`, which is a function of time."""
    if form == "array":
        return [(t, topic, bags.floats(values(t))) for t in SENT]
    if form == "whole":
        points = [(t, values(t)) for t in np.arange(81) / 20]
        return [(-0.001, topic, bags.trajectory(names, points, stamp=100))]
    ahead = {"single": [0.04], "two": [0.0, 0.06]}[form]
    return [(t, topic, bags.trajectory(names, [(h, values(t + h)) for h in ahead])) for t in SENT]


FORMS = {"array": 0.05, "single": 0.01, "two": 0.004, "whole": 0.003}  # and how near they come


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("own_topic", [False, True])
def test_the_targets_of_the_arm_and_the_gripper_are_those_sent(episode_of, form, own_topic):
    topic = ARM if form == "array" else JTC
    if own_topic:
        sent = sent_as(form, topic, "ba", lambda t: wanted(t)[::-1])
        sent += sent_as(form, topic.replace("arm", "hand"), ["jaw"], lambda t: [jaw_wanted(t)])
    else:
        sent = sent_as(form, topic, ["jaw", "b", "a"], lambda t: [jaw_wanted(t), *wanted(t)[::-1]])
    episode, near = episode_of(states() + sent), FORMS[form]
    assert episode.target[20:] == pytest.approx(wanted(TIMES[20:]), abs=near)
    assert episode.action[20:-1] == pytest.approx(wanted(TIMES[21:]), abs=near)
    assert JAW.position(episode.gripper[:, 1]) == pytest.approx(jaw_wanted(TIMES), abs=0.02)


def test_the_executors_targets_are_kept_beside_its_velocities(episode_of):
    report = bags.joint_state("ab", [0, 0], [0.1, 0.2], frame="teleop")
    actions = [(t + 0.02, "/executor_node/action", report) for t in SENT]
    episode = episode_of(states() + actions + sent_as("two", JTC, "ab", wanted), "joint_velocity")
    assert (episode.action == [0.1, 0.2]).all()
    assert episode.target == pytest.approx(wanted(TIMES), abs=0.004)


@pytest.mark.parametrize("derivatives", [0, 1, 2])
def test_a_trajectory_runs_from_the_arm_through_its_points_and_stays(episode_of, derivatives):
    knots = np.array([[0.2, 0, 0], [1.0, 0.4, -1.0], [-0.5, 0, 0.5]])[:, : derivatives + 1]
    points = [(t, *np.outer(knot, [1, 1])) for t, knot in zip([1.0, 2.5], knots[1:])]
    expected = BPoly.from_derivatives([0.5, 1.5, 3.0], knots)(TIMES.clip(0.5, 3.0))
    late = bags.trajectory("ab", [(1.0, [9, 9])], stamp=90)  # it ended long ago
    sent = [(0.5, JTC, bags.trajectory("ab", points)), (2.0, JTC, late)]
    target = episode_of(states(np.outer(expected, [1, 1])) + sent).target
    assert np.isnan(target[:50]).all() and target[50:, 1] == pytest.approx(expected[50:])


def test_a_message_replaces_the_last_and_stops_the_joints_that_it_leaves_out(episode_of):
    sent = [
        (0.0, JTC, bags.trajectory("ab", [(4.0, [4, 4])])),
        (1.0, JTC, bags.trajectory("a", [(2.0, [0])])),
    ]
    expected = np.column_stack((np.interp(TIMES, [0, 1, 3], [0, 1, 0]), TIMES.clip(max=1)))
    assert episode_of(states(expected) + sent).target == pytest.approx(expected)


def test_a_ros1_bag_gives_the_same(tmp_path):
    entries = states() + sent_as("two", JTC, "ab", wanted)
    store = get_typestore(Stores.ROS1_NOETIC)
    bags.fill(rosbag1.Writer(tmp_path / "old.bag"), entries, store, bags.STORE.cdr_to_ros1)
    episode = align(read_bag(tmp_path / "old.bag"), Dataset(["a", "b"], [])).episode
    assert episode.target == pytest.approx(wanted(TIMES), abs=0.004)


def test_a_target_holds_in_silence_until_something_else_moves_the_arm(episode_of):
    q = np.outer(np.interp(TIMES, [0, 0.3, 2, 4], [0, 0.45, 0.45, -2]), [1, 1])
    sent = [(0.0, ARM, bags.floats([0.5, 0.5]))]
    episode = episode_of(states(q) + sent, command_kind="position", command_joints="a,b")
    assert (episode.target[:201] == 0.5).all() and np.isnan(episode.target[202:]).all()
    assert np.array_equal(episode.action, episode.qd, equal_nan=True)  # most motion was unheard


def test_a_velocity_holds_in_silence(episode_of):
    q = np.outer(np.minimum(TIMES, 2), [0.45, -0.9])
    sent = [(0.0, ARM, bags.floats([0.5, -1])), (2.0, ARM, bags.floats([0, 0]))]
    episode = episode_of(states(q) + sent, command_kind="velocity", command_joints="a,b")
    assert (episode.action[:180] == [0.5, -1]).all() and (episode.action[205:] == 0).all()
    assert episode.target.shape == (400, 0)


def test_unheard_fingers_open_as_far_as_they_did_and_squeeze_what_they_hold(episode_of):
    told = JAW.position(episode_of(states()).gripper[:, 1])
    assert told.max() == pytest.approx(0.55) and told[150] == pytest.approx(0.55)
    assert told[-1] == pytest.approx(0.3 - 0.15 * 1.7) and told.min() == 0


def test_unheard_fingers_that_closed_a_little_are_not_flung_shut(episode_of):
    told = episode_of(states(jaw=np.interp(TIMES, [1, 2], [1.7, 1.2]))).gripper[:, 1]
    assert told[:100] == pytest.approx(0, abs=0.08)
    assert told.max() == pytest.approx(0.5 / 1.7 + 0.15)


def test_a_joint_that_moves_like_the_gripper_is_not_taken_for_its_command(episode_of):
    sent = sent_as("array", ARM, "ab", lambda t: [np.sin(t), jaw_wanted(t)])
    q = np.column_stack((np.sin(TIMES), jaw_wanted(TIMES)))
    told = JAW.position(episode_of(states(q) + sent).gripper[:, 1])
    assert told[-1] == pytest.approx(0.3 - 0.15 * 1.7)


def test_import_keeps_a_trajectory_controllers_targets(cli, tmp_path):
    sent = sent_as("two", JTC, "ab", wanted)
    sent += sent_as("array", "/hand/commands", ["jaw"], lambda t: [jaw_wanted(t)])
    bags.write_bag(tmp_path / "bag.mcap", states() + sent)
    cli.ok("import", "bag.mcap", "--gripper", "jaw,1.7,0", "--joints", "x,y,jaw", "-o", "demos")
    dataset = bc_policy.load_dataset("demos")
    assert dataset.action_space == "joint_position"
    assert dataset.episodes[0].target == pytest.approx(wanted(TIMES), abs=0.004)
    assert dataset.episodes[0].gripper[-1] == pytest.approx([1 - 0.3 / 1.7, 1])
