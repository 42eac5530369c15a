"""A task as the textbook's three calls: reset, read the state, apply an action."""

import numpy as np
from numpy.typing import ArrayLike

from bc_policy.control.inputs import Inputs
from bc_policy.control.rollout import Sight
from bc_policy.control.setting import NOTHING, State
from bc_policy.control.spaces import JointVelocity
from bc_policy.control.step import Controller
from bc_policy.errors import InputError
from bc_policy.sim.runs import PERIOD_S, plant_for
from bc_policy.sim.task import LIVE, episode_rng
from bc_policy.sim.tasks import make_task


class Simulation:
    """Actions pass through the executor's control step, and so keep to its limits.

    `success` says whether the task is done, and `over` whether it is done or out of time.
    """

    def __init__(self, task: str) -> None:
        self._task = make_task(task)
        self._plant = plant_for(self._task, JointVelocity.name)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Begin the trial that this seed stands for."""
        task, rng = self._task, episode_rng(seed, LIVE, 0)
        self._trial = trial = task.draw(rng)
        self._judge, self._expert = task.judge(trial), task.expert("clean", trial, rng)
        self._controller, self._ticks = Controller(task.robot, PERIOD_S), 0
        self._inputs = Inputs([], [], twist=np.zeros(6))
        self._plant.reset(trial)
        self._look()
        self._controller.start(0.0, self._inputs)

    def _look(self) -> None:
        now, inputs, robot = self._ticks * PERIOD_S, self._inputs, self._task.robot
        objects = self._plant.sense(now, inputs)
        robot.update(np.array(inputs.q))
        self._sight = Sight(now, robot, inputs.qd, inputs.gripper, objects)
        self.success = self._judge(self._sight)
        self.over = self.success or now >= self._task.time_limit

    def state(self) -> np.ndarray:
        """`[q, q̇, goal − tip, closure, sensors]`, less the parts that the task lacks."""
        robot, goal, inputs = self._task.robot, self._trial.goal, self._inputs
        error = NOTHING if goal is None else robot.error_to(goal, len(goal))
        closure = np.array([inputs.gripper] * bool(self._task.gripper))
        parts = robot.q, np.array(inputs.qd), error, closure, inputs.sensors
        return State(*parts, NOTHING, NOTHING).flat()

    def expert(self) -> np.ndarray:
        """The action that the scripted `clean` expert would take now."""
        twist, grip, *_ = self._expert(self._sight)
        velocity = self._controller.within_speeds(self._inputs.q, self._task.robot.resolve(twist))
        return np.append(velocity, [grip or 0.0] * bool(self._task.gripper))

    def apply(self, action: ArrayLike) -> None:
        """For 10 ms. An action is the joints' velocities, and then any gripper's closure."""
        values, joints = np.asarray(action, dtype=float), len(self._task.robot.joints)
        size, controller, inputs = joints + bool(self._task.gripper), self._controller, self._inputs
        if values.shape != (size,) or not np.isfinite(values).all():
            raise InputError(f"An action is {size} finite numbers, not {values.tolist()}.")
        inputs.jog, inputs.twist_time = values[:joints], self._sight.now
        if self._task.gripper:
            controller.grip(values[-1])
        command = controller.step(self._sight.now, inputs)
        self._plant.apply(command or [0.0] * joints, PERIOD_S, controller.gripper)
        self._ticks += 1
        self._look()
