"""`recorder_node`: appends raw messages to one MCAP file for each episode. It commands nothing."""

import math
import time
from contextlib import suppress
from pathlib import Path

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from bc_policy.control.policy_file import load_policy
from bc_policy.control.sensors import KEYPOINTS_TOPIC, OBJECT_TOPIC, on_topics
from bc_policy.control.spaces import JointPosition, JointTorque, JointVelocity
from bc_policy.data import commands
from bc_policy.data.actions import MEASURED
from bc_policy.data.appender import Appender
from bc_policy.data.camera_messages import CAMERA_TYPES
from bc_policy.data.episode import Dataset
from bc_policy.data.gripper import GRIPPER_COMMANDS
from bc_policy.data.messages import ACTION_TOPIC, typestore
from bc_policy.errors import InputError
from bc_policy.nodes import diagnostics
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import CommandInlet, MatchingInlet, Taken, arrival_ns, type_name
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.parameters import (
    EFFORT,
    HAND,
    PASSIVE,
    POSITION,
    TRAJECTORY,
    VELOCITY,
    command_topic,
    gripper_of,
)
from bc_policy.nodes.probes import ControllerProbe, RobotFinder
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.sensors import SensorReader
from bc_policy.nodes.steering import GRIP_TOPIC, TWIST_TOPIC, TWIST_TYPES, GoalReader

_PERIOD_S = 0.02
_QUEUE = 4000  # messages a topic, which ride out seconds of a stalled disk at 1 kHz
_SILENT_S = 0.5


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings = runtime, runtime.settings
        self._appender = Appender(Path(settings.dataset).expanduser().absolute())
        taught = load_policy(settings.policy).require_setting() if settings.policy else None
        known = self._appender.existing() or taught
        tip_link = settings.tip_link or (known.tip_link if known else "")
        self._space = settings.action_space or (known.action_space if known else "")
        self._gripper = gripper_of(settings)
        self._finder = RobotFinder(runtime, settings.urdf, tip_link, settings.joints)
        self._probe = ControllerProbe(runtime)
        self._arm: tuple[Dataset, JointTracker, Frames] | None = None
        self._finger = JointTracker([self._gripper.joint]) if self._gripper else None

        topics = {
            "joint_states": (settings.state_topic, [JointState]),
            ACTION_TOPIC: (ACTION_TOPIC, [JointState]),
            TWIST_TOPIC: (TWIST_TOPIC, TWIST_TYPES),
            GRIP_TOPIC: (GRIP_TOPIC, [Float64]),
            "wrench": (settings.wrench_topic, [WrenchStamped]),
        }
        controllers = {
            commands.COMMANDS: (command_topic(settings.controller, VELOCITY), [Float64MultiArray]),
            commands.TRAJECTORY: (
                command_topic(settings.controller, TRAJECTORY),
                [JointTrajectory],
            ),
            GRIPPER_COMMANDS: (settings.gripper_interface, [Float64MultiArray, JointTrajectory]),
        }
        # Another driver may send only once. The executor must not take this node for a controller.
        overheard = CommandInlet if settings.teleop == PASSIVE else MatchingInlet
        self._goals = GoalReader(runtime)
        expected = {sensor.topic: sensor for sensor in on_topics(known.sensors if known else [])}
        self._optional = not (known or settings.sensors)
        named = (OBJECT_TOPIC, KEYPOINTS_TOPIC) if self._optional else settings.sensors or expected
        self._sensors = [
            SensorReader(runtime, topic, expected.get(topic), _QUEUE, poses_only=self._optional)
            for topic in dict.fromkeys(named)
            if topic != "none"
        ]
        self._inlets = {
            role: MatchingInlet(runtime, topic, types, _QUEUE)
            for role, (topic, types) in topics.items()
            if topic
        }
        self._inlets |= {
            role: overheard(runtime, topic, types, _QUEUE)
            for role, (topic, types) in controllers.items()
            if topic
        } | {"sent_goal": self._goals.inlet}
        self._states = self._inlets["joint_states"]
        self._goal_came = 0
        self._failure = self._bad_goal = self._bad_sensor = ""
        self._diagnostics, self._reporting = diagnostics.Diagnostics(runtime), Every(0.1)
        runtime.offer("start", self._start)
        runtime.offer("stop", self.stop)
        runtime.offer("discard", lambda: self._say(self._appender.discard()))

    def tick(self, now: float) -> None:
        try:
            self._drain(now)
            self._appender.sync_if_due()
        except OSError as error:
            self._fail(error)
        self._runtime.serve(now)
        self._probe.poll()
        if self._reporting.due(now):
            for inlet in self._inlets.values():
                inlet.match()
            for sensor in self._sensors:
                sensor.match()
            # There need be no controller, but one that is there says which arm is meant.
            if (
                not self._arm
                and self._finder.poll()
                and (self._probe.known or not self._probe.caller.present)
            ):
                self._find_arm()
            self._report(now)

    def _fail(self, error: OSError) -> None:
        self._failure = f"the episode ended early: {error.strerror}"
        self._runtime.log.error(f"{self._appender.path}: {self._failure}.")
        with suppress(OSError):
            self._appender.close()

    def _find_arm(self) -> None:
        robot = self._finder.build(self._probe.joints)
        space = self._space or self._usual_space()
        if space == JointTorque.name:
            robot.dynamics.gravity(robot.q)  # refuses a URDF without masses before any is recorded
        dataset = Dataset(robot.joints, [], robot.urdf, robot.tip_link, space, self._gripper)
        dataset.sensors = existing.sensors if (existing := self._appender.existing()) else []
        self._appender.check_fits(dataset)
        self._arm = dataset, JointTracker(robot.joints), Frames(self._runtime, robot)

    def _usual_space(self) -> str:
        """The space that the commands are chosen in. The executor chooses velocities."""
        if self._probe.kind == EFFORT:
            return JointTorque.name
        if self._runtime.settings.teleop == PASSIVE and self._probe.kind in (POSITION, TRAJECTORY):
            return JointPosition.name
        return JointVelocity.name

    def _drain(self, now: float) -> None:
        for inlet in self._inlets.values():
            waiting = list(inlet)
            if not waiting:
                continue
            if inlet is self._goals.inlet:
                self._goals.offer(waiting[-1][0])
                self._goal_came = arrival_ns(waiting[-1][1])
            elif inlet is self._states and self._arm:
                if self._finger and not self._finger.count:
                    for data, _ in waiting:
                        self._finger.add(now, data)
                for data, _ in waiting[-8:]:  # enough to tell that all joints are alive
                    self._arm[1].add(now, data)
            self._write(inlet, waiting)
        self._place_goal(now)
        for reader in self._sensors:
            if waiting := reader.take():
                self._read_sensor(now, reader, waiting)

    def _write(self, inlet: MatchingInlet, waiting: list[Taken]) -> None:
        if log := self._appender.log:
            kind = type_name(inlet.type)
            for data, info in waiting:
                log.write(inlet.topic, kind, data, arrival_ns(info), info["source_timestamp"])

    def _read_sensor(self, now: float, reader: SensorReader, waiting: list[Taken]) -> None:
        """Log its newest message's numbers, and all its messages unless they are logged anyway.

        Of a camera, only the reduced frame is kept: whole ones would outrun the disk.
        """
        assert reader.inlet is not None
        logged, kind = (
            [inlet.topic for inlet in self._inlets.values()],
            type_name(reader.inlet.type),
        )
        filmed = kind in CAMERA_TYPES
        if not filmed and reader.inlet.topic not in logged and kind in typestore().types:
            self._write(reader.inlet, waiting)
        if self._arm and math.isfinite(sum(q := self._arm[1].inputs.q)):
            data, info = waiting[-1]
            try:
                if reader.add(now, data, self._arm[2], q) and reader.sensor:
                    if filmed:
                        self._appender.write_frame(reader.sensor, reader.frame, arrival_ns(info))
                    else:
                        self._appender.write_sensor(reader.sensor, reader.values, arrival_ns(info))
                    self._bad_sensor = ""
            except InputError as error:
                self._bad_sensor = f"a usable sensor ({error})"

    def _used_sensors(self) -> list[SensorReader]:
        return [reader for reader in self._sensors if reader.inlet or not self._optional]

    def _place_goal(self, now: float) -> None:
        if self._arm is None:
            return
        _, tracker, frames = self._arm
        try:
            if self._goals.resolve(now, frames, tracker.inputs) and tracker.inputs.goal is not None:
                self._appender.write_goal(tracker.inputs.goal, self._goal_came)
                self._bad_goal = ""
        except InputError as error:  # from here on, the episode would be labelled with the old goal
            self._bad_goal = f"a usable goal ({error})"
            self._runtime.log.error(f"{error} {self._appender.end()}")

    def _missing(self, now: float) -> list[str]:
        if self._arm is None:
            return self._finder.missing() or self._probe.missing() or ["the robot to be loaded"]
        missing = self._arm[1].missing(self._states.topic, now, _SILENT_S)
        if self._finger and not self._finger.count:
            missing += self._finger.missing(self._states.topic, now, _SILENT_S)
        if self._goals.pending and not missing:
            missing.append("the goal's frame on tf")
        missing += [text for reader in self._used_sensors() for text in reader.missing(now)]
        return missing + [problem for problem in (self._bad_goal, self._bad_sensor) if problem]

    def _report(self, now: float) -> None:
        missing, appender = self._missing(now), self._appender
        ready = f"Ready to record into {appender.path}: {self._runtime.call_command('start')}"
        self._runtime.say_waiting(missing, ready)
        level, message = diagnostics.OK, "recording" if appender.log else "ready"
        if self._failure:
            level, message = diagnostics.ERROR, self._failure
        elif missing:
            level = diagnostics.WARN
            message = f"{'recording, but ' if appender.log else ''}waiting for {'; '.join(missing)}"
        self._diagnostics.report(now, level, message, episodes=appender.episodes)

    def _start(self) -> str:
        now, settings = time.monotonic(), self._runtime.settings
        if self._appender.log:
            return f"Already recording {self._appender.log.path}."
        self._drain(now)
        if (missing := self._missing(now)) or self._arm is None:
            raise InputError(f"Not recording. Waiting for {'; '.join(missing)}.")
        metadata = {role: inlet.topic for role, inlet in self._inlets.items()} | {
            "command_joints": ",".join(self._probe.joints),
            "command_kind": self._probe.kind,
            "rate": str(settings.rate),
            "clock": "simulated" if self._runtime.simulated_time else "wall",
            "action_topic": MEASURED if settings.teleop == HAND else "",
        }
        dataset, tracker, _ = self._arm
        self._sensors, self._optional, self._failure = self._used_sensors(), False, ""
        dataset.sensors = [reader.sensor for reader in self._sensors if reader.sensor]
        return self._say(self._appender.begin(dataset, metadata, tracker.inputs.goal))

    def stop(self) -> str:
        try:
            self._drain(time.monotonic())
            message = self._appender.end()
        except OSError as error:
            self._fail(error)
        if self._failure:
            raise InputError(f"Not recording: {self._failure}.")
        return self._say(message)

    def _say(self, message: str) -> str:
        self._runtime.log.info(message)
        return message


def run(runtime: Runtime) -> None:
    recorder = Recorder(runtime)
    try:
        for now in runtime.ticks(_PERIOD_S):
            recorder.tick(now)
    finally:
        with suppress(InputError):
            recorder.stop()
