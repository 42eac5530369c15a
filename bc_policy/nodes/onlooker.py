"""Watches an arm, its goal and a simulator's objects, for whatever shows or judges them."""

from contextlib import suppress

import numpy as np
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import JointState

from bc_policy.control.goals import goal_in_root
from bc_policy.control.robot import Robot
from bc_policy.control.rollout import NO_OBJECTS
from bc_policy.control.setting import Gripper
from bc_policy.errors import InputError
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import Inlet, MatchingInlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import GoalReader

OBJECTS_TOPIC = "sim_node/objects"


class Onlooker:
    """It commands nothing."""

    def __init__(
        self,
        runtime: Runtime,
        robot: Robot,
        state_topic: str = "joint_states",
        gripper: Gripper | None = None,
    ) -> None:
        self.robot, self._frames, self._gripper = robot, Frames(runtime, robot), gripper
        self._states, self._goals = Inlet(runtime, state_topic, JointState, 64), GoalReader(runtime)
        self._objects = MatchingInlet(runtime, OBJECTS_TOPIC, [PoseArray], 1)
        self._trackers = [JointTracker(robot.joints)]
        self._trackers += [JointTracker([gripper.joint])] if gripper else []
        self.inputs, self.objects = self._trackers[0].inputs, NO_OBJECTS
        self.inputs.gripper = 0.0

    def look(self, now: float) -> bool:
        """Update `inputs`, `objects` and the robot's pose. False until the arm has been seen."""
        for data, _ in self._states:
            for tracker in self._trackers:
                tracker.add(now, data)
        if self._gripper and self._trackers[1].count:
            self.inputs.gripper = float(self._gripper.closure(self._trackers[1].inputs.q[0]))
        self._goals.inlet.match()
        self._objects.match()
        with suppress(InputError):  # the executor reports it
            self._goals.read(now, self._frames, self.inputs)
            if message := self._objects.newest():
                root = np.eye(3), np.zeros(3)
                self.objects = np.array([goal_in_root(pose, *root, True) for pose in message.poses])
        if not np.isfinite(self.inputs.q).all():
            return False
        self.robot.update(np.array(self.inputs.q))
        return True
