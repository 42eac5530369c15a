from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.nodes.pacing import ticks


def tick_times(work, oversleep=0.0):
    """When the ticks of a loop with a period of 1 come, given the work after each."""
    now, times = [0.0], []

    def sleep(seconds):
        now[0] += seconds + oversleep

    for time, busy in zip(islice(ticks(1.0, lambda: now[0], sleep), len(work)), work):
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
