import resource
import sys
import time

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

import bc_policy
from bc_policy.data.folder import episode_files

live = pytest.importorskip("live")

from bc_policy.nodes.runtime import ros_arguments


@pytest.fixture
def dataset(graph, tmp_path):
    graph.start("sim_node")
    graph.start("recorder_node", dataset=tmp_path / "demos")
    return tmp_path / "demos"


def record(graph, ending="stop", seconds=0.3):
    graph.remote.insist("recorder_node/start")
    time.sleep(seconds)
    graph.remote.insist(f"recorder_node/{ending}")


def test_an_episode_holds_every_topic_and_opens_in_other_tools(graph, dataset):
    graph.start("watchdog_node")
    graph.start("executor_node")
    graph.remote.insist("sim_node/reset")
    graph.remote.insist("executor_node/start")
    graph.remote.insist("recorder_node/start")
    for _ in range(100):
        graph.remote.send_twist([0, 0, 0.05, 0, 0, 0])
        time.sleep(0.02)
    graph.remote.insist("recorder_node/stop")

    (file,) = episode_files(dataset)
    with file.open("rb") as stream:
        assert make_reader(stream).get_summary().statistics.message_count > 1000
    with AnyReader([file]) as reader:
        newest = {
            c.topic.split("/")[-1]: reader.deserialize(d, c.msgtype)
            for c, _, d in reader.messages()
        }
    assert set(newest) == {
        "joint_states",
        "teleop_twist",
        "commands",
        "action",
        "robot_description",
        "root_goal",
    }
    assert newest["teleop_twist"].linear.z == 0.05

    loaded = bc_policy.load_dataset(dataset)
    (episode,) = loaded.episodes
    row = len(episode.time) - 50
    loaded.robot.update(episode.q[row].copy())
    assert loaded.robot.jacobian[:3] @ episode.action[row] == pytest.approx([0, 0, 0.05], abs=0.005)
    assert np.isfinite(episode.goal[row, :3]).all() and episode.source[row]


@pytest.mark.parametrize("kind", ["position", "trajectory"])
def test_passive_recording_keeps_what_another_driver_sent(graph, task, tmp_path, kind):
    from builtin_interfaces.msg import Duration
    from mock_arm import MockArm
    from std_msgs.msg import Float64MultiArray
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    from bc_policy.nodes.inlets import Inlet

    arm = MockArm(graph.namespace, task, "position", others=["jaw"])
    arm.speed, node = 0.0, graph.remote.runtime.node  # so no command can be told from the motion
    target, names = arm.q[1:] + 0.04, arm.names[1:]
    if kind == "position":
        sent = {"other/commands": Float64MultiArray(data=target.tolist())}
        sent["hand"] = Float64MultiArray(data=[0.55])
    else:
        soon = Duration(nanosec=10**7)
        sent = {
            topic: JointTrajectory(
                joint_names=joints,
                points=[JointTrajectoryPoint(positions=positions, time_from_start=soon)],
            )
            for topic, joints, positions in (
                ("other/joint_trajectory", names, target.tolist()),
                ("hand", ["jaw"], [0.55]),
            )
        }
    try:
        controllers = [Inlet(arm.runtime, topic, type(message)) for topic, message in sent.items()]
        gripper = {"gripper_joint": "jaw", "gripper_open": 1.7, "gripper_interface": "hand"}
        driver = {"controller": "other", "command_kind": kind, "joints": ",".join(names)}
        graph.start(
            "recorder_node", dataset=tmp_path / "demos", teleop="passive", **driver, **gripper
        )
        graph.remote.insist("recorder_node/start")
        live.wait_for(lambda: all(node.count_subscribers(c.topic) == 2 for c in controllers))
        for topic, message in sent.items():
            publisher = node.create_publisher(type(message), topic, 1)
            live.wait_for(lambda sender=publisher: sender.get_subscription_count() == 2)
            publisher.publish(message)
            publisher.wait_for_all_acked()
        time.sleep(0.2)
        graph.remote.insist("recorder_node/stop")
    finally:
        arm.close()
    dataset = bc_policy.load_dataset(tmp_path / "demos")
    (episode,) = dataset.episodes
    assert dataset.action_space == "joint_position"
    assert episode.action[-1] == pytest.approx(target[::-1]) == episode.target[-1]
    assert dataset.gripper.position(episode.gripper[-1]) == pytest.approx([0.02, 0.55])


def test_recording_appends_and_discarding_destroys_nothing(graph, dataset):
    record(graph)
    first = episode_files(dataset)[0].read_bytes()
    record(graph, "discard")
    assert not graph.remote.call("recorder_node/discard")[0]
    graph.end("recorder_node")
    graph.start("recorder_node", dataset=dataset)
    record(graph)
    assert [file.name for file in episode_files(dataset)] == ["000001.mcap", "000003.mcap"]
    assert episode_files(dataset)[0].read_bytes() == first
    assert (dataset / "discarded/000002.mcap").is_file()


def test_sigkill_loses_at_most_a_second(graph, dataset):
    graph.remote.insist("recorder_node/start")
    began = time.monotonic()
    time.sleep(2.4)
    graph.processes["recorder_node"].kill()
    elapsed = time.monotonic() - began
    (episode,) = bc_policy.load_dataset(dataset).episodes
    assert episode.duration >= elapsed - 1.0 and "cut short" in episode.notes[0]


def test_another_arms_dataset_is_left_alone(graph, cli):
    cli.ok("collect", "--task", "planar", "--episodes", 1, "-o", "planar")
    graph.start("sim_node")
    assert graph.start("recorder_node", dataset="planar").wait(20) == 2
    assert "holds another arm" in graph.log_file("recorder_node").read_text()


def test_a_full_disk_ends_the_episode_and_harms_no_earlier_one(graph, dataset):
    record(graph)
    earlier = episode_files(dataset)[0].read_bytes()
    pid = graph.processes["recorder_node"].pid
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (12_000, resource.RLIM_INFINITY))
    graph.remote.insist("recorder_node/start")
    live.wait_for(lambda: "ended early" in graph.log_file("recorder_node").read_text())
    assert "ended early" in graph.remote.call("recorder_node/stop")[1]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    record(graph)
    episodes = bc_policy.load_dataset(dataset).episodes
    assert [episodes[0].name, episodes[-1].name] == ["000001", "000003"] and not episodes[-1].notes
    assert episode_files(dataset)[0].read_bytes() == earlier


def test_a_vanished_topic_leaves_a_reported_gap(graph, dataset, cli):
    graph.remote.insist("recorder_node/start")
    time.sleep(0.3)
    graph.processes["sim_node"].kill()
    live.wait_for(
        lambda: (
            "fresh joint states"
            in graph.log_file("recorder_node").read_text().partition("Recording")[2]
        )
    )
    graph.start("sim_node")
    live.wait_for(lambda: "Ready" in graph.log_file("recorder_node").read_text().splitlines()[-1])
    graph.remote.insist("recorder_node/stop")
    assert "gap" in " ".join(cli.ok("inspect", dataset)["findings"])


def test_a_second_recorder_and_a_truncated_file_share_the_folder(graph, dataset):
    record(graph)
    (cut,) = episode_files(dataset)
    cut.write_bytes(whole := cut.read_bytes()[:-600])
    program = "import sys, bc_policy.nodes as nodes; sys.exit(nodes.recorder_node())"
    arguments = [*ros_arguments(graph.namespace, {"dataset": dataset}), "-r", "__node:=second"]
    graph.spawn("second", [sys.executable, "-c", program, *arguments])
    for action in ("start", "stop"):
        for node in ("second", "recorder_node"):
            graph.remote.insist(f"{node}/{action}")
        time.sleep(0.3)
    episodes = bc_policy.load_dataset(dataset).episodes
    assert [bool(episode.notes) for episode in episodes] == [True, False, False]
    assert cut.read_bytes() == whole
