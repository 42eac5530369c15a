"""Reads CSV and TSV files, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bc_policy.control.urdf import Description, read_urdf
from bc_policy.data.clocks import read_time
from bc_policy.data.column_names import words_of
from bc_policy.data.headings import assign_roles
from bc_policy.data.named_cells import echo_headings, name_columns
from bc_policy.data.numerals import decimal_mark, read_numbers
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table
from bc_policy.data.units import read_unit
from bc_policy.errors import InputError, listing

MAX_CSV_BYTES = 2**29
MAX_COLUMNS = 2000
MAX_HEADING = 500  # characters

_ENCODING = "utf-8-sig"
_HEAD_LINES = 200
_NUMBER = re.compile(
    r"[-+−]?(\d[\d.,'’\u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|nan|\d[-\d:./ T]+Z?", re.IGNORECASE
)
_EPISODE = re.compile(
    r"(episode|ep|demo|demonstration|trial|traj|trajectory|run)(id|index|idx|no)?"
)


def read_csv(path: Path, options: ImportOptions) -> Table:
    """Read a file's columns, and find the time, the episodes and the joints among them."""
    if (size := path.stat().st_size) > MAX_CSV_BYTES:
        raise InputError(
            f"It has {size >> 20} MiB; the limit for CSV is {MAX_CSV_BYTES >> 20} MiB."
        )
    try:
        with path.open(encoding=_ENCODING) as file:
            frame, mark, has_header = _read_cells(file)
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as CSV in the UTF-8 encoding.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"It is not a table: {' '.join(str(error).split())}.") from error

    table = _as_table(path.stem, frame, mark)
    episode = _episode_column(table, options)
    clocks = read_time(table, options)
    if episode:
        if len(blank := np.flatnonzero(frame[episode].isna())):
            raise InputError(f"Column {episode} is empty in {table.where(blank[0])}.")
        table.episodes = frame[episode].to_numpy()
        table.indices.append(episode)
        table.remarks.append(f"episodes are told apart by column {episode}")
    names, joints = name_columns(table, [n for n in table.columns if n not in (episode, *clocks)])
    if options.urdf and not options.joints:
        described = Description(read_urdf(options.urdf)).joints
        joints += [name for name, joint in described.items() if joint.kind != "fixed"]
    table.anonymous = not has_header
    assign_roles(table, names, options, joints)
    return table


def _read_cells(file: TextIO) -> tuple[pd.DataFrame, str, bool]:
    """The rows that hold anything, by line; their decimal mark; and whether they had headings."""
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
    if max(map(len, headings), default=0) > MAX_HEADING:
        raise InputError(f"A heading is longer than the limit, {MAX_HEADING} characters.")
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"It has {len(headings)} headings, and the limit is {MAX_COLUMNS}.")
    names = [*headings, *[""] * (width - len(headings))]
    mark = decimal_mark(filter(_NUMBER.fullmatch, chain(*rows[first:])), separator)
    frame = pd.read_csv(
        file,
        sep=separator or r"\s+",
        decimal=mark,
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
    return frame, mark, bool(headings)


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
        return echo_headings(rows[first]), first
    *above, last = ([cell.lstrip("# ") for cell in rows[n] if cell != "#"] for n in full)
    units = [cell.strip("()[]-") for cell in last]
    known = [read_unit(unit).quantity for unit in units if unit]
    bracketed = all(cell[:1] in "([" for cell in last)
    timed = "time" in known and "t" not in map(str.lower, last)
    if above and (bracketed or timed or sum(map(bool, known)) >= len(known) / 2):
        pairs = zip_longest(above[-1], units, fillvalue="")
        last = [f"{name} ({unit})" if unit else name for name, unit in pairs]
    return last, next(n for n in range(full[-1] + 1, first + 1) if _numbers_in(rows[n]))


def _as_table(name: str, frame: pd.DataFrame, mark: str) -> Table:
    table = Table(name, lines=frame.index.to_numpy())
    for heading, cells in frame.items():
        if cells.dtype.kind not in "fiu":
            table.texts[heading] = cells.to_numpy(object)
            table.columns[heading] = read_numbers(cells, mark)
        else:
            table.columns[heading] = cells.to_numpy(float)
    return table


def _episode_column(table: Table, options: ImportOptions) -> str:
    if options.episode:
        return table.find([options.episode])[0]
    found = [name for name in table.columns if _EPISODE.fullmatch("".join(words_of(name)))]
    if len(found) > 1:
        raise InputError(f"Choose the column of episodes with --episode: {listing(found)}.")
    return found[0] if found else ""
