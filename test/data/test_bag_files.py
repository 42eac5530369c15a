"""One motion, in every way that a bag can store it."""

import shutil
from pathlib import Path

import bags
import numpy as np
import pytest
from mcap.writer import CompressionType, Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import bc_policy
from bc_policy.data import streams
from bc_policy.sim.tasks import make_task

TIMES = np.arange(200) / 100
TRUE_Q, TRUE_QD = np.array([bags.swing(t) for t in TIMES]).transpose(1, 0, 2)
ENTRIES = sorted(
    bags.swing_states(TIMES)
    + [(t + 0.001, "/arm/commands", bags.floats(1.05 * qd)) for t, qd in zip(TIMES, TRUE_QD)]
)


def write_ros1(compression=None, entries=ENTRIES):
    writer = rosbag1.Writer("demo.bag")
    writer.chunk_threshold = 2000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    bags.fill(writer, entries, get_typestore(Stores.ROS1_NOETIC), bags.STORE.cdr_to_ros1)
    return Path("demo.bag")


def assert_whole(source):
    (episode,) = bc_policy.load_dataset(source).episodes
    assert np.array_equal(episode.q, TRUE_Q) and np.array_equal(episode.action, 1.05 * TRUE_QD)
    assert episode.time == pytest.approx(TIMES)


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
def test_ros2_bags_with_and_without_their_metadata(cli, storage, mode):
    writer = rosbag2.Writer("demo", version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    bags.fill(writer, ENTRIES)
    assert_whole("demo")
    Path("demo/metadata.yaml").unlink()
    assert_whole("demo")


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros1_bags(cli, compression):
    assert_whole(write_ros1(compression))


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"compression": CompressionType.LZ4}])
def test_other_mcap_profiles(cli, options):
    with open("demo.mcap", "wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("ros2")
        for seconds, topic, (kind, data) in ENTRIES:
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], round(seconds * 1e9), data, 0)
        writer.finish()
    assert_whole("demo.mcap")


def test_a_topic_that_was_recorded_alone(cli):
    states = bags.swing_states(TIMES)
    for path in (write_ros1(entries=states), bags.write_bag(Path("demo.mcap"), states)):
        assert np.array_equal(bc_policy.load_dataset(path).episodes[0].q, TRUE_Q)


def test_a_ros1_bag_brings_its_robot_and_its_goal(cli):
    robot = make_task("planar").robot
    entries = [
        (0.0, "/robot_description", bags.text(robot.urdf)),
        (0.0, "/goal", bags.goal((0.1, 0.2, 0.0))),
        *bags.swing_states(TIMES, robot.joints),
    ]
    dataset = bc_policy.load_dataset(write_ros1(entries=entries))
    assert dataset.urdf == robot.urdf
    assert dataset.episodes[0].goal[-1, :3].tolist() == [0.1, 0.2, 0.0]


def test_split_files_are_one_episode_and_separate_takes_are_not(cli):
    Path("split").mkdir()
    for number in range(11):
        bags.write_bag(Path(f"split/run_{number}.mcap"), ENTRIES[38 * number : 38 * (number + 1)])
    assert_whole("split")
    for number in range(2):
        bags.write_bag(Path(f"take_{number}.mcap"), ENTRIES)
    assert cli.ok("import", "take_0.mcap", "take_1.mcap", "-o", "demos")["episodes"] == 2


@pytest.mark.parametrize("write", [write_ros1, lambda: bags.write_bag(Path("demo.mcap"), ENTRIES)])
def test_a_cut_bag_is_refused_unless_it_is_to_be_salvaged(cli, write):
    path = write()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "--salvage" in cli.refused("import", path, "-o", "demos")
    frames = cli.ok("import", path, "--salvage", "-o", "demos")["frames"]
    assert 20 < frames < 200
    assert np.array_equal(bc_policy.load_dataset("demos").episodes[0].q, TRUE_Q[:frames])


@pytest.mark.filterwarnings("ignore:overflow")
def test_any_damage_gives_a_dataset_or_a_message(cli):
    rng, outcomes = np.random.default_rng(0), set()
    for path in (write_ros1(), bags.write_bag(Path("demo.mcap"), ENTRIES)):
        whole = np.fromfile(path, np.uint8)
        for _ in range(40):
            damaged = whole.copy()
            damaged[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
            damaged.tofile(path)
            try:
                outcomes.add(type(bc_policy.load_dataset(path)).__name__)
            except bc_policy.InputError:
                outcomes.add("refused")
    assert outcomes == {"Dataset", "refused"}


def test_position_commands_stay_position_targets(cli):
    targets = [(t + 0.001, "/arm/commands", bags.floats(bags.swing(t + 0.05)[0])) for t in TIMES]
    dataset = bc_policy.load_dataset(
        bags.write_bag(Path("a.mcap"), bags.swing_states(TIMES) + targets)
    )
    assert dataset.action_space == "joint_position"
    assert dataset.episodes[0].action[:-5] == pytest.approx(TRUE_Q[5:])


def test_degrees_are_asked_about_and_converted(cli):
    states = [(t, "/js", bags.joint_state("ab", np.degrees(q))) for t, q in zip(TIMES, TRUE_Q)]
    bags.write_bag(Path("demo.mcap"), states)
    assert "--units: rad, deg" in cli.refused("import", "demo.mcap", "-o", "demos")
    cli.ok("import", "demo.mcap", "--units", "deg", "-o", "demos")
    (episode,) = bc_policy.load_dataset("demos").episodes
    assert episode.q == pytest.approx(TRUE_Q)
    assert episode.qd[1:] == pytest.approx(TRUE_QD[1:], abs=0.1)


def test_header_stamps_serve_where_arrival_times_are_all_alike(cli):
    bags.write_bag(Path("demo.mcap"), [(0, *entry[1:]) for entry in bags.swing_states(TIMES)])
    assert bc_policy.load_dataset("demo.mcap").episodes[0].time == pytest.approx(TIMES)


def test_long_recordings_are_stored_in_single_precision_and_longer_ones_refused(cli, monkeypatch):
    bags.write_bag(Path("demo.mcap"), ENTRIES)
    monkeypatch.setattr(streams, "DOUBLE_PRECISION_ROWS", 100)
    monkeypatch.setattr(streams, "_SPOOL_BYTES", 100)
    cli.ok("import", "demo.mcap", "-o", "demos")
    q = bc_policy.load_dataset("demos").episodes[0].q
    assert q.dtype == float and np.array_equal(q, TRUE_Q.astype(np.float32))
    shutil.rmtree("demos")
    monkeypatch.setattr(streams, "MAX_MESSAGES", 100)
    assert "limit" in cli.refused("import", "demo.mcap", "-o", "demos")
