"""`sim_node`: the simulated arm behind ros2_control's topics, with that contract's quirks.

States come in alphabetical order with NaN efforts. The last command holds for ever; one that is
empty or not finite is ignored, and one of the wrong length deactivates the controller.
"""

import math
import time
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from bc_policy.control.urdf import read_urdf
from bc_policy.data.messages import JointStateEncoder, decode_floats
from bc_policy.errors import InputError, listing
from bc_policy.nodes.inlets import LATCHED, Inlet
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import Runtime
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.tasks import LIVE, Task, episode_rng

_LONGEST_STEP_S = 0.1


class SimNode:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings, node = runtime, runtime.settings, runtime.node
        self._task = Task(
            settings.task, settings.urdf and read_urdf(settings.urdf), settings.tip_link
        )
        self._robot = robot = self._task.robot
        commanded = settings.joints or robot.joints
        if sorted(commanded) != sorted(robot.joints):
            raise InputError(
                f"joints is {listing(commanded)}, but the arm has {listing(robot.joints)}."
            )
        self._columns = [commanded.index(joint) for joint in robot.joints]
        self._arm = SimulatedArm(robot)
        self._arm.reset(self._task.ready)
        self._command = [0.0] * len(robot.joints)
        self._active = True
        self._episode = 0

        namespace, _, name = runtime.resolve(settings.controller).rpartition("/")
        controller = Node(
            name, namespace=namespace, context=runtime.context, use_global_arguments=False
        )
        controller.declare_parameter("joints", commanded)
        controller.declare_parameter("interface_name", "velocity")
        runtime.executor.add_node(controller)
        self._commands = Inlet(runtime, f"{settings.controller}/commands", Float64MultiArray)

        self._order = np.argsort(robot.joints).tolist()
        self._encode = JointStateEncoder(sorted(robot.joints), robot.description.root)
        self._states = node.create_publisher(JointState, "joint_states", LATCHED)
        self._goals = node.create_publisher(PoseStamped, "goal", LATCHED)
        node.create_publisher(String, "robot_description", LATCHED).publish(String(data=robot.urdf))
        runtime.offer("reset", self._reset)
        runtime.log.info(f"Simulating {listing(robot.joints)}. ~/reset draws a start and a goal.")

    def tick(self, elapsed: float) -> None:
        self._arm.apply(self._command, min(elapsed, _LONGEST_STEP_S))
        self._publish_state()
        for data, _ in self._commands:
            self._take(decode_floats(data))

    def _publish_state(self) -> None:
        q, qd = ([values[index] for index in self._order] for values in self._arm.read())
        self._states.publish(self._encode(time.time_ns(), q, qd, [math.nan] * len(q)))

    def _take(self, values: Sequence[float]) -> None:
        if not self._active or not values or not all(map(math.isfinite, values)):
            return
        if len(values) != len(self._columns):
            self._active, self._command = False, [0.0] * len(self._columns)
            self._runtime.log.error(f"Deactivated by a command of {len(values)} numbers.")
            return
        limits = self._robot.max_velocity.tolist()
        self._command = [min(max(values[c], -top), top) for c, top in zip(self._columns, limits)]

    def _reset(self) -> str:
        start, goal = self._task.draw(episode_rng(self._runtime.settings.seed, LIVE, self._episode))
        self._episode += 1
        self._arm.reset(start)
        self._command, self._active = [0.0] * len(start), True
        self._publish_state()
        message = PoseStamped()
        message.header.frame_id = self._robot.description.root
        point = message.pose.position
        point.x, point.y, point.z = goal.tolist()
        self._goals.publish(message)
        return f"The goal is at {goal.round(3).tolist()}."


def run(runtime: Runtime) -> None:
    sim, serving = SimNode(runtime), Every(0.02)
    period = 1 / runtime.settings.state_rate
    last = time.monotonic() - period
    for now in runtime.ticks(period):
        sim.tick(now - last)
        last = now
        if serving.due(now):
            runtime.serve()
