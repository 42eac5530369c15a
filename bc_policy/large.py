"""Matrices that may not fit in memory. They are mapped from a file, and read in blocks."""

import mmap
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

MAPPED_BYTES = 32 * 2**20  # anything smaller is simply read
_ZIP_HEADER_BYTES = 30


def _owner(table: np.ndarray) -> object:
    return _owner(table.base) if isinstance(table.base, np.ndarray) else table.base


def is_mapped(table: np.ndarray) -> bool:
    return isinstance(_owner(table), mmap.mmap)


def _release(*tables: np.ndarray) -> None:
    """Free the pages of those that are mapped. They are read again if they are needed."""
    for owner in map(_owner, tables):
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            owner.madvise(mmap.MADV_DONTNEED)


def blocks(rows: slice, size: int, *tables: np.ndarray) -> Iterator[slice]:
    """Runs of at most `size` rows. Mapped tables' pages are freed on the way."""
    between = max(MAPPED_BYTES // (size * sum(table[:1].nbytes for table in tables) or 1), 1)
    for number, start in enumerate(range(rows.start, rows.stop, size), start=1):
        yield slice(start, min(start + size, rows.stop))
        if number % between == 0:
            _release(*tables)


def gathered(table: np.ndarray, parts: Iterable[slice]) -> np.ndarray:
    """These runs of rows, in memory and in double precision."""
    copies = []
    for rows in parts:
        copies.append(table[rows].astype(float))
        _release(table)
    return np.concatenate(copies)


def picked(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows from all over a table. Each may map megabytes, so those are freed on the way."""
    if not is_mapped(table):
        return table[rows]
    order, result = np.argsort(rows), np.empty((len(rows), table.shape[1]), table.dtype)
    regions = rows[order] * table[:1].nbytes // MAPPED_BYTES
    for near in np.split(order, np.flatnonzero(np.diff(regions)) + 1):
        result[near] = table[rows[near]]
        _release(table)
    return result


def mapped_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """An array of an .npz archive: in place, or if it is compressed, from a temporary file."""
    arrays = np.lib.format
    with archive.open(member) as source:
        first = arrays.read_magic(source) == (1, 0)
        header = arrays.read_array_header_1_0 if first else arrays.read_array_header_2_0
        shape, by_column, number = header(source)
        skipped = source.tell()
        if member.compress_type == zipfile.ZIP_STORED:
            with path.open("rb") as file:
                file.seek(member.header_offset + _ZIP_HEADER_BYTES - 4)
                start = int(np.frombuffer(file.read(4), "<u2").sum()) + file.tell()
                content = _mapped(file)[start : start + member.file_size]
            _check_sum(content, member)
            content = content[skipped:]
        else:
            with TemporaryFile() as file:
                shutil.copyfileobj(source, file)
                content = _mapped(file)
    if number.hasobject:
        raise ValueError("it holds Python objects")
    return content.view(number).reshape(shape, order="F" if by_column else "C")


def _mapped(file: IO[bytes]) -> np.ndarray:
    file.flush()
    return np.asarray(np.memmap(file, np.uint8, "r"))


def _check_sum(content: np.ndarray, member: zipfile.ZipInfo) -> None:
    check = 0
    for rows in blocks(slice(0, len(content)), MAPPED_BYTES, content):
        check = zlib.crc32(content[rows].data, check)
    if check != member.CRC:
        raise zipfile.BadZipFile(f"bad CRC-32 for {member.filename}")


class Pile:
    """Tables of one width, to be stacked. Once they are large, they go to a temporary file."""

    def __init__(self) -> None:
        self._tables: list[np.ndarray] = []
        self._file: IO[bytes] | None = None
        self._bytes = self._width = 0

    def add(self, table: np.ndarray) -> None:
        self._tables.append(table)
        self._bytes, self._width = self._bytes + table.nbytes, table.shape[1]
        if self._bytes > MAPPED_BYTES:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            for waiting in self._tables:
                for rows in blocks(slice(0, len(waiting)), 2**14, waiting):
                    self._file.write(np.ascontiguousarray(waiting[rows], float).data)
            self._tables = []

    def stacked(self) -> np.ndarray:
        if self._file is None:
            return np.vstack(self._tables)
        with self._file:
            return _mapped(self._file).view(float).reshape(-1, self._width)
