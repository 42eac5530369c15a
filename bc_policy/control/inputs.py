"""What the control step is told, and whether that can be relied on."""

import math
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.sensors import Sensor, sensor_names
from bc_policy.control.setting import NOTHING
from bc_policy.control.states import STATE_TIMEOUT_S, StateFilter, Vector
from bc_policy.errors import listing

if TYPE_CHECKING:
    from bc_policy.control.pilot import Pilot

GRIPPER_TIMEOUT_S = 0.5  # grippers report slowly
TWIST_TIMEOUT_S = 0.2


@dataclass(slots=True)
class Inputs:
    """The newest of everything, in the root frame. Times are of arrival, on the step's clock."""

    q: Vector
    qd: Vector
    state_time: float = -math.inf
    goal: np.ndarray | None = None  # a position; for a pose, then a rotation vector
    twist: np.ndarray | None = None  # linear, then angular
    twist_time: float = -math.inf
    jog: np.ndarray | None = None  # joint velocities, in place of the twist
    leader: StateFilter | None = None  # a leader arm's joints, if one teleoperates
    leader_trigger: float = math.nan  # and the closure of its gripper
    speed_scaling: float = 1.0  # the share of its speed that the driver allows
    gripper: float = math.nan  # its measured closure
    gripper_time: float = -math.inf
    force: Vector | None = None  # on the tool; None if there is no sensor
    force_time: float = -math.inf
    sensors: np.ndarray = field(default_factory=NOTHING.copy)
    sensor_times: list[float] = field(default_factory=list)
    sensor_timeouts: list[float] = field(default_factory=list)  # if not those of a joint state
    enabled: bool = True  # false while an enable button is up, or a goal is still being placed


def input_problem(now: float, inputs: Inputs, pilot: "Pilot | None") -> str:
    """Which input is stale or not finite, of those that the arm and any policy need."""
    if now - inputs.state_time > STATE_TIMEOUT_S:
        return _stale("joint state", now - inputs.state_time)
    if inputs.speed_scaling <= 0:
        return "the driver's speed scaling is zero, as in a pause or a protective stop"
    if inputs.leader:
        if problem := inputs.leader.problem(now):
            return f"on the leader, {problem}"
        if now - inputs.leader.reading.time > TWIST_TIMEOUT_S:
            return _stale("state of the leader", now - inputs.leader.reading.time)
    if inputs.force is not None:
        if now - inputs.force_time > STATE_TIMEOUT_S:
            return _stale("wrench", now - inputs.force_time)
        if not math.isfinite(sum(inputs.force)):
            return "the wrench is not finite"
    if pilot and pilot.reads_gripper:
        if now - inputs.gripper_time > GRIPPER_TIMEOUT_S:
            return _stale("gripper state", now - inputs.gripper_time)
        if not math.isfinite(inputs.gripper):
            return "the gripper's position is not finite"
    if pilot and pilot.setting.sensors:
        return _sensor_problem(now, inputs, pilot.setting.sensors)
    return ""


def _sensor_problem(now: float, inputs: Inputs, sensors: list[Sensor]) -> str:
    if len(inputs.sensor_times) != len(sensors):
        return f"nothing reads {listing(sensor.topic for sensor in sensors)}"
    for sensor, came, timeout in zip_longest(sensors, inputs.sensor_times, inputs.sensor_timeouts):
        if now - came > (timeout or STATE_TIMEOUT_S):
            return _stale(f"message on {sensor.topic}", now - came)
    if not math.isfinite(inputs.sensors.sum()):
        return f"{sensor_names(sensors)[np.isfinite(inputs.sensors).argmin()]} is not finite"
    return ""


def _stale(what: str, age: float) -> str:
    return f"no {what} has come" if math.isinf(age) else f"the newest {what} is {age:.2f} s old"
