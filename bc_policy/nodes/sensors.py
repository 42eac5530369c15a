"""Reads poses, keypoints, cameras and any other topic of numbers, for recorder and executor alike.

A message that cannot be used raises `InputError`.
"""

import math
from collections import deque
from importlib import import_module
from statistics import median
from typing import Any

from rclpy.serialization import deserialize_message

from bc_policy.control.sensors import MAX_COLUMNS, NUMBERS, Sensor
from bc_policy.control.setting import NOTHING
from bc_policy.control.states import STATE_TIMEOUT_S, Vector
from bc_policy.data.camera_messages import CAMERA_TYPES, POINT_CLOUD, frame_of, placed_cloud
from bc_policy.data.messages import JOINT_STATE, POSE_TYPES, JointLayouts, decode
from bc_policy.data.number_columns import NumberColumns
from bc_policy.data.poses import placed_poses
from bc_policy.errors import InputError, listing
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import MatchingInlet, Taken, type_name
from bc_policy.nodes.runtime import Runtime

_LONGEST_TIMEOUT_S = 1.0
_MISSED = 3  # messages in a row, after which a slow sensor is stale
_JOINT_STATE_QUEUE = 32  # so that a fast publisher does not crowd out a slow one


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
        self._stamps: dict[tuple[str, ...], Any] = {}
        self._intervals: deque[float] = deque(maxlen=9)
        self._numbers = NumberColumns(expected.columns if expected else ())
        self._layouts = JointLayouts()
        self._taken: list[Taken] = []
        self._unplaced = ""  # a frame that tf has yet to tell of

    def match(self) -> None:
        runtime = self._runtime
        if self.inlet is None:
            publishers = runtime.node.get_publishers_info_by_topic(runtime.resolve(self.topic))
            if not publishers or (self._poses_only and publishers[0].topic_type not in POSE_TYPES):
                return
            package, _, name = publishers[0].topic_type.split("/")
            try:
                message_type = getattr(import_module(f"{package}.msg"), name)
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"{self.topic} carries {publishers[0].topic_type}, which is not installed."
                ) from error
            depth = 1 if publishers[0].topic_type in CAMERA_TYPES else self._depth
            if publishers[0].topic_type == JOINT_STATE:
                depth = max(depth, _JOINT_STATE_QUEUE)
            self.inlet = MatchingInlet(runtime, self.topic, [message_type], depth)
        self.inlet.match()

    def take(self) -> list[Taken]:
        """Take the waiting messages, oldest first. Give `add` the newest, or each in turn."""
        self._taken = list(self.inlet or ())
        return self._taken

    def add(self, now: float, data: bytes, frames: Frames | None, q: Vector) -> bool:
        """Read a message that was just taken, and return whether there is a new reading."""
        assert self.inlet is not None
        kind = type_name(self.inlet.type)
        filmed = kind in CAMERA_TYPES
        if not (messages := self._news(data, kind)):
            return False
        message, frame, values = messages[-1], self.frame, self.values
        if kind in (*POSE_TYPES, POINT_CLOUD):
            assert frames is not None
            self._unplaced = message.header.frame_id
            if (place := frames.pose(message.header.frame_id, q, now)) is None:
                return False
            (turn, origin), self._unplaced = place, ""
        if filmed:
            camera, frame = frame_of(message)
            frame = placed_cloud(frame, turn, origin) if kind == POINT_CLOUD else frame
            sensor = Sensor(self.topic, camera)
        elif kind in POSE_TYPES:
            sensor, values = placed_poses(self.topic, message, turn, origin)
        else:
            for message in messages:
                self._numbers.add(message)
            if (numbers := self._numbers.reading(now)) is None:
                return False
            sensor, values = Sensor(self.topic, NUMBERS, tuple(numbers)), list(numbers.values())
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
        self.sensor, self.values, self.time, self.frame = sensor, values, now, frame
        return True

    def _news(self, data: bytes, kind: str) -> list[Any]:
        """Deserialise a message, unless a frozen driver is repeating it.

        Publishers of joint states each have their own joints, so the newest of each counts.
        """
        assert self.inlet is not None
        newest: dict[tuple[str, ...], bytes] = {(): data}
        if kind == JOINT_STATE:
            newest = {tuple(sorted(self._layouts.of(each).names)): each for each, _ in self._taken}
            self._taken = []
        messages = []
        for joints, each in newest.items():
            filmed = kind in CAMERA_TYPES
            message = decode(each, kind) if filmed else deserialize_message(each, self.inlet.type)
            stamp = getattr(getattr(message, "header", None), "stamp", None)
            if not (stamp and stamp == self._stamps.get(joints) and (stamp.sec or stamp.nanosec)):
                self._stamps[joints] = stamp
                messages.append(message)
        return messages

    def missing(self, now: float) -> list[str]:
        """Two readings are needed, to tell how soon the next is overdue."""
        if self._intervals and now - self.time <= self.timeout:
            return []
        topic = self._runtime.resolve(self.topic)
        if self._unplaced:
            return [f"the frame {self._unplaced!r} on tf, for {topic}"]
        if absent := self._numbers.absent:
            carried = listing(self._numbers.carried, 8)
            return [f"{listing(absent, 8)} on {topic}, which only has {carried}"]
        return [f"messages on {topic}, at least one a second"]
