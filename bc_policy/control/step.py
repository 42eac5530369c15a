"""The control step, which the executor and every simulated rollout share."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.following import FollowingMonitor
from bc_policy.control.inputs import TWIST_TIMEOUT_S, Inputs, input_problem
from bc_policy.control.limits import DEFAULT_LIMITS, Limiter, Limits, Vector
from bc_policy.control.pilot import Pilot
from bc_policy.control.policy import Policy

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

LATE_S = 0.1  # a step that comes this long after the last one is a fault

# The Jacobian's inverse is the dearest part of a step, and changes by about 1% in this time.
_JACOBIAN_PERIOD_S = 0.0095
_NOVELTY_PERIOD_S = 0.019
_WARY_FROM = 0.7  # share of the novelty limit at which a policy begins to slow
_WARY_SPEED = 0.25  # share of its speed that is left at the limit
_HOME_SPEED = 0.25  # share of the joint speed limit
_HOME_GAIN = 3.0  # 1/s
_HOME_REACHED = 0.002  # rad

# Who chose an action. A correction is an operator's twist that overrides a policy.
TELEOP, CORRECTION, POLICY, HOME, HOLD = "teleop", "correction", "policy", "home", "hold"
FINISHED = "the policy finished"


class Controller:
    """Chooses each command: the operator's twist if there is one, else the policy's action.

    After a step, `action` is the velocity that was chosen, `source` says who chose it, and
    `gripper` is the closure wanted, if any. `reason` says why the last run ended, and `faulted`
    whether that was a fault. A policy that finds itself far from its demonstrations gives a
    `reason` too, but the run goes on, holding, so that an operator can take over.

    `slack` is how far the arm may travel after it is asked to rest; None turns off the check that
    it follows its commands.
    """

    def __init__(
        self,
        robot: "Robot",
        period: float,
        policy: Policy | None = None,
        limits: Limits = DEFAULT_LIMITS,
        slack: float | None = 0.0,
    ) -> None:
        self.robot, self._slack, self._soon = robot, slack, 1.5 * period
        self._pilot = Pilot(policy, robot) if policy else None
        if self._pilot and not limits.workspace:
            limits = replace(limits, workspace=self._pilot.workspace(robot))
        self.limits = limits
        self._limiter = Limiter(robot, limits, period)
        self._home = self._pilot.home if self._pilot else None
        self._operator = CORRECTION if policy else TELEOP
        self._monitor: FollowingMonitor | None = None
        self._rest = [0.0] * len(robot.joints)
        self._last_step = self._next_jacobian = -math.inf
        self._time_left = self._novelty_due = 0.0
        self._pace, self._under_way = 1.0, False
        self.running = self.faulted = self.ever_started = False
        self.reason, self.source = "", HOLD
        self.gripper: float | None = None

    @property
    def action(self) -> Vector:
        return self._limiter.action

    def within_speeds(self, q: Vector, velocity: np.ndarray) -> Vector:
        """The action that a request for these joint velocities would become."""
        return self._limiter.within_speeds(q, velocity.tolist())

    def missing(self, now: float, inputs: Inputs) -> list[str]:
        """What keeps a run from starting."""
        missing = []
        if problem := input_problem(now, inputs, self.robot.joints, self._pilot):
            missing.append(f"usable input ({problem})")
        if self._pilot and self._pilot.setting.needs_goal and inputs.goal is None:
            missing.append("a goal")
        return missing

    def start(self, now: float, inputs: Inputs) -> None:
        """Begin a run, or hand a running one back to the policy. Nothing may be `missing`."""
        if self._pilot and (not self.running or self.source == HOME):
            self._pilot.reset()
        if not self.running:
            self.pause(now, inputs)
            self.running, self.faulted, self.ever_started = True, False, True
            self.gripper = None
            if self._home is None:
                self._home = np.array(inputs.q)
        if self._pilot and self.source != POLICY:
            self._time_left, self._under_way = self._pilot.time_limit, False
        self.source, self.reason, self._novelty_due = POLICY if self._pilot else TELEOP, "", 0.0

    def pause(self, now: float, inputs: Inputs) -> None:
        """Take the arm to be at rest, so that the next step sets off from there."""
        self._limiter.reset()
        self._last_step = self._next_jacobian = now
        if self._slack is not None:
            self._monitor = FollowingMonitor(self.robot.joints, now, inputs.q, self._slack)

    def go_home(self, now: float, inputs: Inputs) -> None:
        """Move slowly to where the demonstrations began, or else to where the first run did."""
        self.start(now, inputs)
        self.source = HOME
        if self._pilot:
            self._pilot.reset()

    def grip(self, closure: float) -> None:
        """Take the operator's command for the gripper, which overrides a policy as a twist does."""
        if self.running and math.isfinite(closure):
            self.gripper, self.source = min(max(closure, 0.0), 1.0), self._operator

    def stop(self, reason: str, fault: bool = False) -> None:
        """End the run at once. Nothing moves until the next `start`; the gripper keeps its hold."""
        if self.running:
            self.running, self.faulted, self.reason, self.source = False, fault, reason, HOLD
            self._limiter.reset()

    def step(self, now: float, inputs: Inputs) -> Vector | None:
        """The joint velocities to command, or None if the arm is to be, or to stay, stopped."""
        if self.running:
            elapsed, self._last_step = now - self._last_step, now
            if not 0 <= elapsed <= LATE_S:
                self.stop(f"the control loop stalled for {elapsed:.2f} s", fault=True)
            elif problem := self._look(now, inputs):
                self.stop(problem, fault=True)
            else:
                request = self._choose(now, elapsed, inputs)
                if not math.isfinite(sum(request)):
                    self.stop(f"the {self.source} action is not finite", fault=True)
                if self.running:
                    return self._limiter(inputs.q, request, inputs.force)
        return None

    def prepare(self, inputs: Inputs) -> None:
        """Straight after a step, do the slow work that a later one would otherwise do first."""
        now = self._last_step
        if not self.running or now + self._soon < self._next_jacobian:
            return
        inverted, self._next_jacobian = self.robot.inverted, now
        if problem := self._look(now, inputs):
            self.stop(problem, fault=True)
            return
        self._next_jacobian += self._soon
        if inverted:
            self.robot.inverses()
        self._limiter.prepare(_JACOBIAN_PERIOD_S + self._soon)
        if self.source == POLICY and inputs.enabled and 0 < self._novelty_due < _JACOBIAN_PERIOD_S:
            self._weigh_novelty()
            self._novelty_due += 2 * self._soon

    def _look(self, now: float, inputs: Inputs) -> str:
        """Bring the kinematics up to date, and say what is wrong with the inputs or the arm."""
        if problem := input_problem(now, inputs, self.robot.joints, self._pilot):
            return problem
        if now < self._next_jacobian:
            self.robot.nudge(np.array(inputs.q))
            return ""
        self.robot.update(np.array(inputs.q))
        self._next_jacobian = now + _JACOBIAN_PERIOD_S
        return self._monitor.problem(now, inputs.q, self._limiter.command) if self._monitor else ""

    def _choose(self, now: float, elapsed: float, inputs: Inputs) -> Vector:
        twist = inputs.twist
        fresh = now - inputs.twist_time <= TWIST_TIMEOUT_S
        if fresh and twist is not None and (inputs.jog is not None or twist.any()):
            self.source, self.reason = self._operator, ""
            return (self.robot.resolve(twist) if inputs.jog is None else inputs.jog).tolist()
        # A policy that was overridden waits to be started again.
        if not inputs.enabled or self.source not in (POLICY, HOME):
            return self._rest
        if self.source == POLICY:
            return self._ask_policy(elapsed, inputs)
        offset = self._home - self.robot.q
        farthest = np.abs(offset).max()
        if farthest < _HOME_REACHED:
            self.source = HOLD if self._pilot else TELEOP
            return self._rest
        speed = _HOME_SPEED * self.limits.max_joint_velocity
        return (offset * min(_HOME_GAIN, speed / farthest)).tolist()

    def _ask_policy(self, elapsed: float, inputs: Inputs) -> Vector:
        pilot = self._pilot
        assert pilot is not None
        qd = np.array(inputs.qd)
        request = pilot(self.robot.q, qd, inputs.goal, inputs.gripper, inputs.sensors, elapsed)
        self._novelty_due -= elapsed
        if self._novelty_due <= 0:
            self._weigh_novelty()
            if self.reason:
                return self._rest
        if self._pace < 1:
            request = [self._pace * v for v in self._limiter.within_speeds(inputs.q, request)]
        if pilot.gripper is not None:
            if not math.isfinite(pilot.gripper):
                return [math.nan] * len(request)
            self.gripper = min(max(pilot.gripper, 0.0), 1.0)
        if not pilot.follows(inputs.goal):
            self._time_left -= elapsed
            if pilot.arrived:
                self.stop(FINISHED)
            elif self._time_left < 0:
                self.stop("the policy took three times its longest demonstration")
        return request

    def _weigh_novelty(self) -> None:
        """Slow a policy that nears the edge of what it was shown, and hold one that is past it."""
        assert self._pilot is not None
        novelty, self.reason = self._pilot.novelty(self.limits.max_novelty, self._under_way)
        if self.reason:
            self.source = HOLD
            return
        self._under_way = self._under_way or novelty < _WARY_FROM
        wary = max(novelty - _WARY_FROM, 0.0) / (1 - _WARY_FROM)
        self._pace, self._novelty_due = 1 - wary * (1 - _WARY_SPEED), _NOVELTY_PERIOD_S
