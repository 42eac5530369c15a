"""Which joint states are believed."""

import numpy as np
import pytest
from closed_loop import KINDS, ClosedLoop
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.control.states import StateFilter

POSE = [1.0, -0.5]


def fed(positions, period=0.01, in_use=False, continuous=()):
    states = StateFilter(["a", "b"], continuous)
    states.in_use = in_use
    for tick, q in enumerate(positions):
        states.add(tick * period, list(q), [0.0, 0.0])
    return states, tick * period


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("then", ["silence", "zeros", "the truth"])
def test_a_state_of_zeros_is_a_fault_and_moves_nothing(task, kind, then):
    loop = ClosedLoop(task.robot, kind, task.ready)
    loop.start()
    loop.run(0.1)
    zeros = lambda q, qd: ([0.0] * 6, qd)  # noqa: E731
    truth, loop.distort = loop.distort, zeros
    loop.run(0.01)
    loop.distort = {"silence": lambda q, qd: None, "zeros": zeros, "the truth": truth}[then]
    assert np.abs(loop.run(1.5) - task.ready).max() < 1e-3
    assert loop.controller.faulted and "jumped from -1.70 to 0.00" in loop.controller.reason


def test_a_second_publisher_keeps_the_states_from_being_relied_on():
    for first in (POSE, [0, 0]):
        stream = [first] + ([POSE] * 9 + [[0, 0]]) * 20 + [POSE] * 5
        states, now = fed(stream)
        assert states.reading.q == POSE and "second node" in states.problem(now)
        assert not states.problem(now + 1.5)


def test_a_simulator_that_is_reset_is_believed_unless_commands_rest_on_it():
    stream = [POSE] * 3 + [[2.0, 0.5]] * 5
    states, now = fed(stream)
    assert states.reading.q == [2.0, 0.5] and not states.problem(now)
    states, now = fed(stream, in_use=True)
    assert states.reading.q == POSE and "a jumped from 1.00 to 2.00" in states.problem(now)


@pytest.mark.parametrize(
    ("before", "after", "continuous", "wraps"),
    [
        (3.14, -3.14, (), True),
        (6.28, 0.0, (0,), True),
        (6.28, 0.0, (), False),
        (1.0, 1.0 + 2 * np.pi, (0,), False),
    ],
)
def test_a_whole_turn_is_no_jump_only_where_readings_wrap(before, after, continuous, wraps):
    states, now = fed([[before, 0]] * 3 + [[after, 0]] * 2, continuous=continuous)
    assert (states.reading.q[0], not states.problem(now)) == (after if wraps else before, wraps)


@given(st.floats(0.001, 0.08), st.floats(-3, 3), st.integers(0, 1000))
def test_a_true_motion_is_followed_through_lost_and_repeated_states(period, speed, seed):
    rng = np.random.default_rng(seed)
    states, fed = StateFilter(["a"]), [0.0]
    for now in np.cumsum(rng.choice([1, 1, 1, 2], 100) * min(period, 0.04)):
        fed.append(fed[-1] if rng.random() < 0.1 and period < 0.003 else speed * now)
        states.add(now, fed[-1:], [speed])
        assert not states.problem(now)
        assert states.reading.q[0] in fed[-2:]
