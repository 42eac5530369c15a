"""Bags that are easy to misread, or that would exhaust the machine."""

import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import bags
import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import bc_policy
from bc_policy.data import messages, unpacking
from bc_policy.data.mcap_file import MAGIC

TIMES = np.arange(200) / 100
TRUE_Q = np.array([bags.swing(t)[0] for t in TIMES])
STATES = bags.swing_states(TIMES)


def episodes_of(entries, **options):
    return bc_policy.load_dataset(bags.write_bag(Path("a.mcap"), entries, **options)).episodes


def other_arm(names):
    return [
        (t + 0.003, "/joint_states", bags.joint_state(names, 1 - q)) for t, q in zip(TIMES, TRUE_Q)
    ]


def test_two_arms_in_separate_messages_are_both_taken_and_a_gripper_is_named(cli):
    fingers = [(t, "/joint_states", bags.joint_state(["finger"], [t])) for t in TIMES]
    bags.write_bag(Path("a.mcap"), STATES + other_arm("cd") + fingers)
    result = cli.ok("import", "a.mcap", "-o", "demos")
    assert result["joints"] == [*"abcd"] and "left out: finger" in str(result)
    q = bc_policy.load_dataset("demos").episodes[0].q
    assert np.array_equal(q, np.hstack((TRUE_Q, 1 - TRUE_Q[[0, *range(199)]])))


def test_two_arms_with_the_same_joint_names_are_refused(cli):
    bags.write_bag(Path("a.mcap"), STATES + other_arm("ab"))
    assert "same joint names" in cli.refused("import", "a.mcap", "-o", "demos")


@pytest.mark.parametrize("back", [0.03, 1, 3600])
def test_time_runs_on_for_all_topics_where_the_clock_is_set_back(cli, back):
    def clock(time):
        seconds = (time - bags.EPOCH) * 1e-9
        return (time - round(back * 1e9) * ((seconds > 0.9) + (seconds > 1.505)),) * 2

    sent = [(t + 0.002, "/arm/commands", bags.floats(1.05 * bags.swing(t)[1])) for t in TIMES]
    (episode,) = episodes_of(STATES + sent, times=clock)
    assert np.array_equal(episode.q, TRUE_Q) and episode.time == pytest.approx(TIMES)
    assert episode.action == pytest.approx(1.05 * episode.qd) and "set back" in episode.notes[0]


def test_the_sample_with_a_setback_is_a_steady_motion(samples):
    (episode,) = bc_policy.load_dataset(samples / "awkward/clock_back_1s.mcap").episodes
    assert episode.time == pytest.approx(np.arange(400) / 100)
    assert np.abs(np.diff(episode.q, axis=0)).max() < 0.03


@pytest.mark.parametrize(
    "order", [np.arange(200) ^ 1, np.roll(np.arange(200), 70), np.r_[:50, 51:120, 50, 120:200]]
)
def test_messages_that_are_only_out_of_order_are_sorted(cli, order):
    times = iter(bags.EPOCH + order * 10**7)
    entries = [(0, *STATES[row][1:]) for row in order]
    (episode,) = episodes_of(entries, times=lambda _: (int(next(times)),) * 2)
    assert np.array_equal(episode.q, TRUE_Q) and episode.time == pytest.approx(TIMES)
    assert not episode.notes


def test_a_reset_of_both_clock_and_arm_starts_an_episode(cli):
    entries = STATES + [(t + 2, *rest) for t, *rest in STATES]
    found = episodes_of(entries, times=lambda time: (time % (2 * 10**9),) * 2)
    assert [np.array_equal(episode.q, TRUE_Q) for episode in found] == [True, True]


def written(storage, store, entries, convert):
    if storage == "ros1":
        bags.fill(rosbag1.Writer("demo.bag"), entries, store, convert)
        return "demo.bag"
    plugin = rosbag2.StoragePlugin[storage]
    bags.fill(rosbag2.Writer("demo", version=9, storage_plugin=plugin), entries, store)
    return "demo"


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP", "ros1"])
def test_any_topic_of_numbers_is_a_sensor(cli, storage):
    store, custom = get_typestore(Stores.EMPTY), "lab/msg/Scale"
    for kind in (messages.JOINT_STATE, messages.FLOAT_ARRAY, "std_msgs/msg/Float64"):
        store.register(get_types_from_msg(bags.STORE.generate_msgdef(kind, ros_version=2)[0], kind))
    store.register(get_types_from_msg("int8 OK=1\nstring unit\nfloat32 mass\nbool[2] on", custom))
    scale = store.types[custom]("kg", 2.5, np.array([True, False]))
    readings = {
        "grade": ("std_msgs/msg/Float64", struct.pack("<4sd", b"\0\1\0\0", 7)),
        "pads": bags.floats([3, 4]),
        "hand": bags.joint_state(["thumb"], [5], [np.nan], [6]),
        "scale": (custom, bytes(store.serialize_cdr(scale, custom))),
    }
    convert = store.cdr_to_ros1
    if storage == "ros1":  # whose headers have a sequence number
        store = get_typestore(Stores.ROS1_NOETIC)
        store.register(get_types_from_msg("string unit\nfloat32 mass\nbool[2] on", custom))
    entries = [(t, f"/{name}", sent) for t in TIMES[::5] for name, sent in readings.items()]
    path = written(storage, store, STATES + entries, convert)
    cli.ok("import", path, "--sensors", ",".join(readings), "-o", "demos")
    dataset = bc_policy.load_dataset("demos")
    assert [sensor.columns for sensor in dataset.sensors] == [
        ("data",),
        ("data.0", "data.1"),
        ("effort.thumb", "position.thumb"),
        ("mass", "on.0", "on.1"),
    ]
    assert (dataset.episodes[0].sensors == [7, 3, 4, 6, 5, 2.5, 1, 0]).all()
    if storage == "SQLITE3":
        with closing(sqlite3.connect("demo/demo.db3")) as database:
            database.execute("DROP TABLE message_definitions")
        assert "no usable definition" in cli.refused(
            "import", path, "--sensors", "scale", "-o", "x"
        )


def test_a_renamed_bag_is_found_but_a_lost_part_is_not_passed_over(cli):
    bags.fill(rosbag2.Writer("demo", version=9), STATES)
    Path("demo/demo.db3").rename("demo/renamed.db3")
    assert "in place of demo.db3" in str(cli.ok("import", "demo", "-o", "demos"))
    assert np.array_equal(bc_policy.load_dataset("demos").episodes[0].q, TRUE_Q)
    shutil.copy("demo/renamed.db3", "demo/second.db3")
    assert "lacks demo.db3" in cli.refused("inspect", "demo")
    Path("demo/metadata.yaml").write_text("- " * 5000)
    assert "nested too deeply" in cli.refused("inspect", "demo")


def test_a_log_has_no_topic_that_a_live_node_listens_to(cli):
    live = ["/arm/commands", "/teleop_twist"]
    (episode,) = episodes_of(STATES + [(0, topic, bags.text("")) for topic in live])
    with open("a.mcap", "rb") as file:
        topics = {channel.topic for channel in make_reader(file).get_summary().channels.values()}
    assert topics == {f"/bc_policy_log{topic}" for topic in ("/joint_states", *live)}
    assert np.array_equal(episode.q, TRUE_Q)


@pytest.mark.parametrize("where", ["file", "chunk", "message"])
def test_what_unpacks_to_far_too_much_is_refused(cli, monkeypatch, where):
    monkeypatch.setattr(unpacking, "SPARE_BYTES", 0)
    packed, path = zstandard.compress(bytes(2**24)), Path("a.mcap")
    if where == "file":
        (path := Path("a.mcap.zstd")).write_bytes(packed)
    elif where == "chunk":  # which understates its size
        body = struct.pack("<16xQII4sQ", 100, 0, 4, b"zstd", len(packed)) + packed
        path.write_bytes(MAGIC + struct.pack("<BQ", 6, len(body)) + body)
    else:
        bags.write_bag(path, [(0, "/joint_states", (messages.JOINT_STATE, packed))])
    assert "1000 times its size" in cli.refused("import", path, "-o", "demos")


def test_a_frozen_drivers_repeats_are_no_frames(cli):
    (episode,) = episodes_of(STATES + [(t + 2, *STATES[-1][1:]) for t in TIMES])
    assert np.array_equal(episode.q, TRUE_Q) and "stop 2.0 s before" in episode.notes[0]


def test_stamped_trajectories_keep_their_meaning_after_a_setback(cli):
    def entries(back):
        for t, q in zip(TIMES, TRUE_Q):
            stamp = 100 + t - back * (t > 1.005)
            yield t, "/joint_states", bags.joint_state("ab", q, stamp=stamp)
            points = [(ahead, bags.swing(t + ahead)[0]) for ahead in (0.02, 0.1)]
            yield t + 0.002, "/arm/joint_trajectory", bags.trajectory("ab", points, stamp)

    steady, set_back = (
        bc_policy.load_dataset(bags.write_bag(Path(f"{back}.mcap"), entries(back))).episodes[0]
        for back in (0, 1)
    )
    assert steady.target[1:] == pytest.approx(TRUE_Q[1:], abs=0.05)
    assert set_back.target[1:] == pytest.approx(steady.target[1:], abs=1e-4)
