import json

import pytest

from bc_policy.cli import main

live = pytest.importorskip("live")

from mock_arm import MockArm
from std_msgs.msg import Float64MultiArray


@pytest.fixture
def check(rig, capsys, monkeypatch):
    monkeypatch.setattr("bc_policy.nodes.check._PATIENCE_S", 6.5)

    def run(*settings):
        status = main(["check", f"namespace:={rig.graph.namespace}", *settings, "--json"])
        result = json.loads(capsys.readouterr().out)
        assert status == (0 if result["ready"] else 1)
        assert all(arm.command is None for arm in rig.arms), "it moved something"
        return {key: " ".join(result[key]) for key in ("found", "problems", "warnings")}

    return run


@pytest.fixture
def arm(rig, task):
    rig.arms.append(MockArm(rig.graph.namespace, task))
    return rig.arms[0]


def test_a_healthy_arm_is_ready_and_a_skewed_clock_only_warned_of(check, arm, tmp_path):
    def skewed(state):
        state.header.stamp.sec -= 60
        return [state]

    (tmp_path / "c.yaml").write_text("/**: {ros__parameters: {tip_offset: [0, 0, 0.1]}}")
    result = check(f"config:={tmp_path / 'c.yaml'}", "viewer:=true")
    assert (
        "takes velocity commands" in result["found"] and not result["problems"] + result["warnings"]
    )
    arm.distort = skewed
    result = check()
    assert "behind" in result["warnings"] and not result["problems"]


def test_it_names_the_topics_and_controllers_that_are_there(check, arm):
    problems = check("robot:=xarm")["problems"]
    assert "set state_topic to one of" in problems and "forward_velocity_controller" in problems


def test_a_policy_for_other_joints(check, rig, policy_file):
    rig.graph.start("sim_node", task="planar")
    assert "The policy moves shoulder_pan_joint" in check(f"policy:={policy_file}")["problems"]


def test_slow_states_and_a_rival_publisher_also_refuse_a_start(check, rig):
    rig.start(run=False)
    rival = rig.remote.runtime.node.create_publisher(
        Float64MultiArray, "forward_velocity_controller/commands", 1
    )
    count = iter(range(10**9))
    rig.arm.distort = lambda state: [state] * (next(count) % 25 == 0)
    for problems in (check()["problems"], rig.remote.call("executor_node/start")[1]):
        assert (
            "bc_policy_remote to stop publishing" in problems and "faster joint states" in problems
        )
    assert rival


def test_a_subscriber_that_no_volatile_publisher_can_reach(check, rig, task, tmp_path):
    from bc_policy.nodes.inlets import LATCHED, Inlet

    rig.arms.append(MockArm(rig.graph.namespace, task))
    Inlet(rig.remote.runtime, "picky/commands", Float64MultiArray, LATCHED)
    joints = ",".join(task.robot.joints)
    assert (
        "compatible QoS"
        in check("controller:=picky", f"joints:={joints}", "command_kind:=velocity")["problems"]
    )


def test_an_inactive_controller_gets_the_command_that_switches_it(rig):
    services = pytest.importorskip("controller_manager_msgs.srv")
    from controller_manager_msgs.msg import ControllerState

    ours = ControllerState(
        name="forward_velocity_controller",
        state="inactive",
        required_command_interfaces=["elbow_joint/velocity"],
    )
    rival = ControllerState(
        name="scaled", state="active", claimed_interfaces=["elbow_joint/position"]
    )

    def answer(request, response):
        response.controller = [ours, rival]
        return response

    rig.start(run=False)
    rig.arm.runtime.node.create_service(
        services.ListControllers, "controller_manager/list_controllers", answer
    )
    live.wait_for(lambda: "--activate forward_velocity_controller --deactivate scaled" in rig.log)
    assert "which is inactive" in rig.remote.call("executor_node/start")[1]
    ours.state = "active"
    rig.remote.insist("executor_node/start")


def test_a_missing_gripper_is_refused_as_start_refuses_it(check, rig, monkeypatch):
    settings = {"gripper_joint": "finger", "gripper_open": 0.04, "gripper_interface": "hand"}
    rig.start(run=False, **settings)
    monkeypatch.setattr("bc_policy.nodes.check._PATIENCE_S", 4.0)
    problems = check(*(f"{name}:={value}" for name, value in settings.items()))["problems"]
    for said in (problems, rig.remote.call("executor_node/start")[1]):
        assert "finger on" in said and "the gripper's driver" in said
    assert "cannot position" in check("gripper_joint:=finger", "gripper_open:=1")["problems"]
