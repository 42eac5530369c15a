"""Times `bc_policy import` on 1 kHz joint states, against a plain `rosbags` loop.

Usage: python benchmarks/import_bags.py [--minutes 6 60] [--storage mcap db3 ros1]

Each program runs in a process of its own, start-up included. The plain loop only deserialises, and
keeps nothing; the import also aligns the states and writes the dataset.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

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


def measure(*arguments):
    """Wall seconds, CPU seconds and peak megabytes of a Python process."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 976.6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[6, 60])
    storages = ["mcap", "db3", "ros1"]
    parser.add_argument("--storage", nargs="+", choices=storages, default=storages)
    arguments = parser.parse_args()
    print("| Storage | Minutes | Import, s (CPU) | Peak MB | Plain loop, s (CPU) | Faster by |")
    print("| --- " * 6 + "|")
    for storage in arguments.storage:
        for minutes in arguments.minutes:
            # A child's peak memory starts from its parent's, so the bag is written elsewhere.
            with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
                bag = pool.submit(write_bag, storage, Path(scratch), minutes).result()
                wall, cpu, peak = measure("-m", "bc_policy", "import", bag, "-o", f"{scratch}/out")
                plain_wall, plain_cpu, _ = measure("-c", PLAIN_LOOP, bag)
            print(
                f"| {storage} | {minutes:g} | {wall:.1f} ({cpu:.1f}) | {peak:.0f} "
                f"| {plain_wall:.1f} ({plain_cpu:.1f}) | {plain_wall / wall:.1f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
