"""ROS messages as serialised bytes (CDR), without ROS.

`JointState` and `Float64MultiArray` travel at the loop's rate, so they are packed and unpacked
here with one `struct` call each. All other types go through `rosbags`.
"""

import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from bc_policy.errors import InputError

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
POSE = "geometry_msgs/msg/PoseStamped"
POSE_ARRAY = "geometry_msgs/msg/PoseArray"
POSE_TYPES = (POSE, POSE_ARRAY)
TRANSFORMS = "tf2_msgs/msg/TFMessage"
STRING = "std_msgs/msg/String"

ACTION_TOPIC = "executor_node/action"

MAX_JOINTS = 1000
_MAX_LAYOUTS = 64
_LITTLE_ENDIAN = b"\x00\x01\x00\x00"


@cache
def typestore() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


def make(message_type: str, *fields: object) -> Any:
    return typestore().types[message_type](*fields)


def header(time_ns: int) -> Any:
    """With no frame, which means the root link."""
    stamp = make("builtin_interfaces/msg/Time", *divmod(time_ns, 10**9))
    return make("std_msgs/msg/Header", stamp, "")


def encode(message: Any) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def decode(data: bytes, message_type: str, ros1: bool = False, definition: str = "") -> Any:
    """Deserialise a message of any standard type, or of the type that a .msg text defines."""
    from rosbags.serde import SerdeError

    store = store_of(message_type, definition)
    try:
        if ros1 and store is not typestore():
            return store.deserialize_ros1(data, message_type)
        cdr = store.ros1_to_cdr(data, message_type) if ros1 else data
        return store.deserialize_cdr(cdr, message_type)
    except (SerdeError, struct.error, ValueError, LookupError, AssertionError) as error:
        raise InputError(f"A {message_type} message is damaged.") from error


@lru_cache(maxsize=64)
def store_of(message_type: str, definition: str) -> Any:
    """Return the `rosbags` type store that knows a type, whose .msg text may be empty."""
    if message_type in typestore().types:
        return typestore()
    from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

    try:
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg(definition, message_type) if definition else {})
        store.get_msgdef(message_type)
    except (TypesysError, KeyError, SyntaxError, RecursionError) as error:
        raise InputError(
            f"{message_type} is no standard type, and the bag has no usable definition of it. "
            "Record it with ROS 2 Iron or later, or publish it as a standard type."
        ) from error
    return store


class JointLayout:
    """Where the numbers lie in all `JointState` messages with the same names and lengths.

    `values.unpack_from(data)` gives seconds, nanoseconds, then positions, velocities and efforts.
    `columns[field]` maps each joint to its place there, and is empty for a field that was not sent.
    `spans[field]` are that field's bytes, and `fixed` the places of the bytes that never differ.
    ROS 1 lays the message out alike, but with no padding and no end to its strings.
    """

    def __init__(self, data: bytes, ros1: bool = False) -> None:
        self.order = order = "<" if ros1 or data[1] & 1 else ">"
        shape, values = f"{order}12x" if ros1 else f"{order}xB10x", f"{order}4xiI"
        offset = 12
        self.fixed = [] if ros1 else [1]

        def count() -> int:
            nonlocal offset, shape, values
            padding = 0 if ros1 else -offset % 4  # holds anything, so it is never compared
            (number,) = struct.unpack_from(f"{order}I", data, offset + padding)
            offset += padding + 4
            self.fixed += range(offset - 4, offset)
            shape, values = f"{shape}{padding}xI", f"{values}{padding + 4}x"
            return number

        def text() -> str:
            nonlocal offset, shape, values
            size = count()
            if (offset := offset + size) > len(data):
                raise ValueError("a name runs past its end")
            self.fixed += range(offset - size, offset)
            shape, values = f"{shape}{size}s", f"{values}{size}x"
            return data[offset - size : offset - (not ros1)].decode()

        self.frame_id = text()
        if (joints := count()) > MAX_JOINTS:
            raise ValueError(f"it names more than {MAX_JOINTS} joints")
        self.names = [text() for _ in range(joints)]
        self.columns: dict[str, dict[str, int]] = {}
        self.spans: dict[str, slice] = {}
        self.width = 2
        for field in ("position", "velocity", "effort"):
            size = count()
            padding = (4 - offset) % 8 if size and not ros1 else 0
            if (offset := offset + padding + 8 * size) > len(data):
                raise ValueError(f"its {field} runs past its end")
            self.spans[field] = slice(offset - 8 * size, offset)
            shape, values = f"{shape}{padding + 8 * size}x", f"{values}{padding}x{size}d"
            self.columns[field] = dict(zip(self.names, range(self.width, self.width + size)))
            self.width += size
        self.shape, self.values = struct.Struct(shape), struct.Struct(values)
        self.expected = self.shape.unpack_from(data)


class JointLayouts:
    """The layouts seen on one topic, where an arm and a gripper may each have their own."""

    def __init__(self) -> None:
        self._known: list[tuple[int, JointLayout]] = []

    def of(self, data: bytes, ros1: bool = False) -> JointLayout:
        size = len(data)
        for known_size, layout in self._known:
            if size == known_size and layout.shape.unpack_from(data) == layout.expected:
                return layout
        try:
            layout = JointLayout(data, ros1)
        except (struct.error, ValueError, IndexError) as error:
            raise InputError(f"A JointState message is damaged: {error}.") from error
        self._known = [(size, layout), *self._known[: _MAX_LAYOUTS - 1]]
        return layout


class TrajectoryLayout:
    """Where the numbers lie in all `JointTrajectory` messages with the same names and lengths.

    For each point, `durations` has the offset of its time from start, and `arrays` those of its
    positions, velocities and accelerations: None for any that does not have a value a joint.
    `fixed` are the places of the bytes that never differ.
    """

    def __init__(self, data: bytes, ros1: bool = False) -> None:
        self._data, self._ros1, self._offset = data, ros1, 12
        self.fixed = [] if ros1 else [1]
        self.durations: list[int] = []
        self.arrays: list[list[int | None]] = []
        try:
            self.order = "<" if ros1 or data[1] & 1 else ">"
            self._text()
            self.names = [self._text() for _ in range(self._count())]
            for _ in range(self._count()):
                self.arrays.append([self._array() for _ in range(4)][:3])
                self.durations.append(self._skip(8, 4))
        except (ValueError, IndexError) as error:
            raise InputError(f"A JointTrajectory message is damaged: {error}.") from error

    def _skip(self, size: int, alignment: int = 1) -> int:
        """Pass over a field, and return where it starts."""
        start = self._offset + (0 if self._ros1 else (4 - self._offset) % alignment)
        self._offset = start + size
        if self._offset > len(self._data):
            raise ValueError("it runs past its end")
        return start

    def _count(self) -> int:
        start = self._skip(4, 4)
        self.fixed += range(start, self._offset)
        return struct.unpack_from(f"{self.order}I", self._data, start)[0]

    def _text(self) -> str:
        start = self._skip(self._count())
        self.fixed += range(start, self._offset)
        return self._data[start : self._offset].rstrip(b"\0").decode()

    def _array(self) -> int | None:
        size = self._count()
        start = self._skip(8 * size, 8 if size else 1)
        return start if size == len(self.names) else None


def _with_text(body: bytes, text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return body + bytes(-len(body) % 4) + struct.pack("<I", len(encoded)) + encoded


class JointStateEncoder:
    """Packs `JointState` messages for fixed joints, with all three fields filled."""

    def __init__(self, names: Sequence[str], frame_id: str = "") -> None:
        body = _with_text(b"", frame_id)
        body += bytes(-len(body) % 4) + struct.pack("<I", len(names))
        for name in names:
            body = _with_text(body, name)
        body += bytes(-len(body) % 4) + struct.pack("<I", len(names))
        self._middle, self._count = body + bytes(-len(body) % 8), len(names)
        numbers = f"{len(names)}d"
        self._struct = struct.Struct(f"<4siI{len(self._middle)}s{numbers}" + f"I4x{numbers}" * 2)

    def __call__(
        self,
        stamp_ns: int,
        position: Sequence[float],
        velocity: Sequence[float],
        effort: Sequence[float],
    ) -> bytes:
        head = (_LITTLE_ENDIAN, *divmod(stamp_ns, 10**9), self._middle)
        return self._struct.pack(*head, *position, self._count, *velocity, self._count, *effort)


def encode_floats(values: Sequence[float]) -> bytes:
    """A `Float64MultiArray` with an empty layout."""
    return struct.pack(f"<4s8xI4x{len(values)}d", _LITTLE_ENDIAN, len(values), *values)


def decode_floats(data: bytes) -> Sequence[float]:
    """The numbers in a `Float64MultiArray`."""
    count = int.from_bytes(data[12:16], "little")
    if data[:2] == _LITTLE_ENDIAN[:2] and data[4:8] == bytes(4) and len(data) >= 20 + 8 * count:
        return struct.unpack_from(f"<{count}d", data, 20)
    return decode(data, FLOAT_ARRAY).data.tolist()
