"""A simulated arm, its control step and a recorder, all in the console's own process."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bc_policy.console import station
from bc_policy.console.screen import PERIOD_S
from bc_policy.console.station import Status
from bc_policy.control.inputs import Inputs
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import sensor_spans
from bc_policy.control.spaces import JointVelocity
from bc_policy.control.step import Controller
from bc_policy.data.appender import Appender
from bc_policy.data.messages import ACTION_TOPIC, JOINT_STATE, JointStateEncoder
from bc_policy.errors import InputError
from bc_policy.nodes.pacing import RateMeter
from bc_policy.sim.drawing import Moment
from bc_policy.sim.runs import as_dataset, check_runs_on, plant_for
from bc_policy.sim.task import LIVE, Task, episode_rng
from bc_policy.sim.viewer import Viewer


class SimStation:
    """Simulated time advances by one period a tick, so a slow terminal causes no fault."""

    def __init__(
        self, task: Task, dataset: Path, policy: Policy | None, seed: int, view: bool
    ) -> None:
        self._task, self._seed, robot = task, seed, task.robot
        if policy:
            check_runs_on(task, policy)
        space = policy.require_setting().action_space if policy else JointVelocity.name
        self._arm = as_dataset(task, [], space)
        self._appender = Appender(dataset)
        self._appender.check_fits(self._arm)
        self._controller = Controller(robot, PERIOD_S, policy)
        self._plant = plant_for(task, space, policy)
        self._viewer = Viewer(robot, task) if view else None
        self._draws, self._ticks, self._now = self._appender.episodes, 0, 0.0
        self._meter, self._answers = RateMeter(), list[str]()
        self.status = Status()
        self._reset()

    def _reset(self) -> str:
        if self._appender.log:
            raise InputError("Save or discard the episode first.")
        self._controller.stop("the arm was reset")
        trial = self._task.draw(episode_rng(self._seed, LIVE, self._draws))
        self._draws += 1
        self._plant.reset(trial)
        self._inputs = Inputs([], [], goal=trial.goal)
        self._plant.sense(self._now, self._inputs)
        self._controller.gripper = None
        return "New start" + " and goal" * (trial.goal is not None) + "."

    def request(self, name: str) -> None:
        try:
            self._answers.append(self._answer(name))
        except (InputError, OSError) as error:
            self._answers.append(str(error))

    def _answer(self, name: str) -> str:
        controller, appender = self._controller, self._appender
        if name == station.STOP:
            controller.stop("you stopped it")
            return "Stopped."
        if name in (station.START, station.HOME):
            if missing := controller.missing(self._now, self._inputs):
                raise InputError(f"Not started. Waiting for {'; '.join(missing)}.")
            (controller.start if name == station.START else controller.go_home)(
                self._now, self._inputs
            )
            return "Started." if name == station.START else "Going to the start pose."
        if name == station.RECORD:
            return appender.begin(self._arm, {"clock": "simulated"}, self._inputs.goal)
        return {
            station.SAVE: appender.end,
            station.DISCARD: appender.discard,
            station.RESET: self._reset,
        }[name]()

    def grip(self, closure: float) -> None:
        if self._task.gripper:
            self._controller.grip(closure)
        else:
            self._answers.append("This task's arm has no gripper.")

    def tick(self, now: float, twist: Sequence[float] | None) -> list[str]:
        controller, inputs, robot = self._controller, self._inputs, self._task.robot
        self._ticks += 1
        self._now = self._ticks * PERIOD_S
        objects = self._plant.sense(self._now, inputs)
        if twist is not None:
            inputs.twist, inputs.twist_time = np.array(twist), self._now
        command = controller.step(self._now, inputs)
        self._plant.apply(command or [0.0] * len(inputs.q), PERIOD_S, controller.gripper)
        readings = self._task.readings(objects)
        for sensor, span in sensor_spans(self._task.sensors):
            self._appender.write_sensor(sensor, readings[span].tolist(), time.time_ns())
        self._record("/joint_states", inputs.qd, inputs.gripper)
        wanted = controller.gripper or 0.0
        self._record(f"/{ACTION_TOPIC}", controller.action, wanted, controller.source)
        self._appender.sync_if_due()

        if self._ticks % 4 == 1:
            robot.update(np.array(inputs.q))
            self._describe(now)
            if self._viewer and self._viewer.open:
                self._viewer.show(Moment(robot.q, inputs.goal, objects, inputs.gripper))
        answers, self._answers = self._answers, []
        return answers

    def _record(self, topic: str, velocity: list[float], closure: float, source: str = "") -> None:
        if log := self._appender.log:
            names, q = self._arm.joints, self._inputs.q
            if gripper := self._task.gripper:
                names, q = [*names, gripper.joint], [*q, gripper.position(closure)]
                velocity = [*velocity, 0.0]
            encode, moment = JointStateEncoder(names, source), time.time_ns()
            data = encode(round(self._now * 1e9), q, velocity, [math.nan] * len(q))
            log.write(topic, JOINT_STATE, data, moment, moment)

    def _describe(self, now: float) -> None:
        controller, status = self._controller, self.status
        status.arm = f"stopped: {controller.reason}" if controller.reason else "ready"
        if controller.running and not controller.reason:
            status.arm = f"running: {controller.source}"
        status.recorder = "recording" if self._appender.log else "ready"
        status.episodes = f"{self._appender.episodes} in {self._appender.path}"
        status.tip, status.goal = self._task.robot.tip, self._inputs.goal
        self._meter.note(now, self._ticks)
        status.rate = f"{self._meter.rate:.0f}"

    def close(self) -> None:
        self._appender.end()
        if self._viewer:
            self._viewer.close()
