"""The one closed loop: a controller on any plant, until the tip rests at its goal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bc_policy.control.limits import Vector
from bc_policy.control.step import Controller, Inputs

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

GOAL_TOLERANCE_M = 0.01
GOAL_TOLERANCE_RAD = 0.05
REST_SPEED = 0.01  # m/s of the tip
REST_JOINT_SPEED = 0.05  # rad/s
REST_S = 0.2

# Given the time and the tip's error in position and orientation, an operator returns a twist.
Operator = Callable[[float, np.ndarray], np.ndarray]


class Plant(Protocol):
    """An arm that takes joint velocities."""

    def reset(self, q: np.ndarray) -> None: ...

    def read(self) -> tuple[Vector, Vector]:
        """Joint positions and velocities."""

    def apply(self, command: Vector, duration: float) -> None: ...


class IdealPlant:
    """An arm that moves exactly as commanded."""

    def reset(self, q: np.ndarray) -> None:
        self._q, self._qd = q.tolist(), [0.0] * len(q)

    def read(self) -> tuple[Vector, Vector]:
        return self._q, self._qd

    def apply(self, command: Vector, duration: float) -> None:
        self._q, self._qd = [q + v * duration for q, v in zip(self._q, command)], command


class Judge:
    """Success is a tip within 1 cm and 0.05 rad of the goal, at rest for 0.2 s."""

    def __init__(self, goal: np.ndarray) -> None:
        self._goal = goal
        self._since = math.inf
        self.error = math.inf

    def __call__(self, now: float, robot: "Robot", qd: Vector) -> bool:
        error = robot.error_to(self._goal, 6).tolist()
        self.error = math.hypot(*error[:3])
        resting = (
            self.error < GOAL_TOLERANCE_M
            and math.hypot(*error[3:]) < GOAL_TOLERANCE_RAD
            and max(map(abs, qd)) < REST_JOINT_SPEED
            and math.hypot(*(robot.jacobian[:3] @ qd)) < REST_SPEED
        )
        self._since = min(self._since, now) if resting else math.inf
        return now - self._since >= REST_S


@dataclass
class Rollout:
    """What happened in one run, with a row for each step."""

    goal: np.ndarray
    time: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    tip: np.ndarray
    action: np.ndarray
    success: bool
    error: float  # m, at the end


def roll_out(
    controller: Controller,
    plant: Plant,
    start: np.ndarray,
    goal: np.ndarray,
    duration: float,
    period: float,
    operator: Operator | None = None,
) -> Rollout:
    """Run from `start` until success, or for `duration` seconds."""
    robot, judge = controller.robot, Judge(goal)
    plant.reset(start)
    inputs = Inputs(*plant.read(), state_time=0.0, goal=goal, gripper=0.0)
    robot.update(start)
    controller.start(0.0, inputs)
    rows, success = [], False
    for tick in range(max(round(duration / period), 1)):
        now = inputs.state_time = inputs.gripper_time = tick * period
        inputs.gripper = controller.gripper or 0.0  # an ideal gripper
        inputs.q, inputs.qd = plant.read()
        if operator:
            inputs.twist, inputs.twist_time = operator(now, robot.error_to(goal, 6)), now
        command = controller.step(now, inputs)
        if not controller.running:
            robot.update(np.array(inputs.q))
        rows.append((now, inputs.q, inputs.qd, robot.tip, controller.action))
        if success := judge(now, robot, inputs.qd):
            break
        plant.apply(command or [0.0] * len(start), period)
    controller.stop("the rollout ended")
    time, q, qd, tip, action = map(np.array, zip(*rows))
    return Rollout(goal, time, q, qd, tip, action, success, judge.error)
