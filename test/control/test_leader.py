"""Teleoperation by a leader arm."""

import numpy as np
import pytest
from closed_loop import PERIOD, ClosedLoop

from bc_policy.control.states import StateFilter

WRIST = np.eye(6)[5]


class Led(ClosedLoop):
    def __init__(self, task, leader, policy=None):
        self.leader, self.trigger = np.array(leader), 0.0
        self._leader_states = StateFilter(task.robot.joints)
        super().__init__(task.robot, "position", task.ready, policy)

    def _sense(self):
        super()._sense()
        self.inputs.leader, self.inputs.leader_trigger = self._leader_states, self.trigger
        if self.leader is not None:
            self._leader_states.add(self.now, self.leader.tolist(), [0.0] * 6)

    def lead(self, seconds, motion=0.0, squeeze=0.0):
        for _ in range(ticks := round(seconds / PERIOD)):
            self.leader, self.trigger = self.leader + motion / ticks, self.trigger + squeeze / ticks
            self.run(PERIOD)


def test_it_closes_the_gap_slowly_and_then_follows_within_the_limits(task):
    loop = Led(task, task.ready + 0.4 * WRIST)
    assert not np.ptp(loop.run(0.3), axis=0).any()
    loop.start()
    assert np.abs(np.diff(loop.run(3), axis=0)).max() < 0.3 * PERIOD
    assert loop.q == pytest.approx(loop.leader, abs=0.003)
    loop.lead(1.0, 0.5 * WRIST, squeeze=0.55)
    assert loop.q == pytest.approx(loop.leader, abs=0.02) and loop.closure == pytest.approx(0.55)
    loop.lead(0.4, -1.2 * WRIST)
    loop.run(2.5)
    assert np.abs(np.diff(loop.path, axis=0)).max() <= 1.001 * PERIOD
    assert loop.q == pytest.approx(loop.leader, abs=0.003) and loop.controller.source == "teleop"


def test_engaging_drops_nothing(task):
    loop = Led(task, task.ready)
    loop.closure = 0.8
    loop.run(0.1)
    loop.start()
    loop.lead(1.0, squeeze=0.9)
    assert min(loop.closures[-100:]) >= 0.78 and loop.closure == pytest.approx(0.9)
    loop.lead(1.0, squeeze=-0.6)
    assert loop.closure == pytest.approx(0.3)


def test_it_takes_over_from_a_policy_where_the_arm_is(task, policy):
    loop = Led(task, task.ready + 0.7, policy)
    loop.inputs.goal = task.home[:3] + np.array([0, 0.1, 0])
    loop.start()
    loop.run(4)
    assert loop.controller.source == "policy"
    before = loop.q
    loop.lead(1.0, 0.35 * WRIST)
    loop.run(1.5)
    assert loop.controller.source == "correction"
    assert loop.q - before == pytest.approx(0.3 * WRIST, abs=0.01)
    loop.start()
    loop.run(0.2)
    assert loop.controller.source == "policy"


@pytest.mark.parametrize(("leader", "words"), [(np.zeros(6), "jumped"), (None, "old")])
def test_a_leader_that_fails_is_a_fault(task, leader, words):
    loop = Led(task, task.ready)
    loop.start()
    loop.leader = leader
    assert not np.ptp(loop.run(1), axis=0).any() and loop.controller.faulted
    assert "leader" in loop.controller.reason and words in loop.controller.reason
