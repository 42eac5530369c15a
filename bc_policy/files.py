"""Writing files all at once or not at all, and reading arrays without running code."""

import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bc_policy.errors import InputError
from bc_policy.large import MAPPED_BYTES, blocks, is_mapped, mapped_member

PathLike = str | os.PathLike[str]

MAX_ARRAY_BYTES = 8 * 2**30
_ROWS_A_BLOCK = 8192
# What NumPy and zipfile raise on a file that is damaged or of another kind.
DAMAGED_ARRAY = (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error)


@contextmanager
def staged(target: PathLike) -> Iterator[Path]:
    """Yield a path to make a file or folder at, which becomes `target` if the block succeeds."""
    final = Path(target).expanduser().resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        for path in [draft] if draft.is_file() else draft.rglob("*"):
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        draft.replace(final)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def array_names(path: Path) -> list[str]:
    """The names of the arrays in an .npz archive; none for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except (zipfile.BadZipFile, OSError):
        return []


def read_arrays(
    path: Path, what: str, limit: int = MAX_ARRAY_BYTES, mapped: bool = False
) -> dict[str, np.ndarray]:
    """Read every array of an .npz archive. `what` is what the file should be, for messages.

    With `mapped`, large ones stay on disk and cannot be written to. Only what has to be unpacked or
    read then counts towards the limit.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            large = [m for m in members if mapped and m.file_size > MAPPED_BYTES]
            size = sum(m.file_size for m in members if m not in large or m.compress_type)
            if size <= limit:
                return {
                    m.filename.removesuffix(".npy"): mapped_member(path, archive, m)
                    if m in large
                    else np.lib.format.read_array(archive.open(m), allow_pickle=False)
                    for m in members
                }
    except DAMAGED_ARRAY as error:
        raise InputError(f"{path} is not {what}, or is damaged ({error}).") from error
    raise InputError(f"{path} unpacks to {size >> 20} MiB; the limit is {limit >> 20} MiB.")


def as_matrix(array: np.ndarray, what: str) -> np.ndarray:
    """Check that an array holds finite numbers, and return it with a row a sample.

    It is float64, unless it is mapped from a file.
    """
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{what} must be a matrix of numbers with one row a sample, "
            f"but has shape {array.shape} and type {array.dtype}."
        )
    matrix = array if array.ndim == 2 else array[:, None]
    if not is_mapped(matrix):
        matrix = matrix.astype(float, copy=False)
    for rows in blocks(slice(0, len(matrix)), _ROWS_A_BLOCK, matrix):
        if not (finite := np.isfinite(matrix[rows])).all():
            row, column = np.argwhere(~finite)[0] + (rows.start, 0)
            raise InputError(
                f"{what} holds {matrix[row, column]} in row {row}, column {column} "
                "(counting from 0)."
            )
    return matrix
