"""The node that a textbook would write: an rclpy timer, callbacks, and a torch MLP.

It gets the usual care (one torch thread, inference mode, Pinocchio for the tip) and has no limits,
checks or watchdog to pay for. Usage: textbook_node.py POLICY RATE TRACE --ros-args ...
"""

import sys
import time
from contextlib import suppress

import numpy as np
import pinocchio
import rclpy
import torch
from geometry_msgs.msg import PoseStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

import bc_policy


class TextbookNode(Node):
    def __init__(self, path: str, rate: float) -> None:
        super().__init__("textbook_node")
        policy = bc_policy.load_policy(path)
        setting = policy.require_setting()
        self.joints = setting.joints
        self.model = pinocchio.buildModelFromXML(setting.urdf)
        self.data = self.model.createData()
        self.frame = self.model.getFrameId(setting.tip_link)
        modules = []
        for weights, bias in policy.network.layers:
            linear = torch.nn.Linear(*weights.shape[::-1])
            linear.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
            modules += [linear, torch.nn.ReLU()]
        self.network = torch.nn.Sequential(*modules[:-1]).eval()
        self.state: JointState | None = None
        self.goal: np.ndarray | None = None
        self.trace: list[int] = []
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(JointState, "joint_states", self.on_state, 1)
        self.create_subscription(PoseStamped, "goal", self.on_goal, latched)
        self.commands = self.create_publisher(
            Float64MultiArray, "forward_velocity_controller/commands", 1
        )
        self.create_timer(1 / rate, self.on_timer)

    def on_state(self, message: JointState) -> None:
        self.state = message

    def on_goal(self, message: PoseStamped) -> None:
        point = message.pose.position
        self.goal = np.array([point.x, point.y, point.z])

    def on_timer(self) -> None:
        if self.state is None or self.goal is None:
            return
        order = [self.state.name.index(joint) for joint in self.joints]
        q, qd = np.array(self.state.position)[order], np.array(self.state.velocity)[order]
        pinocchio.framesForwardKinematics(self.model, self.data, q)
        state = np.concatenate((q, qd, self.goal - self.data.oMf[self.frame].translation))
        with torch.inference_mode():
            action = self.network(torch.from_numpy(state).float())
        self.commands.publish(Float64MultiArray(data=action.tolist()))
        stamp = self.state.header.stamp
        self.trace += time.time_ns(), stamp.sec * 10**9 + stamp.nanosec


if __name__ == "__main__":
    torch.set_num_threads(1)
    rclpy.init()
    node = TextbookNode(sys.argv[1], float(sys.argv[2]))
    with suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError):
        rclpy.spin(node)
    np.save(sys.argv[3], np.reshape(node.trace, (-1, 2)))
