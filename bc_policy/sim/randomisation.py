"""Domain randomisation: the ranges from which each trial's physics and sensing are drawn."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bc_policy.errors import InputError, check_choice

Ranges = Mapping[str, tuple[float, float]]

_MAX_BYTES = 2**16


class Condition(NamedTuple):
    bounds: tuple[float, float]
    usual: tuple[float, float]  # the range that is used where no file is given
    factor: bool = False  # on the task's own value, and drawn evenly on a logarithmic scale


CONDITIONS = {
    "mass": Condition((0.05, 20.0), (0.4, 2.5), factor=True),
    "friction": Condition((0.05, 20.0), (0.4, 2.0), factor=True),
    "stiffness": Condition((0.01, 4.0), (0.4, 2.5), factor=True),
    "sensor_noise": Condition((0.0, 0.1), (0.0, 0.002)),  # m
    "colour_noise": Condition((0.0, 1.0), (0.0, 0.03)),  # share of white
    "latency": Condition((0.0, 0.5), (0.0, 0.08)),  # s
    "camera_shift": Condition((0.0, 0.3), (0.0, 0.01)),  # m
    "camera_turn": Condition((0.0, 0.5), (0.0, 0.01)),  # rad
}
USUAL_RANGES = {name: condition.usual for name, condition in CONDITIONS.items()}


def draw_conditions(ranges: Ranges, rng: np.random.Generator) -> dict[str, float]:
    places = dict(zip(CONDITIONS, rng.random(len(CONDITIONS)).tolist()))
    return {
        name: low * (high / low) ** places[name]
        if CONDITIONS[name].factor
        else low + (high - low) * places[name]
        for name, (low, high) in ranges.items()
    }


def read_ranges(path: Path) -> Ranges:
    """Each line of the YAML file is `name: value` or `name: [least, greatest]`."""
    from ruamel.yaml import YAML, YAMLError

    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES} bytes, which no list of ranges is.")
    try:
        content = YAML(typ="base").load(path)
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not YAML: {' '.join(str(error).split())}") from error
    if not (content and isinstance(content, dict)):
        raise InputError(f"{path} must have lines such as `friction: [0.5, 2]`.")
    ranges = {}
    for key, value in content.items():
        name = str(key).lower().replace("color", "colour")
        check_choice(f"condition in {path}:", name, CONDITIONS)
        if name in ranges:
            raise InputError(f"{path} sets {name} twice.")
        ranges[name] = _range(path, name, value)
    return ranges


def _range(path: Path, name: str, value: Any) -> tuple[float, float]:
    least, greatest = CONDITIONS[name].bounds
    try:
        low, high = map(float, value if isinstance(value, list) else (value, value))
    except (TypeError, ValueError):
        low = high = math.nan
    if not least <= low <= high <= greatest:
        raise InputError(
            f"{path}: {name} must be a number or [least, greatest], from {least:g} to "
            f"{greatest:g}, with a point as the decimal mark."
        )
    return low, high
