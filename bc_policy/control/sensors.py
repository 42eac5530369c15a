"""What a policy sees besides its own arm: objects, and any other topic of numbers."""

from dataclasses import dataclass
from typing import Any

from bc_policy.errors import check_choice

KINDS = POSE, POINTS, NUMBERS = "pose", "points", "numbers"
MAX_COLUMNS = 768
OBJECT_TOPIC, KEYPOINTS_TOPIC = "object", "keypoints"


@dataclass(frozen=True)
class Sensor:
    """A topic, and the name of each number that is taken from it.

    A pose is a position and a rotation vector, and points are positions, all in the root frame.
    """

    topic: str
    kind: str
    columns: tuple[str, ...]

    @classmethod
    def of_pose(cls, topic: str) -> "Sensor":
        return cls(topic, POSE, ("x", "y", "z", "turn.x", "turn.y", "turn.z"))

    @classmethod
    def of_points(cls, topic: str, count: int) -> "Sensor":
        return cls(topic, POINTS, tuple(f"{i}.{axis}" for i in range(count) for axis in "xyz"))

    @property
    def positions(self) -> int:
        """How many of its first columns are coordinates of positions."""
        return {POSE: 3, POINTS: len(self.columns), NUMBERS: 0}[self.kind]


def parse_sensors(entries: Any) -> list[Sensor]:
    """Sensors from their JSON."""
    for entry in entries:
        check_choice("kind of sensor", entry["kind"], KINDS)
    return [Sensor(str(e["topic"]), e["kind"], tuple(map(str, e["columns"]))) for e in entries]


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


def turn_columns(sensors: list[Sensor]) -> list[int]:
    """Where each rotation vector starts."""
    return [span.start + 3 for sensor, span in sensor_spans(sensors) if sensor.kind == POSE]
