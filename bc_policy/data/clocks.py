"""Finds the time among a text file's columns, and converts it to seconds."""

import re

import numpy as np
import pandas as pd

from bc_policy.data.column_names import JOINT_WORDS, is_axis_letter, words_of
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table
from bc_policy.data.units import SECONDS, TIME_UNITS, split_unit
from bc_policy.errors import InputError, listing

_TIME_WORDS = {"time", "timestamp", "stamp", "datetime", "elapsed"}
_EPOCH = re.compile(r"unix|epoch|posix|utc", re.IGNORECASE)  # in brackets, but no unit
_SPREADSHEET_DAYS = (36526, 73051)  # the years 2000 to 2099, in days since 1899-12-30
_LATENCY_S = 0.1  # by which two clocks of one recording may differ


def read_time(table: Table, options: ImportOptions) -> list[str]:
    """Give the table its time, in seconds, and return all the columns that are clocks."""
    by_ending = {
        "".join(words_of(name)[-1:]).rstrip("s"): name
        for name in table.columns
        if split_unit(name)[1].quantity in ("", "time")
    }
    whole, part = by_ending.get("sec"), by_ending.get("nanosec") or by_ending.get("nsec")
    if whole and part and not (table.columns[part] >= 1e9).any():
        table.columns[whole] = table.columns[whole] + table.columns.pop(part) * 1e-9
    clocks = [name for name in table.columns if name == whole or _is_clock(table, name)]
    timed = (name for name in table.columns if split_unit(name)[1].quantity == "time")
    clocks = clocks or [name for name in timed if _runs(table, name)]
    # Beside a clock that runs, others are durations or stamps that were never set.
    running = [name for name in clocks if _runs(table, name)] or clocks
    chosen = table.find([options.time]) if options.time else [] if options.rate else running
    if chosen:
        times, units = zip(*(_seconds(table, name, options) for name in chosen))
        spans = [time - time[0] for time in times]
        if not all(np.allclose(span, spans[0], rtol=0.01, atol=_LATENCY_S) for span in spans):
            raise InputError(f"Its clocks differ. Choose one with --time: {listing(chosen)}.")
        table.time, table.clock = times[0], f"column {chosen[0]}, in {units[0]}"
    table.indices += [name for name in clocks if name in running] + chosen
    return clocks + chosen


def _runs(table: Table, name: str) -> bool:
    """Whether a column rises far more often than it falls, or holds dates."""
    values = table.columns[name]
    if np.isnan(values).all():
        return name in table.texts
    return bool((values[1:] > values[:-1]).sum() > 3 * (values[1:] < values[:-1]).sum())


def _is_clock(table: Table, name: str) -> bool:
    bare, unit = split_unit(name)
    words = set(words_of(bare))
    if (unit.quantity not in ("", "time") and not _TIME_WORDS & words) or re.search(r"\d", bare):
        return False
    if _TIME_WORDS & words or name.lower() in SECONDS.keys() - {"s", "min", "h", "d"}:
        return True
    if "t" not in words or JOINT_WORDS & words or is_axis_letter(name, "t", table.columns):
        return False
    return words == {"t"} or _runs(table, name)


def _seconds(table: Table, name: str, options: ImportOptions) -> tuple[np.ndarray, str]:
    """A clock's readings in seconds, and the unit that they had."""
    if name in table.texts and np.isnan(table.columns[name]).all():
        text = pd.Series(table.texts[name]).astype(str).str.replace(",", ".")
        text = text.str.replace(r"^(?=\d+:\d+:)", "1970-01-01 ", regex=True)
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        table.columns[name] = (dates - dates.min()).dt.total_seconds().to_numpy()
        return table.matrix([name])[:, 0], "s"
    values = table.matrix([name])[:, 0]
    unit = options.time_unit or _stated_unit(name) or _evident_unit(name, values)
    return values * TIME_UNITS[unit], unit


def _choose_unit() -> str:
    return (
        f"Choose one with --time-unit: {listing(TIME_UNITS)}. "
        "If it counts frames, give --rate HZ instead."
    )


def _stated_unit(name: str) -> str:
    bare, unit = split_unit(name)
    scale = unit.scale if unit.quantity == "time" else None
    if unit.text and not scale and not _EPOCH.fullmatch(unit.text):
        raise InputError(
            f"Column {name} is in {unit.text!r}, which is no known unit of time. {_choose_unit()}"
        )
    scale = scale or next((SECONDS[w] for w in words_of(bare)[::-1] if w in SECONDS), None)
    return next((symbol for symbol, size in TIME_UNITS.items() if size == scale), "")


def _evident_unit(name: str, values: np.ndarray) -> str:
    usual, steps = np.median(values), np.diff(values)
    for unit in ("s", "ms", "us", "ns"):
        if 1e9 < usual * TIME_UNITS[unit] < 4e9:  # a date between 2001 and 2096
            return unit
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    if _SPREADSHEET_DAYS[0] <= usual < _SPREADSHEET_DAYS[1] and 0 < step < 2 / TIME_UNITS["d"]:
        return "d"
    if step >= 1:
        raise InputError(
            f"Column {name} rises by {step:g} a row, and states no unit. {_choose_unit()}"
        )
    return "s"
