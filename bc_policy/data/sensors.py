"""Aligns a recording's sensors and cameras with its joint states.

A recorder's log has a channel for each, which is already in the root frame. In any other bag, they
are the topics that the user names, and are placed by the URDF and by `/tf_static`.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.sensors import CAMERA_KINDS, CLOUD, MAX_COLUMNS, Sensor, parse_sensors
from bc_policy.data.camera_messages import placed_cloud
from bc_policy.data.episode import newest_rows
from bc_policy.data.footage import Footage, Reel
from bc_policy.data.streams import CHANNELS, CameraStream, Recording, full_name
from bc_policy.errors import InputError, check_choice, listing

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_Place = Callable[[str, int], tuple[np.ndarray, np.ndarray]]  # a frame's pose at a time


def channel_of(sensor: Sensor) -> str:
    return CHANNELS + sensor.topic.lstrip("/")


def recorded_sensors(recording: Recording, topics: Sequence[str] = ()) -> list[Sensor]:
    """Those on these topics; or with none, those that the recorder chose."""
    if topics:
        return [_sensor_on(recording, topic) for topic in dict.fromkeys(topics)]
    try:
        return parse_sensors(json.loads(recording.metadata.get("sensors", "[]")))
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{recording.name} has damaged metadata ({error!r}).") from error


def _sensor_on(recording: Recording, topic: str) -> Sensor:
    from bc_policy.data.poses import placed_poses

    full = full_name(topic)
    if camera := recording.cameras.get(full):
        return Sensor(topic, camera.reel.kind)
    if full not in recording.poses:
        check_choice(f"sensor in {recording.name}:", topic, sorted(recording.offered))
        raise InputError(f"{recording.name} has no messages on {topic}.")
    some = recording.poses[full][:: max(len(recording.poses[full]) // 100, 1)]
    found = Counter(placed_poses(topic, read(), np.eye(3), np.zeros(3))[0] for _, read in some)
    sensor = found.most_common(1)[0][0]
    if not 0 < len(sensor.columns) <= MAX_COLUMNS:
        raise InputError(f"{topic} has {len(sensor.columns)} numbers, not 1 to {MAX_COLUMNS}.")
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
        times, rows = arrival, tables[0]
        if numbers := recording.commands.get(own):
            times, rows = numbers.series()
        elif topic in recording.poses:
            times, rows = _poses(recording, topic, sensor, place)
        if rows.shape[1] != len(sensor.columns):
            raise InputError(f"{recording.name} has no readings of the sensor {sensor.topic}.")
        newest, fresh = newest_rows(times, arrival)
        tables.append(np.where(fresh[:, None], rows[newest], np.nan))
    return np.hstack(tables), footage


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


def _poses(
    recording: Recording, topic: str, sensor: Sensor, place: _Place
) -> tuple[np.ndarray, np.ndarray]:
    """A message with another number of keypoints than usual is no reading."""
    from bc_policy.data.poses import placed_poses

    received = sorted(recording.poses[topic], key=lambda timed: timed[0])
    rows = np.full((len(received), len(sensor.columns)), np.nan)
    for row, (came, read) in zip(rows, received):
        message = read()
        found, values = placed_poses(sensor.topic, message, *place(message.header.frame_id, came))
        row[:] = values if found == sensor else np.nan
    return np.array([came for came, _ in received]), rows


def _placer(
    recording: Recording, robot: "Robot | None", arrival: np.ndarray, q: np.ndarray
) -> _Place:
    @lru_cache(maxsize=64)
    def on_arm(frame: str) -> tuple[str, np.ndarray]:
        """The link that a frame is fixed to, and its pose on that link as a 4×4 matrix."""
        if robot is None:
            raise InputError(f"Placing the frame {frame!r} needs the arm. Add --urdf FILE.")
        links = ["", *robot.description.links]
        poses, waiting = {frame: np.eye(4)}, [frame]
        for known in waiting:
            if known in links:
                return known, poses[known]
            for (parent, child), pose in recording.fixed_frames.items():
                if (
                    known in (parent, child)
                    and (other := parent if known == child else child) not in poses
                ):
                    poses[other] = (pose if known == child else np.linalg.inv(pose)) @ poses[known]
                    waiting.append(other)
        raise InputError(
            f"{recording.name}: neither the URDF nor /tf_static joins the frame {frame!r} to the "
            f"arm. It is only joined to: {listing(waiting[1:])}."
        )

    def place(frame: str, came: int) -> tuple[np.ndarray, np.ndarray]:
        link, pose = on_arm(frame.lstrip("/"))
        assert robot is not None
        robot.nudge(q[max(int(np.searchsorted(arrival, came, side="right")) - 1, 0)].astype(float))
        turn, origin = robot.link_pose(link)
        return turn @ pose[:3, :3], turn @ pose[:3, 3] + origin

    return place
