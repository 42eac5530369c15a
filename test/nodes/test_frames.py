"""Frames that only tf knows, over real topics."""

import time

import numpy as np
import pytest

pytest.importorskip("tf2_msgs")
live = pytest.importorskip("live")

from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.serialization import serialize_message
from tf2_msgs.msg import TFMessage

from bc_policy import InputError
from bc_policy.control.inputs import Inputs
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import LATCHED
from bc_policy.nodes.steering import GoalReader


def transform(parent, child, x):
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id, link.transform.translation.x = parent, x
    link.header.stamp.sec, link.header.stamp.nanosec = divmod(time.time_ns(), 10**9)
    return serialize_message(TFMessage(transforms=[link]))


@pytest.fixture
def frames(graph, task):
    return Frames(graph.remote.runtime, task.robot)


@pytest.fixture
def tf(graph):
    return graph.remote.runtime.node.create_publisher(TFMessage, "/tf", 2000)


def find_tray(frames, tf, q):
    def found():
        tf.publish(transform("base_link", "tray", 0.1))
        return frames.pose("tray", q, time.monotonic())

    assert live.wait_for(found)[1] == pytest.approx((0.1, 0, 0))


@pytest.mark.parametrize("polled", [True, False])
def test_a_busy_tf_never_leaves_a_goal_at_a_slow_frames_old_pose(graph, task, frames, tf, polled):
    goals, inputs = GoalReader(graph.remote.runtime), Inputs(list(task.ready), [0.0] * 6)
    find_tray(frames, tf, inputs.q)
    tf.publish(transform("base_link", "tray", 0.2))
    busy = transform("base_link", "wheel", 0.0)
    for index in range(1500):
        tf.publish(busy)
        if polled and index % 100 == 0:
            goals.read(time.monotonic(), frames, inputs)
    goal = PoseStamped()
    goal.header.frame_id = "tray"
    goals.offer(serialize_message(goal))
    assert goals.read(time.monotonic(), frames, inputs) == polled
    if not polled:  # the transform was lost, so the goal waits for the next
        tf.publish(transform("base_link", "tray", 0.2))
        live.wait_for(lambda: goals.read(time.monotonic(), frames, inputs))
    assert inputs.goal[:3] == pytest.approx((0.2, 0, 0))


def test_a_dead_frame_is_refused_until_it_returns(task, frames, tf):
    find_tray(frames, tf, task.ready)
    tf.publish(transform("base_link", "tray", 0.1))
    frames.poll(time.monotonic())
    later = time.monotonic() + 14
    assert [frames.pose("tray", task.ready, later + wait) for wait in (0, 3)] == [None, None]
    with pytest.raises(InputError, match="no recent transform of tray"):
        frames.pose("tray", task.ready, later + 4.1)
    tf.publish(transform("base_link", "tray", 0.3))
    assert frames.pose("tray", task.ready, later + 4.2)[1] == pytest.approx((0.3, 0, 0))


def test_a_camera_fixed_to_the_arm_follows_its_joints_and_needs_no_tf(graph, task, frames):
    node = graph.remote.runtime.node
    node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(transform("tool0", "eye", 0.1))
    live.wait_for(lambda: frames.pose("eye", task.ready, time.monotonic()))
    _, origin = frames.pose("/eye", q := task.ready + 0.3, time.monotonic() + 60)
    task.robot.update(q)
    assert origin == pytest.approx(task.robot.tip + task.robot.rotation @ np.array((0.1, 0, 0)))
    assert "/tf" not in [subscription.topic_name for subscription in node.subscriptions]
