"""Twists, goals, the gamepad, contact, and the ways to demonstrate."""

import os
import time

import numpy as np
import pytest

import bc_policy

live = pytest.importorskip("live")

from geometry_msgs.msg import PoseStamped, TransformStamped, TwistStamped
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray

from bc_policy.nodes.diagnostics import DiagnosticsReader
from bc_policy.nodes.inlets import LATCHED
from bc_policy.nodes.private_graph import PrivateGraph


def send_goal(rig, point, frame=""):
    if not hasattr(rig, "goals"):
        rig.goals = rig.remote.runtime.node.create_publisher(PoseStamped, "goal", LATCHED)
    goal = PoseStamped()
    goal.header.frame_id = frame
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = map(float, point)
    rig.goals.publish(goal)


def arrives(rig, point):
    live.wait_for(lambda: np.linalg.norm(rig.tip - point) < 0.005)


def test_twists_in_the_tool_frame_and_stamped_twists(rig):
    rig.start(teleop_frame="tool")
    live.wait_for(lambda: rig.jog(0.2)[2] < -0.004)  # the tool points down

    node = rig.arm.runtime.node  # one participant cannot hold a topic in two types
    stamped = node.create_publisher(TwistStamped, "teleop_twist", 1)
    twist = TwistStamped()
    twist.header.frame_id, twist.twist.linear.z = "base_link", 0.05
    lowest = rig.tip[2]
    live.wait_for(lambda: stamped.publish(twist) or rig.tip[2] > lowest + 0.01)
    twist.header.frame_id = "nowhere"
    live.wait_for(lambda: stamped.publish(twist) or "Stopped: The twist's frame" in rig.log)


def test_goals_in_a_links_frame_and_never_in_an_unknown_one(rig, policy_file):
    rig.start(run=False, policy=policy_file)
    start = rig.tip
    send_goal(rig, (0, 0, 0.1), "tool0")
    rig.remote.insist("executor_node/start")
    arrives(rig, start - (0, 0, 0.1))
    send_goal(rig, (0.5, 0.3, 0.5), "camera")
    live.wait_for(lambda: "Stopped: The goal's frame" in rig.log)
    assert rig.tip == pytest.approx(start - (0, 0, 0.1), abs=0.005)
    assert "a goal" in rig.remote.call("executor_node/start")[1]


def test_goals_in_a_frame_that_tf_knows(rig, policy_file):
    message = pytest.importorskip("tf2_msgs.msg").TFMessage
    rig.start(run=False, policy=policy_file)
    camera = TransformStamped(child_frame_id="camera")
    camera.header.frame_id, camera.transform.translation.x = "base_link", 0.5
    camera.transform.rotation.z = camera.transform.rotation.w = 0.5**0.5
    publisher = rig.remote.runtime.node.create_publisher(message, "/tf_static", LATCHED)
    publisher.publish(message(transforms=[camera]))
    send_goal(rig, (0.1, 0.05, 0.4), "camera")
    rig.remote.insist("executor_node/start")
    arrives(rig, (0.45, 0.1, 0.4))


def test_a_takeover_is_recorded_as_a_correction(rig, policy_file, tmp_path):
    rig.graph.start("recorder_node", dataset=tmp_path / "demos")
    send_goal(rig, (0.5, -0.12, 0.3))
    rig.start(policy=policy_file, max_tip_speed=0.05)
    rig.remote.insist("recorder_node/start")
    time.sleep(0.5)
    rig.get_moving()
    time.sleep(0.5)
    assert not rig.jog(0.3, [0] * 6).any(), "it holds on release"
    rig.remote.insist("executor_node/start")
    assert rig.jog(0.4, [0] * 6)[1] < -0.005
    rig.remote.insist("recorder_node/stop")
    source = bc_policy.load_dataset(tmp_path / "demos").episodes[0].source
    assert source[np.flatnonzero(np.diff(source, prepend=-1))].tolist() == [0, 2, 0]


def test_with_a_gamepad_a_policy_moves_only_while_enabled(rig, policy_file):
    rig.graph.start("gamepad_node")
    send_goal(rig, (0.5, -0.12, 0.3))
    rig.start(run=False, policy=policy_file, teleop="gamepad", max_tip_speed=0.05)
    pad = rig.remote.runtime.node.create_publisher(Joy, "joy", 1)

    def hold(seconds, *buttons, right_trigger=0.0):
        before = rig.tip
        for _ in range(round(seconds / 0.05)):
            pad.publish(
                Joy(
                    axes=[0.0] * 5 + [right_trigger], buttons=[int(b in buttons) for b in range(21)]
                )
            )
            time.sleep(0.05)
        return rig.tip - before

    start, enable = 6, 9
    live.wait_for(lambda: hold(0.1).any() or hold(0.1, start).any() or "Running" in rig.log)
    assert not hold(0.4, right_trigger=-1.0).any()
    live.wait_for(lambda: hold(0.3, enable)[1] < -0.005)
    time.sleep(0.4)  # unplugged
    assert not rig.jog(0.2, [0] * 6).any()
    live.wait_for(lambda: hold(0.3, enable, right_trigger=-1.0)[2] > 0.005)


def test_the_workspace_and_the_force_limit_block_motion_and_allow_retreat(rig, task):
    floor = float(task.robot.tips(task.ready[None])[0, 2] - 0.15)
    rig.start(
        workspace=[-1, -1, floor, 1, 1, 1], tip_offset="0,0,0.1", wrench_topic="wrench"
    ).get_moving()
    rig.jog(1.5, [0, 0, -0.25, 0, 0, 0])
    assert floor < rig.tip[2] - 0.1 < floor + 0.02
    assert rig.jog(0.5, [0.1, 0, -0.1, 0, 0, 0])[0] > 0.03, "it slides along the wall"
    rig.arm.force = (-40, 0, 0)
    rig.jog(0.1, [0.1, 0, 0, 0, 0, 0])
    assert rig.jog(0.4, [0.1, 0, 0, 0, 0, 0])[0] <= 1e-5
    assert rig.jog(0.4, [-0.1, 0, 0, 0, 0, 0])[0] < -0.02 and "Stopped" not in rig.log


@pytest.mark.parametrize("teleop", ["hand", "passive"])
def test_recording_while_something_else_moves_the_arm(rig, task, tmp_path, teleop):
    from mock_arm import MockArm

    rig.arms.append(MockArm(rig.graph.namespace, task))
    other = rig.remote.runtime.node.create_publisher(
        Float64MultiArray, "forward_velocity_controller/commands", 1
    )
    rig.arms[0].speed = 0.8
    rig.graph.start("recorder_node", dataset=tmp_path / "demos", teleop=teleop)
    live.wait_for(lambda: other.get_subscription_count() == 2)
    other.publish(Float64MultiArray(data=[0.0] * 5 + [0.1]))
    rig.remote.insist("recorder_node/start")
    for _ in range(40):
        other.publish(Float64MultiArray(data=[0.0] * 5 + [0.1]))
        time.sleep(0.02)
    rig.remote.insist("recorder_node/stop")
    action = bc_policy.load_dataset(tmp_path / "demos").episodes[0].action
    assert action[len(action) // 2] == pytest.approx([0.08 if teleop == "hand" else 0.1] + [0] * 5)


def test_two_arms_in_two_namespaces_and_their_diagnostics(rig, task, tmp_path, monkeypatch):
    monkeypatch.setattr("bc_policy.nodes.private_graph.isolate", lambda: None)  # share the domain
    with PrivateGraph(tmp_path / "second") as graph:
        second = type(rig)(graph, task)
        second.arms = rig.arms
        reports = DiagnosticsReader(rig.remote.runtime)
        for each in (rig, second):
            each.start(cpu=min(os.sched_getaffinity(0))).get_moving()
        assert len(os.sched_getaffinity(graph.processes["executor_node"].pid)) == 1
        rig.graph.processes["watchdog_node"].kill()
        assert second.jog(0.6)[2] > 0.02 and not rig.jog(0.2).any()

        def messages():
            found = reports.read(time.monotonic())
            return [
                found.get(f"{g.namespace}/executor_node", {}).get("message", "")
                for g in (rig.graph, graph)
            ]

        live.wait_for(
            lambda: (
                "stopped: the watchdog went silent" in messages()[0]
                and messages()[1] == "running: teleop"
            )
        )
