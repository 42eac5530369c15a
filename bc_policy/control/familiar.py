"""How far a state is from the demonstrations: a box around them, with a margin on each input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from bc_policy.control.sensors import sensor_names
from bc_policy.control.setting import Setting, State

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

# A policy shares its motion among the joints in its own way, so once it is under way they may go
# this many margins out.
_UNDER_WAY = 2.5


def widest_margins(episodes: int) -> tuple[float, float]:
    """Return the greatest margin of a joint, in rad, and of a position, in m."""
    return 0.55 + 1.0 / episodes, min(0.08 + 0.96 / episodes, 0.5)


def watched_names(setting: Setting) -> list[str]:
    joints = [f"{joint}.position" for joint in setting.joints]
    goal = [f"goal.{axis}" for axis in "xyz"] * bool(setting.goal_size)
    return joints + goal + sensor_names(setting.sensors)


def watched(robot: "Robot | None", state: State) -> list[float]:
    """The inputs that are compared with the demonstrations. `robot` must be updated to `state`."""
    goal = (robot.tip + state.error[:3]).tolist() if robot and len(state.error) else []
    return state.q.tolist() + goal + state.sensors.tolist()


@dataclass
class Familiar:
    """Each input's demonstrated range. One whose margin is 0 is not watched."""

    names: list[str]
    low: list[float]
    high: list[float]
    margins: list[float]
    turning: list[int] = field(default_factory=list)  # inputs to which a whole turn is nothing

    @cached_property
    def _boxes(self) -> list[tuple[int, float, float, float, bool]]:
        ranges = enumerate(zip(self.low, self.high, self.margins, strict=True))
        return [
            (index, (low + high) / 2, (high - low) / 2, margin, index in self.turning)
            for index, (low, high, margin) in ranges
            if margin > 0
        ]

    def novelty(self, values: Sequence[float], moving: int = 0) -> tuple[float, int]:
        """By how many margins the farthest input lies outside its range, and which one that is.

        The first `moving` inputs are joints that the policy has moved since its run began.
        """
        worst, which = 0.0, 0
        for index, centre, reach, margin, turning in self._boxes:
            offset = values[index] - centre
            outside = abs(math.remainder(offset, math.tau) if turning else offset) - reach
            if index < moving:
                outside /= _UNDER_WAY
            if outside > worst * margin:
                worst, which = outside / margin, index
        return worst, which

    def describe(self, values: Sequence[float], index: int) -> str:
        return (
            f"{self.names[index]} is {values[index]:.3g}, far outside the demonstrations' "
            f"{self.low[index]:.3g} to {self.high[index]:.3g}"
        )
