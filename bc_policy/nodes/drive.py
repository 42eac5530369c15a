"""The executor's loop, once the arm and its controller are known."""

import math
import time
from collections.abc import Callable
from dataclasses import fields

from sensor_msgs.msg import JointState

from bc_policy.control.inputs import STATE_TIMEOUT_S, Inputs
from bc_policy.control.limits import Limits
from bc_policy.control.spaces import JointTorque
from bc_policy.control.step import LATE_S, Controller
from bc_policy.data.messages import ACTION_TOPIC, JointStateEncoder
from bc_policy.errors import InputError, listing
from bc_policy.nodes import heartbeat
from bc_policy.nodes.clock import SimulatedClock
from bc_policy.nodes.gripper import GripperOutput
from bc_policy.nodes.outputs import Output, Target
from bc_policy.nodes.pacing import Every, Phase, ticks
from bc_policy.nodes.parameters import EFFORT, TRAJECTORY, gripper_of
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.senses import Senses
from bc_policy.nodes.steering import GoalReader
from bc_policy.nodes.survey import Survey

DRY_RUN_TOPIC = "executor_node/dry_run"

_MIN_LOOP_RATE = 100.0  # Hz; faults are looked for this often, however slow the commands are
_BRISK_S = 0.0045  # between ticks
_TRAJECTORY_RATE = 100.0  # the controller interpolates; more points leave less room for jitter


class Drive:
    """Times are monotonic, except those given to the control step, which may be simulated."""

    def __init__(self, runtime: Runtime, survey: Survey, goals: GoalReader) -> None:
        settings, robot, policy = runtime.settings, survey.robot, survey.policy
        self._log, self._survey, self._dry = runtime.log, survey, settings.dry_run
        loop_rate = settings.rate * math.ceil(_MIN_LOOP_RATE / settings.rate)
        rate = (
            min(settings.rate, _TRAJECTORY_RATE)
            if survey.probe.kind == TRAJECTORY
            else settings.rate
        )
        self.period, self._steps_per_command = 1 / loop_rate, round(loop_rate / rate)

        target = _target(runtime, survey, self.period * self._steps_per_command)
        torques = bool(policy and policy.require_setting().action_space == JointTorque.name)
        self._output = Output(runtime, target, robot, spring=not torques)
        self._guard = heartbeat.Guard(runtime, target)
        limits = Limits(**{field.name: getattr(settings, field.name) for field in fields(Limits)})
        slack = None if self._dry else self._output.law.slack
        self.controller = Controller(robot, self.period, policy, limits, slack)
        self._gripper = gripper = gripper_of(settings)
        self._hand = (
            GripperOutput(runtime, gripper, self._output) if gripper and not self._dry else None
        )
        self.senses = Senses(runtime, survey, goals, gripper, self.controller.grip)
        self._clock = SimulatedClock(runtime) if runtime.simulated_time else None

        self._actions = runtime.node.create_publisher(JointState, ACTION_TOPIC, 100)
        self._encoders: dict[str, JointStateEncoder] = {}
        self._beating, self._reading = Every(heartbeat.PERIOD_S), Every(1 / _MIN_LOOP_RATE)
        self.phase = Phase(self.period)
        self._recorded = self._moving = self._paused = self._holding = self._owes_beat = False
        self._stop_until = self._ticked = self._stepped = self._commanded = -math.inf
        self._steps = self.ticks = 0

    def now(self, monotonic: float) -> float:
        """The control step's time."""
        return self._clock.read(monotonic) if self._clock else monotonic

    def tick(self, monotonic: float) -> None:
        """In a brisk loop, slow chores come after the command, so that they never delay one."""
        controller, now = self.controller, self.now(monotonic)
        brisk, self._ticked = monotonic - self._ticked < _BRISK_S, monotonic
        self.ticks += 1
        self._read(self.senses.read, now)
        if not brisk:
            self._listen(monotonic, now)

        if controller.running and self._clock:
            self._follow_clock(monotonic, now)
        elif controller.running:
            self._step(now)
        if brisk:
            self._listen(monotonic, now)
            controller.prepare(self.senses.inputs)
        if self._moving and not controller.running:
            self._moving = False
            self._begin_stop(monotonic, now)
            if controller.faulted:
                self._log.error(f"Stopped: {controller.reason}. Call ~/start to go on.")
            else:
                self._log.info(f"Stopped: {controller.reason}.")
        elif not controller.running or self._paused:
            self._keep_stopped(monotonic, now)

        if self._owes_beat:
            self._guard.beat(monotonic, self._output.held)
            self._recorded = self._actions.get_subscription_count() > 0 and not self._dry
            self._owes_beat = False

    def _listen(self, monotonic: float, now: float) -> None:
        """Hear the watchdog and the slower inputs, when they are due."""
        if self._beating.due(monotonic):
            self._guard.listen(monotonic)
            self._owes_beat = True
            if self.controller.running and (problem := self._guard.problem(monotonic)):
                self.controller.stop(problem, fault=True)
        if self._reading.due(monotonic):
            self._read(self.senses.read_rest, now)
            began = time.time() - (time.monotonic() - monotonic)
            if abs(waited := began - self.senses.received_ns * 1e-9) < STATE_TIMEOUT_S:
                self.phase.follow(monotonic, waited)

    def _read(self, read: Callable[[float], None], now: float) -> None:
        try:
            read(now)
        except InputError as error:
            if not self.controller.running:
                self._log.error(str(error), throttle_duration_sec=2.0)
            self.controller.stop(str(error).rstrip("."), fault=True)

    def _follow_clock(self, monotonic: float, now: float) -> None:
        """Step once a period of simulated time. A pause stops the arm, and does not latch."""
        assert self._clock is not None
        paused = self._clock.paused(monotonic)
        if paused and not self._paused:
            self._begin_stop(monotonic, now)
        elif self._paused and not paused:
            self.controller.pause(now, self.senses.inputs)
            self._take_up_arm(now)
        self._paused = paused
        if not -self.period < now - self._stepped < LATE_S:
            self.controller.stop("the simulated clock jumped", fault=True)
        while not paused and self.controller.running and now - self._stepped > 0.9 * self.period:
            self._step(self._stepped + self.period)

    def _step(self, now: float) -> None:
        controller, inputs = self.controller, self.senses.inputs
        command, self._stepped = controller.step(now, inputs), now
        if self._hand and controller.gripper is not None and not controller.faulted:
            held = dict(self._output.held)
            self._hand.command(now, controller.gripper, inputs.gripper, last=command is None)
            if held != self._output.held:  # or the watchdog's stop could undo a new grip
                self._guard.beat(time.monotonic(), self._output.held)
        self._steps += 1
        if problem := self._guard.problem(time.monotonic()):  # a hang may have come mid-step
            controller.stop(problem, fault=True)
        elif command is not None and self._steps % self._steps_per_command == 0:
            # After a hiccup, a position target carries on from where it was rather than jump.
            elapsed = min(now - self._commanded, 1.5 * self._output.target.period)
            self._output.move(inputs, command, elapsed)
            self._commanded = now
            if self._recorded:
                self._publish_action(inputs)

    def _begin_stop(self, monotonic: float, now: float) -> None:
        self._output.stop(now, self.senses.inputs)
        self._stop_until = monotonic + self._output.law.stop_s
        self._holding = self._output.law.must_hold

    def _keep_stopped(self, monotonic: float, now: float) -> None:
        """Repeat the stop. An arm on torques is held for good, by the watchdog or from here."""
        if self._holding:
            if not self._guard.took_over(monotonic):
                self._output.stop(now, self.senses.inputs)
        elif monotonic < self._stop_until:
            if self.ticks % self._steps_per_command == 0:
                self._output.stop(now, self.senses.inputs)
        elif not self._paused or not self.controller.running:
            self._guard.end_run()

    def _publish_action(self, inputs: Inputs) -> None:
        source, names = self.controller.source, self.controller.robot.joints
        position, action = inputs.q, self.controller.action
        if self._gripper:
            closure = self._hand.closure if self._hand else None
            wanted = math.nan if closure is None else self._gripper.position(closure)
            names = [*names, self._gripper.joint]
            position, action = [*position, wanted], [*action, 0.0]
        if source not in self._encoders:
            self._encoders[source] = JointStateEncoder(names, source)
        unknown = [math.nan] * len(names)
        self._actions.publish(self._encoders[source](time.time_ns(), position, action, unknown))

    def missing(self, monotonic: float) -> list[str]:
        now = self.now(monotonic)
        if self._clock and self._clock.paused(monotonic):
            return ["/clock to advance"]
        missing = self._survey.missing(now, commanding=not self._dry) + self.senses.missing(now)
        missing = missing or self.controller.missing(now, self.senses.inputs)
        if not missing and not self._dry and not self._output.connected:
            missing.append(f"a connection to {self._survey.topic}")
        return (
            missing + (self._hand.missing() if self._hand else []) + self._guard.missing(monotonic)
        )

    def begin(self, motion: Callable[[float, Inputs], None]) -> None:
        """Begin a motion, but only once the watchdog has confirmed that it guards the run."""
        if self.controller.running:
            return motion(self._stepped, self.senses.inputs)
        self._survey.manager.poll(wait=0.05)
        self.finish_stop()
        if missing := self.missing(time.monotonic()):
            raise InputError(f"Not started. Waiting for {'; '.join(missing)}.")
        self._hold_others()
        self._be_guarded()
        self._take_up_arm(now := self.now(time.monotonic()))
        self._moving, self._holding, self._paused, self._stop_until = True, False, False, -math.inf
        if self._hand:
            self._hand.forget()
        return motion(now, self.senses.inputs)

    def _hold_others(self) -> None:
        """Hold the controller's other joints where they are, but keep a gripper's squeeze."""
        held, squeezing = self._output.held, self._gripper.joint if self._gripper else ""
        for joint, tracker in self.senses.others.items():
            if joint != squeezing or joint not in held:
                held[joint] = tracker.inputs.q[0]

    def _be_guarded(self) -> None:
        self._guard.begin_run()
        deadline = time.monotonic() + 2 * heartbeat.TIMEOUT_S
        for monotonic in ticks(0.005):
            self._guard.beat(monotonic, self._output.held)
            self._guard.listen(monotonic)
            self.senses.read(now := self.now(monotonic))
            self.senses.read_rest(now)
            if not self._guard.problem(monotonic):
                return
            if monotonic > deadline:
                raise InputError("Not started: watchdog_node did not confirm the run.")
            if self._holding:
                self._output.stop(now, self.senses.inputs)

    def _take_up_arm(self, now: float) -> None:
        self._output.law.begin(self.senses.inputs.q)
        self._commanded = self._stepped = now

    def finish_stop(self) -> None:
        """Repeat a stop for as long as it is due, then tell the watchdog how things stand."""
        for monotonic in ticks(self.period):
            self.tick(monotonic)
            if monotonic >= self._stop_until:
                break
        self._guard.beat(monotonic, self._output.held)


def _target(runtime: Runtime, survey: Survey, period: float) -> Target:
    settings, robot, probe = runtime.settings, survey.robot, survey.probe
    topic = runtime.resolve(DRY_RUN_TOPIC) if settings.dry_run else survey.topic
    shared = (
        topic,
        probe.kind,
        probe.joints,
        robot.joints,
        survey.states.topic,
        period,
        probe.name if probe.answered else "",
    )
    if probe.kind != EFFORT:
        return Target(*shared)
    if others := [joint for joint in probe.joints if joint not in robot.joints]:
        raise InputError(f"{probe.name} also has {listing(others)}, whose torques are not known.")
    if settings.rate < _MIN_LOOP_RATE:
        raise InputError(f"An effort controller needs a rate of {_MIN_LOOP_RATE:.0f} or more.")
    urdf = robot.description.bare_arm(robot.tip_link)
    return Target(*shared, urdf, robot.tip_link, settings.gravity_compensation)
