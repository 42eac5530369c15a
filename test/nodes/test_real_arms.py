"""The nodes on arms that glitch, sag and are slowed, and under a leader arm."""

import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest

import bc_policy

live = pytest.importorskip("live")

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64


def zeroed(state):
    state.position = [0.0] * len(state.position)
    return [state]


@pytest.mark.parametrize(("kind", "killed"), [("position", False), ("trajectory", True)])
def test_a_state_of_zeros_and_then_silence_moves_nothing(rig, kind, killed):
    rig.start({"kind": kind}).get_moving()
    time.sleep(0.4)
    before, last = rig.arm.q, iter([zeroed])
    if killed:
        rig.graph.processes["executor_node"].send_signal(signal.SIGKILL)
    rig.arm.distort = lambda state: next(last, lambda _: [])(state)
    log = rig.graph.log_file("watchdog_node" if killed else "executor_node")
    live.wait_for(lambda: ("heartbeat ended" if killed else "jumped from") in log.read_text())
    time.sleep(0.8)
    assert rig.arm.q == pytest.approx(before, abs=1e-3)


def test_a_second_publisher_of_zeros_stops_a_run_and_refuses_the_next(rig):
    rig.start({"kind": "trajectory"}).get_moving()
    before = rig.arm.q
    rival = rig.remote.runtime.node.create_publisher(JointState, "joint_states", 1)

    def refusal():
        rival.publish(JointState(name=rig.arm.names, position=[0.0] * 6))
        time.sleep(0.1)
        return "jumped from" in rig.log and rig.remote.call("executor_node/start")

    started, said = live.wait_for(refusal)
    assert not started and "second node" in said
    assert rig.arm.q == pytest.approx(before, abs=0.08)


def test_the_drivers_speed_scaling_slows_a_trajectory_and_zero_is_a_fault(rig):
    topic = "speed_scaling_state_broadcaster/speed_scaling"
    slider = rig.remote.runtime.node.create_publisher(Float64, topic, 1)
    rig.start({"kind": "trajectory"}).get_moving()
    live.wait_for(slider.get_subscription_count)
    slider.publish(Float64(data=20.0))
    rig.jog(0.3, [0, 0, 0.1, 0, 0, 0])
    assert rig.jog(1.0, [0, 0, 0.1, 0, 0, 0])[2] == pytest.approx(0.02, rel=0.25)
    slider.publish(Float64(data=0.0))
    live.wait_for(lambda: "speed scaling is zero" in rig.log)


@pytest.fixture
def arm_of_so101(so101):
    policy = bc_policy.load_policy(so101)
    return policy, SimpleNamespace(robot=policy.robot, ready=np.array(policy.setting.home))


SO101 = {"gripper_joint": "gripper", "gripper_open": 1.74533, "gripper_closed": -0.174533}
SERVOS = {"kind": "position", "others": ["gripper"], "servos": "so101"}


def test_a_real_so101_recording_runs_to_its_end_on_its_servos(rig, so101, arm_of_so101):
    policy, rig.task = arm_of_so101
    rig.start(SERVOS, policy=so101, **SO101)
    live.wait_for(lambda: rig.arm.q[0] > 0.25)
    rig.remote.insist("executor_node/stop")
    time.sleep(0.5)
    assert "resumes" in rig.remote.insist("executor_node/start")
    live.wait_for(lambda: rig.arm.q[0] < 0.05)
    assert rig.tip == pytest.approx([0.225, 0.134, 0.0], abs=0.015), "where ideal servos grasp"
    live.wait_for(lambda: "the policy finished" in rig.log)
    assert rig.arm.arm_q == pytest.approx(policy.setting.end, abs=0.3)


def test_a_leader_drives_the_arm_and_its_gripper_and_is_recorded(rig, arm_of_so101, tmp_path):
    rig.task = arm_of_so101[1]
    rig.task.ready = np.array([0.0, -0.3, 0.4, 0.5, 0.0])
    shared = SO101 | {"teleop": "leader", "max_lead": 0.2}
    rig.start(SERVOS, run=False, **shared)
    rig.graph.start(
        "recorder_node", controller="forward_position_controller", dataset=tmp_path / "d", **shared
    )
    leader = rig.remote.runtime.node.create_publisher(JointState, "leader/joint_states", 1)
    start, motion = rig.arm.q, np.array([0.55, 0.2, -0.3, -0.3, 0.3, 0.3])
    live.wait_for(lambda: "leader/joint_states" in rig.remote.call("executor_node/start")[1])
    pose = start

    def with_leader(state):
        leader.publish(JointState(name=state.name, position=pose.tolist()))
        return [state]

    rig.arm.distort = with_leader
    rig.remote.insist("recorder_node/start")
    rig.remote.insist("executor_node/start")
    for share in np.linspace(0, 1, 150):
        pose = start + share * motion
        time.sleep(0.01)
    live.wait_for(lambda: np.abs(rig.arm.q - pose).max() < 0.015)
    time.sleep(0.2)
    rig.remote.insist("recorder_node/stop")
    assert "Stopped" not in rig.log
    dataset = bc_policy.load_dataset(tmp_path / "d")
    assert dataset.gripper.position(dataset.episodes[0].gripper[-5, 1]) == pytest.approx(
        pose[0], abs=0.01
    )
    assert max(bc_policy.train(dataset).setting.servo.lead) > 0.1
