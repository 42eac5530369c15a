"""Tasks with a gripper, objects and sensors, on real nodes."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bc_policy

live = pytest.importorskip("live")

from geometry_msgs.msg import PoseStamped

from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.nodes.demo import Demo
from bc_policy.sim.tasks import make_task

WRENCH = Sensor(
    "wrench", NUMBERS, tuple(f"wrench.{a}.{b}" for a in ("force", "torque") for b in "xyz")
)


def test_a_grasp_is_recorded_trained_and_executed_and_ends_by_itself(graph, tmp_path):
    nodes = Demo(graph, make_task("pick_place"), seed=0)
    list(nodes.record(tmp_path / "demos", 1))
    (episode,) = bc_policy.load_dataset(tmp_path / "demos").episodes
    commanded = episode.gripper[np.isfinite(episode.gripper[:, 1]), 1]
    assert commanded[[0, -1]].tolist() == [0, 0] and commanded.max() == 1
    bc_policy.save_policy(bc_policy.train(tmp_path / "demos"), tmp_path / "p")
    (run,) = nodes.execute(tmp_path / "p", 1)
    assert run.success and run.reason == "the policy finished"


def test_an_objects_pose_is_recorded_unasked_and_steers_the_policy(graph, pusher, tmp_path):
    task = make_task("push")
    bc_policy.save_policy(pusher, tmp_path / "p")
    nodes = Demo(graph, task, seed=0)
    graph.start("recorder_node", dataset=tmp_path / "demos")
    live.wait_for(lambda: graph.remote.runtime.node.count_subscribers("object"))
    graph.remote.insist("recorder_node/start")
    (run,) = nodes.execute(tmp_path / "p", 1)
    graph.remote.insist("recorder_node/stop")
    assert run.success
    dataset = bc_policy.load_dataset(tmp_path / "demos")
    assert dataset.sensors == task.sensors
    assert dataset.episodes[0].sensors[-1] == pytest.approx(run.objects[-1, 0], abs=0.005)


def reading_a_wrench(policy):
    return replace(policy, setting=replace(policy.setting, sensors=[WRENCH]), familiar=None)


def test_any_topic_joins_the_state_and_its_silence_stops_the_arm(rig, policy, tmp_path):
    bc_policy.save_policy(reading_a_wrench(policy), tmp_path / "p")
    rig.graph.start("recorder_node", dataset=tmp_path / "demos", sensors="wrench")
    rig.start(run=False, policy=tmp_path / "p")
    goals = rig.remote.runtime.node.create_publisher(PoseStamped, "goal", 1)
    goal = PoseStamped()
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = rig.tip + 0.3
    rig.arm.force = (1.0, 2.0, 3.0)
    rig.remote.insist("recorder_node/start")
    live.wait_for(lambda: goals.publish(goal) or rig.remote.call("executor_node/start")[0])
    rig.tap.wait_for_motion()
    rig.arm.force, moment = None, time.time()
    rig.tap.assert_stops(moment)
    assert "the newest message on wrench is" in rig.log
    rig.remote.insist("recorder_node/stop")
    dataset = bc_policy.load_dataset(tmp_path / "demos")
    readings = dataset.episodes[0].sensors
    assert dataset.sensors == [WRENCH] and np.isnan(readings[-1]).all()
    assert np.nanmedian(readings, axis=0).tolist() == [1, 2, 3, 0, 0, 0]


def test_a_far_goal_stops_the_policy_and_the_operator_can_still_steer(rig, policy_file):
    rig.start(run=False, policy=policy_file)
    goals = rig.remote.runtime.node.create_publisher(PoseStamped, "goal", 1)
    goal = PoseStamped()
    goal.pose.position.x, goal.pose.position.z = -0.7, 0.4
    live.wait_for(lambda: goals.publish(goal) or rig.remote.call("executor_node/start")[0])
    live.wait_for(lambda: "Stopped: goal.x is -0.7, far outside the demonstrations'" in rig.log)
    assert not any(np.any(command) for _, command in rig.tap.since())
    rig.get_moving()


def test_cameras_are_recorded_and_feed_a_fold_and_a_hung_encoder_only_stops_it(graph, tmp_path):
    task, policy = make_task("cloth"), Path(__file__).parent.parent / "format_1" / "camera.policy"
    nodes, tap = Demo(graph, task, seed=0), live.CommandTap(graph.remote)
    topics = [camera.topic for camera in task.cameras]
    graph.start("recorder_node", task="cloth", dataset=tmp_path / "demos", sensors=",".join(topics))
    graph.remote.insist("recorder_node/start")
    (run,) = nodes.execute(policy, 1)
    graph.remote.insist("recorder_node/stop")
    assert run.success
    dataset = bc_policy.load_dataset(tmp_path / "demos")
    (episode,) = dataset.episodes
    assert dataset.sensors == task.cameras and episode.is_filmed(episode.time).mean() > 0.95
    cloud = episode.footage["camera/points"].at(episode.duration)
    folded = cloud[cloud[:, 2] < run.objects[-1, :, 2].max() + 0.01]
    assert folded.mean(axis=0) == pytest.approx(run.objects[-1, :, :3].mean(axis=0), abs=0.03)

    graph.remote.insist("sim_node/reset")
    time.sleep(0.3)
    graph.remote.insist("executor_node/start")
    tap.wait_for_motion()
    executor = graph.processes["executor_node"].pid
    encoder = int(Path(f"/proc/{executor}/task/{executor}/children").read_text())
    os.kill(encoder, signal.SIGSTOP)
    moment = time.time()
    tap.assert_stops(moment, within=0.5)
    assert sum(np.any(command) for _, command in tap.since(moment)) > 20  # the loop went on
    assert "the newest message on camera/image is" in graph.log_file("executor_node").read_text()
    graph.end("executor_node")
    live.wait_for(lambda: not Path(f"/proc/{encoder}").exists())
