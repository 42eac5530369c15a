"""Both launch files under the real `ros2 launch`, wherever that is installed."""

import os
import shutil
import sys
import time

import pytest

pytest.importorskip("launch_ros")
live = pytest.importorskip("live")
demo = pytest.importorskip("bc_policy.nodes.demo")


@pytest.fixture
def launch(graph, monkeypatch):
    monkeypatch.setenv(
        "AMENT_PREFIX_PATH", f"{os.environ.get('AMENT_PREFIX_PATH', '')}:{sys.prefix}".lstrip(":")
    )

    def start(file, *arguments):
        words = [file, "sim:=true", f"namespace:={graph.namespace}", *arguments]
        return graph.spawn(
            "launch", [shutil.which("ros2"), "launch", "--noninteractive", "bc_policy", *words]
        )

    return start


def test_record_train_execute(graph, launch, cli, task):
    instructor = demo.Instructor(graph.remote, task)
    launch("record.launch.py", "dataset:=007", "rate:=250")
    assert len(list(instructor.teach(3, seed=0))) == 3
    graph.end("launch")
    assert cli.ok("train", "007", "-o", "policy")["episodes"] == 3
    launch("execute.launch.py", "policy:=policy", "rate:=1000.0", "seed:=1")
    assert all(run.success for run in instructor.examine(2))


def test_terminating_launch_itself_stops_the_arm(graph, launch, policy_file):
    tap = live.CommandTap(graph.remote)
    process = launch(
        "execute.launch.py", f"policy:={policy_file}", "autostart:=true", "max_tip_speed:=0.01"
    )
    graph.remote.insist("sim_node/reset")
    tap.wait_for_motion()
    moment = time.time()
    process.terminate()
    tap.assert_stops(moment)


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("smi:=true", "Choose from: sim"),
        ("config:=nowhere.yaml", "does not exist"),
        ("policy:=nowhere", "No such file"),
    ],
)
def test_bad_arguments_end_the_launch(graph, launch, argument, words):
    assert launch("execute.launch.py", argument).wait(30) != 0
    assert words in graph.log_file("launch").read_text()
