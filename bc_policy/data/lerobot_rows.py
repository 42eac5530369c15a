"""Reads the Parquet files of a LeRobot dataset, by their own columns rather than those declared."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bc_policy.data.arrays import check_shapes
from bc_policy.data.bag import natural_order
from bc_policy.data.table import check_size
from bc_policy.errors import InputError, listing

EPISODE = "episode_index"

_OWN_NAME = re.compile(r"(episode_|file-)\d+")  # as LeRobot names its files in v2 and v3

_Columns = dict[str, np.ndarray]


def read_rows(path: Path, essential: Sequence[str], notes: list[str]) -> _Columns:
    """Return each column of numbers that all the dataset's files have, as rows × values.

    A file is left out, and named in `notes`, if its `essential` columns are unlike those of most
    files, or if it is a copy under another name.
    """
    files = sorted((path / "data").rglob("[!.]*.parquet"), key=natural_order)
    if not files:
        raise InputError("It has no .parquet files under data/.")
    files.sort(key=lambda file: not _OWN_NAME.fullmatch(file.stem))
    contents, numbers = {}, 0
    for file in files:
        try:
            contents[file], numbers = _read_file(file, essential, numbers)
        except InputError as error:
            raise InputError(f"{file.relative_to(path)}: {error}") from error
        except (pa.ArrowException, ValueError, OSError) as error:
            raise InputError(
                f"{file.relative_to(path)} is damaged, cut short, or only a Git LFS pointer "
                f"({' '.join(str(error).split())})."
            ) from error

    widths = {
        file: tuple((key, columns[key].shape[1]) for key in essential if key in columns)
        for file, columns in contents.items()
        if EPISODE in columns
    }
    if not widths:
        raise InputError(f"None of its .parquet files under data/ has rows with an {EPISODE}.")
    voters = [file for file in widths if _OWN_NAME.fullmatch(file.stem)] or list(widths)
    usual = Counter(widths[file] for file in voters).most_common(1)[0][0]
    parts, episodes = [], set[float]()
    left_out: dict[str, list[Path]] = {}
    for file, columns in contents.items():
        own = set(np.unique(columns.get(EPISODE, ())).tolist())
        if file not in widths:
            reason = f"having no rows with an {EPISODE}"
        elif widths[file] != usual:
            reason = f"having {_described(widths[file])} where the others have {_described(usual)}"
        elif own & episodes and not _OWN_NAME.fullmatch(file.stem):
            reason = "repeating another file's episodes"
        else:
            parts.append(columns)
            episodes |= own
            continue
        left_out.setdefault(reason, []).append(file)
    notes += [f"Left out for {why}: {listing(names, 10)}." for why, names in left_out.items()]
    return {
        key: np.concatenate([part[key] for part in parts])
        for key, first in parts[0].items()
        if all(key in part and part[key].shape[1] == first.shape[1] for part in parts)
    }


def _described(widths: Sequence[tuple[str, int]]) -> str:
    return listing(f"{key} of {width}" for key, width in widths) if widths else "no state"


def _read_file(file: Path, essential: Sequence[str], numbers: int) -> tuple[_Columns, int]:
    """The columns of numbers, and the count of numbers so far, which is checked before reading."""
    with pq.ParquetFile(file) as parquet:
        keys = [field.name for field in parquet.schema_arrow if _holds_numbers(field.type)]
        if EPISODE not in keys or not parquet.metadata.num_rows:
            return {}, numbers
        for group in map(parquet.metadata.row_group, range(parquet.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if re.sub(r"\.list\.\w+$", "", chunk.path_in_schema) in keys:
                    numbers += chunk.num_values
        check_size(numbers)
        content = parquet.read(keys)
    columns = {}
    for key in keys:
        column = content[key].combine_chunks()
        if pa.types.is_nested(column.type):
            if column.null_count or len(column.value_lengths().unique()) > 1:
                if key in essential:
                    raise InputError(f"The rows of its {key} differ in length, or some are empty.")
                continue
            column = column.flatten()
        if len(column):
            values = column.to_numpy(zero_copy_only=False).astype(float)
            columns[key] = values.reshape(len(content), -1)
    check_shapes((key, values.shape) for key, values in columns.items())
    return columns, numbers


def _holds_numbers(kind: pa.DataType) -> bool:
    """Whether a column has a number, or a list of numbers, in each row."""
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        kind = kind.value_type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
