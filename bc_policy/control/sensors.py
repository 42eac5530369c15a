"""What a policy sees besides its own arm: objects, cameras, and any other topic of numbers."""

from dataclasses import dataclass
from typing import Any

from bc_policy.errors import check_choice

CAMERA_KINDS = COLOUR, DEPTH, CLOUD = "colour", "depth", "cloud"
POSE, POINTS, NUMBERS, ENCODED = "pose", "points", "numbers", "encoded"
KINDS = (POSE, POINTS, NUMBERS, ENCODED, *CAMERA_KINDS)
MAX_COLUMNS = 768
OBJECT_TOPIC, KEYPOINTS_TOPIC = "object", "keypoints"


@dataclass(frozen=True)
class Sensor:
    """A topic, and the name of each number that is taken from it.

    A pose is a position and a rotation vector, and points are positions, all in the root frame.
    A camera has frames in place of numbers. What a policy's encoder makes of all its cameras is
    its last sensor, which no topic carries.
    """

    topic: str
    kind: str
    columns: tuple[str, ...] = ()

    @classmethod
    def of_pose(cls, topic: str) -> "Sensor":
        return cls(topic, POSE, ("x", "y", "z", "turn.x", "turn.y", "turn.z"))

    @classmethod
    def of_points(cls, topic: str, count: int) -> "Sensor":
        return cls(topic, POINTS, tuple(f"{i}.{axis}" for i in range(count) for axis in "xyz"))

    @classmethod
    def of_encoder(cls, size: int) -> "Sensor":
        return cls("encoder", ENCODED, (*map(str, range(size)), "doubt"))

    @property
    def positions(self) -> int:
        """How many of its first columns are coordinates of positions."""
        return {POSE: 3, POINTS: len(self.columns)}.get(self.kind, 0)


def parse_sensors(entries: Any) -> list[Sensor]:
    """Sensors from their JSON."""
    for entry in entries:
        check_choice("kind of sensor", entry["kind"], KINDS)
    return [Sensor(str(e["topic"]), e["kind"], tuple(map(str, e["columns"]))) for e in entries]


def cameras_of(sensors: list[Sensor]) -> list[Sensor]:
    return [sensor for sensor in sensors if sensor.kind in CAMERA_KINDS]


def on_topics(sensors: list[Sensor]) -> list[Sensor]:
    return [sensor for sensor in sensors if sensor.kind != ENCODED]


def sensor_names(sensors: list[Sensor]) -> list[str]:
    return [f"{sensor.topic}.{column}" for sensor in sensors for column in sensor.columns]


def sensor_spans(sensors: list[Sensor]) -> list[tuple[Sensor, range]]:
    """Each sensor, and its place among the columns of all."""
    spans, start = [], 0
    for sensor in sensors:
        spans.append((sensor, range(start, start := start + len(sensor.columns))))
    return spans


def position_columns(sensors: list[Sensor]) -> list[int]:
    """The columns that are coordinates of positions, three for each."""
    return [column for sensor, span in sensor_spans(sensors) for column in span[: sensor.positions]]


def columns_of(sensors: list[Sensor], *kinds: str) -> list[int]:
    return [i for sensor, span in sensor_spans(sensors) if sensor.kind in kinds for i in span]


def turn_columns(sensors: list[Sensor]) -> list[int]:
    """Where each rotation vector starts."""
    return [span.start + 3 for sensor, span in sensor_spans(sensors) if sensor.kind == POSE]
