"""The executor's loop, once the arm and its controller are known."""

import math
import time
from collections.abc import Callable

from sensor_msgs.msg import JointState

from bc_policy.control.inputs import Inputs
from bc_policy.control.policy_run import FINISHED
from bc_policy.control.states import STATE_TIMEOUT_S
from bc_policy.control.step import LATE_S
from bc_policy.data.messages import ACTION_TOPIC, JointStateEncoder
from bc_policy.errors import InputError
from bc_policy.nodes import heartbeat
from bc_policy.nodes.clock import SimulatedClock
from bc_policy.nodes.outputs import Output
from bc_policy.nodes.pacing import Every, Phase, ticks
from bc_policy.nodes.preflight import MIN_LOOP_RATE, Preflight
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import GoalReader
from bc_policy.nodes.survey import Survey

_BRISK_S = 0.0045  # between ticks
_AGREEMENT_S = 0.3


class Drive:
    """Times are monotonic, except those given to the control step, which may be simulated."""

    def __init__(self, runtime: Runtime, survey: Survey, goals: GoalReader) -> None:
        self._log, self._survey, self._dry = runtime.log, survey, runtime.settings.dry_run
        self._preflight = parts = Preflight(runtime, survey, goals)
        self.period, self._steps_per_command = parts.period, parts.steps_per_command
        self.controller, self.senses = parts.controller, parts.senses
        self._gripper, self._hand = parts.gripper, parts.hand
        self._output = Output(runtime, parts.target, parts.law)
        if self._hand:
            self._output.held = self._hand.held
        self._guard = heartbeat.Guard(runtime, parts.target)
        self._clock = SimulatedClock(runtime) if runtime.simulated_time else None

        self._actions = runtime.node.create_publisher(JointState, ACTION_TOPIC, 100)
        self._encoders: dict[str, JointStateEncoder] = {}
        self._beating, self._reading = Every(heartbeat.PERIOD_S), Every(1 / MIN_LOOP_RATE)
        self.phase = Phase(self.period)
        self._recorded = self._moving = self._paused = self._holding = self._owes_beat = False
        self._ticked = self._stepped = -math.inf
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
            if self._hand and controller.reason != FINISHED:
                self._hand.withdraw()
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
            if self._hand:
                self._hand.poll(now)
            began = time.time() - (time.monotonic() - monotonic)
            if abs(waited := began - self.senses.received_ns * 1e-9) < STATE_TIMEOUT_S:
                self.phase.follow(monotonic, waited)

    def _read(self, read: Callable[[float], None], now: float) -> None:
        try:
            read(now)
        except InputError as error:
            if not self.controller.running:
                self._log.error(str(error), repeated=True)
            self.controller.stop(str(error).rstrip("."), fault=True)

    def _follow_clock(self, monotonic: float, now: float) -> None:
        """Step once a period of simulated time. A pause stops the arm, and does not latch."""
        assert self._clock is not None
        paused = self._clock.paused(monotonic)
        if paused and not self._paused:
            self._begin_stop(monotonic, now)
        elif self._paused and not paused:
            self.controller.pause(now)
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
            self._output.move(now, controller.states.reading, command, inputs.speed_scaling)
            if self._recorded:
                self._publish_action(inputs)

    def _begin_stop(self, monotonic: float, now: float) -> None:
        self._output.begin_stop(monotonic, self.controller.blocked)
        self._send_stop(now)
        self._holding = self._output.law.must_hold

    def _send_stop(self, now: float) -> None:
        self._output.stop(now, self.controller.states.reading)

    def _keep_stopped(self, monotonic: float, now: float) -> None:
        """Repeat the stop. An arm on torques is held for good, by the watchdog or from here."""
        if self._holding:
            if not self._guard.took_over(monotonic):
                self._send_stop(now)
        elif self._output.is_stopping(monotonic):
            if self.ticks % self._steps_per_command == 0:
                self._send_stop(now)
        elif not self._paused or not self.controller.running:
            self._guard.end_run()
            self.controller.states.in_use = False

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
        missing = self._preflight.missing(now)
        if not missing and not self._dry and not self._output.connected:
            missing.append(f"a connection to {self._survey.topic}")
        return missing + self._guard.missing(monotonic)

    def begin(self, motion: Callable[[float, Inputs], str]) -> str:
        """Begin a motion, but only once the watchdog has confirmed that it guards the run."""
        if self.controller.running:
            return motion(self._stepped, self.senses.inputs)
        self._survey.manager.poll(wait=0.05)
        self.finish_stop()
        self._await_agreement()
        if missing := self.missing(time.monotonic()):
            raise InputError(f"Not started. Waiting for {'; '.join(missing)}.")
        self._hold_others()
        self.controller.states.in_use = True
        self._be_guarded()
        self._take_up_arm(now := self.now(time.monotonic()))
        self._moving, self._holding, self._paused = True, False, False
        if self._hand:
            self._hand.forget()
        return motion(now, self.senses.inputs)

    def _await_agreement(self) -> None:
        """Give both nodes a moment to believe a simulator that has just been reset."""
        deadline = time.monotonic() + _AGREEMENT_S
        for monotonic in ticks(self.period):
            doubted = self.controller.states.problem(self.now(monotonic))
            if monotonic > deadline or not (doubted or self._guard.missing(monotonic)):
                return
            self.tick(monotonic)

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
                self._send_stop(now)

    def _take_up_arm(self, now: float) -> None:
        self._output.begin(now, self.controller.states.reading)
        self._stepped = now

    def finish_stop(self) -> None:
        """Repeat a stop for as long as it is due, then tell the watchdog how things stand."""
        for monotonic in ticks(self.period):
            self.tick(monotonic)
            if not self._output.is_stopping(monotonic):
                break
        self._guard.beat(monotonic, self._output.held)
