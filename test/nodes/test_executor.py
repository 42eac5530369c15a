import time

import pytest

live = pytest.importorskip("live")


def refusal(graph, words):
    """Wait until `~/start` is refused for this reason."""

    def refused():
        success, message = graph.remote.call("executor_node/start")
        assert not success
        return words in message

    live.wait_for(refused)


def test_it_says_what_it_waits_for_and_sends_nothing_meanwhile(graph, policy_file):
    tap = live.CommandTap(graph.remote)
    graph.start("executor_node", policy=policy_file)
    refusal(graph, "robot_description")
    graph.start("sim_node")
    graph.remote.insist("sim_node/reset")
    refusal(graph, "Waiting for watchdog_node")
    graph.start("watchdog_node")
    live.wait_for(lambda: "Ready" in graph.log_file("executor_node").read_text())
    for _ in range(20):
        graph.remote.send_twist([0.1, 0, 0, 0, 0, 0])
        time.sleep(0.02)
    assert not graph.remote.call("executor_node/home")[0]
    assert tap.since() == []


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"policy": "nowhere.npz"}, "nowhere.npz"),
        ({"urdf": "nowhere.urdf"}, "nowhere.urdf"),
        ({"rate": "fast"}, "from 10"),
        ({"polcy": "p"}, "policy"),
        ({"controller": "no spaces"}, "not a ROS name"),
        ({"tip_link": "hand"}, "tool0"),
        ({"joints": "knee"}, "elbow_joint"),
    ],
)
def test_bad_input_ends_it_with_one_message(graph, parameters, words):
    graph.start("sim_node")
    assert graph.start("executor_node", **parameters).wait(20) == 2
    lines = [
        x for x in graph.log_file("executor_node").read_text().splitlines() if "[INFO]" not in x
    ]
    assert len(lines) == 1 and words in lines[0]


def test_a_policy_for_another_arm_is_refused(graph, policy_file):
    graph.start("sim_node", task="planar")
    assert graph.start("executor_node", policy=policy_file).wait(20) == 2
    assert "The policy moves shoulder_pan_joint" in graph.log_file("executor_node").read_text()
