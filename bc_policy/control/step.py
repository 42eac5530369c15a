"""The control step, which the executor and every simulated rollout share."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.envelope import GoalCheck
from bc_policy.control.following import FollowingMonitor
from bc_policy.control.inputs import TWIST_TIMEOUT_S, Inputs, input_problem
from bc_policy.control.interruption import Interruption, would_drop
from bc_policy.control.leader import LeaderFollower
from bc_policy.control.limits import DEFAULT_LIMITS, Limiter, Limits
from bc_policy.control.policy import Policy
from bc_policy.control.policy_run import PolicyRun
from bc_policy.control.servo import Servo
from bc_policy.control.states import JointReading, StateFilter, Vector, top_speed

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

LATE_S = 0.1  # a step that comes this long after the last one is a fault

# The Jacobian's inverse is the dearest part of a step, and changes by about 1% in this time.
_JACOBIAN_PERIOD_S = 0.0095
_HOME_SPEED = 0.25  # share of the joint speed limit
_HOME_GAIN = 3.0  # 1/s
_HOME_REACHED = 0.002  # rad

# Who chose an action. A correction is an operator's twist or leader that overrides a policy.
TELEOP, CORRECTION, POLICY, HOME, HOLD = "teleop", "correction", "policy", "home", "hold"

RESUMING = "It resumes where it was interrupted."
_MOVED = "the arm has moved since its run was interrupted"
_ANYWHERE: list[float] = []


class Controller:
    """Chooses each command: the operator's if there is one, else the policy's action.

    After a step, `action` is the velocity that was chosen, `source` says who chose it, and
    `gripper` is the closure wanted, if any. `reason` says why the last run ended, `faulted`
    whether that was a fault, and `blocked` whether the arm did not follow its commands. A policy
    that must not go on gives a `reason` too, but the arm only holds, so that an operator can take
    over. Commands may only rest on `states.reading`, which no bad joint state reaches.

    `servo` says how the arm follows position targets, if it is given any. Without `monitored`, it
    is not checked to follow at all.
    """

    def __init__(
        self,
        robot: "Robot",
        period: float,
        policy: Policy | None = None,
        limits: Limits = DEFAULT_LIMITS,
        servo: Servo | None = None,
        monitored: bool = True,
    ) -> None:
        self.robot, self.limits, self._soon = robot, limits, 1.5 * period
        self._servo, self._monitored = servo, monitored
        self._run = PolicyRun(policy, robot, limits.max_novelty) if policy else None
        self.pilot = self._run.pilot if self._run else None
        self._goals = GoalCheck(robot) if self.pilot and self.pilot.setting.goal_size else None
        self._limiter = Limiter(robot, limits, period, servo.lag if servo else 0.0)
        self.states = StateFilter(
            robot.joints, robot.continuous, top_speed(limits.max_joint_velocity)
        )
        self._leader = LeaderFollower(robot)
        self._home = self.pilot.home if self.pilot else None
        self._operator = CORRECTION if policy else TELEOP
        self._monitor: FollowingMonitor | None = None
        self._interruption: Interruption | None = None
        self._rest = [0.0] * len(robot.joints)
        self._last_step = self._next_jacobian = -math.inf
        self._closure = math.nan
        self.running = self.faulted = self.blocked = self.ever_started = False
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
        if not self.running:
            self._take_in(inputs)
        missing = []
        if problem := self._input_problem(now, inputs):
            missing.append(f"usable input ({problem})")
        if self.pilot and self.pilot.setting.needs_goal and inputs.goal is None:
            missing.append("a goal")
        return missing

    def start(self, now: float, inputs: Inputs) -> str:
        """Begin or resume a run, or hand one back to the policy. Nothing may be `missing`.

        Returns a sentence on what it does about an interrupted run, if there is one.
        """
        interruption, q = self._interruption, self._enable(now, inputs).q
        if (run := self._run) is None:
            self.source = TELEOP
            if inputs.leader and not self._leader.engaged:
                speed = _HOME_SPEED * self.limits.max_joint_velocity
                self._leader.engage(inputs.leader.reading, inputs.leader_trigger, q, speed)
            return ""
        self._leader.release()
        note = RESUMING if interruption else ""
        if interruption and not interruption.still_holds(q, inputs.gripper):
            wanted = interruption.wanted if self.gripper is None else self.gripper
            if would_drop(inputs.gripper, wanted, run.first_closure):
                self.source = HOLD
                self.reason = f"{_MOVED}, and a new run would drop what the gripper holds"
                return ""
            run.open, note = False, f"It begins anew, as {_MOVED}."
        if not (run.open and run.has_acted):
            run.begin()
        elif self.source != POLICY:
            run.proceed()
        self.source, self._interruption = POLICY, None
        return note

    def _enable(self, now: float, inputs: Inputs) -> JointReading:
        if not self.running:
            self._take_in(inputs)
            self.pause(now)
            self.running, self.faulted, self.blocked, self.ever_started = True, False, False, True
            self.gripper, self.source = None, HOLD
            if self._home is None:
                self._home = np.array(self.states.reading.q)
        self.reason = ""
        self.robot.update(np.array(self.states.reading.q))
        return self.states.reading

    def _take_in(self, inputs: Inputs) -> None:
        """A caller that does not feed `states` itself is believed at the start of a run."""
        if inputs.q is not self.states.reading.q:
            self.states.reset()
            self.states.add(inputs.state_time, inputs.q, inputs.qd)

    def pause(self, now: float) -> None:
        """Take the arm to be at rest, so that the next step sets off from there."""
        self._limiter.reset()
        self._last_step = self._next_jacobian = now
        if self._monitored:
            self._monitor = FollowingMonitor(self.robot, now, self.states.reading.q, self._servo)

    def go_home(self, now: float, inputs: Inputs) -> str:
        """Move slowly to where the demonstrations began, or else to where the first run did.

        That ends any run, and leaves the gripper as it is. Returns a sentence like `start`.
        """
        self._enable(now, inputs)
        self._leader.release()
        self.source, interrupted = HOME, self._interruption is not None
        self.abandon()
        return "The interrupted run is over." if interrupted else ""

    def abandon(self) -> None:
        """Let the next `start` begin anew, wherever the arm is."""
        self._interruption = None
        if self._run:
            self._run.open = False

    def grip(self, closure: float) -> None:
        """Take the operator's command for the gripper, which overrides a policy as a twist does."""
        if self.running and math.isfinite(closure):
            self.gripper, self.source = min(max(closure, 0.0), 1.0), self._operator

    def stop(self, reason: str, fault: bool = False) -> None:
        """Stop at once. Nothing moves until the next `start`; the gripper keeps its hold."""
        if not self.running:
            return
        if self._run and self._run.open and self._run.has_acted and not self._interruption:
            state = self.states.reading.q, self._limiter.command, self._closure, self.gripper
            self._interruption = Interruption(*state)
        self.running, self.faulted, self.reason, self.source = False, fault, reason, HOLD
        self._limiter.reset()
        self._leader.release()

    def step(self, now: float, inputs: Inputs) -> Vector | None:
        """The joint velocities to command, or None if the arm is to be, or to stay, stopped."""
        if not self.running:
            return None
        if inputs.q is not self.states.reading.q:
            self.states.add(inputs.state_time, inputs.q, inputs.qd)
        elapsed, self._last_step = now - self._last_step, now
        if not 0 <= elapsed <= LATE_S:
            self.stop(f"the control loop stalled for {elapsed:.2f} s", fault=True)
        elif problem := self._input_problem(now, inputs) or self._look(now):
            self.stop(problem, fault=True)
        else:
            self._closure = inputs.gripper  # not from a state that is at fault
            request, q = self._choose(now, elapsed, inputs), self.states.reading.q
            if not math.isfinite(sum(request)):
                self.stop(f"the {self.source} action is not finite", fault=True)
            if self.running:
                return self._limit(q, request, inputs)
        return None

    def _limit(self, q: Vector, request: Vector, inputs: Inputs) -> Vector:
        run, pace = self._run, inputs.speed_scaling
        if run and self.source == POLICY:
            self._limiter.confine(run.envelope.box)
            pace *= run.pace
        elif run and self.source != HOLD:  # an operator may go where no demonstration has been
            self._limiter.confine(run.envelope.above_floor if self.source == HOME else _ANYWHERE)
        if pace < 1:
            request = [pace * v for v in self._limiter.within_speeds(q, request)]
        return self._limiter(q, request, inputs.force)

    def prepare(self, inputs: Inputs) -> None:
        """Straight after a step, do the slow work that a later one would otherwise do first."""
        now = self._last_step
        if not self.running or now + self._soon < self._next_jacobian:
            return
        inverted = self.robot.inverted
        if problem := self._refresh(now + self._soon, now):
            self.stop(problem, fault=True)
            return
        if inverted:
            self.robot.inverses()
        self._limiter.prepare(_JACOBIAN_PERIOD_S + self._soon)
        if self._run and self.source == POLICY and inputs.enabled:
            self._run.prepare(_JACOBIAN_PERIOD_S, 2 * self._soon)

    def _input_problem(self, now: float, inputs: Inputs) -> str:
        problem = self.states.problem(now) or input_problem(now, inputs, self.pilot)
        return problem or (self._goals.problem(inputs.goal) if self._goals else "")

    def _look(self, now: float) -> str:
        """Bring the kinematics up to date, and say what is wrong with the arm."""
        if now >= self._next_jacobian:
            return self._refresh(now, now)
        self.robot.nudge(np.array(self.states.reading.q))
        return ""

    def _refresh(self, due: float, now: float) -> str:
        q = self.states.reading.q
        self.robot.update(np.array(q))
        self._next_jacobian = due + _JACOBIAN_PERIOD_S
        problem = self._monitor.problem(now, q, self._limiter.command) if self._monitor else ""
        self.blocked = bool(problem)
        return problem

    def _choose(self, now: float, elapsed: float, inputs: Inputs) -> Vector:
        twist = inputs.twist
        fresh = now - inputs.twist_time <= TWIST_TIMEOUT_S
        if fresh and twist is not None and (inputs.jog is not None or twist.any()):
            self.source, self.reason = self._operator, ""
            self._leader.release()
            return (self.robot.resolve(twist) if inputs.jog is None else inputs.jog).tolist()
        if inputs.leader and (request := self._follow(elapsed, inputs.leader.reading, inputs)):
            return request
        # A policy that was overridden waits to be started again.
        if not inputs.enabled or self.source not in (POLICY, HOME):
            return self._rest
        if self._run and self.source == POLICY:
            return self._ask_policy(self._run, elapsed, inputs)
        return self._head_home()

    def _follow(self, elapsed: float, leader: JointReading, inputs: Inputs) -> Vector | None:
        follower, q, trigger = self._leader, self.states.reading.q, inputs.leader_trigger
        if not follower.engaged:
            if not follower.touched(leader, trigger):
                return None
            follower.engage(leader, trigger, q, approach=0.0)
        self.source, self.reason = self._operator, ""
        closure = inputs.gripper if self.gripper is None else self.gripper
        if (wanted := follower.closure(trigger, closure)) is not None:
            self.grip(wanted)
        return follower.velocity(leader, q, elapsed)

    def _head_home(self) -> Vector:
        assert self._home is not None
        within = self._home.clip(*self._limiter.joint_range)
        offset = self.robot.shortest(
            within - self.robot.q, self.pilot.continuous if self.pilot else ()
        )
        farthest = np.abs(offset).max()
        if farthest < _HOME_REACHED:
            self.source = HOLD if self._run else TELEOP
            return self._rest
        speed = _HOME_SPEED * self.limits.max_joint_velocity
        return (offset * min(_HOME_GAIN, speed / farthest)).tolist()

    def _ask_policy(self, run: PolicyRun, elapsed: float, inputs: Inputs) -> Vector:
        request = run.step(elapsed, self.states.reading, inputs)
        if run.far:
            self.source, self.reason = HOLD, run.far
            return self._rest
        if run.pilot.gripper is not None and math.isfinite(run.pilot.gripper):
            self.gripper = min(max(run.pilot.gripper, 0.0), 1.0)
        if run.ending:
            self.abandon()
            self.stop(run.ending)
        return request
