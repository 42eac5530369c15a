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

PathLike = str | os.PathLike[str]

MAX_ARRAY_BYTES = 8 * 2**30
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


def read_arrays(path: Path, what: str, limit: int = MAX_ARRAY_BYTES) -> dict[str, np.ndarray]:
    """Read every array of an .npz archive. `what` is what the file should be, for messages."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size <= limit:
                return {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
    except DAMAGED_ARRAY as error:
        raise InputError(f"{path} is not {what}, or is damaged ({error}).") from error
    raise InputError(f"{path} unpacks to {size >> 20} MiB; the limit is {limit >> 20} MiB.")


def as_matrix(array: np.ndarray, what: str) -> np.ndarray:
    """Check that an array holds finite numbers, and return it as float64 with a row a sample."""
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{what} must be a matrix of numbers with one row a sample, "
            f"but has shape {array.shape} and type {array.dtype}."
        )
    matrix = array.reshape(len(array), -1).astype(float, copy=False)
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"{what} holds {matrix[row, column]} in row {row}, column {column} (counting from 0)."
        )
    return matrix
