"""Reads the calibration files that LeRobot writes for arms of bus servos (SO-100, SO-101, Koch)."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bc_policy.errors import InputError, listing

TICKS_PER_TURN = 4096
_MAX_TICKS = 2**31  # a servo's register


@dataclass(frozen=True)
class Motor:
    """One servo's calibration, in the ticks that the servo reports.

    `zero` is the reading at an angle of zero, and `direction` is -1 if ticks fall as the angle
    grows. `ends` are the readings at the two ends of LeRobot's scale, and None for a joint that
    was only ever recorded in degrees. `legacy` marks LeRobot's earlier format, of parallel lists.
    """

    name: str
    zero: float
    direction: int
    ends: tuple[float, float] | None
    legacy: bool = False

    @property
    def tick(self) -> float:
        """The angle of one tick in rad, as LeRobot reckons it in each format."""
        return 2 * math.pi / (TICKS_PER_TURN if self.legacy else TICKS_PER_TURN - 1)


def read_calibration(path: Path, reversed_in_servo: bool = False) -> list[Motor]:
    """Read a file of either format, and return its motors in their order on the bus.

    `reversed_in_servo` is for Dynamixels, to which LeRobot writes the drive mode. Their ticks are
    then already reversed, as every servo's are already shifted by the homing offset.
    """
    try:
        content = json.loads(path.expanduser().read_bytes())
        if not isinstance(content, dict) or not content:
            raise ValueError("it lists no motors")
        if "motor_names" in content:
            return [_legacy_motor(content, i) for i in range(len(content["motor_names"]))]
        for name, entry in content.items():
            if not isinstance(entry, dict):
                raise ValueError(f"{name} is not a motor with a range_min and a range_max")
        names = sorted(content, key=lambda name: _number(name, content[name], "id"))
        return [_motor(name, content[name], reversed_in_servo) for name in names]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a LeRobot calibration file: {error}.") from error


def _number(name: str, entry: dict[str, Any], key: str) -> float:
    if key not in entry:
        raise ValueError(f"{name} has no {key}")
    if not isinstance(entry[key], int | float) or not abs(entry[key]) <= _MAX_TICKS:
        raise ValueError(f"the {key} of {name} is {entry[key]!r}, where a number is needed")
    return entry[key]


def _direction(name: str, entry: dict[str, Any]) -> int:
    if (mode := _number(name, entry, "drive_mode")) not in (0, 1):
        raise ValueError(f"the drive_mode of {name} is {mode}, and not 0 or 1")
    return -1 if mode else 1


def _motor(name: str, entry: dict[str, Any], reversed_in_servo: bool) -> Motor:
    low, high = _number(name, entry, "range_min"), _number(name, entry, "range_max")
    if low >= high:
        raise ValueError(f"the range of {name}, {low} to {high}, is empty")
    if _direction(name, entry) < 0 and not reversed_in_servo:
        return Motor(name, (low + high) / 2, -1, (high, low))
    return Motor(name, (low + high) / 2, 1, (low, high))


def _legacy_motor(content: dict[str, Any], index: int) -> Motor:
    for key, values in content.items():
        if not isinstance(values, list) or len(values) != len(content["motor_names"]):
            raise ValueError(f"its {key} is not a list with an entry for each motor")
    entry = {key: values[index] for key, values in content.items()}
    name, mode = str(entry["motor_names"]), entry.get("calib_mode")
    if mode == "DEGREE":
        direction = _direction(name, entry)
        return Motor(
            name, -direction * _number(name, entry, "homing_offset"), direction, None, True
        )
    if mode != "LINEAR":
        raise ValueError(f"the calib_mode of {name} is {mode!r}, and not DEGREE or LINEAR")
    start, end = _number(name, entry, "start_pos"), _number(name, entry, "end_pos")
    if start == end:
        raise ValueError(f"the range of {name}, {start} to {end}, is empty")
    return Motor(name, start, 1 if end > start else -1, (start, end), True)


def motors_named(motors: list[Motor], names: Sequence[str]) -> list[Motor | None]:
    """Return the motor that each name ends with, as `left_elbow` does with `elbow`, or None."""
    longest_first = sorted(motors, key=lambda motor: -len(motor.name))
    return [
        next((m for m in longest_first if name.lower().endswith(m.name.lower())), None)
        for name in names
    ]


def match_motors(motors: list[Motor], *spellings: Sequence[str]) -> list[Motor]:
    """Return a motor for each joint: by any one list of the joints' names, or else in order."""
    names = spellings[0]
    named = [motors_named(motors, spelling) for spelling in spellings]
    for found in named:
        if len(set(found) - {None}) == len(names):
            return [motor for motor in found if motor]
    if len(motors) == len(names) and all(m in (None, own) for m, own in zip(named[0], motors)):
        return motors
    raise InputError(
        f"The calibration is of {listing(motor.name for motor in motors)}, but the recording has "
        f"{listing(names)}. Choose that arm's columns with --state A,B,…"
    )
