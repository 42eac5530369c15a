"""Writes small bags for tests, with `rosbags` as an independent serialiser."""

import numpy as np

from bc_policy.data import messages
from bc_policy.data.log import LogWriter

EPOCH = 1_700_000_000 * 10**9
STORE = messages.typestore()


def _make(name, *values):
    return STORE.types[name](*values)


def _header(seconds, frame=""):
    stamp = _make("builtin_interfaces/msg/Time", *divmod(round(seconds * 1e9), 10**9))
    return _make("std_msgs/msg/Header", stamp, frame)


def _packed(kind, *values, little_endian=True):
    return kind, bytes(STORE.serialize_cdr(_make(kind, *values), kind, little_endian=little_endian))


def joint_state(names, q, qd=(), effort=(), stamp=0.0, frame="", little_endian=True):
    arrays = (np.array(values, dtype=float) for values in (q, qd, effort))
    return _packed(
        messages.JOINT_STATE,
        _header(stamp, frame),
        list(names),
        *arrays,
        little_endian=little_endian,
    )


def floats(values, label=None):
    dims = [_make("std_msgs/msg/MultiArrayDimension", label, len(values), 1)] if label else []
    layout = _make("std_msgs/msg/MultiArrayLayout", dims, 0)
    return _packed(messages.FLOAT_ARRAY, layout, np.array(values, dtype=float))


def text(content):
    return _packed(messages.STRING, content)


def goal(point, frame="", quaternion=(0.0, 0.0, 0.0, 1.0)):
    position = _make("geometry_msgs/msg/Point", *point)
    orientation = _make("geometry_msgs/msg/Quaternion", *quaternion)
    return _packed(
        messages.POSE, _header(0, frame), _make("geometry_msgs/msg/Pose", position, orientation)
    )


def write_bag(path, entries, **metadata):
    """`entries` holds (seconds, topic, message). The log is synced after every 50."""
    log = LogWriter(path, metadata)
    for index, (seconds, topic, (kind, data)) in enumerate(sorted(entries, key=lambda e: e[0])):
        time = EPOCH + round(seconds * 1e9)
        log.write(topic, kind, data, time, time)
        if index % 50 == 49:
            log.sync()
    log.close()
    return path


def swing(seconds):
    """Positions and velocities of two joints that move differently."""
    rates = np.array([1.0, 2.5])
    return np.sin(rates * seconds), rates * np.cos(rates * seconds)


def swing_states(times, names=("a", "b"), topic="/joint_states"):
    return [(t, topic, joint_state(names, *swing(t), stamp=100 + t)) for t in times]
