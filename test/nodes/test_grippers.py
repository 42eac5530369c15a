"""Grippers whose drivers run goals side by side, or only report while they move."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.features import Features
from bc_policy.control.network import Network

live = pytest.importorskip("live")

from std_msgs.msg import Float64MultiArray

from bc_policy.nodes.inlets import Inlet

GRIPPER = {"gripper_joint": "finger", "gripper_open": 0.04, "gripper_closed": 0.0}


def with_finger(state):
    state.name, state.position, state.velocity = (
        [*state.name, "finger"],
        [*state.position, 0.04],
        [],
    )
    return [state]


@pytest.mark.parametrize("name", ["GripperCommand", "ParallelGripperCommand"])
def test_an_action_gets_one_goal_at_a_time_and_only_a_reversal_cancels(rig, name):
    action = getattr(pytest.importorskip("control_msgs.action"), name)
    from rclpy.action import ActionServer, CancelResponse

    rig.start(run=False, gripper_interface="hand/gripper_cmd", **GRIPPER)
    rig.arm.distort, goals, driver = with_finger, [], SimpleNamespace(cancels=0)

    def cancel(handle):
        driver.cancels += 1
        return CancelResponse.ACCEPT

    def execute(handle):
        handle.canceled() if handle.is_cancel_requested else handle.succeed()
        return action.Result()

    server = ActionServer(
        rig.arm.runtime.node,
        action,
        "hand/gripper_cmd",
        execute,
        handle_accepted_callback=goals.append,  # each runs until the test ends it
        cancel_callback=cancel,
    )

    def positions():
        return [float(np.ravel(goal.request.command.position)[0]) for goal in goals]

    rig.remote.insist("executor_node/start")
    live.wait_for(lambda: rig.remote.send_grip(0.25) or goals)
    for closure in (0.5, 0.75, 1.0):
        rig.remote.send_grip(closure)
        time.sleep(0.15)
    assert positions() == [0.03]
    goals[0].execute()
    live.wait_for(lambda: positions() == [0.03, 0.0])
    assert driver.cancels == 0
    live.wait_for(lambda: rig.remote.send_grip(0.0) or positions() == [0.03, 0.0, 0.04])
    rig.remote.insist("executor_node/stop")
    time.sleep(0.3)
    assert driver.cancels == 1 and len(goals) == 3 and server
    command = goals[0].request.command
    assert command.max_effort == 20 if name == "GripperCommand" else not command.effort


@pytest.mark.parametrize("closure", [0.0, 1.0])
def test_a_grippers_silence_is_a_fault_only_once_it_is_told_to_move(rig, policy, tmp_path, closure):
    setting = replace(policy.setting, has_gripper=True, needs_goal=False)
    layer = np.zeros((7, len(setting.inputs))), np.array([0, 0, 0, 0, 0, 0.05, closure])
    reading = replace(policy, setting=setting, features=Features(), network=Network([layer]))
    bc_policy.save_policy(reading, tmp_path / "p")
    hand = Inlet(rig.remote.runtime, "hand", Float64MultiArray)
    rig.start(run=False, policy=tmp_path / "p", gripper_interface="hand", **GRIPPER)
    rig.arm.distort = with_finger
    live.wait_for(lambda: "Ready" in rig.log)
    rig.arm.distort = lambda state: [state]
    time.sleep(0.6)
    rig.remote.insist("executor_node/start")
    live.wait_for(lambda: list(hand))
    time.sleep(0.9)
    assert ("newest gripper state" in rig.log) == bool(closure) == ("Stopped" in rig.log)
