"""Watches an arm and its goal, for whatever shows or judges them. It commands nothing."""

from contextlib import suppress

import numpy as np
from sensor_msgs.msg import JointState

from bc_policy.control.robot import Robot
from bc_policy.errors import InputError
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import GoalReader


class Onlooker:
    def __init__(self, runtime: Runtime, robot: Robot, state_topic: str = "joint_states") -> None:
        self.robot, self._frames = robot, Frames(runtime, robot)
        self._states, self._goals = Inlet(runtime, state_topic, JointState), GoalReader(runtime)
        self._tracker = JointTracker(robot.joints)
        self.inputs = self._tracker.inputs

    def look(self, now: float) -> bool:
        """Update `inputs` and the robot's pose. False until the arm has been seen."""
        for data, _ in self._states:
            self._tracker.add(now, data)
        self._goals.inlet.match()
        with suppress(InputError):  # the executor reports it
            self._goals.read(now, self._frames, self.inputs)
        if not np.isfinite(self.inputs.q).all():
            return False
        self.robot.update(np.array(self.inputs.q))
        return True
