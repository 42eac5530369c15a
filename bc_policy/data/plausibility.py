"""Refuses a rate or a speed that no arm has, which shows that a table's units were misread."""

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.data.options import ImportOptions, is_gripper
from bc_policy.data.table import Table
from bc_policy.data.timing import Timed
from bc_policy.errors import InputError

MIN_RATE, MAX_RATE = 0.5, 5000.0  # Hz
MAX_SPEED = 15.0  # rad/s or m/s

_WINDOW_S = 0.02  # speeds are measured over this long, which evens out jitter in the stamps
_GLITCHES = 0.02  # the share of rows that may be too fast, as at a jump in the readings
_SAMPLE = 10_000  # rows


def _steps(timed: Timed) -> np.ndarray:
    """The seconds from each row to the next of the same episode."""
    assert timed.time is not None
    return np.delete(np.diff(timed.time), timed.ends[:-1] - 1)


def _time_advice(table: Table) -> str:
    return "--rate HZ" if table.lines is None else "--time-unit or --rate HZ"


def check_rate(table: Table, timed: Timed, options: ImportOptions) -> None:
    """Refuse rows that are too close or too far apart, unless an option states their times."""
    steps = _steps(timed)
    if options.rate or options.time_unit or not steps.any():
        return
    # Rows in bunches shorten the median step, and pauses lengthen the mean.
    rates = 1 / steps.mean(), 1 / np.median(steps[steps > 0])
    if min(rates) > MAX_RATE or max(rates) < MIN_RATE:
        raise InputError(
            f"By its time ({table.clock}) it has {rates[1]:.4g} rows a second, but arms are "
            f"recorded at {MIN_RATE:g} to {MAX_RATE:g} Hz. Say what is right with "
            f"{_time_advice(table)}."
        )


def check_speeds(
    table: Table,
    timed: Timed,
    joints: list[str],
    q: np.ndarray,
    qd: np.ndarray,
    options: ImportOptions,
) -> None:
    """Refuse joints that keep moving faster than an arm's can.

    `q` and `qd` are rows × joints, in SI units; `qd` is NaN where the table has no velocity.
    """
    steps, time = _steps(timed), timed.time
    if time is None or not steps.any():
        return
    lag = int(np.clip(_WINDOW_S / steps.mean(), 1, max(len(steps) // 20, 1)))
    first = np.arange(0, len(time) - lag, max(lag, len(time) // _SAMPLE))
    episode, later = np.searchsorted(timed.ends, [first, first + lag], side="right")
    first = first[(episode == later) & (time[first + lag] > time[first])]
    moved = wrapped(q[first + lag] - q[first]) / (time[first + lag] - time[first])[:, None]
    excused = 2 + int(_GLITCHES * len(first))
    if len(first) <= excused:
        return
    for source, speeds in (("positions", moved), ("velocities", qd[first])):
        fastest = np.sort(np.abs(np.nan_to_num(speeds)), axis=0)[-1 - excused]
        fastest[[is_gripper(joint) for joint in joints]] = 0.0
        if fastest.max(initial=0.0) > (options.max_speed or MAX_SPEED):
            raise InputError(
                f"By its {source} and its time ({table.clock}), {joints[fastest.argmax()]} moves "
                f"at {fastest.max():.4g} rad/s, which is too fast for an arm. Correct the time "
                f"with {_time_advice(table)}, or the unit with --units or in the headings. If "
                f"the speed is right, add --max-speed {np.ceil(1.1 * fastest.max()):.0f}."
            )
