import time

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

import bc_policy
from bc_policy.data.folder import episode_files

live = pytest.importorskip("live")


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
        "goal",
        "commands",
        "action",
        "robot_description",
    }
    assert newest["teleop_twist"].linear.z == 0.05

    loaded = bc_policy.load_dataset(dataset)
    (episode,) = loaded.episodes
    row = len(episode.time) - 50
    loaded.robot.update(episode.q[row].copy())
    assert loaded.robot.jacobian[:3] @ episode.action[row] == pytest.approx([0, 0, 0.05], abs=0.005)
    assert np.isfinite(episode.goal[row, :3]).all() and episode.source[row]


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
