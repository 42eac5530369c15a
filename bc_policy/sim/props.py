"""What stands around a simulated arm, and the tool that it holds."""

from dataclasses import dataclass

import numpy as np

from bc_policy.control.setting import Gripper

Colour = tuple[float, float, float, float]

PUSHER, FINGERS = "pusher", "fingers"
PUSHER_RADIUS_M = 0.01
TOOL_LENGTH_M = 0.05  # tools end at the tip, and reach up from there
FINGER_HALF_SIZE = (0.012, 0.004, TOOL_LENGTH_M / 2)
FINGER_DEPTH_M = 0.008  # by which the fingers reach below the tip
PEG_RADIUS_M, PEG_HEIGHT_M = 0.008, 0.04
SIMULATED_GRIPPER = Gripper("finger", open=0.04, closed=0.0)  # each finger's distance from the tip


@dataclass(frozen=True)
class Box:
    """A loose box is an object, and is placed by each trial. A mark is only there to be seen."""

    half_size: tuple[float, float, float]
    colour: Colour
    centre: np.ndarray
    loose: bool = False
    mark: bool = False


@dataclass(frozen=True)
class Soft:
    """A cloth of triangles, or a cable of lines. With `pinned`, its first vertex is fixed."""

    elements: list[list[int]]
    radius: float  # m
    mass: float  # kg
    pinned: bool = False

    @property
    def vertices(self) -> int:
        return max(map(max, self.elements)) + 1
