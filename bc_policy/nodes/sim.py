"""`sim_node`: the simulated arm behind ros2_control's topics.

As with a real driver, joints come in alphabetical order, efforts that are not measured are NaN,
and a gripper sends messages of its own on the same topic.
"""

import math
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from bc_policy.control.goals import goal_quaternion
from bc_policy.control.setting import Gripper
from bc_policy.control.urdf import read_urdf
from bc_policy.data.messages import JointStateEncoder, decode_floats
from bc_policy.errors import InputError, listing
from bc_policy.nodes.inlets import LATCHED, Inlet
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.parameters import gripper_of
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.sim_controllers import SimulatedController
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.tasks import LIVE, Task, episode_rng

_LONGEST_STEP_S = 0.1
_GRIPPER_PERIOD_S = 0.02
_GRIPPER_STROKE_S = 0.4


class _SimulatedGripper:
    """Fingers that move at a steady speed to the position on their topic, and hold nothing."""

    def __init__(self, runtime: Runtime, gripper: Gripper) -> None:
        if not runtime.settings.gripper_interface:
            raise InputError("A simulated gripper needs a topic name in gripper_interface.")
        self._inlet = Inlet(runtime, runtime.settings.gripper_interface, Float64MultiArray)
        self._publisher = runtime.node.create_publisher(JointState, runtime.settings.state_topic, 1)
        self._encode = JointStateEncoder([gripper.joint])
        self._position = self._target = gripper.open
        self._step = abs(gripper.closed - gripper.open) * _GRIPPER_PERIOD_S / _GRIPPER_STROKE_S
        self._timer = Every(_GRIPPER_PERIOD_S)

    def tick(self, now: float) -> None:
        if self._timer.due(now):
            for data, _ in self._inlet:
                self._target = next(iter(decode_floats(data)), self._target)
            self._position += min(max(self._target - self._position, -self._step), self._step)
            self._publisher.publish(
                self._encode(time.time_ns(), [self._position], [math.nan], [math.nan])
            )


class SimNode:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings, node = runtime, runtime.settings, runtime.node
        self._task = Task(
            settings.task, settings.urdf and read_urdf(settings.urdf), settings.tip_link
        )
        self._robot = robot = self._task.robot
        self._controller = SimulatedController(runtime, robot)
        self._gripper = (
            _SimulatedGripper(runtime, gripper) if (gripper := gripper_of(settings)) else None
        )
        self._arm = SimulatedArm(robot)
        self._arm.reset(self._task.ready)
        self._episode = 0

        self._order = np.argsort(robot.joints).tolist()
        self._encode = JointStateEncoder(sorted(robot.joints), robot.description.root)
        self._states = node.create_publisher(JointState, settings.state_topic, LATCHED)
        self._goals = node.create_publisher(PoseStamped, "goal", LATCHED)
        node.create_publisher(String, "robot_description", LATCHED).publish(String(data=robot.urdf))
        runtime.offer("reset", self._reset)
        runtime.log.info(
            f"Simulating {listing(robot.joints)}. "
            f"For a new start and goal: {runtime.call_command('reset')}"
        )

    def tick(self, now: float, elapsed: float) -> None:
        self._controller.read()
        self._controller.drive(self._arm, min(elapsed, _LONGEST_STEP_S))
        self._publish_state()
        if self._gripper:
            self._gripper.tick(now)

    def _publish_state(self) -> None:
        q, qd = ([values[index] for index in self._order] for values in self._arm.read())
        self._states.publish(self._encode(time.time_ns(), q, qd, [math.nan] * len(q)))

    def _reset(self) -> str:
        start, goal = self._task.draw(episode_rng(self._runtime.settings.seed, LIVE, self._episode))
        self._episode += 1
        self._controller.read()
        self._controller.reset()
        self._arm.reset(start)
        self._publish_state()
        message = PoseStamped()
        message.header.frame_id = self._robot.description.root
        point, turn = message.pose.position, message.pose.orientation
        point.x, point.y, point.z = goal[:3].tolist()
        if len(goal) > 3:
            turn.x, turn.y, turn.z, turn.w = goal_quaternion(goal)
        self._goals.publish(message)
        return f"The goal is at {goal[:3].round(3).tolist()}."


def run(runtime: Runtime) -> None:
    sim, period = SimNode(runtime), 1 / runtime.settings.state_rate
    last = time.monotonic() - period
    for now in runtime.ticks(period):
        sim.tick(now, now - last)
        last = now
        runtime.serve(now, period=0.02)
