"""The one closed loop: a controller on any plant, until its task is done."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from bc_policy.control.inputs import Inputs
from bc_policy.control.policy_run import FINISHED
from bc_policy.control.setting import NOTHING
from bc_policy.control.states import Vector
from bc_policy.control.step import POLICY, Controller

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

GOAL_TOLERANCE_M = 0.01
GOAL_TOLERANCE_RAD = 0.05
REST_SPEED = 0.01  # m/s of the tip
REST_JOINT_SPEED = 0.05  # rad/s
REST_S = 0.2
_SETTLING_S = 1.5  # allowed after a run has ended
NO_OBJECTS = np.empty((0, 6))


class Trial(NamedTuple):
    """How a run begins. Each object is a position and a rotation vector."""

    start: np.ndarray
    goal: np.ndarray | None = None
    objects: np.ndarray = NO_OBJECTS
    end: np.ndarray = NOTHING  # joint positions that reach the goal, where those are known
    conditions: Mapping[str, float] = {}  # of physics and sensing, where not the usual ones
    seed: int = 0  # of the sensors' noise


class Sight(NamedTuple):
    """All that an onlooker sees, which may be more than a policy does."""

    now: float
    robot: "Robot"  # updated to the present pose
    qd: Vector
    closure: float = 0.0
    objects: np.ndarray = NO_OBJECTS


class Steering(NamedTuple):
    """What an operator does. `jog` is joint velocities, given in place of the twist."""

    twist: np.ndarray
    grip: float | None = None
    jog: np.ndarray | None = None
    finished: bool = False


Operator = Callable[[Sight], Steering]


class Plant(Protocol):
    """An arm that takes joint velocities, and whatever it works on."""

    def reset(self, trial: Trial) -> None: ...

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        """Fill in what the controller is told, and return where the objects truly are."""

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None: ...


class IdealPlant:
    """An arm and a gripper that move exactly as commanded."""

    def reset(self, trial: Trial) -> None:
        self._q, self._qd, self._closure = trial.start.tolist(), [0.0] * len(trial.start), 0.0

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        inputs.q, inputs.qd, inputs.gripper = self._q, self._qd, self._closure
        inputs.state_time = inputs.gripper_time = now
        return NO_OBJECTS

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None:
        self._q, self._qd = [q + v * duration for q, v in zip(self._q, command)], command
        self._closure = closure or 0.0


class Judge:
    """Says whether a task is done. `error` is by how much it is not, in m.

    Here, the tip must be within 1 cm and 0.05 rad of the goal, and at rest for 0.2 s.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self._since = math.inf
        self.error = math.inf

    def __call__(self, sight: Sight) -> bool:
        resting = (
            self.achieved(sight)
            and max(map(abs, sight.qd)) < REST_JOINT_SPEED
            and math.hypot(*(sight.robot.jacobian[:3] @ sight.qd)) < REST_SPEED
        )
        self._since = min(self._since, sight.now) if resting else math.inf
        return sight.now - self._since >= REST_S

    def final_error(self, sight: Sight) -> float:
        """Given the last sight that was judged."""
        return self.error

    def achieved(self, sight: Sight) -> bool:
        assert self.trial.goal is not None
        error = sight.robot.error_to(self.trial.goal, 6).tolist()
        self.error = math.hypot(*error[:3])
        return self.error < GOAL_TOLERANCE_M and math.hypot(*error[3:]) < GOAL_TOLERANCE_RAD


@dataclass
class Rollout:
    """What happened in one run, with a row for each step.

    `gripper` is the measured and the wanted closure. `reason` says why the controller gave up or
    finished, if it did.
    """

    trial: Trial
    time: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    tip: np.ndarray
    objects: np.ndarray
    action: np.ndarray
    gripper: np.ndarray
    sensors: np.ndarray
    success: bool
    error: float  # m, at the end
    reason: str

    @property
    def goal(self) -> np.ndarray | None:
        return self.trial.goal


@dataclass
class Witness:
    """Notes down a run, and says when it is over.

    A run with a goal is over once its judge is content. One without must also end by itself.
    """

    judge: Judge
    duration: float
    _rows: list[tuple] = field(default_factory=list)
    _ended_at: float = math.inf

    def watch(
        self, sight: Sight, reason: str, action: Vector, grip: float, sensors: np.ndarray
    ) -> Rollout | None:
        """`reason` is why the run has ended, if it has."""
        robot, trial = sight.robot, self.judge.trial
        row = sight.now, robot.q, sight.qd, robot.tip, sight.objects
        self._rows.append((*row, action, (sight.closure, grip), sensors))
        success = self.judge(sight) and (trial.goal is not None or reason == FINISHED)
        if reason:
            self._ended_at = min(self._ended_at, sight.now)
        if not success and sight.now < min(self.duration, self._ended_at + _SETTLING_S):
            return None
        time, q, qd, tip, objects, *chosen = map(np.array, zip(*self._rows))
        actions, gripper, sensed = chosen
        outcome = success, self.judge.final_error(sight), reason
        return Rollout(trial, time, q, qd, tip, objects, actions, gripper, sensed, *outcome)


def roll_out(
    controller: Controller,
    plant: Plant,
    judge: Judge,
    duration: float,
    period: float,
    operator: Operator | None = None,
) -> Rollout:
    """Run the judge's trial, for at most `duration` seconds."""
    robot, trial, witness = controller.robot, judge.trial, Witness(judge, duration)
    plant.reset(trial)
    inputs, tick = Inputs([], [], goal=trial.goal), 0
    plant.sense(0.0, inputs)
    controller.abandon()
    controller.start(0.0, inputs)
    while True:
        objects = plant.sense(now := tick * period, inputs)
        robot.update(np.array(inputs.q))
        sight = Sight(now, robot, inputs.qd, inputs.gripper, objects)
        if operator:
            inputs.twist, grip, inputs.jog, finished = operator(sight)
            inputs.twist_time = now
            if grip is not None:
                controller.grip(grip)
            if finished:
                controller.stop(FINISHED)
        command, closure = controller.step(now, inputs), controller.gripper
        reason = controller.reason if controller.source != POLICY else ""
        if run := witness.watch(sight, reason, controller.action, closure or 0.0, inputs.sensors):
            controller.stop("the rollout ended")
            return run
        plant.apply(command or [0.0] * len(trial.start), period, closure)
        tick += 1
