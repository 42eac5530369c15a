"""Reads numbers that have decimal commas or thousands separators."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

_OTHER_MARK = {".": ",", ",": "."}


def _grouped(mark: str) -> str:
    """The pattern of a number whose thousands are set apart, where `mark` starts its decimals."""
    apart = f"[{_OTHER_MARK[mark]} '’\u00a0\u202f]"
    return rf"[-+]?[1-9]\d{{0,2}}(?:{apart}\d{{3}})+(?:[{mark}]\d*)?"


def _proof(mark: str) -> str:
    """The pattern of a number in which `mark` can only start the decimals: 0,5 but not 5,010."""
    return (
        rf"(?!{_grouped(_OTHER_MARK[mark])}$)"
        rf"[-+]?[\d{_OTHER_MARK[mark]}]*[{mark}]\d+(?:[eE][-+]?\d+)?"
    )


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Return the decimal mark of a file with these cells: a point, or a comma."""
    numbers = [cell.replace("−", "-") for cell in cells]
    points, commas = (sum(map(bool, map(re.compile(_proof(m)).fullmatch, numbers))) for m in ".,")
    if points == commas and separator != ",":
        points, commas = (sum(mark in number for number in numbers) for mark in ".,")
    return "," if commas > points else "."


def read_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    """Return a column of text as numbers, with NaN for each cell that holds none.

    `mark` is the file's decimal mark, which holds unless the column itself shows the other.
    """
    rows, distinct = pd.factorize(cells.fillna("").astype(str))
    text = pd.Series(distinct, dtype=object).str.strip().str.replace("−", "-")
    own, other = (text.str.fullmatch(_proof(m)).sum() for m in (mark, _OTHER_MARK[mark]))
    if other > own:
        mark = _OTHER_MARK[mark]
    grouped = text.str.fullmatch(_grouped(mark))
    text[grouped] = text[grouped].str.replace(rf"[^-\d{mark}]", "", regex=True)
    return np.asarray(pd.to_numeric(text.str.replace(mark, "."), errors="coerce"), float)[rows]
