"""A simulated arm, its control step and a recorder, all in the console's own process."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bc_policy.console import station
from bc_policy.console.screen import PERIOD_S
from bc_policy.console.station import Status
from bc_policy.control.policy import Policy
from bc_policy.control.spaces import JointVelocity
from bc_policy.control.step import Controller, Inputs
from bc_policy.data.actions import ACTION_TOPIC
from bc_policy.data.appender import Appender
from bc_policy.data.episode import Dataset
from bc_policy.data.messages import JOINT_STATE, JointStateEncoder
from bc_policy.errors import InputError
from bc_policy.sim.runs import plant_for
from bc_policy.sim.tasks import LIVE, Task, episode_rng
from bc_policy.sim.viewer import Viewer


class SimStation:
    """Simulated time advances by one period a tick, so a slow terminal causes no fault."""

    def __init__(
        self, task: Task, dataset: Path, policy: Policy | None, seed: int, view: bool
    ) -> None:
        self._task, self._seed, robot = task, seed, task.robot
        if policy:
            policy.check_fits(robot)
        space = policy.require_setting().action_space if policy else JointVelocity.name
        self._arm = Dataset(robot.joints, [], robot.urdf, robot.tip_link, space)
        self._appender = Appender(dataset)
        self._appender.check_fits(self._arm)
        self._controller = Controller(robot, PERIOD_S, policy)
        self._plant = plant_for(task, space, policy)
        self._viewer = Viewer(robot) if view else None
        self._draws, self._ticks, self._now = self._appender.episodes, 0, 0.0
        self._counted, self._answers = (time.monotonic(), 0), list[str]()
        self.status = Status()
        self._reset()

    def _reset(self) -> str:
        if self._appender.log:
            raise InputError("Save or discard the episode first.")
        self._controller.stop("the arm was reset")
        start, goal = self._task.draw(episode_rng(self._seed, LIVE, self._draws))
        self._draws += 1
        self._plant.reset(start)
        self._inputs = Inputs(*self._plant.read(), state_time=self._now, goal=goal)
        return "New start and goal."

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
        self._answers.append("This task's arm has no gripper.")

    def tick(self, now: float, twist: Sequence[float] | None) -> list[str]:
        controller, inputs, robot = self._controller, self._inputs, self._task.robot
        self._ticks += 1
        self._now = inputs.state_time = self._ticks * PERIOD_S
        inputs.q, inputs.qd = self._plant.read()
        if twist is not None:
            inputs.twist, inputs.twist_time = np.array(twist), self._now
        command = controller.step(self._now, inputs)
        self._plant.apply(command or [0.0] * len(inputs.q), PERIOD_S)
        self._record("/joint_states", inputs.qd)
        self._record(f"/{ACTION_TOPIC}", controller.action, controller.source)
        self._appender.sync_if_due()

        if self._ticks % 4 == 1:
            robot.update(np.array(inputs.q))
            self._describe(now)
            if self._viewer and self._viewer.open:
                self._viewer.show(robot.q, inputs.goal)
        answers, self._answers = self._answers, []
        return answers

    def _record(self, topic: str, velocity: list[float], source: str = "") -> None:
        if log := self._appender.log:
            encode, moment = JointStateEncoder(self._arm.joints, source), time.time_ns()
            data = encode(
                round(self._now * 1e9), self._inputs.q, velocity, [math.nan] * len(velocity)
            )
            log.write(topic, JOINT_STATE, data, moment, moment)

    def _describe(self, now: float) -> None:
        controller, status = self._controller, self.status
        status.arm = f"stopped: {controller.reason}" if controller.reason else "ready"
        if controller.running:
            status.arm = f"running: {controller.source}"
        status.recorder = "recording" if self._appender.log else "ready"
        status.episodes = f"{self._appender.episodes} in {self._appender.path}"
        status.tip, status.goal = self._task.robot.tip, self._inputs.goal
        if now - self._counted[0] >= 1.0:
            status.rate = f"{(self._ticks - self._counted[1]) / (now - self._counted[0]):.0f}"
            self._counted = now, self._ticks

    def close(self) -> None:
        self._appender.end()
        if self._viewer:
            self._viewer.close()
