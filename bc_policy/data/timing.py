"""Divides a table's rows into episodes, and puts each in order of time."""

from dataclasses import dataclass

import numpy as np

from bc_policy.data.episode import gap_threshold
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table
from bc_policy.errors import InputError


@dataclass(frozen=True)
class Timed:
    """A table's rows, episode after episode. `time` starts from zero in each."""

    rows: np.ndarray
    ends: np.ndarray
    time: np.ndarray | None


def order_rows(table: Table, options: ImportOptions) -> Timed:
    """What had to be done to the times is added to the table's remarks."""
    runs = [np.arange(table.frames)]
    if (labels := table.episodes) is not None:
        runs = np.split(runs[0], np.flatnonzero(labels[1:] != labels[:-1]) + 1)
        by_label: dict[object, list[np.ndarray]] = {}
        for run in runs:
            by_label.setdefault(labels[run[0]], []).append(run)
        runs = [np.concatenate(parts) for parts in by_label.values()]
    times = None
    if options.rate:
        table.clock = f"--rate, {options.rate:g} Hz"
        times = [np.arange(len(run)) / options.rate for run in runs]
    elif (time := table.time) is not None:
        runs = [part for run in runs for part in _in_order(table, time, run, options)]
        times = [time[run] - time[run[0]] for run in runs]
    ends = np.cumsum([len(run) for run in runs])
    return Timed(np.concatenate(runs), ends, np.concatenate(times) if times else None)


def _in_order(
    table: Table, time: np.ndarray, rows: np.ndarray, options: ImportOptions
) -> list[np.ndarray]:
    if 2 * (np.diff(time[rows]) == 0).sum() >= len(rows):
        raise InputError(
            f"Its time ({table.clock}) does not advance from most rows to the next. "
            "If each row is a frame, give the rate with --rate HZ."
        )
    # A zero is a missing stamp, unless the clock really starts, or starts again, from there.
    stamps = time[rows]
    known = stamps[stamps != 0]
    gap, zeros = gap_threshold(known), np.flatnonzero(stamps == 0)
    following = np.append(known, np.inf)[zeros - np.arange(len(zeros))]
    if len(unset := zeros[following > gap]) and len(known):
        table.remarks.append(f"{len(unset)} rows with a time of zero are left out")
        rows = np.delete(rows, unset)
    steps = np.diff(time[rows])
    restarts = np.flatnonzero(steps < -gap) + 1
    if len(restarts) and not options.split:
        raise InputError(
            f"Its time goes back by {-steps[restarts[0] - 1]:.3g} s in "
            f"{table.where(rows[restarts[0]])}. If a new episode starts there, add "
            "--split SECONDS. To ignore the times, give --rate HZ."
        )
    if swapped := int((steps < 0).sum()) - len(restarts):
        table.remarks.append(f"{swapped} rows were out of order, and are sorted by time")
    return [part[np.argsort(time[part], kind="stable")] for part in np.split(rows, restarts)]
