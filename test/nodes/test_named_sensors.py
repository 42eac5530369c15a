"""A sensor's joints are found by name, live and in bags."""

import json
import math
from dataclasses import asdict

import bags
import numpy as np
import pytest

import bc_policy
from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.data.sensors import channel_of

live = pytest.importorskip("live")

from geometry_msgs.msg import Wrench
from sensor_msgs.msg import JointState, MultiDOFJointState

from bc_policy.data.number_columns import NumberColumns
from bc_policy.nodes.sensors import SensorReader

COLUMNS = "position.index", "position.thumb"
HAND = Sensor("hand", NUMBERS, COLUMNS)


def state(**positions):
    unknown = [math.nan] * len(positions)
    return JointState(name=list(positions), position=list(positions.values()), effort=unknown)


def read(columns, *messages, now=0.0):
    for message in messages:
        columns.add(message)
    return columns.reading(now)


def test_a_new_sensor_has_the_measured_joints_of_all_publishers():
    columns = NumberColumns()
    assert read(columns, state(thumb=1.0)) is None
    assert list(read(columns, state(index=2.0), now=1.0).items()) == list(zip(COLUMNS, (2, 1)))
    assert read(columns, state(thumb=3.0), now=1.1) is None, "the index has no news"


def test_columns_of_release_0_2_keep_the_joints_that_first_had_their_places():
    columns, expected = (
        NumberColumns(("position.0", "position.1")),
        {"position.0": 1, "position.1": 2},
    )
    assert read(columns, JointState(name=["b", "a"], position=[1.0, 2.0])) == expected
    assert read(columns, JointState(name=["a", "b"], position=[2.0, 1.0])) == expected


def test_other_messages_with_joint_names_are_read_by_name_too():
    pressed = Wrench()
    pressed.force.z = 5.0
    message = MultiDOFJointState(joint_names=["b", "a"], wrench=[pressed, Wrench()])
    wanted = {"wrench.a.force.z": 0, "wrench.b.force.z": 5}
    assert read(NumberColumns(tuple(wanted)), message) == wanted


def test_a_reader_follows_any_order_and_several_messages_and_names_what_is_absent(graph):
    runtime = graph.remote.runtime
    publisher = runtime.node.create_publisher(JointState, "hand", 10)
    reader = SensorReader(runtime, "hand", HAND, 1)
    live.wait_for(lambda: reader.match() or publisher.get_subscription_count())

    def send(*messages):
        for message in messages:
            publisher.publish(message)
        waiting = live.wait_for(reader.take)
        return reader.add(0.0, waiting[-1][0], None, []) and reader.values

    assert not send(state(thumb=1.0, pinky=2.0))
    assert "position.index on" in reader.missing(0.0)[0]
    assert send(state(thumb=1.0, index=2.0)) == [2, 1]
    assert send(state(index=4.0, pinky=9.0, thumb=3.0)) == [4, 3]
    assert send(state(thumb=5.0), state(index=0.0), state(index=6.0)) == [6, 5]


TIMES = np.arange(0, 1, 0.01)


def imported_sensors(*options, cli):
    cli.ok("import", *options, "-o", "demos")
    dataset = bc_policy.load_dataset("demos")
    assert dataset.sensors == [HAND]
    return np.unique(np.vstack([episode.sensors for episode in dataset.episodes]), axis=0).tolist()


def test_a_bags_joint_state_topic_is_imported_by_name(cli, tmp_path):
    orders = (
        bags.joint_state(["thumb", "index"], [1, 2]),
        bags.joint_state(["index", "thumb"], [2, 1]),
    )
    hand = [(t - 0.001, "/hand", orders[index % 2]) for index, t in enumerate(TIMES)]
    bags.write_bag(tmp_path / "one.mcap", bags.swing_states(TIMES) + hand)
    assert imported_sensors("one.mcap", "--sensors", "hand", cli=cli) == [[2, 1]]


def test_logs_are_joined_by_the_names_of_their_columns(cli, tmp_path):
    logs = {
        "first": dict(zip(COLUMNS, (2, 1))),
        "wider": {"position.a": 9, "position.index": 2, "position.thumb": 1},
        "other": {"position.a": 9, "position.thumb": 1},
    }
    for name, numbers in logs.items():
        hand = [(t - 0.001, channel_of(HAND), bags.floats([*numbers.values()])) for t in TIMES]
        sensors = json.dumps([asdict(Sensor("hand", NUMBERS, tuple(numbers)))])
        bags.write_bag(tmp_path / f"{name}.mcap", bags.swing_states(TIMES) + hand, sensors=sensors)
    assert "no position.index on hand" in cli.refused(
        "import", "first.mcap", "other.mcap", "-o", "x"
    )
    assert imported_sensors("first.mcap", "wider.mcap", cli=cli) == [[2, 1]]
