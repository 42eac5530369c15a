"""What the tasks on a table share. The table is below wherever the arm's ready pose has its tip."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bc_policy.control.rollout import Sight, Steering
from bc_policy.control.sensors import CLOUD, COLOUR, DEPTH, Sensor
from bc_policy.errors import InputError
from bc_policy.sim.hands import Hand
from bc_policy.sim.props import Box
from bc_policy.sim.task import Task

_DROP_M = 0.2
_TABLE = (0.3, 0.35, 0.02)
_PATIENCE_S = 0.15  # a spot counts as reached once the tip has been near it for this long


class Tabletop(Task):
    spread = 0.12
    time_limit = 30.0
    cameras = [  # noqa: RUF012
        Sensor("camera/image", COLOUR),
        Sensor("camera/depth", DEPTH),
        Sensor("camera/points", CLOUD),
    ]

    def __init__(self, urdf: str = "", tip_link: str = "") -> None:
        super().__init__(urdf, tip_link)
        if len(self.robot.joints) < 6 or self.robot.length < 0.7:
            raise InputError(f"{self.name} needs an arm of six joints or more, and 0.7 m long.")

    def on_table(self, x: float, y: float, z: float) -> np.ndarray:
        """A pose of the level tool, from the middle of the table's top."""
        return self.home + np.array((x, y, z - _DROP_M, 0.0, 0.0, 0.0))

    @cached_property
    def table(self) -> Box:
        return Box(_TABLE, (0.62, 0.52, 0.4, 1.0), self.on_table(0, 0, -_TABLE[2])[:3])


class Stop(NamedTuple):
    """Go to within `tolerance` of a pose, then set the gripper, then wait."""

    pose: np.ndarray
    tolerance: float = 0.008  # m
    sloppiness: float = 1.0
    grip: float | None = None
    wait: float = 0.0  # s
    stride: float = np.inf  # m; how far ahead the hand aims on each axis, to keep to a line


class Tour:
    """An operator that visits stops in order, and says when it has finished."""

    def __init__(self, stops: list[Stop], hand: Hand) -> None:
        self._stops, self._hand = list(stops), hand
        self._grip: float | None = None
        self._near_since = np.inf
        self._leaving: float | None = None
        hand.aim(stops[0].sloppiness)

    def __call__(self, sight: Sight) -> Steering:
        if not self._stops:
            return Steering(np.zeros(6), finished=True)
        stop, now = self._stops[0], sight.now
        error = sight.robot.error_to(stop.pose, 6)
        near = np.linalg.norm(error[:3]) < stop.tolerance and np.linalg.norm(error[3:]) < 0.05
        self._near_since = min(self._near_since, now) if near else np.inf
        if self._leaving is None and now - self._near_since >= _PATIENCE_S:
            self._leaving = now + stop.wait * self._hand.rng.uniform(1.0, 1.4)
            self._grip = self._grip if stop.grip is None else stop.grip
        if self._leaving is not None and now >= self._leaving:
            self._stops.pop(0)
            self._leaving, self._near_since = None, np.inf
            self._hand.aim(self._stops[0].sloppiness if self._stops else 0.0)
        error[:3] = error[:3].clip(-stop.stride, stop.stride)
        return Steering(self._hand(now, error), self._grip)
