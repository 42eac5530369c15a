"""`recorder_node`: appends raw messages to one MCAP file for each episode. It commands nothing."""

import time
from contextlib import suppress
from pathlib import Path

from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from bc_policy.control.policy_file import load_policy
from bc_policy.control.robot import Robot
from bc_policy.data import folder, messages
from bc_policy.data.actions import ACTION_TOPIC
from bc_policy.data.episode import Dataset
from bc_policy.data.log import LogWriter
from bc_policy.errors import InputError, listing
from bc_policy.nodes import diagnostics
from bc_policy.nodes.discovery import ControllerProbe, RobotFinder
from bc_policy.nodes.inlets import MatchingInlet, Taken, type_name
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import Steering

_PERIOD_S = 0.02
_SYNC_PERIOD_S = 0.5  # bounds what a crash loses
_QUEUE = 4000  # messages a topic, which ride out seconds of a stalled disk at 1 kHz
_SILENT_S = 0.5


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings = runtime, runtime.settings
        self._path = Path(settings.dataset).expanduser().absolute()
        existing = self._existing()
        taught = load_policy(settings.policy).require_setting() if settings.policy else None
        known = existing or taught
        self._finder = RobotFinder(runtime, settings.tip_link or (known.tip_link if known else ""))
        self._probe = ControllerProbe(runtime)
        self._robot: Robot | None = None
        self._tracker: JointTracker | None = None

        steering = Steering(runtime, _QUEUE)
        self._states = MatchingInlet(runtime, "joint_states", [JointState], _QUEUE)
        self._goals = steering.goals
        self._inlets = {
            "joint_states": self._states,
            "goal": self._goals,
            "teleop_twist": steering.twists,
            ACTION_TOPIC: MatchingInlet(runtime, ACTION_TOPIC, [JointState], _QUEUE),
            "commands": MatchingInlet(
                runtime, f"{settings.controller}/commands", [Float64MultiArray], _QUEUE
            ),
        }
        self._goal: Taken | None = None
        self._log: LogWriter | None = None
        self._last: Path | None = None
        self._began = 0.0
        self._failure = ""
        self._diagnostics = diagnostics.Diagnostics(runtime)
        self._syncing, self._reporting = Every(_SYNC_PERIOD_S), Every(0.1)
        runtime.offer("start", self._start)
        runtime.offer("stop", self.stop)
        runtime.offer("discard", self._discard)

    def _existing(self) -> Dataset | None:
        if folder.is_dataset(self._path):
            return folder.read_manifest(self._path)
        if not folder.is_vacant(self._path):
            raise InputError(f"{self._path} exists and is not a dataset. Choose a new folder.")
        return None

    def tick(self, now: float) -> None:
        try:
            self._drain(now)
            if self._log and self._syncing.due(now):
                self._log.sync()
        except OSError as error:
            self._failure = f"the episode ended early: {error.strerror}"
            self._runtime.log.error(f"{self._path}: {self._failure}.")
            with suppress(OSError):
                self._close()
        self._runtime.serve()
        self._probe.poll(now)
        if self._reporting.due(now):
            for inlet in self._inlets.values():
                inlet.match()
            if (
                not self._robot
                and self._finder.poll()
                and (self._probe.known or not self._probe.present)
            ):
                self._robot = self._finder.build(self._probe.joints)
                self._tracker = JointTracker(self._robot.joints)
                self._check_same_arm(self._robot)
            self._report(now)

    def _check_same_arm(self, robot: Robot) -> None:
        existing = self._existing()
        if existing is None:
            return
        if existing.robot is None:
            raise InputError(
                f"{self._path} has no URDF, so it cannot be added to. Choose a new folder."
            )
        if difference := robot.difference(existing.robot):
            raise InputError(f"{self._path} holds another arm: {difference}. Choose a new folder.")

    def _drain(self, now: float) -> None:
        for inlet in self._inlets.values():
            waiting = list(inlet)
            if not waiting:
                continue
            if inlet is self._goals:
                self._goal = waiting[-1]
            elif inlet is self._states and self._tracker:
                for data, _ in waiting[-8:]:  # enough to tell that all joints are alive
                    self._tracker.add(now, data)
            if self._log:
                kind, write = type_name(inlet.type), self._log.write
                for data, info in waiting:
                    # The middleware's time of arrival is exact; not all middleware gives one.
                    received = info["received_timestamp"] or time.time_ns()
                    write(inlet.topic, kind, data, received, info["source_timestamp"])

    def _missing(self, now: float) -> list[str]:
        if self._tracker is None:
            return self._finder.missing() or self._probe.missing() or ["the robot to be loaded"]
        return self._tracker.missing(self._states.topic, now, _SILENT_S)

    def _report(self, now: float) -> None:
        missing = self._missing(now)
        service = f"{self._runtime.node.get_fully_qualified_name()}/start"
        self._runtime.say_waiting(
            missing,
            f"Ready to record into {self._path}: ros2 service call {service} std_srvs/srv/Trigger",
        )
        level, message = diagnostics.OK, "recording" if self._log else "ready"
        if self._failure:
            level, message = diagnostics.ERROR, self._failure
        elif missing:
            level, message = (
                diagnostics.WARN,
                f"{'recording, but ' * bool(self._log)}waiting for {listing(missing)}",
            )
        self._diagnostics.report(
            now, level, message, episodes=len(folder.episode_files(self._path))
        )

    def _start(self) -> str:
        now = time.monotonic()
        if self._log:
            return f"Already recording {self._log.path}."
        self._drain(now)
        robot = self._robot
        if (missing := self._missing(now)) or robot is None:
            raise InputError(f"Not recording. Waiting for {'; '.join(missing)}.")
        if not folder.is_dataset(self._path):
            folder.write_dataset(Dataset(robot.joints, [], robot.urdf, robot.tip_link), self._path)
        self._check_same_arm(robot)

        description = self._runtime.resolve("robot_description")
        metadata = {role: inlet.topic for role, inlet in self._inlets.items()} | {
            "robot_description": description,
            "tip_link": robot.tip_link,
            "command_joints": ",".join(self._probe.joints),
            "rate": str(self._runtime.settings.rate),
        }
        self._log = log = LogWriter(folder.next_log_path(self._path), metadata)
        self._began, self._failure, began = now, "", time.time_ns()
        log.write(
            description, messages.STRING, serialize_message(String(data=robot.urdf)), began, began
        )
        if self._goal:  # goals never expire, so the one in force belongs to this episode too
            data, info = self._goal
            log.write(self._goals.topic, messages.POSE, data, began, info["source_timestamp"])
        return self._say(f"Recording {log.path}.")

    def stop(self) -> str:
        if self._log is None:
            if self._failure:
                raise InputError(f"Not recording: {self._failure}.")
            return "Not recording."
        try:
            self._drain(time.monotonic())
        finally:
            self._close()
        return self._say(f"Saved {self._last} ({time.monotonic() - self._began:.1f} s).")

    def _close(self) -> None:
        if self._log:
            log, self._log = self._log, None
            self._last = log.path
            log.close()

    def _discard(self) -> str:
        self._close()
        if self._last is None:
            raise InputError("Nothing to discard: only the newest episode of this run can be.")
        moved, self._last = folder.discard(self._last), None
        return self._say(f"Discarded the episode. It is kept as {moved}.")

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
