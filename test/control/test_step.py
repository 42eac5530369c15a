import math
from dataclasses import replace
from traceback import extract_stack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.control.familiar import Familiar
from bc_policy.control.inputs import Inputs
from bc_policy.control.network import Network
from bc_policy.control.rollout import IdealPlant, Trial
from bc_policy.control.step import Controller

PERIOD = 0.002
UP = np.array([0, 0, 0.1, 0, 0, 0.0])


class Loop:
    """A controller on an ideal arm, stepped on a clock of its own."""

    def __init__(self, task, policy=None, goal=None, prepares=False, **options):
        self.prepares = prepares
        self.robot, self.plant, self.now = task.robot, IdealPlant(), 0.0
        self.controller = Controller(task.robot, PERIOD, policy, **options)
        self.plant.reset(Trial(task.ready))
        self.inputs = Inputs([], [], goal=goal)
        self.plant.sense(0.0, self.inputs)

    def start(self):
        self.controller.start(self.now, self.inputs)
        return self

    def run(self, seconds, twist=None, states=True):
        commands = []
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            if states:
                self.plant.sense(self.now, self.inputs)
            if twist is not None:
                self.inputs.twist, self.inputs.twist_time = twist, self.now
            commands.append(self.controller.step(self.now, self.inputs))
            if self.prepares:
                self.controller.prepare(self.inputs)
            self.plant.apply(commands[-1] or [0.0] * 6, PERIOD)
        return commands

    @property
    def tip(self):
        return self.robot.tips(np.array([self.inputs.q]))[0]


def assert_latched_stop(loop, words):
    assert loop.controller.faulted and words in loop.controller.reason
    assert loop.run(0.5, UP) == [None] * 250


GOAL = np.array([0.5, -0.1, 0.4])


def test_nothing_is_sent_before_start(task, policy):
    assert set(Loop(task, policy, GOAL).run(0.2, UP)) == {None}


def test_a_twist_moves_the_tip_and_silence_ramps_to_rest(task):
    loop = Loop(task).start()
    before = loop.tip
    loop.run(1.0, UP)
    assert loop.tip - before == pytest.approx([0, 0, 0.095], abs=0.005)
    commands = np.array(loop.run(0.6))
    assert np.abs(np.diff(commands, axis=0)).max() <= 4 * PERIOD + 1e-9
    assert not commands[-1].any() and loop.controller.running
    assert any(loop.run(0.1, UP)[-1])


def test_stale_states_latch_until_the_next_start(task):
    loop = Loop(task).start()
    loop.run(0.3, UP)
    commands = loop.run(0.104, UP, states=False)
    assert any(commands[-4]) and commands[-1] is None
    assert_latched_stop(loop, "old")
    first = loop.start().run(0.1, UP)[0]
    assert 0 < max(map(abs, first)) <= 4 * PERIOD + 1e-9


def test_a_position_that_is_not_finite_is_a_fault(task):
    loop = Loop(task).start()
    loop.run(0.1, UP)
    loop.inputs.q = [0, math.nan, 0, 0, 0, 0]
    loop.run(PERIOD, UP, states=False)
    assert_latched_stop(loop, "shoulder_lift_joint")


def test_an_action_that_is_not_finite_is_a_fault(task, policy):
    ((weights, bias),) = policy.network.layers
    loop = Loop(task, replace(policy, network=Network([(weights, bias + np.nan)])), GOAL).start()
    loop.run(PERIOD)
    assert_latched_stop(loop, "policy action is not finite")


def test_a_late_step_does_not_resume(task):
    loop = Loop(task).start()
    loop.run(0.3, UP)
    loop.now += 0.2
    loop.run(PERIOD, UP)
    assert_latched_stop(loop, "stalled")


def test_a_policy_taught_with_goals_needs_one_and_follows_them(task, policy):
    loop = Loop(task, policy)
    assert loop.controller.missing(0.0, loop.inputs) == ["a goal"]
    for goal in (GOAL, GOAL + 0.1):
        loop.inputs.goal = goal
        loop.start().run(6)
        assert loop.tip == pytest.approx(goal, abs=0.003) and loop.controller.running


def test_a_policy_taught_without_goals_ends_by_itself(task, policy):
    setting = replace(policy.setting, needs_goal=False)
    loop = Loop(task, replace(policy, setting=setting))
    assert not loop.controller.missing(0.0, loop.inputs)
    loop.start().run(8)
    assert loop.controller.reason == "the policy finished" and not loop.controller.faulted
    assert loop.tip == pytest.approx(task.robot.tips(np.array([setting.end]))[0], abs=0.004)

    loop = Loop(task, replace(policy, setting=replace(setting, longest_s=0.1))).start()
    assert loop.run(0.29)[-1] and loop.run(0.2)[-1] is None
    assert "three times" in loop.controller.reason


def test_a_twist_takes_over_and_the_policy_waits_for_start(task, policy):
    loop = Loop(task, policy, GOAL).start()
    loop.run(0.3)
    loop.run(PERIOD, UP)
    assert loop.controller.source == "correction"
    assert not any(loop.run(1.0)[-1]) and loop.controller.running
    assert any(loop.start().run(0.1)[-1]) and loop.controller.source == "policy"


def test_home_returns_slowly_to_the_first_start(task):
    loop = Loop(task).start()
    loop.run(1.0, UP)
    loop.run(0.5)
    loop.controller.go_home(loop.now, loop.inputs)
    assert np.abs(loop.run(4)).max() <= 0.25 + 1e-9
    assert loop.inputs.q == pytest.approx(task.ready, abs=0.003)


@pytest.mark.parametrize(("share", "faults"), [(0.0, True), (0.05, False), (1.0, False)])
def test_a_blocked_joint_is_a_fault_and_a_speed_slider_is_not(task, share, faults):
    loop = Loop(task).start()
    loop.run(0.37, UP)
    apply = loop.plant.apply
    loop.plant.apply = lambda command, time: apply(
        np.multiply(command, [1, 1, share, 1, 1, 1]).tolist(), time
    )
    loop.run(0.45, UP)
    assert loop.controller.reason == ("elbow_joint does not follow its commands" if faults else "")


@given(
    st.lists(st.lists(st.floats(-0.3, 0.3), min_size=6, max_size=6), max_size=6), st.integers(0, 75)
)
def test_an_arm_that_answers_up_to_150_ms_late_is_no_fault(task, twists, delay):
    loop = Loop(task).start()
    queue, apply = [[0.0] * 6] * delay, loop.plant.apply
    loop.plant.apply = lambda command, time: queue.append(command) or apply(queue.pop(0), time)
    for twist in [*twists, [0.0] * 6]:
        loop.run(0.5, np.array(twist))
    assert loop.controller.running


def test_preparing_takes_the_slow_work_out_of_the_steps(task, policy, monkeypatch):
    plain = Loop(task, policy, GOAL).start().run(1.0)
    loop, callers = Loop(task, policy, GOAL, prepares=True).start(), set()
    first = loop.run(PERIOD)

    def noting(function):
        return lambda *arguments, **options: (
            callers.add("step" if any(f.name == "step" for f in extract_stack()) else "prepare")
            or function(*arguments, **options)
        )

    for owner, name in ((np.linalg, "solve"), (np.linalg, "svd"), (Familiar, "novelty")):
        monkeypatch.setattr(owner, name, noting(getattr(owner, name)))
    assert np.array(first + loop.run(1.0 - PERIOD)) == pytest.approx(np.array(plain), abs=0.01)
    assert callers == {"prepare"}


def test_a_prepared_loop_still_notices_a_far_goal_and_a_stuck_arm(task, policy):
    loop = Loop(task, policy, GOAL, prepares=True).start()
    loop.run(0.1)
    loop.inputs.goal = np.array([-3.0, 0.0, 0.4])
    loop.run(0.024)
    assert "goal.x" in loop.controller.reason
    loop.plant.apply = lambda *arguments: None
    loop.run(0.5, UP)
    assert_latched_stop(loop, "does not follow")
