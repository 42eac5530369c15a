"""`executor_node`: the only node that moves the arm, for an operator's twists or for a policy."""

import math
import time
from collections.abc import Callable
from dataclasses import fields

from sensor_msgs.msg import JointState

from bc_policy.control.limits import Limits
from bc_policy.control.policy import Policy
from bc_policy.control.policy_file import load_policy
from bc_policy.control.robot import Robot
from bc_policy.control.step import STATE_TIMEOUT_S, Controller, Inputs
from bc_policy.data.actions import ACTION_TOPIC
from bc_policy.data.messages import JointStateEncoder
from bc_policy.errors import InputError
from bc_policy.nodes import diagnostics, heartbeat
from bc_policy.nodes.discovery import ControllerProbe, RobotFinder
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.outputs import Target, VelocityOutput
from bc_policy.nodes.pacing import Every, ticks
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import Steering

_MIN_LOOP_RATE = 100.0  # Hz; faults are looked for this often, however slow the commands are
_SERVICE_PERIOD_S = 0.04
_REPORT_PERIOD_S = 0.1


class Drive:
    """The loop, once the arm and its controller are known."""

    def __init__(self, shell: "Executor", robot: Robot, target: Target) -> None:
        runtime, settings = shell.runtime, shell.runtime.settings
        self._log, self._states, self._steering = runtime.log, shell.states, shell.steering
        self._target = target
        self._ticks_per_command = math.ceil(_MIN_LOOP_RATE / settings.rate)
        self.period = 1 / (settings.rate * self._ticks_per_command)
        limits = Limits(**{field.name: getattr(settings, field.name) for field in fields(Limits)})
        self.controller = Controller(robot, self.period, shell.policy, limits)
        self._tracker = JointTracker(robot.joints)
        self._output = VelocityOutput(runtime, target, robot.joints)
        self._guard = heartbeat.Guard(runtime, target)
        self._beating = Every(heartbeat.PERIOD_S)
        self._actions = runtime.node.create_publisher(JointState, ACTION_TOPIC, 100)
        self._encoders: dict[str, JointStateEncoder] = {}
        self._unknown = [math.nan] * len(robot.joints)
        self._recorded = self._was_running = False
        self.sending = False
        self.ticks = 0

    def tick(self, now: float) -> None:
        controller, inputs = self.controller, self._tracker.inputs
        for data, _ in self._states:
            self._tracker.add(now, data)
        if beat := self._beating.due(now):
            self._guard.listen(now)
            if controller.running and (problem := self._guard.problem(now)):
                controller.stop(now, problem, fault=True)
        self._read_steering(now, inputs, goal_too=beat)

        command = controller.step(now, inputs)
        self.ticks += 1
        self.sending = command is not None
        if command is None:
            self._guard.end_run()
        elif not controller.running:
            self._output.stop()
        elif self.ticks % self._ticks_per_command == 0:
            self._output.move(command)
            if self._recorded:
                self._publish_action(inputs)

        if beat:
            self._guard.beat(now)
            self._recorded = self._actions.get_subscription_count() > 0
        if self._was_running and not controller.running:
            self._was_running = False
            if controller.faulted:
                self._log.error(f"Stopped: {controller.reason}. Call ~/start to go on.")
            else:
                self._log.info(f"Stopped: {controller.reason}.")

    def _read_steering(self, now: float, inputs: Inputs, goal_too: bool) -> None:
        try:
            self._steering.read_twist(now, self.controller.robot, inputs)
            # A goal in a moving link's frame waits until that link's pose is known.
            if (
                goal_too
                and now - inputs.state_time < STATE_TIMEOUT_S
                and math.isfinite(sum(inputs.q))
            ):
                self._steering.read_goal(self.controller.robot, inputs)
        except InputError as error:
            if not self.controller.running:
                self._log.error(f"Ignored: {error}.", throttle_duration_sec=2.0)
            self.controller.stop(now, str(error), fault=True)

    def _publish_action(self, inputs: Inputs) -> None:
        source = self.controller.source
        if source not in self._encoders:
            self._encoders[source] = JointStateEncoder(self.controller.robot.joints, source)
        encode = self._encoders[source]
        self._actions.publish(
            encode(time.time_ns(), inputs.q, self.controller.action, self._unknown)
        )

    def missing(self, now: float) -> list[str]:
        missing = self._tracker.missing(self._states.topic, now, STATE_TIMEOUT_S)
        missing = missing or self.controller.missing(now, self._tracker.inputs)
        if not self._output.connected:
            missing.append(f"a subscriber to {self._target.topic}")
        return missing + self._guard.missing(now)

    def begin(self, motion: Callable[[float, Inputs], None]) -> None:
        """Begin a motion, but only once the watchdog has confirmed that it guards the run."""
        now = time.monotonic()
        if not self.controller.running:
            self.finish_stop()
            if missing := self.missing(time.monotonic()):
                raise InputError(f"Not started. Waiting for {'; '.join(missing)}.")
            self._guard.begin_run()
            deadline = time.monotonic() + 2 * heartbeat.TIMEOUT_S
            for now in ticks(0.005):
                self._guard.beat(now)
                self._guard.listen(now)
                if not self._guard.problem(now):
                    break
                if now > deadline:
                    raise InputError("Not started: watchdog_node did not confirm the run.")
        motion(now, self._tracker.inputs)
        self._was_running = True

    def finish_stop(self) -> None:
        """Repeat a stop for as long as it is due, then tell the watchdog that the run is over."""
        for now in ticks(self.period):
            self.tick(now)
            if not self.sending:
                break
        self._guard.beat(now)


class Executor:
    """Finds the arm, answers the services, and says what is going on."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, settings = runtime, runtime.settings
        self.policy: Policy | None = load_policy(settings.policy) if settings.policy else None
        taught_tip = self.policy.require_setting().tip_link if self.policy else ""
        self._probe = ControllerProbe(runtime)
        self._finder = RobotFinder(runtime, settings.tip_link or taught_tip)
        self.states = Inlet(runtime, "joint_states", JointState)
        self.steering = Steering(runtime)
        self._diagnostics = diagnostics.Diagnostics(runtime)
        self._serving, self._reporting = Every(_SERVICE_PERIOD_S), Every(_REPORT_PERIOD_S)
        self._autostart = settings.autostart
        self._drive: Drive | None = None
        self._counted, self._rate = (time.monotonic(), 0), 0.0
        runtime.offer("start", self._start)
        runtime.offer("stop", self._stop)
        runtime.offer("home", self._home)

    def run(self) -> None:
        for now in self.runtime.ticks(0.005):
            self.runtime.serve()
            self._probe.poll(now)
            if self._finder.poll() and self._probe.known:
                break
            if self._reporting.due(now):
                self._report(now)
        else:
            return
        robot = self._finder.build(self._probe.joints)
        if self.policy:
            self.policy.check_fits(robot)
        topic = self.runtime.resolve(f"{self.runtime.settings.controller}/commands")
        self._drive = drive = Drive(
            self, robot, Target(topic, self._probe.kind, self._probe.joints)
        )
        self.runtime.log.info(f"Steering {robot.tip_link} through {topic}.")
        try:
            for now in self.runtime.ticks(drive.period):
                drive.tick(now)
                if self._serving.due(now):
                    self.runtime.serve()
                elif self._reporting.due(now):
                    self._probe.poll(now)
                    self._report(now)
        finally:
            drive.controller.stop(time.monotonic(), self.runtime.ending or "the executor failed")
            drive.finish_stop()

    def _missing(self, now: float) -> list[str]:
        missing = self._finder.missing() + self._probe.missing()
        return self._drive.missing(now) + missing if self._drive else missing

    def _report(self, now: float) -> None:
        self.steering.match()
        drive = self._drive
        if drive and now - self._counted[0] >= 1.0:
            self._rate = (drive.ticks - self._counted[1]) / (now - self._counted[0])
            self._counted = now, drive.ticks
        if drive and drive.controller.running:
            message = f"running: {drive.controller.source}"
            return self._diagnostics.report(now, diagnostics.OK, message, rate=f"{self._rate:.0f}")

        missing = self._missing(now)
        if self._autostart and drive and not missing:
            try:
                self._start()
            except InputError as error:
                self.runtime.log.warning(str(error))
            return None
        service = f"{self.runtime.node.get_fully_qualified_name()}/start"
        self.runtime.say_waiting(
            missing, f"Ready: ros2 service call {service} std_srvs/srv/Trigger"
        )
        level, message = diagnostics.OK, "ready"
        if missing:
            level, message = diagnostics.WARN, f"waiting for {'; '.join(missing)}"
        if drive and drive.controller.reason:
            level = diagnostics.ERROR if drive.controller.faulted else level
            message = f"stopped: {drive.controller.reason}; {message}"
        return self._diagnostics.report(now, level, message, rate=f"{self._rate:.0f}")

    def _ready_drive(self) -> Drive:
        if self._drive and (self._drive.controller.running or self._probe.known):
            return self._drive
        raise InputError(f"Not started. Waiting for {'; '.join(self._missing(time.monotonic()))}.")

    def _start(self) -> str:
        drive = self._ready_drive()
        drive.begin(drive.controller.start)
        self._autostart = False
        message = (
            "Running the policy." if self.policy else f"Following {self.steering.twists.topic}."
        )
        self.runtime.log.info(message)
        return message

    def _stop(self) -> str:
        self._autostart = False
        if self._drive:
            self._drive.controller.stop(time.monotonic(), "~/stop was called")
        return "Stopped."

    def _home(self) -> str:
        drive = self._ready_drive()
        if drive.controller.faulted or not drive.controller.ever_started:
            raise InputError("Nothing moves before ~/start, or after a fault until the next one.")
        drive.begin(drive.controller.go_home)
        return "Going to the start pose."


def run(runtime: Runtime) -> None:
    Executor(runtime).run()
