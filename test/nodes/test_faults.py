"""Drivers that fail, and drivers that are merely unusual."""

import copy
import math
import time
from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.network import Network

live = pytest.importorskip("live")


def changed(**fields):
    """A distortion that replaces each field of a joint state by a function of its old value."""

    def distort(state):
        for name, change in fields.items():
            setattr(state, name, change(getattr(state, name)))
        return [state]

    return distort


def stamped(seconds):
    def change(header):
        header.stamp.sec = seconds(header.stamp.sec)
        header.stamp.nanosec *= seconds(1) != seconds(2)
        return header

    return changed(header=change)


def in_parts(state):
    """The arm's joints over two messages, and a gripper's in a third."""
    parts = [copy.deepcopy(state) for _ in range(3)]
    for part, rows in zip(parts, (slice(0, 2), slice(2, 6), slice(0, 1))):
        part.name, part.position, part.velocity = (
            x[rows] for x in (state.name, state.position, state.velocity)
        )
    parts[2].name = ["finger"]
    return parts


def set_on(name, value):
    return lambda arm: setattr(arm, name, value)


FAULTS = {
    "states end": (set_on("distort", lambda state: []), 0.15, "newest joint state"),
    "states freeze": (set_on("distort", stamped(lambda _: 77)), 0.15, "newest joint state"),
    "a joint is lost": (
        set_on("distort", changed(name=lambda names: ["x", *names[1:]])),
        0.15,
        "newest joint state",
    ),
    "a position is NaN": (
        set_on("distort", changed(position=lambda q: [math.nan, *q[1:]])),
        0.15,
        "not finite",
    ),
    "the wrench ends": (set_on("force", None), 0.15, "newest wrench"),
    "the wrench is NaN": (set_on("force", (math.nan, 0, 0)), 0.15, "wrench is not finite"),
    "the arm is blocked": (set_on("speed", 0.0), 0.5, "does not follow"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_arm_until_it_is_started_again(rig, fault):
    inject, within, words = FAULTS[fault]
    rig.start(wrench_topic="wrench").get_moving()
    healthy = {name: getattr(rig.arm, name) for name in ("distort", "force", "speed")}
    moment = time.time()
    inject(rig.arm)
    rig.jog(within + 0.1)
    vars(rig.arm).update(healthy)
    rig.jog(0.3)
    rig.tap.assert_stops(moment, within)
    assert words in rig.log

    rig.arm.q = rig.arm.q + 0.1  # someone moved it meanwhile
    time.sleep(0.05)
    moment = time.time()
    rig.remote.insist("executor_node/start")
    rig.get_moving()
    commands = np.array([[0.0] * 6, *(command for _, command in rig.tap.since(moment))])
    assert np.abs(np.diff(commands, axis=0)).max() <= 3 * 4 / 500, "it jumped"


def test_an_arm_that_moves_on_without_commands_is_a_fault(rig):
    rig.start().get_moving()
    rig.arm.deaf = True
    rig.jog(0.05, [0] * 6)
    time.sleep(0.5)
    assert "moves without being commanded" in rig.log


def test_policy_output_that_is_not_finite_never_goes_out(rig, policy, tmp_path):
    """The weights are finite, and overflow only away from where the demonstrations ended."""
    setting = replace(policy.setting, needs_goal=False)
    huge = [
        (np.full((6, 36), 1e308), np.zeros(6)),
        (np.full((6, 6), 1e308), np.zeros(6)),
        (np.ones((6, 6)), np.zeros(6)),
    ]
    huge[0][0][::2] *= -1
    bc_policy.save_policy(replace(policy, setting=setting, network=Network(huge)), tmp_path / "p")
    rig.start(policy=tmp_path / "p")
    live.wait_for(lambda: "policy action is not finite" in rig.log)
    assert not np.any([command for _, command in rig.tap.since()])


ODDITIES = {
    "no velocities": changed(velocity=lambda _: []),
    "NaN velocities and efforts": changed(
        velocity=lambda _: [math.nan] * 6, effort=lambda _: [math.nan] * 6
    ),
    "zero stamps": stamped(lambda _: 0),
    "a skewed clock": stamped(lambda seconds: seconds - 3600),
    "extra joints": changed(
        name=lambda n: ["x", *n], position=lambda q: [math.nan, *q], velocity=lambda v: [0.0, *v]
    ),
    "several messages": in_parts,
}


def test_unusual_drivers_just_work(rig):
    rig.start().get_moving()
    for sign, (name, distort) in zip([-1, 1] * 3, ODDITIES.items()):
        rig.arm.distort = distort
        moved = rig.jog(0.6, [0, 0, sign * 0.05, 0, 0, 0])
        assert sign * moved[2] > 0.015 and np.abs(moved[:2]).max() < 0.003, name
    rig.arm.speed = 0.05  # a speed slider
    assert rig.jog(1.2)[2] > 0.002
    assert "Stopped" not in rig.log


@pytest.mark.parametrize("kind", ["velocity", "position"])
def test_a_continuous_joint_crosses_pi(rig, task, kind):
    def wrapped(q):
        return (np.array(q) + np.pi) % (2 * np.pi) - np.pi

    urdf = task.robot.urdf.replace(
        '"wrist_3_joint" type="revolute"', '"wrist_3_joint" type="continuous"'
    )
    rig.start({"urdf": urdf, "kind": kind}, run=False)
    rig.arm.q = np.r_[3.0, rig.arm.q[1:]]
    rig.arm.distort = changed(position=lambda q: wrapped(q).tolist())
    time.sleep(0.05)
    rig.remote.insist("executor_node/start")
    live.wait_for(lambda: rig.jog(0.1, [0, 0, 0, 0, 0, -0.5]) is not None and rig.arm.q[0] > 3.4)
    assert "Stopped" not in rig.log


def test_a_paused_simulator_clock_stops_the_arm_and_is_no_fault(rig):
    rig.start({"clock": True}, use_sim_time=True).get_moving()
    moment = time.time()
    rig.arm.paused = True
    rig.tap.assert_stops(moment)
    rig.arm.paused = False
    rig.get_moving()
    assert "Stopped" not in rig.log

    rig.arm.paused, moment = True, time.time()
    assert rig.remote.call("executor_node/stop", timeout=1.0)[0]
    assert "/clock" in rig.remote.call("executor_node/start")[1]
