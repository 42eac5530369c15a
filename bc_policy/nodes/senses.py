"""Everything that the executor listens to, gathered into the control step's inputs."""

import math
import time
from collections.abc import Callable

import numpy as np
from std_msgs.msg import Bool, Float64

from bc_policy.control.inputs import GRIPPER_TIMEOUT_S, STATE_TIMEOUT_S, TWIST_TIMEOUT_S
from bc_policy.control.sensors import on_topics
from bc_policy.control.setting import Gripper
from bc_policy.nodes.encoder import EncoderProcess
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import MatchingInlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.parameters import GAMEPAD, VELOCITY
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.sensors import SensorReader
from bc_policy.nodes.steering import ENABLE_TOPIC, GRIP_TOPIC, GoalReader, TwistReader, WrenchReader
from bc_policy.nodes.survey import Survey


class Senses:
    """`grip` receives each of the operator's gripper commands.

    Reading raises `InputError` for a message that cannot be followed.
    """

    def __init__(
        self,
        runtime: Runtime,
        survey: Survey,
        goals: GoalReader,
        gripper: Gripper | None,
        grip: Callable[[float], None],
    ) -> None:
        settings, robot = runtime.settings, survey.robot
        self._states, self.inputs = survey.states, survey.tracker.inputs
        self._frames, self.goals, self.twists = Frames(runtime, robot), goals, TwistReader(runtime)
        self.twists.frame = (
            robot.tip_link if settings.teleop_frame == "tool" else settings.teleop_frame
        )
        if self.twists.frame == "base":
            self.twists.frame = ""
        robot.link_pose(self.twists.frame)  # refuses an unknown link before anything moves
        self._wrench = WrenchReader(runtime, self.inputs) if settings.wrench_topic else None
        taught = survey.policy.require_setting().sensors if survey.policy else []
        self._sensors = [
            SensorReader(runtime, sensor.topic, sensor, 1)
            for sensor in on_topics(taught)
            if sensor.columns
        ]
        policy, readers = survey.policy, {reader.topic: reader for reader in self._sensors}
        self._encoder = EncoderProcess(runtime, policy) if policy and policy.encoder else None
        self._sources = [s for one in taught if (s := readers.get(one.topic, self._encoder))]
        self.received_ns = 0  # of the newest joint state, on the wall clock; 0 if not known

        # The controller's other joints, which are to be held where they are, and the gripper.
        others = [
            j
            for j in survey.probe.joints
            if j not in robot.joints and survey.probe.kind != VELOCITY
        ]
        self.others = {joint: JointTracker([joint]) for joint in others}
        self._gripper, self._grip = gripper, grip
        self._finger = JointTracker([gripper.joint]) if gripper else None
        self._arm = survey.tracker
        self._trackers = [*self.others.values(), *filter(None, [self._finger])]
        self._grips = MatchingInlet(runtime, GRIP_TOPIC, [Float64]) if gripper else None
        self._enable = (
            MatchingInlet(runtime, ENABLE_TOPIC, [Bool]) if settings.teleop == GAMEPAD else None
        )
        self._enabled_at = -math.inf

    def match(self) -> None:
        for inlet in (self.goals.inlet, self.twists.inlet, self._grips, self._enable):
            if inlet:
                inlet.match()
        for sensor in self._sensors:
            sensor.match()

    def read(self, now: float) -> None:
        """Read what counts on every tick: joint states and twists."""
        for data, info in self._states:
            if self._arm.add(now, data):
                self.received_ns = info["received_timestamp"]
            for tracker in self._trackers:
                tracker.add(now, data)
        self.twists.read(now, self._frames, self.inputs)

    def read_rest(self, now: float) -> None:
        """Read everything else, which counts a hundred times a second."""
        inputs = self.inputs
        if self._gripper and self._finger and self._grips:
            inputs.gripper = float(self._gripper.closure(self._finger.inputs.q[0]))
            inputs.gripper_time = self._finger.inputs.state_time
            if message := self._grips.newest():
                self._grip(message.data)
        if self._enable and (message := self._enable.newest()):
            self._enabled_at = now if message.data else -math.inf
        if now - inputs.state_time < STATE_TIMEOUT_S:  # frames on the arm need its pose
            if self._wrench:
                self._wrench.read(now, self._frames, inputs)
            self.goals.read(now, self._frames, inputs)
            if self._sources:
                self._read_sensors(now)
        held = not self._enable or now - self._enabled_at < TWIST_TIMEOUT_S
        inputs.enabled = held and not self.goals.pending

    def _read_sensors(self, now: float) -> None:
        inputs, sensors = self.inputs, self._sensors
        for sensor in sensors:
            for data, _ in sensor.take():
                sensor.add(now, data, self._frames, inputs.q)
        values = [value for sensor in sensors for value in sensor.values]
        if self._encoder:
            self._encoder.read(now, time.monotonic())
            values += self._encoder.values
        inputs.sensors = np.array(values)
        inputs.sensor_times = [source.time for source in self._sources]
        inputs.sensor_timeouts = [source.timeout for source in self._sources]

    def missing(self, now: float) -> list[str]:
        missing = ["the goal's frame on tf"] if self.goals.pending and self._arm.count else []
        for tracker in self.others.values():
            missing += tracker.missing(self._states.topic, now, GRIPPER_TIMEOUT_S)
        if self._finger and not self._finger.count:
            missing += self._finger.missing(self._states.topic, now, GRIPPER_TIMEOUT_S)
        missing += self._encoder.missing if self._encoder else []
        return missing + [text for sensor in self._sensors for text in sensor.missing(now)]
