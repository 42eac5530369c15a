"""Whatever a policy asks for and one input says, the arm keeps to the demonstrations' envelope."""

from dataclasses import replace

import numpy as np
import pytest
from closed_loop import KINDS, ClosedLoop
from hypothesis import given, settings
from hypothesis import strategies as st

from bc_policy.control.envelope import GoalCheck, SafetyEnvelope
from bc_policy.control.features import Features
from bc_policy.control.limits import Limits
from bc_policy.control.network import Network
from bc_policy.control.servo import STIFF_LEAD

FEARLESS = Limits(max_novelty=1e9)
DOWN = np.array([0, 0, -1.0, 0, 0, 0])


def floor_of(policy):
    return policy.robot.tips(np.array(policy.setting.visited))[:, 2].min()


def asking(policy, action, **changes):
    """A policy with another's demonstrations, whose action is whatever is put in its bias."""
    setting = replace(policy.setting, longest_s=100.0, **changes)
    layer = np.zeros((len(action), len(setting.inputs))), np.array(action, float)
    return replace(policy, setting=setting, features=Features(), network=Network([layer]))


def corrupt(loop, what, size, then_silence):
    """Spoil one message. Sizes run from a rounding error to the absurd."""
    inputs, truth, goal = loop.inputs, loop.distort, loop.inputs.goal
    if what == "goal":
        inputs.goal = goal + size[:3] * [1, 1, 0]
    elif what == "position":
        loop.distort = lambda q, qd: ((q + size).tolist(), qd)
    elif what == "velocity":
        loop.distort = lambda q, qd: (q, (qd + 10 * size).tolist())
    else:
        loop.distort = lambda q, qd: ([{"zeros": 0.0, "nan": np.nan}[what]] * 6, qd)
    loop.run(0.01)
    inputs.goal, loop.distort = goal, (lambda q, qd: None) if then_silence else truth


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    what=st.sampled_from(["position", "velocity", "zeros", "nan", "goal"]),
    exponent=st.floats(-3, 2) | st.floats(-2.5, -1),
    moment=st.floats(0.0, 1.0),
    then_silence=st.booleans(),
    blocked=st.booleans(),
)
def test_no_output_and_no_bad_input_leaves_the_envelope_or_leads_far(
    task, policy, kind, seed, what, exponent, moment, then_silence, blocked
):
    rng, robot, poses = np.random.default_rng(seed), task.robot, np.array(policy.setting.visited)
    wild = asking(policy, np.zeros(6))
    start = poses[np.argsort(robot.tips(poses)[:, 2])[rng.integers(15)]]
    loop = ClosedLoop(robot, kind, start, wild, limits=FEARLESS)
    loop.inputs.goal = task.home[:3]
    loop.start()
    for seconds in (0.6, moment, 0.5):
        robot.update(loop.q.copy())
        action = robot.resolve(DOWN * rng.random()) + rng.normal(0, 0.5, 6)
        wild.network.layers[0][1][:] = action * 10 ** rng.uniform(0, 6)
        loop.run(seconds)
        if seconds is moment:
            loop.blocked = blocked
            corrupt(loop, what, rng.normal(0, 10**exponent, 6), then_silence)

    path = np.array(loop.path)
    assert (path >= robot.lower).all() and (path <= robot.upper).all()
    # Blind, torques hold an arm only as well as its last state is known.
    allowed = 0.02 if kind == "effort" and then_silence else 0.005
    assert robot.tips(path)[:, 2].min() > floor_of(policy) - allowed
    sent = [(q, command) for q, command in zip(path, loop.sent) if command is not None]
    assert len(sent) > 50
    q, commands = np.swapaxes(sent, 0, 1)
    if kind == "velocity":
        assert np.abs(commands).max() <= 1 + 1e-9
    elif kind == "effort":
        spare = [c - robot.dynamics.gravity(at.copy()) for at, c in zip(q, commands)]
        accelerations = [np.linalg.solve(robot.dynamics.inertia(at), s) for at, s in zip(q, spare)]
        assert np.abs(accelerations).max() < 100 * STIFF_LEAD + 20 * 1.2
    else:
        assert np.abs(commands - q).max() <= STIFF_LEAD + 0.11
        assert robot.tips(commands)[:, 2].min() > floor_of(policy) - 0.005 - 0.02 * blocked


def diving(policy, **changes):
    return asking(policy, 0.2 * DOWN + [0.02, 0, 0, 0, 0, 0], action_space="twist", **changes)


@pytest.mark.parametrize("below", [-0.1, 0.08])
def test_only_a_goal_that_lies_below_the_floor_lowers_it(task, policy, below):
    loop = ClosedLoop(task.robot, "position", task.ready, diving(policy))
    loop.inputs.goal = np.append(task.home[:2], floor_of(policy) - below)
    loop.start()
    lowest = task.robot.tips(loop.run(6))[:, 2].min()
    assert lowest == pytest.approx(floor_of(policy) - max(below, 0), abs=0.004)


def test_a_users_workspace_does_not_lift_the_floor_and_an_operator_may_go_below_it(task, policy):
    limits = Limits(workspace=[-2, -2, -2, 2, 2, 2])
    loop = ClosedLoop(task.robot, "velocity", task.ready, diving(policy), limits=limits)
    loop.inputs.goal = task.home[:3]
    loop.start()
    assert task.robot.tips(loop.run(4))[-1, 2] == pytest.approx(floor_of(policy), abs=0.004)
    path = loop.run(0.6, task.robot.resolve(0.1 * DOWN))
    assert task.robot.tips(path)[-1, 2] < floor_of(policy) - 0.03


@pytest.mark.parametrize(
    ("heights", "drop"),
    [([-0.05] * 3, 0.045), ([-0.5, 0, 0], 0), ([0, 0, 0, -0.05, -0.05, -0.05], 0), ([0.1] * 3, 0)],
)
def test_an_object_lowers_the_floor_only_if_it_began_low(pushes, pusher, heights, drop):
    """The tool was shown 5 mm below the block's centre, so the first 5 mm need no change."""
    envelope = SafetyEnvelope(pusher, pushes.robot, np.array(pusher.setting.visited), 1.0)
    before, usual = envelope.box[2], pushes.episodes[0].sensors[0]
    for time, height in enumerate(heights):
        for _ in range(5):  # ticks that see the same reading
            envelope.follow(None, usual + height * np.eye(6)[2], [time])
    assert before - envelope.box[2] == pytest.approx(drop, abs=0.002)


@pytest.mark.parametrize(
    ("goal", "words"),
    [([0, 0, 0], "never filled in"), ([0.02, 0.03, 0.1], "own base"), ([np.inf, 0, 0], "finite")],
)
def test_a_goal_that_cannot_be_meant_is_refused_at_the_start_and_in_a_run(
    task, policy, goal, words
):
    loop = ClosedLoop(task.robot, "velocity", task.ready, policy)
    loop.inputs.goal = np.array(goal, float)
    assert words in loop.controller.missing(loop.now, loop.inputs)[0]
    loop.inputs.goal = task.home[:3]
    loop.start()
    loop.inputs.goal = np.array(goal, float)
    assert not np.ptp(loop.run(0.3), axis=0).any() and words in loop.controller.reason
    assert not GoalCheck(task.robot).problem(np.array([0.0, 0.0, 0.6]))
