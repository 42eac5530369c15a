from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.nodes.pacing import Phase, ticks


def tick_times(work, oversleep=0.0):
    """When the ticks of a loop with a period of 1 come, given the work after each."""
    now, times = [0.0], []

    def sleep(seconds):
        now[0] += seconds + oversleep

    for time, busy in zip(islice(ticks(1.0, None, lambda: now[0], sleep), len(work)), work):
        times.append(time)
        now[0] += busy
    return np.array(times)


def test_late_wake_ups_do_not_add_up():
    assert tick_times([0.3] * 1000, oversleep=0.1)[-1] == pytest.approx(999.1)


@given(st.lists(st.floats(0, 8), min_size=2, max_size=30))
def test_stalls_cause_no_burst_and_the_grid_is_kept(work):
    times = tick_times([*work, 0, 0, 0])
    assert np.diff(times).min() >= 0.5 - 1e-9
    assert times[-1] == pytest.approx(round(times[-1]))


def followed(first, spacing, count=3000):
    """The ticks of a loop with a period of 1 ms, and how long each newest message had waited."""
    now, phase, rows = [0.0], Phase(1e-3), []

    def sleep(seconds):
        now[0] += seconds

    for number, time in enumerate(islice(ticks(1e-3, phase, lambda: now[0], sleep), count)):
        rows.append((time, (time - first) % spacing))
        if number % 10 == 0:
            phase.follow(*rows[-1])
    return np.array(rows).T


@given(st.floats(0, 1e-3), st.sampled_from([1e-3, 1.0001e-3, 0.9999e-3, 2e-3, 8e-3]))
def test_ticks_settle_just_after_the_messages(first, spacing):
    waited = followed(first, spacing)[1][1000:]
    assert waited % 1e-3 == pytest.approx(0.2e-3, abs=0.02e-3)


@given(st.floats(0, 1e-3), st.floats(1e-4, 3e-2))
def test_no_messages_can_pull_the_loop_off_its_rate(first, spacing):
    times = followed(first, spacing)[0]
    assert np.diff(times) == pytest.approx(1e-3, rel=0.021)
    assert abs(times[-1] - 2.999) <= 1e-3 + 2e-4 * 3
