"""Where a policy may take the tool: a box round its demonstrations, with their floor."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.control.sensors import sensor_names, sensor_spans

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

FLOOR_MARGIN = 0.002  # m, so that the lowest point shown can be reached in finite time

_MARGIN = 0.1  # share of the arm's length, to the sides and above
_WIDEST_MARGIN = 0.4
_READINGS = 3  # of an object, which must all say that it lies low
_BASE_RADIUS = 0.07  # share of the arm's length


class SafetyEnvelope:
    """A box for the tool point, in m in the root frame, whose z axis is taken to point up.

    To the sides and above, it has a margin, and as much more as the goals and objects may differ
    from those shown. It also takes in the run's start and its goal. The floor has no such margin:
    it falls only by as much as the goal or a tracked object lies below it, and below any shown.
    `above_floor` is the box that has the demonstrations' floor, and no other side.
    `poses` is the demonstrated joint positions, rows × joints, in the robot's order.
    """

    def __init__(
        self, policy: Policy, robot: "Robot", poses: np.ndarray, max_novelty: float
    ) -> None:
        setting, familiar = policy.require_setting(), policy.familiar
        tools, tips = np.transpose(
            [(robot.tool_point(), robot.tip) for _ in robot.through(poses)], (1, 0, 2)
        )
        self._low, self._high = tools.min(axis=0), tools.max(axis=0)
        lows = dict(zip(familiar.names, familiar.low)) if familiar else {}
        margins = dict(zip(familiar.names, familiar.margins)) if familiar else {}

        names, shifts = sensor_names(setting.sensors), [margins.get("goal.x", 0.0)]
        floor = tips[:, 2].min()
        self._objects = []  # each one's sensor, its columns of heights, and the least usual height
        for index, (sensor, span) in enumerate(sensor_spans(setting.sensors)):
            if sensor.columns:
                shifts.append(margins.get(names[span.start], 0.0))
            if heights := list(span[2 : sensor.positions : 3]):
                lowest = min(floor, *(lows.get(names[column], -math.inf) for column in heights))
                self._objects.append((index, heights, lowest))
        self._lowest_goal = min(floor, lows.get("goal.z", math.inf))
        shift = max_novelty * max(shifts) if any(shifts) else 0.0
        self._margin = min(_MARGIN * robot.length + shift, _WIDEST_MARGIN * robot.length)
        far = [math.inf] * 3
        self.above_floor = [-math.inf, -math.inf, float(self._low[2]) - FLOOR_MARGIN, *far]
        self._follows_goals = bool(setting.goal_size)
        self.begin(self._low)

    def begin(self, tool_point: np.ndarray | list[float]) -> None:
        """Begin a run with the tool at this point."""
        self._start = np.array(tool_point)
        self._drops: list[dict[float, float]] = [{} for _ in self._objects]  # by time of arrival
        self._goal: np.ndarray | None = None
        self._drop, self._measuring = 0.0, bool(self._objects)
        self._fit()

    def follow(self, goal: np.ndarray | None, sensors: np.ndarray, times: list[float]) -> None:
        """Bring `box` up to date with the goal, and with the run's first readings of the objects.

        Later ones do not count, or an object in the hand would take the floor down with it.
        """
        changed = self._follows_goals and goal is not self._goal
        if self._measuring:
            for (sensor, heights, lowest), drops in zip(self._objects, self._drops):
                if len(drops) < _READINGS:
                    drops[times[sensor]] = lowest - sensors[heights].min()
            agreed = [min(drops.values()) for drops in self._drops if len(drops) == _READINGS]
            self._drop, self._measuring = max([0.0, *agreed]), len(agreed) < len(self._drops)
            changed = True
        if changed:
            self._goal = goal if self._follows_goals else None
            self._fit()

    def _fit(self) -> None:
        points, drop = [self._low, self._high, self._start], self._drop
        if self._goal is not None:
            points.append(self._goal[:3])
            drop = max(drop, self._lowest_goal - self._goal[2])
        low, high = np.min(points, axis=0) - self._margin, np.max(points, axis=0) + self._margin
        low[2] = self._low[2] - drop - FLOOR_MARGIN
        self.box: list[float] = [*low.tolist(), *high.tolist()]  # the least x, y, z; the greatest


class GoalCheck:
    """Refuses the goals that a program sends by mistake, and that would drive into the arm."""

    def __init__(self, robot: "Robot") -> None:
        first = robot.description.arm(robot.tip_link)[0]
        robot.update(np.zeros(len(robot.joints)))
        self._axis = robot.jacobian[3:, 0].copy()  # zero for a joint that slides
        self._origin, shoulder = robot.skeleton()[:2]
        ends = [robot.link_pose(first.parent)[1], self._origin, shoulder]
        heights = (np.array(ends) - self._origin) @ self._axis
        self._span, self._radius = (heights.min(), heights.max()), _BASE_RADIUS * robot.length
        self._goal: np.ndarray | None = None
        self._problem = ""

    def problem(self, goal: np.ndarray | None) -> str:
        """Return why a goal, in m in the root frame, cannot be followed; or an empty string."""
        if goal is not self._goal:
            self._goal, self._problem = goal, "" if goal is None else self._judge(goal[:3])
        return self._problem

    def _judge(self, point: np.ndarray) -> str:
        if not np.isfinite(point).all():
            return "the goal is not finite"
        if not point.any():
            return "the goal is (0, 0, 0), like a message that was never filled in"
        offset = point - self._origin
        nearest = self._axis * np.clip(offset @ self._axis, *self._span)
        if self._axis.any() and np.linalg.norm(offset - nearest) < self._radius:
            return f"the goal {point.round(3).tolist()} is inside the arm's own base"
        return ""
