"""Each kind of controller, and the gripper."""

import signal
import time

import numpy as np
import pytest

import bc_policy

live = pytest.importorskip("live")
demo = pytest.importorskip("bc_policy.nodes.demo")

from rclpy.serialization import deserialize_message
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from bc_policy.data.messages import decode_floats
from bc_policy.nodes.inlets import Inlet, MatchingInlet
from bc_policy.nodes.onlooker import Onlooker

GRIPPER = {"gripper_joint": "finger", "gripper_open": 0.04, "gripper_closed": 0.0}


class Simulated:
    """The simulated arm behind some controller, under teleoperation."""

    def __init__(self, graph, task, **shared):
        self.remote, self.onlooker = graph.remote, Onlooker(graph.remote.runtime, task.robot)
        for node in ("sim_node", "watchdog_node", "executor_node"):
            graph.start(node, **shared)
        graph.remote.insist("executor_node/start")
        live.wait_for(lambda: self.onlooker.look(time.monotonic()))
        live.wait_for(lambda: self.jog(0.2, 0.05) > 0.003)

    @property
    def tip(self):
        self.onlooker.look(time.monotonic())
        return self.onlooker.robot.tip

    def jog(self, seconds, speed):
        before = self.tip
        for _ in range(round(seconds / 0.02)):
            self.remote.send_twist([0, 0, speed, 0, 0, 0])
            time.sleep(0.02)
        return (self.tip - before)[2]

    def assert_comes_to_rest(self):
        before = self.tip
        time.sleep(0.6)
        stopped = self.tip
        time.sleep(0.8)
        assert (
            np.linalg.norm(stopped - before) < 0.03 and np.linalg.norm(self.tip - stopped) < 0.001
        )


@pytest.mark.parametrize(
    "controller",
    ["forward_position_controller", "joint_trajectory_controller", "forward_effort_controller"],
)
def test_the_arm_follows_and_stays_put_after_a_stop_and_after_a_kill(graph, task, controller):
    arm = Simulated(graph, task, controller=controller)
    began = time.monotonic()
    assert arm.jog(0.8, 0.05) / (time.monotonic() - began) == pytest.approx(0.05, rel=0.15)
    graph.remote.insist("executor_node/stop")
    arm.assert_comes_to_rest()
    graph.remote.insist("executor_node/start")
    assert arm.jog(0.6, -0.1) < -0.03
    graph.processes["executor_node"].kill()
    arm.assert_comes_to_rest()


def test_every_trajectory_sets_off_from_its_own_point_and_ends_at_rest(graph, task):
    inlet = MatchingInlet(
        graph.remote.runtime,
        "joint_trajectory_controller/joint_trajectory",
        [JointTrajectory],
        5000,
    )
    arm = Simulated(graph, task, controller="joint_trajectory_controller")
    inlet.match()
    arm.jog(1.0, 0.05)
    graph.processes["executor_node"].kill()
    time.sleep(0.4)
    sent = [deserialize_message(data, JointTrajectory) for data, _ in inlet]
    assert len(sent) > 20
    for trajectory in sent:
        first, second = trajectory.points
        assert trajectory.joint_names == task.robot.joints and trajectory.header.stamp.sec == 0
        assert len(first.positions) == len(second.positions) == 6
        assert not first.velocities and not second.velocities
        assert first.time_from_start.nanosec == 0 < second.time_from_start.nanosec <= 40_000_001


def test_a_blocked_arm_is_never_led_far_and_does_not_lunge_when_freed(rig):
    rig.start({"kind": "position"}).get_moving()
    rig.arm.speed, moment = 0.0, time.time()
    rig.jog(0.7, [0, 0, 0.25, 0, 0, 0])
    blocked = rig.arm.q
    assert max(np.abs(command - blocked).max() for _, command in rig.tap.since(moment)) < 0.055
    rig.arm.speed = 1.0
    rig.jog(0.3)
    assert "does not follow" in rig.log and rig.arm.q == pytest.approx(blocked, abs=1e-6)


def test_a_gripper_in_the_arms_controller_keeps_its_hold_through_a_kill(rig, task):
    finger = '<link name="f"/><joint name="finger" type="prismatic"><parent link="tool0"/>'
    finger += '<child link="f"/><limit upper="1"/></joint>'
    urdf = task.robot.urdf.replace("</robot>", f"{finger}</robot>")
    rig.start({"kind": "position", "others": ["finger"], "urdf": urdf}, **GRIPPER).get_moving()
    assert rig.arm.command[0] == 0.02, "it stays where it was until it is told otherwise"

    def on_an_object(state):
        state.position[0] = 0.015
        return [state]

    rig.arm.distort = on_an_object
    live.wait_for(lambda: rig.remote.send_grip(1.0) or rig.arm.command[0] == 0.0)
    moment = time.time()
    rig.graph.processes["executor_node"].send_signal(signal.SIGKILL)
    time.sleep(0.4)
    stops = live.wait_for(lambda: rig.tap.since(moment + 0.05))
    assert stops and all(command[0] == 0.0 for _, command in stops)


def test_a_gripper_command_that_had_no_effect_is_sent_again(graph, task):
    shared = GRIPPER | {"gripper_interface": "hand/commands"}
    hand = Inlet(graph.remote.runtime, "deaf/commands", Float64MultiArray)
    graph.start("sim_node", **shared)
    graph.start("watchdog_node")
    graph.start("executor_node", **shared | {"gripper_interface": "deaf/commands"})
    graph.remote.insist("executor_node/start")
    live.wait_for(lambda: graph.remote.send_grip(1.0) or list(hand))
    assert decode_floats(live.wait_for(lambda: list(hand))[0][0]) == (0.0,)


@pytest.mark.parametrize(
    ("controller", "space", "goals"),
    [
        ("forward_effort_controller", "joint_torque", "reach"),
        ("joint_trajectory_controller", "twist", "reach_pose"),
    ],
)
def test_action_spaces_are_recorded_trained_and_executed(
    graph, task, tmp_path, controller, space, goals
):
    shared = {"controller": controller, "task": goals, "dataset": tmp_path / "demos"}
    instructor = demo.Instructor(graph.remote, task)
    for node in ("sim_node", "watchdog_node", "executor_node"):
        graph.start(node, **shared)
    graph.start("recorder_node", action_space=space if space == "twist" else "", **shared)
    list(instructor.teach(2, seed=0))
    graph.end("executor_node", "recorder_node")
    policy = bc_policy.train(tmp_path / "demos")
    assert (policy.setting.action_space, policy.setting.goal_size) == (
        space,
        3 if goals == "reach" else 6,
    )
    bc_policy.save_policy(policy, tmp_path / "p")
    graph.start("executor_node", policy=tmp_path / "p", **shared)
    assert next(instructor.examine(1)).success


def test_a_dry_run_computes_commands_and_sends_none(rig):
    dry = live.CommandTap(rig.remote, "executor_node/dry_run")
    rig.start(dry_run=True)
    live.wait_for(lambda: rig.jog(0.8) is not None and any(any(c) for _, c in dry.since()))
    assert "Stopped" not in rig.log
    rig.graph.processes["executor_node"].kill()
    time.sleep(0.3)
    assert rig.tap.since() == [] and rig.arm.command is None
