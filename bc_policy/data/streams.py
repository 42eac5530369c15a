"""The messages of a recording, gathered by topic into arrays. Times are those of arrival, in ns.

Messages come in batches of one length, as the rows of a matrix of bytes, and are decoded a batch
at a time.
"""

import weakref
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from bc_policy.data import messages
from bc_policy.data.arrivals import unbunched
from bc_policy.data.camera_messages import CAMERA_TYPES, frame_of
from bc_policy.data.footage import Reel
from bc_policy.data.messages import JointLayout, JointLayouts, TrajectoryLayout
from bc_policy.data.trajectories import Points
from bc_policy.errors import InputError

MAX_MESSAGES = 30_000_000  # on one topic
DOUBLE_PRECISION_ROWS = 1_000_000  # longer recordings are read as float32, to halve their size
CHANNELS = "/bc_policy/sensors/"  # the recorder's own
TOPIC_PREFIX, STOPPED = "topic_prefix", "stopped"  # keys of a recorder's metadata

_ALWAYS_READ = (
    messages.JOINT_STATE,
    messages.FLOAT_ARRAY,
    messages.TRAJECTORY,
    messages.POSE,
    messages.STRING,
)
# Types that are not suggested as sensors, by how their names start.
_PLUMBING = ("rcl_interfaces/", "rosgraph_msgs/", "rosbag2_", "tf2_msgs/", "diagnostic_msgs/")
_SPOOL_BYTES = 16 * 2**20  # a topic's numbers move to a temporary file beyond this
_FIELDS = ("position", "velocity")


class Batch(NamedTuple):
    topic: str
    message_type: str
    times: np.ndarray
    places: np.ndarray  # among all messages, in the order in which they were written
    rows: np.ndarray
    ros1: bool = False
    published: np.ndarray | None = None  # on the publisher's clock

    def part(self, chosen: np.ndarray) -> "Batch":
        """Return the messages that a mask chooses."""
        published = None if self.published is None else self.published[chosen]
        times, places, rows = self.times[chosen], self.places[chosen], self.rows[chosen]
        return self._replace(times=times, places=places, rows=rows, published=published)

    def later(self, shifts: np.ndarray) -> "Batch":
        """Return the same messages, with each one's times moved on by its shift in ns."""
        sent = self.published
        published = None if sent is None else np.where(sent == 0, 0, sent + shifts)
        return self._replace(times=self.times + shifts, published=published)

    def sent(self, otherwise: np.ndarray) -> np.ndarray:
        """Return the times of sending in ns, or `otherwise` where the bag has none of its own."""
        if self.published is None:
            return otherwise
        return np.where(
            (self.published == self.times) | (self.published == 0), otherwise, self.published
        )


def full_name(topic: str) -> str:
    return f"/{topic.lstrip('/')}"


def _precision(rows: int) -> type:
    return np.float64 if rows <= DOUBLE_PRECISION_ROWS else np.float32


def _by_time(times: np.ndarray, *tables: np.ndarray) -> tuple[np.ndarray, ...]:
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        for table in (times, *tables):
            for column in table.reshape(len(times), -1).T:
                column[:] = column[order]
    return times, *tables


def _by_layout(
    batch: Batch, layout_of: Callable[[bytes, bool], Any]
) -> Iterator[tuple[Any, Batch]]:
    """Divide a batch into those whose messages have their numbers in the same places."""
    while len(batch.rows):
        layout = layout_of(batch.rows[0].tobytes(), batch.ros1)
        fixed = batch.rows.take(layout.fixed, axis=1)
        same = (fixed == fixed[0]).all(axis=1)
        yield layout, batch if same.all() else batch.part(same)
        batch = batch.part(~same)


def _stamps(rows: np.ndarray, order: str, start: int = 4) -> np.ndarray:
    """The time that lies at `start` in each message, which is by default its stamp, in ns."""
    seconds, nanoseconds = rows[:, start : start + 8].copy().view(f"{order}i4").astype(np.int64).T
    return seconds * 10**9 + nanoseconds


class _Spool:
    """Tables of numbers whose rows are messages, which are kept out of memory when large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[Any, int, int, int]] = []
        self.counts: dict[Any, int] = {}

    def add(self, key: Any, times: np.ndarray, sent: np.ndarray, table: np.ndarray) -> None:
        self._blocks.append((key, self._file.seek(0, 2), len(table), table.shape[1]))
        self._file.write(np.array((times, sent), np.int64).tobytes())
        self._file.write(table.astype(float, copy=False).tobytes())
        self.counts[key] = self.counts.get(key, 0) + len(times)
        if self.counts[key] > MAX_MESSAGES:
            raise InputError(f"A topic has more than {MAX_MESSAGES} messages, which is the limit.")

    def times(self, keys: list[Any]) -> np.ndarray:
        """The time of arrival of each row of the blocks with these keys."""
        count = sum(self.counts[key] for key in keys)
        logged, sent = np.empty(count, np.int64), np.empty(count, np.int64)
        for _, rows, offset, _ in self._places(keys):
            self._file.seek(offset)
            both = np.frombuffer(self._file.read(16 * (rows.stop - rows.start)), np.int64)
            logged[rows], sent[rows] = both.reshape(2, -1)
        return unbunched(logged, sent)

    def blocks(self, keys: list[Any]) -> Iterator[tuple[Any, slice, np.ndarray]]:
        """Each block with one of these keys: its key, its place among them, and its table."""
        for key, rows, offset, width in self._places(keys):
            count = rows.stop - rows.start
            self._file.seek(offset + 16 * count)
            yield key, rows, np.frombuffer(self._file.read(8 * count * width)).reshape(count, width)

    def _places(self, keys: list[Any]) -> Iterator[tuple[Any, slice, int, int]]:
        start, wanted = 0, set(keys)
        for key, offset, rows, width in self._blocks:
            if key in wanted:
                yield key, slice(start, start + rows), offset, width
                start += rows


class JointStream:
    """A `JointState` topic. `scale` gives the factor that turns a joint's numbers into SI."""

    def __init__(self) -> None:
        self._layouts = JointLayouts()
        self._spool = _Spool()
        self.scale: Callable[[str], float] = lambda joint: 1.0

    def add(self, batch: Batch) -> None:
        for layout, alike in _by_layout(batch, self._layouts.of):
            rows = alike.rows
            stamps = _stamps(rows, layout.order)
            numbers = np.hstack([rows[:, layout.spans[name]] for name in _FIELDS])
            table = np.column_stack((stamps * 1e-9, numbers.view(f"{layout.order}f8")))
            self._spool.add(layout, alike.times, alike.sent(stamps), table)

    def rename(self, new_names: dict[str, str]) -> None:
        for layout in self._spool.counts:
            layout.names = [new_names.get(name, name) for name in layout.names]
            for name, places in layout.columns.items():
                layout.columns[name] = dict(zip(layout.names, places.values()))

    @property
    def names(self) -> list[str]:
        """Every joint, in order of appearance."""
        return list(dict.fromkeys(name for layout in self._spool.counts for name in layout.names))

    def _naming(self, joint: str) -> list[JointLayout]:
        return [layout for layout in self._spool.counts if joint in layout.names]

    def groups(self, joints: list[str]) -> list[list[str]]:
        """Divide joints into those that always come in the same messages."""
        found: dict[tuple[JointLayout, ...], list[str]] = {}
        for joint in joints:
            found.setdefault(tuple(self._naming(joint)), []).append(joint)
        return list(found.values())

    def arrivals(self, joint: str) -> np.ndarray:
        """Return the times of one joint's messages, in order."""
        return np.sort(self._spool.times(self._naming(joint)))

    def read(self, joints: list[str]) -> tuple[np.ndarray, ...]:
        """Times, header stamps in s, positions and velocities of the first joint's messages."""
        layouts = self._naming(joints[0])
        times = self._spool.times(layouts)
        count, stamps = len(times), np.empty(len(times))
        tables: list[np.ndarray] = [
            np.empty((count, len(joints)), _precision(count)) for _ in _FIELDS
        ]
        scales = np.array([self.scale(joint) for joint in joints])
        for layout, rows, block in self._spool.blocks(layouts):
            stamps[rows] = block[:, 0]
            for name, table in zip(_FIELDS, tables):
                # A block has one column for the stamp, where the layout counts two.
                places = np.array([layout.columns[name].get(joint, 1) - 1 for joint in joints])
                table[rows] = block.take(places, axis=1) * np.where(places, scales, np.nan)
        return _by_time(times, stamps, *tables)

    def series(self, joint: str, field: str) -> tuple[np.ndarray, np.ndarray]:
        """One joint's times, and its positions or its velocities."""
        times, _, *tables = self.read([joint])
        return times, tables[_FIELDS.index(field)][:, 0]

    def frame_ids(self, joint: str) -> tuple[np.ndarray, ...]:
        """The times of one joint's messages, and their frame ids."""
        times = self._spool.times(self._naming(joint))
        frames = np.empty(len(times), dtype=object)
        for layout, rows, _ in self._spool.blocks(self._naming(joint)):
            frames[rows] = layout.frame_id
        return _by_time(times, frames)


class ArrayStream:
    """A `Float64MultiArray` topic. `scale` is the factor that turns its numbers into SI."""

    def __init__(self) -> None:
        self._spool = _Spool()
        self.scale = 1.0

    def add(self, batch: Batch) -> None:
        def numbers(row: np.ndarray) -> np.ndarray:
            return messages.decode(row.tobytes(), batch.message_type, batch.ros1).data

        rows, width = batch.rows, len(numbers(batch.rows[0]))
        head = 12 if batch.ros1 else 20  # the bytes before the numbers, where the layout is empty
        plain = rows.shape[1] == head + 8 * width and (batch.ros1 or rows[0, 1] == 1)
        sent = batch.sent(batch.times)
        if plain and (rows[:, :head][:, :16] == rows[0, :head][:16]).all():
            self._spool.add(width, batch.times, sent, rows[:, head:].copy().view("<f8"))
            return
        for time, left, values in zip(batch.times[:, None], sent[:, None], map(numbers, rows)):
            self._spool.add(len(values), time, left, values[None])

    @property
    def width(self) -> int:
        """The usual number of values in a message."""
        return max(self._spool.counts, key=self._spool.counts.__getitem__)

    def series(self) -> tuple[np.ndarray, ...]:
        """Times and rows of the messages of the usual length."""
        width = self.width
        times = self._spool.times([width])
        table: np.ndarray = np.empty((len(times), width), _precision(len(times)))
        for _, rows, block in self._spool.blocks([width]):
            table[rows] = block * self.scale
        return _by_time(times, table)


class TrajectoryStream:
    """A `JointTrajectory` topic. `scale` gives the factor that turns a joint's numbers into SI."""

    def __init__(self) -> None:
        self._spool = _Spool()  # by joint names; a row is a stamp, then each point's numbers
        self._new_names: dict[str, str] = {}
        self.scale: Callable[[str], float] = lambda joint: 1.0

    def add(self, batch: Batch) -> None:
        for layout, alike in _by_layout(batch, TrajectoryLayout):
            if not (layout.names and layout.durations):
                continue
            rows, width = alike.rows, len(layout.names)
            columns = [_stamps(rows, layout.order) * 1e-9]
            for duration, arrays in zip(layout.durations, layout.arrays):
                columns.append(_stamps(rows, layout.order, duration) * 1e-9)
                columns += [
                    np.full((len(rows), width), np.nan)
                    if start is None
                    else rows[:, start : start + 8 * width].copy().view(f"{layout.order}f8")
                    for start in arrays
                ]
            names = tuple(layout.names)
            self._spool.add(names, alike.times, alike.sent(alike.times), np.column_stack(columns))

    def rename(self, new_names: dict[str, str]) -> None:
        self._new_names = new_names

    def _renamed(self, names: tuple[str, ...]) -> list[str]:
        return [self._new_names.get(name, name) for name in names]

    @property
    def names(self) -> list[str]:
        """Every joint, in order of appearance."""
        return list(dict.fromkeys(n for key in self._spool.counts for n in self._renamed(key)))

    def points(self, joint: str) -> Points:
        """Return the points of one of `names`, with the arrivals in ns."""
        keys = list(self._spool.counts)
        came = self._spool.times(keys)
        stamps, counts, tables = np.zeros(len(came)), np.zeros(len(came), int), []
        for key, rows, block in self._spool.blocks(keys):
            if joint in (names := self._renamed(key)):
                points = block[:, 1:].reshape(-1, 1 + 3 * len(names))
                stamps[rows], counts[rows] = block[:, 0], len(points) // len(block)
                own = points[:, 1 + names.index(joint) :: len(names)] * self.scale(joint)
                tables.append(np.column_stack((points[:, 0], own)))
        order = np.argsort(came, kind="stable")
        table = np.vstack(tables)[np.argsort(np.repeat(np.argsort(order), counts), kind="stable")]
        named, others = order[counts[order] > 0], order[counts[order] == 0]
        return Points(came[named], stamps[named], counts[named], table, came[others])


class CameraStream:
    """An image or cloud topic. Its frames are reduced as they come, and kept on disk."""

    def __init__(self, first: Any) -> None:
        self.reel = Reel(frame_of(first)[0])
        self.times: list[int] = []
        self.frame_ids: list[str] = []

    def add(self, time: int, message: Any) -> None:
        kind, frame = frame_of(message)
        if kind != self.reel.kind:
            raise InputError(f"A camera's topic has both {self.reel.kind} and {kind} frames.")
        self.reel.add(frame)
        self.times.append(time)
        self.frame_ids.append(message.header.frame_id)


class MessageStream:
    """A sensor's topic of any type. Its messages are decoded when they are asked for."""

    def __init__(self, message_type: str, definition: str) -> None:
        self.message_type, self._definition = message_type, definition
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)

    def __len__(self) -> int:
        return sum(len(batch.times) for batch in self._batches)

    def read(self, step: int = 1) -> Iterator[tuple[int, Any]]:
        """Yield every `step`th message with its time, in order of time."""
        times = np.concatenate([batch.times for batch in self._batches])
        starts = np.cumsum([0, *(len(batch.times) for batch in self._batches)])
        order = np.argsort(times, kind="stable")[::step]
        for index, owner in zip(order, np.searchsorted(starts, order, side="right") - 1):
            batch = self._batches[owner]
            data = batch.rows[index - starts[owner]].tobytes()
            message = messages.decode(data, self.message_type, batch.ros1, self._definition)
            yield int(times[index]), message


@dataclass
class Recording:
    """What a bag holds that a demonstration can be made of.

    Any topic can be a sensor, and is read as one if it is `wanted`. Likely ones are `offered`.
    `setbacks` has the time of the first joint state after each time that the clock was set back.
    `fixed_frames` has each child's pose in its parent, as a 4×4 matrix.
    """

    name: str
    wanted: Collection[str] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    joint_states: dict[str, JointStream] = field(default_factory=dict)
    commands: dict[str, ArrayStream] = field(default_factory=dict)
    trajectories: dict[str, TrajectoryStream] = field(default_factory=dict)
    goals: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    sensors: dict[str, MessageStream] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    cameras: dict[str, CameraStream] = field(default_factory=dict)
    fixed_frames: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    offered: set[str] = field(default_factory=set)
    topics: set[str] = field(default_factory=set)
    urdf: str = ""
    cut_short: bool = False
    end: int = 0  # the time of the last message, or at which the recorder was stopped
    messages_read: int = 0
    setbacks: list[int] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def note(self, topic: str, message_type: str, definition: str = "") -> tuple[str, str]:
        """Note a topic. Returns its live name and its type; or no type, if it is of no use."""
        topic = topic.removeprefix(self.metadata.get(TOPIC_PREFIX, ""))
        self.topics.add(topic)
        read = message_type in _ALWAYS_READ or topic.startswith(CHANNELS)
        if message_type == messages.POSE or (
            message_type
            and message_type not in _ALWAYS_READ
            and not message_type.startswith(_PLUMBING)
        ):
            self.offered.add(topic)
        if message_type == messages.TRANSFORMS:
            read = bool(self.wanted) and topic.endswith("/tf_static")
        if full_name(topic) in self.wanted:
            read, self.definitions[message_type] = True, definition
        return topic, message_type if read else ""

    def add(self, batch: Batch) -> None:
        topic, message_type = batch.topic, batch.message_type
        self.end = max(self.end, int(batch.times.max()))
        if is_sensor := full_name(topic) in self.wanted and message_type not in CAMERA_TYPES:
            fresh = MessageStream(message_type, self.definitions[message_type])
            self.sensors.setdefault(full_name(topic), fresh).add(batch)
        decoded = (messages.decode(row.tobytes(), message_type, batch.ros1) for row in batch.rows)
        if message_type == messages.JOINT_STATE:
            if topic not in self.joint_states:
                self.joint_states[topic] = JointStream()
            self.joint_states[topic].add(batch)
        elif message_type == messages.FLOAT_ARRAY:
            if topic not in self.commands:
                self.commands[topic] = ArrayStream()
            self.commands[topic].add(batch)
        elif message_type == messages.TRAJECTORY:
            if topic not in self.trajectories:
                self.trajectories[topic] = TrajectoryStream()
            self.trajectories[topic].add(batch)
        elif message_type in CAMERA_TYPES:
            for time, message in zip(batch.times.tolist(), decoded):
                if topic not in self.cameras:
                    self.cameras[topic] = CameraStream(message)
                self.cameras[topic].add(time, message)
        elif message_type == messages.TRANSFORMS and not is_sensor:
            self.fixed_frames |= dict(_fixed(link) for sent in decoded for link in sent.transforms)
        elif message_type == messages.POSE and self.plays(topic, "goal") and not is_sensor:
            self.goals.setdefault(topic, []).extend(zip(batch.times.tolist(), decoded))
        elif message_type == messages.STRING and self.plays(topic, "robot_description"):
            self.urdf = list(decoded)[-1].data

    def setting(self, key: str, parse: Callable[[str], Any], default: Any = None) -> Any:
        """Return a value of the recorder's metadata as `parse` reads it, or else `default`."""
        try:
            return parse(self.metadata[key]) if key in self.metadata else default
        except ValueError as error:
            raise InputError(f"{self.name} has damaged metadata for {key}: {error}") from error

    def plays(self, topic: str, role: str) -> bool:
        """Whether a topic has a role: by the recorder's word if it gave one, else by its name."""
        if role in self.metadata:
            return topic == self.metadata[role]
        return f"/{topic}".endswith(f"/{role}")


def _fixed(link: Any) -> tuple[tuple[str, str], np.ndarray]:
    from bc_policy.control.goals import quaternion_matrix

    pose, shift, turn = np.eye(4), link.transform.translation, link.transform.rotation
    pose[:3, :3] = quaternion_matrix(np.array((turn.x, turn.y, turn.z, turn.w)))
    pose[:3, 3] = shift.x, shift.y, shift.z
    return (link.header.frame_id.lstrip("/"), link.child_frame_id.lstrip("/")), pose
