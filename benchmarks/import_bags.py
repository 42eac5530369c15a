"""Times `bc_policy import` on 1 kHz joint states, against a plain `rosbags` loop.

Each program runs in a process of its own, start-up included. The plain loop only deserialises, and
keeps nothing; the import also aligns the states and writes the dataset.
"""

import math
from contextlib import closing
from itertools import product

from measuring import COMPARED, compared, python, scratch, table, verb
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from bc_policy.data.log import LogWriter
from bc_policy.data.messages import JOINT_STATE, JointStateEncoder, typestore

TOPIC = "/joint_states"
JOINTS = [f"arm_joint_{number}" for number in range(1, 8)]
PLAIN_LOOP = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader

with AnyReader([Path(sys.argv[1])]) as reader:
    for connection, time, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""


def joint_states(minutes):
    encode = JointStateEncoder(JOINTS)
    for tick in range(round(minutes * 60_000)):
        stamp = 1_700_000_000 * 10**9 + tick * 10**6
        q = [math.sin(tick / 1000 + joint) for joint in range(7)]
        qd = [math.cos(tick / 1000 + joint) for joint in range(7)]
        yield stamp, encode(stamp, q, qd, q)


def write_bag(storage, folder, minutes):
    if storage == "mcap":
        with closing(LogWriter(folder / "bag.mcap", {})) as log:
            for stamp, data in joint_states(minutes):
                log.write(TOPIC, JOINT_STATE, data, stamp, stamp)
        return log.path
    ros1 = storage == "ros1"
    path = folder / ("bag.bag" if ros1 else "bag")
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9) as writer:
        store = get_typestore(Stores.ROS1_NOETIC) if ros1 else typestore()
        topic = writer.add_connection(TOPIC, JOINT_STATE, typestore=store)
        for stamp, data in joint_states(minutes):
            writer.write(topic, stamp, typestore().cdr_to_ros1(data, JOINT_STATE) if ros1 else data)
    return path


def _rows():
    for storage, minutes in product(("mcap", "db3", "ros1"), (2, 20)):
        with scratch() as folder:
            bag = write_bag(storage, folder, minutes)
            ours, theirs = verb("import", bag, "-o", "out"), python("-c", PLAIN_LOOP, bag)
        yield compared(f"{storage}, {minutes} minutes", ours, "A `rosbags` loop", theirs)


def bags():
    return table(COMPARED, _rows())
