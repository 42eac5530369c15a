"""Writes small bags for tests, with `rosbags` as an independent serialiser."""

import numpy as np

from bc_policy.data import messages
from bc_policy.data.log import LogWriter

EPOCH = 1_700_000_000 * 10**9
STORE = messages.typestore()
_make = messages.make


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


def trajectory(names, points, stamp=0.0):
    """Each point is a time from start, then positions, and maybe velocities and accelerations."""
    made = []
    for seconds, *arrays in points:
        due = _make("builtin_interfaces/msg/Duration", *divmod(round(seconds * 1e9), 10**9))
        arrays = [np.array(values, dtype=float) for values in [*arrays, (), (), ()][:4]]
        made.append(_make("trajectory_msgs/msg/JointTrajectoryPoint", *arrays, due))
    return _packed(messages.TRAJECTORY, _header(stamp), list(names), made)


def text(content):
    return _packed(messages.STRING, content)


def goal(point, frame="", quaternion=(0.0, 0.0, 0.0, 1.0)):
    position = _make("geometry_msgs/msg/Point", *point)
    orientation = _make("geometry_msgs/msg/Quaternion", *quaternion)
    return _packed(
        messages.POSE, _header(0, frame), _make("geometry_msgs/msg/Pose", position, orientation)
    )


def image(pixels, encoding, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder("<>"[big_endian])).reshape(len(pixels), -1)
    data = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)))
    fields = *pixels.shape[:2], encoding, big_endian, data.shape[1], data.ravel()
    return _packed("sensor_msgs/msg/Image", _header(0, "optical"), *fields)


def compressed(data, format="png"):
    data = np.frombuffer(data, np.uint8)
    return _packed("sensor_msgs/msg/CompressedImage", _header(0), format, data)


def cloud(points, frame=""):
    """As a depth camera's driver lays it out: in two rows, with padding and a colour."""
    fields = [
        _make("sensor_msgs/msg/PointField", name, offset, 7, 1)
        for name, offset in (("rgb", 16), ("x", 0), ("y", 4), ("z", 8))
    ]
    data = np.pad(np.float32(points), ((0, 0), (0, 2)), constant_values=9).view(np.uint8)
    shape = 2, len(points) // 2, fields, False, 20, 10 * len(points)
    return _packed("sensor_msgs/msg/PointCloud2", _header(0, frame), *shape, data.ravel(), False)


def keypoints(points, frame=""):
    turn = _make("geometry_msgs/msg/Quaternion", 0, 0, 0, 1)
    places = [_make("geometry_msgs/msg/Point", *point) for point in points]
    poses = [_make("geometry_msgs/msg/Pose", place, turn) for place in places]
    return _packed(messages.POSE_ARRAY, _header(0, frame), poses)


def fixed_frame(parent, child, shift, quaternion=(0, 0, 0, 1)):
    parts = (
        _make("geometry_msgs/msg/Vector3", *shift),
        _make("geometry_msgs/msg/Quaternion", *quaternion),
    )
    pose = _make("geometry_msgs/msg/Transform", *parts)
    link = _make("geometry_msgs/msg/TransformStamped", _header(0, parent), child, pose)
    return _packed(messages.TRANSFORMS, [link])


def fill(writer, entries, store=STORE, convert=lambda data, kind: data):
    """Write `entries` with one of the writers of `rosbags`."""
    with writer:
        topics = {}
        for seconds, topic, (kind, data) in sorted(entries, key=lambda entry: entry[0]):
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(topics[topic], EPOCH + round(seconds * 1e9), convert(data, kind))


def write_bag(path, entries, times=lambda time: (time, time), **metadata):
    """`entries` holds (seconds, topic, message). The log is synced after every 50.

    `times` gives the times of arrival and of sending to log, from the true time in ns.
    """
    log = LogWriter(path, metadata)
    for index, (seconds, topic, (kind, data)) in enumerate(sorted(entries, key=lambda e: e[0])):
        log.write(topic, kind, data, *times(EPOCH + round(seconds * 1e9)))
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
