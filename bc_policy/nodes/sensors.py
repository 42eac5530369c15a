"""Reads poses, keypoints, cameras and any other topic of numbers, for recorder and executor alike.

A message that cannot be used raises `InputError`.
"""

import math
from collections import deque
from collections.abc import Iterator
from importlib import import_module
from statistics import median
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.serialization import deserialize_message

from bc_policy.control.inputs import STATE_TIMEOUT_S
from bc_policy.control.limits import Vector
from bc_policy.control.sensors import MAX_COLUMNS, NUMBERS, Sensor
from bc_policy.control.setting import NOTHING
from bc_policy.data.camera_messages import CAMERA_TYPES, POINT_CLOUD, frame_of, placed_cloud
from bc_policy.data.messages import decode
from bc_policy.data.poses import placed_poses
from bc_policy.errors import InputError, listing
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import MatchingInlet, Taken, type_name
from bc_policy.nodes.runtime import Runtime

_LONGEST_TIMEOUT_S = 1.0
_MISSED = 3  # messages in a row, after which a slow sensor is stale
_POSES = (type_name(PoseStamped), type_name(PoseArray))
_NO_READINGS = ("header", "layout")


def _numbers(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    """Every number in a message, by its path. Covariances and text say nothing of the state."""
    if isinstance(value, int | float | np.number):
        yield name, float(value)
    elif hasattr(value, "get_fields_and_field_types"):
        for field in value.get_fields_and_field_types():
            if field not in _NO_READINGS and "covariance" not in field:
                yield from _numbers(getattr(value, field), f"{name}.{field}".lstrip("."))
    elif not isinstance(value, str | bytes):
        for index, item in enumerate(value):
            yield from _numbers(item, f"{name}.{index}")


def _content(sensor: Sensor) -> str:
    return listing(sensor.columns, 8) if sensor.columns else f"{sensor.kind} frames"


class SensorReader:
    """`sensor` is what the topic turned out to carry, and `values` or `frame` the newest of it."""

    def __init__(
        self,
        runtime: Runtime,
        topic: str,
        expected: Sensor | None,
        depth: int,
        poses_only: bool = False,
    ) -> None:
        self._runtime, self._depth, self._poses_only = runtime, depth, poses_only
        self.topic, self.sensor = topic, expected
        self.inlet: MatchingInlet | None = None
        self.values: list[float] = []
        self.frame = NOTHING
        self.time, self.timeout = -math.inf, STATE_TIMEOUT_S
        self._stamp: Any = None
        self._intervals: deque[float] = deque(maxlen=9)

    def match(self) -> None:
        runtime = self._runtime
        if self.inlet is None:
            publishers = runtime.node.get_publishers_info_by_topic(runtime.resolve(self.topic))
            if not publishers or (self._poses_only and publishers[0].topic_type not in _POSES):
                return
            package, _, name = publishers[0].topic_type.split("/")
            try:
                message_type = getattr(import_module(f"{package}.msg"), name)
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"{self.topic} carries {publishers[0].topic_type}, which is not installed."
                ) from error
            depth = 1 if publishers[0].topic_type in CAMERA_TYPES else self._depth
            self.inlet = MatchingInlet(runtime, self.topic, [message_type], depth)
        self.inlet.match()

    def take(self) -> list[Taken]:
        return list(self.inlet or ())

    def add(self, now: float, data: bytes, frames: Frames | None, q: Vector) -> bool:
        """Whether this is a new reading."""
        assert self.inlet is not None
        kind = type_name(self.inlet.type)
        filmed = kind in CAMERA_TYPES
        message = decode(data, kind) if filmed else deserialize_message(data, self.inlet.type)
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        if stamp and stamp == self._stamp and (stamp.sec or stamp.nanosec):
            return False  # a frozen driver that repeats itself
        if kind in (*_POSES, POINT_CLOUD):
            assert frames is not None
            if (place := frames.pose(message.header.frame_id, q, now)) is None:
                return False
            turn, origin = place
        frame, values = self.frame, self.values
        if filmed:
            camera, frame = frame_of(message)
            frame = placed_cloud(frame, turn, origin) if kind == POINT_CLOUD else frame
            sensor = Sensor(self.topic, camera)
        elif kind in _POSES:
            sensor, values = placed_poses(self.topic, message, turn, origin)
        else:
            sensor, values = self._listed(message)
        if not (filmed or 0 < len(values) <= MAX_COLUMNS):
            raise InputError(
                f"A sensor has 1 to {MAX_COLUMNS} numbers, and a message on {self.topic} has "
                f"{'more' if values else 'none'}."
            )
        if sensor != (self.sensor or sensor):
            assert self.sensor is not None
            wanted, found = _content(self.sensor), _content(sensor)
            raise InputError(f"{self.topic} should carry {wanted}, but carries {found}.")
        if now - self.time < _LONGEST_TIMEOUT_S:
            self._intervals.append(now - self.time)
            usual = _MISSED * median(self._intervals)
            self.timeout = min(max(usual, STATE_TIMEOUT_S), _LONGEST_TIMEOUT_S)
        self.sensor, self.values, self.time, self._stamp = sensor, values, now, stamp
        self.frame = frame
        return True

    def _listed(self, message: Any) -> tuple[Sensor, list[float]]:
        numbers = dict(item for item, _ in zip(_numbers(message), range(MAX_COLUMNS + 1)))
        return Sensor(self.topic, NUMBERS, tuple(numbers)), list(numbers.values())

    def missing(self, now: float) -> list[str]:
        """Two readings are needed, to tell how soon the next is overdue."""
        if self._intervals and now - self.time <= self.timeout:
            return []
        return [f"messages on {self._runtime.resolve(self.topic)}, at least one a second"]
