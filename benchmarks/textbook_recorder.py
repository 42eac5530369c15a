"""The recorder that a textbook would write: a callback appends each deserialised joint state."""

from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState

if __name__ == "__main__":
    rclpy.init()
    node, rows = rclpy.create_node("textbook_recorder"), []

    def append(message: JointState) -> None:
        rows.append((message.header.stamp, list(message.position), list(message.velocity)))

    node.create_subscription(JointState, "joint_states", append, 4000)
    with suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError):
        rclpy.spin(node)
