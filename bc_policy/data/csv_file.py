"""Reads CSV and TSV files, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bc_policy.data.headings import SECONDS, UNITS, assign_roles, words_of
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table
from bc_policy.errors import InputError, listing

MAX_CSV_BYTES = 2**29
MAX_COLUMNS = 2000

_ENCODING = "utf-8-sig"
_HEAD_LINES = 200
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|\d[-\d:./ T]+Z?", re.IGNORECASE)
_TIME_WORDS = {"time", "timestamp", "stamp", "t", "datetime", "elapsed"}
_EPISODE = re.compile(
    r"(episode|ep|demo|demonstration|trial|traj|trajectory|run)(id|index|idx|no)?"
)
_JOINT = re.compile(r"joint|name|jointname")


def read_csv(path: Path, options: ImportOptions) -> Table:
    if (size := path.stat().st_size) > MAX_CSV_BYTES:
        raise InputError(
            f"It has {size >> 20} MiB; the limit for CSV is {MAX_CSV_BYTES >> 20} MiB."
        )
    try:
        with path.open(encoding=_ENCODING) as file:
            frame, has_header = _read_cells(file)
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as CSV in the UTF-8 encoding.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"It is not a table: {' '.join(str(error).split())}.") from error

    table = _as_table(path.stem, frame)
    episode = _episode_column(table, options)
    clocks = _read_time(table, options)
    if episode:
        if len(blank := np.flatnonzero(frame[episode].isna())):
            raise InputError(f"Column {episode} is empty in {table.where(blank[0])}.")
        table.episodes = frame[episode].to_numpy()
        table.remarks.append(f"episodes are told apart by column {episode}")
    # A column with a few faulty cells is still one of numbers, and is refused if it is needed.
    names = [
        name
        for name, values in table.columns.items()
        if name not in (episode, *clocks)
        and (name not in table.texts or np.isfinite(values).mean() > 0.5)
    ]
    if joint := next((n for n in table.texts if _JOINT.fullmatch("".join(words_of(n)))), ""):
        names = _widen(table, joint, names)
    table.anonymous = not has_header
    assign_roles(table, names, options)
    return table


def _read_cells(file: TextIO) -> tuple[pd.DataFrame, bool]:
    """The rows that hold anything, indexed by line; and whether the columns had headings."""
    lines = list(islice(iter(lambda: file.readline(2**20), ""), _HEAD_LINES))
    file.seek(0)
    if any("\0" in line for line in lines):
        raise InputError("It is not UTF-8 text. Save it as CSV in the UTF-8 encoding.")
    separator, rows = _split(lines)
    first = next((number for number, row in enumerate(rows) if _is_data(row)), None)
    if first is None:
        raise InputError("It holds no rows of numbers." if lines else "It is empty.")
    width = max(map(len, rows[first:]))
    if width > MAX_COLUMNS:
        raise InputError(f"It has {width} columns, and the limit is {MAX_COLUMNS}.")
    headings, first = _headings(rows, first)
    names = [*headings, *[""] * (width - len(headings))]
    numbers = " ".join(cell for row in rows[first:] for cell in row if _NUMBER.fullmatch(cell))
    frame = pd.read_csv(
        file,
        sep=separator or r"\s+",
        decimal="," if numbers.count(",") > numbers.count(".") else ".",
        names=range(len(names)),
        index_col=False,
        skiprows=first,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    frame.index += first + 1
    frame = frame.dropna(how="all")
    frame = frame[[c for c in frame if names[c] or frame[c].notna().any()]]
    if headings and not names[frame.columns[-1]]:
        raise InputError(
            f"Line {frame.iloc[:, -1].first_valid_index()} has more cells than there are headings. "
            "If its numbers have decimal commas, separate the cells with semicolons."
        )
    blank = "unnamed" if headings else "column"
    frame.columns = [names[column] or f"{blank}_{column + 1}" for column in frame]
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"More than one column is called {listing(twice)}. Rename them.")
    return frame, bool(headings)


def _split(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator that gives the most rows of numbers, and each line's cells."""

    def cells(line: str, separator: str) -> list[str]:
        if not separator:
            return line.split()
        (row,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in row]

    tried = [(sep, [cells(line, sep) for line in lines]) for sep in ("\t", ";", "|", ",", "")]
    return max(tried, key=lambda pair: sum(map(_is_data, pair[1])))


def _numbers_in(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _is_data(row: list[str]) -> bool:
    return _numbers_in(row) >= max(2, sum(map(bool, row)) / 4)


def _headings(rows: list[list[str]], first: int) -> tuple[list[str], int]:
    """The last full row of words above the numbers, with its units; and the row after those."""
    least = max(sum(map(bool, rows[first])) / 2, 2)
    full = [
        n for n in range(first) if sum(map(bool, rows[n])) >= least and not _numbers_in(rows[n])
    ]
    if not full:
        return [], first
    *above, last = ([cell.lstrip("# ") for cell in rows[n] if cell != "#"] for n in full)
    units = [cell.strip("()[]-") for cell in last]
    known = sum(unit.lower().split("/")[0] in UNITS for unit in units)
    if above and known >= sum(map(bool, units)) / 2:
        pairs = zip_longest(above[-1], units, fillvalue="")
        last = [f"{name} ({unit})" if unit else name for name, unit in pairs]
    return last, next(n for n in range(full[-1] + 1, first + 1) if _numbers_in(rows[n]))


def _as_table(name: str, frame: pd.DataFrame) -> Table:
    table = Table(name, lines=frame.index.to_numpy())
    for heading, cells in frame.items():
        if cells.dtype.kind not in "fiu":
            table.texts[heading] = cells.to_numpy(object)
            # One faulty cell leaves its whole column as text, decimal commas included.
            text = cells.astype(str).str.strip().str.replace("−", "-")
            if text.str.contains(",").sum() > text.str.contains(".", regex=False).sum():
                text = text.str.replace(",", ".")
            cells = pd.to_numeric(text, errors="coerce")
        table.columns[heading] = cells.to_numpy(float)
    return table


def _episode_column(table: Table, options: ImportOptions) -> str:
    if options.episode:
        return table.find([options.episode])[0]
    found = [name for name in table.columns if _EPISODE.fullmatch("".join(words_of(name)))]
    if len(found) > 1:
        raise InputError(f"Choose the column of episodes with --episode: {listing(found)}.")
    return found[0] if found else ""


def _read_time(table: Table, options: ImportOptions) -> list[str]:
    """Give the table its time, and return all the columns that are clocks."""
    by_ending = {"".join(words_of(name)[-1:]).rstrip("s"): name for name in table.columns}
    whole, part = by_ending.get("sec"), by_ending.get("nanosec") or by_ending.get("nsec")
    if whole and part:
        table.columns[whole] = table.columns[whole] + table.columns.pop(part) * 1e-9
    clocks = [
        name
        for name in table.columns
        if name == whole
        or name.lower() in SECONDS.keys() - {"s"}
        or (_TIME_WORDS & set(words_of(name)) and not re.search(r"\d", name))
    ]
    chosen = table.find([options.time]) if options.time else [] if options.rate else clocks
    if chosen:
        times = [_seconds(table, name, options) for name in chosen]
        spans = [time - time[0] for time in times]
        if not all(np.allclose(span, spans[0], rtol=0.01, atol=0.01) for span in spans):
            raise InputError(f"Its clocks differ. Choose one with --time: {listing(chosen)}.")
        table.time, table.clock = times[0], f"column {chosen[0]}"
        if (span := np.ptp(table.columns[chosen[0]])) > 0:
            scale = np.ptp(times[0]) / span
            table.clock += f", in {min(SECONDS, key=lambda unit: abs(SECONDS[unit] / scale - 1))}"
    return clocks + chosen


def _seconds(table: Table, name: str, options: ImportOptions) -> np.ndarray:
    if name in table.texts and np.isnan(table.columns[name]).all():
        text = pd.Series(table.texts[name]).astype(str)
        text = text.str.replace(r"^(?=\d+:\d+:)", "1970-01-01 ", regex=True)
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        table.columns[name] = (dates - dates.min()).dt.total_seconds().to_numpy()
        return table.matrix([name])[:, 0]
    values = table.matrix([name])[:, 0]
    if unit := options.time_unit or next((w for w in words_of(name) if w in SECONDS), ""):
        return values * SECONDS[unit]
    usual, steps = np.median(values), np.diff(values)
    for scale in (1.0, 1e-3, 1e-6, 1e-9):
        if 1e9 < usual * scale < 4e9:  # a date between 2001 and 2096
            return values * scale
    if (steps > 0).any() and (step := np.median(steps[steps > 0])) >= 1:
        raise InputError(
            f"Column {name} rises by {step:g} a row, and states no unit. Choose one with "
            "--time-unit: s, ms, us, ns. If it counts frames, give --rate HZ instead."
        )
    return values


def _widen(table: Table, joint: str, names: list[str]) -> list[str]:
    """Turn a row for each joint into a row for each frame, and return the new columns."""
    assert table.lines is not None
    labels = np.char.strip(table.texts[joint].astype(str))
    rows = {label: np.flatnonzero(labels == label) for label in pd.unique(labels)}
    if len({len(found) for found in rows.values()}) > 1:
        counts = listing((f"{label} has {len(found)}" for label, found in rows.items()), 12)
        raise InputError(f"Each joint needs a row in every frame, but {counts}. Is it cut short?")
    first = next(iter(rows.values()))
    wide = {f"{label}.{name}": (name, found) for name in names for label, found in rows.items()}
    table.columns = {new: table.columns[name][found] for new, (name, found) in wide.items()}
    table.texts = {
        new: table.texts[n][found] for new, (n, found) in wide.items() if n in table.texts
    }
    table.groups = {name: [f"{label}.{name}" for label in rows] for name in names}
    table.lines = table.lines[first]
    table.time = None if table.time is None else table.time[first]
    table.episodes = None if table.episodes is None else table.episodes[first]
    return list(wide)
