"""Aligns a recording's sensors and cameras with its joint states.

A recorder's log has a channel for each, which is already in the root frame. In any other bag, they
are the topics that the user names, and are placed by the URDF and by `/tf_static`. Messages become
numbers by the same code as in the recorder.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.sensors import (
    CAMERA_KINDS,
    CLOUD,
    MAX_COLUMNS,
    NUMBERS,
    Sensor,
)
from bc_policy.control.setting import NOTHING
from bc_policy.data.camera_messages import placed_cloud
from bc_policy.data.episode import newest_rows
from bc_policy.data.footage import Footage, Reel
from bc_policy.data.manifest import parse_json, sensors_from
from bc_policy.data.messages import POSE_TYPES
from bc_policy.data.number_columns import NumberColumns
from bc_policy.data.streams import CHANNELS, CameraStream, MessageStream, Recording, full_name
from bc_policy.errors import InputError, listing

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_Place = Callable[[str, int], tuple[np.ndarray, np.ndarray]]  # a frame's pose at a time


def channel_of(sensor: Sensor) -> str:
    return CHANNELS + sensor.topic.lstrip("/")


def recorded_sensors(recording: Recording, topics: Sequence[str] = ()) -> list[Sensor]:
    """Those on these topics; or with none, those that the recorder chose."""
    if topics:
        return [_sensor_on(recording, topic) for topic in dict.fromkeys(topics)]
    return recording.setting("sensors", lambda text: sensors_from(parse_json(text)), [])


def _sensor_on(recording: Recording, topic: str) -> Sensor:
    from bc_policy.data.poses import placed_poses

    full = full_name(topic)
    for sensor in recorded_sensors(recording):
        if sensor.kind == NUMBERS and full_name(sensor.topic) == full:
            return sensor
    if camera := recording.cameras.get(full):
        return Sensor(topic, camera.reel.kind)
    stream = recording.sensors.get(full)
    if stream and stream.message_type in POSE_TYPES:
        some = stream.read(max(len(stream) // 100, 1))
        found = Counter(placed_poses(topic, pose, np.eye(3), np.zeros(3))[0] for _, pose in some)
        sensor = found.most_common(1)[0][0]
    elif stream:
        sensor = Sensor(topic, NUMBERS, _columns_on(stream))
    elif full in recording.topics:
        raise InputError(f"{recording.name} has no readable messages on {topic}.")
    else:
        choices = {*recording.offered, *recording.commands}
        if len(recording.joint_states) > 1:  # or else it is the arm's own
            choices.update(recording.joint_states)
        raise InputError(
            f"Unknown sensor in {recording.name}: {topic!r}. "
            f"Choose from: {listing(sorted(choices))}."
        )
    if not 0 < len(sensor.columns) <= MAX_COLUMNS:
        raise InputError(
            f"A sensor has 1 to {MAX_COLUMNS} numbers, and a message on {topic} has "
            f"{'more' if sensor.columns else 'none'}."
        )
    return sensor


def sensed(
    recording: Recording,
    sensors: list[Sensor],
    robot: "Robot | None",
    arrival: np.ndarray,
    time: np.ndarray,
    q: np.ndarray,
) -> tuple[np.ndarray, dict[str, Footage]]:
    """The newest numbers at each of the arm's states, or NaN where they are stale; and the frames.

    `arrival` is on the recording's clock, and `time` on the episode's.
    """
    tables, footage = [np.empty((len(arrival), 0))], {}
    place = _placer(recording, robot, arrival, q)
    for sensor in sensors:
        own, topic = channel_of(sensor), full_name(sensor.topic)
        if sensor.kind in CAMERA_KINDS:
            stream = recording.cameras.get(own) or recording.cameras.get(topic)
            if stream is None or stream.reel.kind != sensor.kind:
                raise InputError(f"{recording.name} has no {sensor.kind} frames of {sensor.topic}.")
            footage[sensor.topic] = _footage(stream, place, arrival, time)
            continue
        messages = recording.sensors.get(topic)
        times: np.ndarray = NOTHING
        rows: np.ndarray = NOTHING
        if numbers := recording.commands.get(own):
            times, rows = _logged(recording, sensor, *numbers.series())
        elif messages and messages.message_type in POSE_TYPES:
            times, rows = _poses(messages, sensor, place)
        elif messages:
            times, rows = _numbers(recording, messages, sensor)
        if not len(times) or rows.shape[1] != len(sensor.columns):
            raise InputError(f"{recording.name} has no readings of the sensor {sensor.topic}.")
        newest, fresh = newest_rows(times, arrival)
        tables.append(np.where(fresh[:, None], rows[newest], np.nan))
    return np.hstack(tables), footage


def _check_carried(recording: Recording, sensor: Sensor, carried: Sequence[str]) -> None:
    if absent := [column for column in sensor.columns if column not in carried]:
        raise InputError(
            f"{recording.name} has no {listing(absent, 8)} on {sensor.topic}, which only has "
            f"{listing(carried, 8)}."
        )


def _logged(
    recording: Recording, sensor: Sensor, times: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A sensor's columns, by name, from a log whose recorder may have chosen others."""
    for logged in recorded_sensors(recording):
        if channel_of(logged) == channel_of(sensor) and len(logged.columns) == rows.shape[1]:
            _check_carried(recording, sensor, logged.columns)
            return times, rows[:, [logged.columns.index(column) for column in sensor.columns]]
    return times, rows


def _columns_on(stream: MessageStream) -> tuple[str, ...]:
    """The columns that the recorder would choose, had it listened from the first message."""
    columns = NumberColumns()
    for came, message in stream.read():
        columns.add(message)
        if numbers := columns.reading(came * 1e-9):
            return tuple(numbers)
    return tuple(columns.reading(math.inf) or ())


def _numbers(
    recording: Recording, stream: MessageStream, sensor: Sensor
) -> tuple[np.ndarray, np.ndarray]:
    """A message with other columns than the sensor's is no reading."""
    columns, count = NumberColumns(sensor.columns), 0
    times, rows = np.empty(len(stream), np.int64), np.empty((len(stream), len(sensor.columns)))
    for came, message in stream.read():
        columns.add(message)
        if (numbers := columns.reading(came * 1e-9)) and tuple(numbers) == sensor.columns:
            times[count], rows[count] = came, list(numbers.values())
            count += 1
    if columns.absent:
        _check_carried(recording, sensor, list(columns.carried))
    return times[:count], rows[:count]


def _footage(stream: CameraStream, place: _Place, arrival: np.ndarray, time: np.ndarray) -> Footage:
    order = np.argsort(came := np.array(stream.times), kind="stable")
    outside = came[order] - came[order].clip(arrival[0], arrival[-1])
    footage = stream.reel.footage(np.interp(came[order], arrival, time) + outside * 1e-9)
    placed = footage.kind != CLOUD or not any(stream.frame_ids)
    if placed and (np.diff(came) >= 0).all():
        return footage
    reel = Reel(footage.kind)
    for row in order.tolist():
        frame = footage.read(row)[0]
        reel.add(frame if placed else placed_cloud(frame, *place(stream.frame_ids[row], came[row])))
    return reel.footage(footage.time)


def _poses(stream: MessageStream, sensor: Sensor, place: _Place) -> tuple[np.ndarray, np.ndarray]:
    """A message with another number of keypoints than usual is no reading."""
    from bc_policy.data.poses import placed_poses

    times, rows = np.empty(len(stream), np.int64), np.empty((len(stream), len(sensor.columns)))
    for row, (came, message) in enumerate(stream.read()):
        found, values = placed_poses(sensor.topic, message, *place(message.header.frame_id, came))
        times[row], rows[row] = came, values if found == sensor else np.nan
    return times, rows


def _placer(
    recording: Recording, robot: "Robot | None", arrival: np.ndarray, q: np.ndarray
) -> _Place:
    @lru_cache(maxsize=64)
    def on_arm(frame: str) -> tuple[str, np.ndarray]:
        """The link that a frame is fixed to, and its pose on that link as a 4×4 matrix."""
        from bc_policy.data.transforms import find_route, lineage

        if robot is None:
            raise InputError(f"Placing the frame {frame!r} needs the arm. Add --urdf FILE.")
        parents = {child: parent for parent, child in recording.fixed_frames}
        poses = {child: pose for (_, child), pose in recording.fixed_frames.items()}
        if route := find_route(frame, ["", *robot.description.links], parents):
            return route.link, route.matrix(poses)
        top = lineage(frame, parents)[-1]
        joined = {other for other in (top, *parents) if lineage(other, parents)[-1] == top}
        raise InputError(
            f"{recording.name}: neither the URDF nor /tf_static joins the frame {frame!r} to the "
            f"arm. It is only joined to: {listing(sorted(joined - {frame}))}."
        )

    def place(frame: str, came: int) -> tuple[np.ndarray, np.ndarray]:
        link, pose = on_arm(frame.lstrip("/"))
        assert robot is not None
        robot.nudge(q[max(int(np.searchsorted(arrival, came, side="right")) - 1, 0)].astype(float))
        turn, origin = robot.link_pose(link)
        return turn @ pose[:3, :3], turn @ pose[:3, 3] + origin

    return place
