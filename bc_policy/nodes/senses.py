"""Everything that the executor listens to, gathered into the control step's inputs."""

import math
import time

import numpy as np
from std_msgs.msg import Bool, Float64

from bc_policy.control.inputs import GRIPPER_TIMEOUT_S, TWIST_TIMEOUT_S
from bc_policy.control.sensors import on_topics
from bc_policy.control.states import STATE_TIMEOUT_S, StateFilter
from bc_policy.control.step import Controller
from bc_policy.nodes.encoder import EncoderProcess
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.gripper import GripperOutput
from bc_policy.nodes.inlets import MatchingInlet, arrival_ns
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.leader import LeaderReader
from bc_policy.nodes.parameters import GAMEPAD, LEADER, VELOCITY, gripper_of
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.sensors import SensorReader
from bc_policy.nodes.steering import ENABLE_TOPIC, GRIP_TOPIC, GoalReader, TwistReader, WrenchReader
from bc_policy.nodes.survey import Survey


class Senses:
    """The controller gets each joint state to weigh, and each of the operator's gripper commands.

    Reading raises `InputError` for a message that cannot be followed.
    """

    def __init__(
        self,
        runtime: Runtime,
        survey: Survey,
        goals: GoalReader,
        controller: Controller,
        hand: GripperOutput | None,
    ) -> None:
        settings, robot = runtime.settings, survey.robot
        survey.tracker.believe_only(controller.states)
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
        self.others = {joint: JointTracker([joint], StateFilter([joint])) for joint in others}
        self._gripper = gripper = gripper_of(settings)
        self._grip, self._hand = controller.grip, hand
        self._is_in_urdf = bool(gripper and gripper.joint in robot.description.joints)
        self._finger = JointTracker([gripper.joint]) if gripper else None
        self._arm = survey.tracker
        self._trackers = [*self.others.values(), *filter(None, [self._finger])]
        self._grips = MatchingInlet(runtime, GRIP_TOPIC, [Float64]) if gripper else None
        self._enable = (
            MatchingInlet(runtime, ENABLE_TOPIC, [Bool]) if settings.teleop == GAMEPAD else None
        )
        self._enabled_at = -math.inf
        led = settings.teleop == LEADER
        self.leader = LeaderReader(runtime, robot, gripper, self.inputs) if led else None
        # An arm that takes velocities scales those itself.
        scaled = settings.speed_scaling_topic and survey.probe.kind != VELOCITY
        self._scaling = (
            MatchingInlet(runtime, settings.speed_scaling_topic, [Float64], 1) if scaled else None
        )

    def match(self) -> None:
        inlets = self.goals.inlet, self.twists.inlet, self._grips, self._enable, self._scaling
        for inlet in inlets:
            if inlet:
                inlet.match()
        for sensor in self._sensors:
            sensor.match()

    def read(self, now: float) -> None:
        """Read what counts on every tick: joint states and twists."""
        for data, info in self._states:
            if self._arm.add(now, data):
                self.received_ns = arrival_ns(info)
            for tracker in self._trackers:
                tracker.add(now, data)
        self.twists.read(now, self._frames, self.inputs)

    def read_rest(self, now: float) -> None:
        """Read everything else, which counts a hundred times a second."""
        inputs = self.inputs
        if self._gripper and self._finger and self._grips:
            inputs.gripper = float(self._gripper.closure(self._finger.inputs.q[0]))
            reported = self._finger.inputs.state_time
            inputs.gripper_time = self._hand.known_until(now, reported) if self._hand else now
            if message := self._grips.newest():
                self._grip(message.data)
        if self.leader:
            self.leader.read(now)
        if self._scaling and (message := self._scaling.newest()) and math.isfinite(message.data):
            inputs.speed_scaling = min(message.data / 100, 1.0)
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
        # An action's driver may not report its joint before it is sent a goal.
        may_be_silent = self._hand and self._hand.is_action and self._is_in_urdf
        if self._finger and not self._finger.count and not may_be_silent:
            missing += self._finger.missing(self._states.topic, now, GRIPPER_TIMEOUT_S)
        missing += self.leader.missing(now) if self.leader else []
        missing += self._encoder.missing if self._encoder else []
        return missing + [text for sensor in self._sensors for text in sensor.missing(now)]
