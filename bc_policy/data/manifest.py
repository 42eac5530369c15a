"""What a dataset's columns mean, as the JSON of its manifest, which people may have edited."""

import json
import reprlib
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.control.sensors import CAMERA_KINDS, NUMBERS, POINTS, POSE, Sensor, parse_sensors
from bc_policy.control.setting import Gripper
from bc_policy.control.spaces import SPACES
from bc_policy.control.urdf import Description
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.errors import InputError, check_choice, listing

MAX_JSON_BYTES = 16 * 2**20


def parse_json(text: str | bytes) -> Any:
    """Return the value of a JSON text, or raise `InputError`."""
    try:
        return json.loads(text)
    except RecursionError as error:
        raise InputError("Its JSON is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"It is not JSON ({error}).") from error


def read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object that a file holds, or raise `InputError`."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"It is over the limit of {MAX_JSON_BYTES >> 20} MiB.")
    if not isinstance(content := parse_json(path.read_bytes()), dict):
        raise misfit("It", "a JSON object", content)
    return content


def misfit(what: str, wanted: str, value: object) -> InputError:
    """Return the error for a JSON value of the wrong form."""
    found = "null or missing" if value is None else reprlib.repr(value)
    return InputError(f"{what} must be {wanted}, but is {found}.")


def is_number(value: object) -> bool:
    """Return whether a JSON value is a finite number."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) <= sys.float_info.max


def describe(data: Dataset | Matrices) -> dict[str, Any]:
    """Return what the columns mean. Data with equal descriptions can share a folder."""
    if isinstance(data, Matrices):
        return {
            "states": data.state_names or [f"state[{i}]" for i in range(data.states.shape[1])],
            "actions": data.action_names or [f"action[{i}]" for i in range(data.actions.shape[1])],
        }
    return {
        "joints": data.joints,
        "tip_link": data.tip_link,
        "action_space": data.action_space,
        "gripper": data.gripper and asdict(data.gripper),
        "sensors": [asdict(sensor) for sensor in data.sensors],
    }


def described(description: dict[str, Any], urdf: str) -> Dataset | Matrices:
    """Return the data, with no episodes, of which `describe` gives this."""
    if "states" in description:
        states, actions = _names(description, "states"), _names(description, "actions")
        empty = np.empty((0, len(states))), np.empty((0, len(actions))), np.empty(0, int)
        return Matrices(*empty, states, actions)
    joints = _names(description, "joints")
    if len(set(joints)) < len(joints):
        raise InputError(f'"joints" names a joint twice: {listing(joints)}.')
    tip_link, space = _text(description, "tip_link"), _text(description, "action_space")
    check_choice("action_space", space, SPACES)
    if urdf and joints != (chain := [joint.name for joint in Description(urdf).arm(tip_link)]):
        raise InputError(
            f'"joints" must be the URDF\'s chain to {tip_link}, in its order: {listing(chain)}.'
        )
    if not (tip_link or space.startswith("joint_")):
        raise InputError(f'The action_space {space} needs a URDF, but "tip_link" is empty.')
    if "gripper" not in description:
        raise InputError('"gripper" is missing. It is null if there is none.')
    gripper, sensors = gripper_from(description["gripper"]), description.get("sensors", [])
    return Dataset(joints, [], urdf, tip_link, space, gripper, sensors_from(sensors))


def gripper_from(entry: Any) -> Gripper | None:
    """Return the gripper that a JSON value describes, or None for null."""
    if entry is None:
        return None
    if not (
        isinstance(entry, dict)
        and set(entry) == {"joint", "open", "closed"}
        and is_number(entry["open"])
        and is_number(entry["closed"])
        and entry["open"] != entry["closed"]
    ):
        raise misfit('"gripper"', 'null, or a "joint" with two numbers, "open" ≠ "closed"', entry)
    return Gripper(_text(entry, "joint"), entry["open"], entry["closed"])


def sensors_from(entries: Any) -> list[Sensor]:
    """Return the sensors that a JSON value describes."""
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise misfit('"sensors"', 'a list of {"topic", "kind", "columns"}', entries)
    for entry in entries:
        _text(entry, "topic")
        _text(entry, "kind")
        _names(entry, "columns", least=0)
    sensors = parse_sensors(entries)
    for sensor in sensors:
        count = len(sensor.columns)
        fits = {POSE: count == 6, POINTS: count > 0 and count % 3 == 0, NUMBERS: count > 0}
        if not fits.get(sensor.kind, sensor.kind in CAMERA_KINDS and count == 0):
            raise InputError(
                f"The {sensor.kind} sensor {sensor.topic} cannot have {count} columns."
            )
    return sensors


def _text(entry: dict[str, Any], key: str) -> str:
    if not isinstance(value := entry.get(key), str):
        raise misfit(f'"{key}"', "text", value)
    return value


def _names(entry: dict[str, Any], key: str, least: int = 1) -> list[str]:
    names = entry.get(key)
    if not (
        isinstance(names, list) and len(names) >= least and all(isinstance(n, str) for n in names)
    ):
        raise misfit(f'"{key}"', "a list of names", names)
    return names


def difference(one: Dataset | Matrices, other: Dataset | Matrices) -> str:
    """Return how the columns of two sets of data differ in meaning, in words; or nothing."""
    ours, theirs = describe(one), describe(other)
    if type(one) is not type(other):
        return "one is an arm's, and the other plain matrices"
    if key := next((key for key in ours if ours[key] != theirs[key]), ""):
        return f"they differ in {key}: {ours[key]!r} and {theirs[key]!r}"
    if isinstance(one, Dataset) and isinstance(other, Dataset) and one.urdf != other.urdf:
        return one.robot.difference(other.robot) if one.robot and other.robot else "a URDF"
    return ""
