"""Writing files all at once or not at all, and reading arrays without running code."""

import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from bc_policy.errors import InputError
from bc_policy.large import MAPPED_BYTES, blocks, is_mapped, mapped_member

PathLike = str | os.PathLike[str]

MAX_ARRAY_BYTES = 8 * 2**30
_ROWS_A_BLOCK = 8192
_GLANCE_BYTES = 8192  # enough to recognise a file by
# What NumPy and zipfile raise on a file that is damaged or of another kind.
DAMAGED_ARRAY = (
    ValueError,
    EOFError,
    MemoryError,
    OverflowError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def staged(target: PathLike, over_folder: bool = False) -> Iterator[Path]:
    """Yield a path to make a file or folder at, which becomes `target` if the block succeeds.

    Otherwise nothing is left, and a failure to write is raised as an `OSError` that names `target`.
    A folder that holds files is replaced only with `over_folder`.
    """
    final = Path(os.path.realpath(os.path.expanduser(target)))
    new_folders = [folder for folder in final.parents if not folder.exists()]
    draft = final.with_name(f".{uuid.uuid4().hex}.part")
    earlier = draft.with_suffix(".old")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for path in [draft] if draft.is_file() else draft.rglob("*"):
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        if (over_folder and final.is_dir()) or (final.is_file() and draft.is_dir()):
            final.rename(earlier)  # only a file can replace a file in one step
        draft.replace(final)
    except OSError as error:
        if error.filename and draft.name not in f"{error.filename} {error.filename2}":
            raise  # it concerns another file, such as an input
        cause = os.strerror(error.errno) if error.errno else f"Writing failed ({error})"
        raise OSError(error.errno, cause, os.fspath(target)) from error
    finally:
        if earlier.exists() and not final.exists():
            earlier.rename(final)
        for path in (draft, earlier):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.exists():
                path.unlink()
        for folder in [] if final.exists() else new_folders:
            with suppress(OSError):  # another process may have begun to use it
                folder.rmdir()


def file_start(path: Path) -> bytes:
    """The first 8 KiB of a file; nothing for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_GLANCE_BYTES)


def file_end(path: Path) -> bytes:
    """The last 8 KiB of a file."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _GLANCE_BYTES, 0))
        return file.read()


def array_start(path: Path, name: str) -> bytes:
    """The first 8 KiB of an array in an .npz archive; nothing if there is no such array."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as array:
            return array.read(_GLANCE_BYTES)
    except (*DAMAGED_ARRAY, KeyError, OSError):
        return b""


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
