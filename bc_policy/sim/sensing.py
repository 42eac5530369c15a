"""What a policy is told of the simulated scene: noisy, late, and for cameras, encoded."""

from collections import deque

import numpy as np

from bc_policy.control import encoder
from bc_policy.control.inputs import Inputs
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import Trial
from bc_policy.control.sensors import cameras_of, position_columns
from bc_policy.control.setting import NOTHING
from bc_policy.control.states import Vector
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.camera import Camera
from bc_policy.sim.drawing import Moment
from bc_policy.sim.task import Task

_ENCODING_S = 0.03  # from a frame to its reading, as in the executor


class SensedArm:
    """A plant whose sensors are the task's own; or with a policy that has cameras, the policy's."""

    def __init__(self, arm: SimulatedArm, task: Task, policy: Policy | None = None) -> None:
        self._arm, self._task = arm, task
        self._encoder = policy.encoder if policy else None
        self._sensors = (
            policy.require_setting().sensors if policy and self._encoder else task.sensors
        )
        self._own = any(sensor in self._sensors for sensor in task.sensors)
        self._places = position_columns(task.sensors)

    def reset(self, trial: Trial) -> None:
        self._arm.reset(trial)
        self._rng = np.random.default_rng(trial.seed)
        self._noise = trial.conditions.get("sensor_noise", 0.0)
        self._latency = trial.conditions.get("latency", 0.0)
        self._readings: deque[tuple[float, np.ndarray]] = deque()
        self._encoded: deque[tuple[float, np.ndarray]] = deque()
        if self._encoder:
            self._camera = Camera(self._task, trial)

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        objects = self._arm.sense(now, inputs)
        if self._own and (self._noise or self._latency):
            noisy = inputs.sensors.copy()
            noisy[self._places] += self._rng.normal(0.0, self._noise, len(self._places))
            self._readings.append((now, noisy))
            inputs.sensors = _newest(self._readings, now - self._latency)
        if self._encoder:
            if not self._encoded or now - self._encoded[-1][0] > encoder.PERIOD_S - 1e-9:
                moment = Moment(np.array(inputs.q), None, objects, inputs.gripper)
                frames = self._camera.shoot(moment, cameras_of(self._sensors))
                self._encoded.append((now, self._encoder(frames)))
            encoded = _newest(self._encoded, now - self._latency - _ENCODING_S)
            inputs.sensors = np.append(inputs.sensors if self._own else NOTHING, encoded)
            inputs.sensor_times = [now] * len(self._sensors)
        return objects

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None:
        self._arm.apply(command, duration, closure)


def _newest(readings: deque[tuple[float, np.ndarray]], time: float) -> np.ndarray:
    """Of those taken by then. Before a run, the scene stood as it does at its start."""
    while len(readings) > 1 and readings[1][0] <= time + 1e-9:
        readings.popleft()
    return readings[0][1]
