"""Reads a leader arm's joint states into the control step's inputs."""

from sensor_msgs.msg import JointState

from bc_policy.control.inputs import TWIST_TIMEOUT_S, Inputs
from bc_policy.control.robot import Robot
from bc_policy.control.setting import Gripper
from bc_policy.control.states import StateFilter
from bc_policy.errors import InputError
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.runtime import Runtime

_TOP_SPEED = 12.0  # rad/s; nothing but the operator's hand limits a leader


class LeaderReader:
    """The leader's joints, and its gripper's, have the follower's names and units."""

    def __init__(
        self, runtime: Runtime, robot: Robot, gripper: Gripper | None, inputs: Inputs
    ) -> None:
        self._inlet = Inlet(runtime, runtime.settings.leader_topic, JointState)
        self.topic, self._gripper, self._inputs = self._inlet.topic, gripper, inputs
        if self.topic == runtime.resolve(runtime.settings.state_topic):
            raise InputError(f"leader_topic is {self.topic}, which has the arm's own joint states.")
        inputs.leader = StateFilter(robot.joints, robot.continuous, _TOP_SPEED)
        self._trackers = [JointTracker(robot.joints, inputs.leader)]
        if gripper:
            self._trackers.append(JointTracker([gripper.joint], StateFilter([gripper.joint])))

    def read(self, now: float) -> None:
        """Take all waiting messages, which arrived by `now`."""
        for data, _ in self._inlet:
            for tracker in self._trackers:
                tracker.add(now, data)
        if self._gripper:
            position = self._trackers[1].inputs.q[0]
            self._inputs.leader_trigger = float(self._gripper.closure(position))

    def missing(self, now: float) -> list[str]:
        """Return which joints the leader does not report, in words."""
        texts = (t.missing(self.topic, now, TWIST_TIMEOUT_S) for t in self._trackers)
        return next(filter(None, texts), [])
