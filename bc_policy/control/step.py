"""The control step, which the executor and every simulated rollout share."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.limits import DEFAULT_LIMITS, Limiter, Limits, Vector
from bc_policy.control.pilot import Pilot
from bc_policy.control.policy import Policy

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

STATE_TIMEOUT_S = 0.1
LATE_S = 0.1  # a step that comes this long after the last one is a fault
STOP_REPEAT_S = 0.1  # a best-effort subscriber can miss a single stop
TWIST_TIMEOUT_S = 0.2

# The Jacobian's inverse is the dearest part of a step, and changes by about 1% in this time.
_JACOBIAN_PERIOD_S = 0.0095
_HOME_SPEED = 0.25  # share of the joint speed limit
_HOME_GAIN = 3.0  # 1/s
_HOME_REACHED = 0.002  # rad

# Who chose an action.
TELEOP, POLICY, HOME, HOLD = "teleop", "policy", "home", "hold"


@dataclass(slots=True)
class Inputs:
    """The newest of everything. Times are those of arrival, on the step's clock."""

    q: Vector
    qd: Vector
    state_time: float = -math.inf
    goal: np.ndarray | None = None  # a position in the root frame
    twist: np.ndarray | None = None  # linear, then angular, in the root frame
    twist_time: float = -math.inf


class Controller:
    """Chooses each command: the operator's twist if there is one, else the policy's action.

    After a step, `action` is the velocity that was chosen and `source` says who chose it.
    `reason` says why the last run ended, and `faulted` whether that was a fault.
    """

    def __init__(
        self,
        robot: "Robot",
        period: float,
        policy: Policy | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.robot = robot
        self._pilot = Pilot(policy, robot) if policy else None
        self._limiter = Limiter(robot, limits, period)
        self._home_speed = _HOME_SPEED * limits.max_joint_velocity
        self._home = self._pilot.home if self._pilot else None
        self._rest = [0.0] * len(robot.joints)
        self._stop_until = self._last_step = self._deadline = self._next_jacobian = -math.inf
        self.running = self.faulted = self.ever_started = False
        self.reason = ""
        self.source = HOLD

    @property
    def action(self) -> Vector:
        return self._limiter.action

    def missing(self, now: float, inputs: Inputs) -> list[str]:
        """What keeps a run from starting."""
        missing = []
        if problem := self._state_problem(now, inputs):
            missing.append(f"usable joint states ({problem})")
        if self._pilot and self._pilot.setting.needs_goal and inputs.goal is None:
            missing.append("a goal")
        return missing

    def start(self, now: float, inputs: Inputs) -> None:
        """Begin a run, or hand a running one back to the policy. Nothing may be `missing`."""
        if not self.running:
            self._limiter.reset()
            self._last_step = self._next_jacobian = now
            self.running, self.faulted, self.ever_started, self.reason = True, False, True, ""
            self.source = HOLD
            if self._home is None:
                self._home = np.array(inputs.q)
        if self._pilot and self.source != POLICY:
            self.source, self._deadline = POLICY, now + self._pilot.time_limit
        elif not self._pilot:
            self.source = TELEOP

    def go_home(self, now: float, inputs: Inputs) -> None:
        """Move slowly to where the demonstrations began, or else to where the first run did."""
        self.start(now, inputs)
        self.source = HOME

    def stop(self, now: float, reason: str, fault: bool = False) -> None:
        """End the run at once. Nothing moves until the next `start`."""
        if self.running:
            self.running, self.faulted, self.reason, self.source = False, fault, reason, HOLD
            self._stop_until = now + STOP_REPEAT_S
            self._limiter.reset()

    def step(self, now: float, inputs: Inputs) -> Vector | None:
        """The joint velocities to command, or None when nothing is to be sent."""
        if self.running:
            late, self._last_step = now - self._last_step, now
            if late > LATE_S:
                self.stop(now, f"the control loop stalled for {late:.2f} s", fault=True)
            elif problem := self._state_problem(now, inputs):
                self.stop(now, f"joint states: {problem}", fault=True)
            else:
                request = self._choose(now, inputs)
                if not math.isfinite(sum(request)):
                    self.stop(now, f"the {self.source} action is not finite", fault=True)
                if self.running:
                    return self._limiter(inputs.q, request)
        return self._rest if now <= self._stop_until else None

    def _state_problem(self, now: float, inputs: Inputs) -> str:
        age = now - inputs.state_time
        if age > STATE_TIMEOUT_S:
            return "none has come" if math.isinf(age) else f"the newest is {age:.2f} s old"
        if not math.isfinite(sum(inputs.q)):
            bad = [name for name, q in zip(self.robot.joints, inputs.q) if not math.isfinite(q)]
            return f"the position of {', '.join(bad)} is not finite"
        return ""

    def _choose(self, now: float, inputs: Inputs) -> Vector:
        q = np.array(inputs.q)
        if now < self._next_jacobian:
            self.robot.nudge(q)
        else:
            self.robot.update(q)
            self._next_jacobian = now + _JACOBIAN_PERIOD_S
        twist = inputs.twist
        if twist is not None and now - inputs.twist_time <= TWIST_TIMEOUT_S and twist.any():
            self.source = TELEOP
            return self.robot.resolve(twist).tolist()
        if self.source == POLICY:
            return self._ask_policy(now, q, inputs)
        if self.source == HOME:
            offset = self._home - q
            farthest = np.abs(offset).max()
            if farthest > _HOME_REACHED:
                return (offset * min(_HOME_GAIN, self._home_speed / farthest)).tolist()
        # A policy that was overridden waits to be started again.
        self.source = HOLD if self._pilot else TELEOP
        return self._rest

    def _ask_policy(self, now: float, q: np.ndarray, inputs: Inputs) -> Vector:
        pilot = self._pilot
        assert pilot is not None
        request = pilot(q, np.array(inputs.qd), inputs.goal)
        if not pilot.follows(inputs.goal):
            if pilot.arrived:
                self.stop(now, "the policy finished")
            elif now > self._deadline:
                self.stop(now, "the policy took three times its longest demonstration")
        return request
