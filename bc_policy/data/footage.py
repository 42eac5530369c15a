"""A camera's frames. They stay on disk, and are read a few at a time."""

import os
import tempfile
import weakref
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bc_policy.control.pictures import FRAMES
from bc_policy.errors import InputError
from bc_policy.files import DAMAGED_ARRAY

_BLOCK = 256  # frames


@dataclass(frozen=True)
class Footage:
    """The frames lie in a row in `file`, from `offset`. `time` is on the episode's clock."""

    kind: str
    time: np.ndarray
    file: Path
    offset: int = 0
    keeps: object = None  # whatever keeps a temporary file from being deleted

    @classmethod
    def load(cls, kind: str, time: np.ndarray, file: Path) -> "Footage":
        try:
            frames = np.load(file, mmap_mode="r")
            frame = np.dtype((frames.dtype, frames.shape[1:]))
            if (
                (frame, frames.shape[:1]) == (FRAMES[kind], time.shape)
                and frames.flags.c_contiguous
                and len(time)
            ):
                return cls(kind, time, file, frames.offset)
        except (*DAMAGED_ARRAY, OSError, AttributeError) as error:
            raise InputError(f"Its frames, {file.name}, are missing or damaged.") from error
        raise InputError(f"{file.name} does not hold {len(time)} {kind} frames.")

    def read(self, first: int, count: int = 1) -> np.ndarray:
        frame = FRAMES[self.kind]
        count = min(count, len(self.time) - first)
        return np.fromfile(self.file, frame, count, offset=self.offset + first * frame.itemsize)

    def at(self, time: float) -> np.ndarray:
        """The newest frame at that time."""
        return self.read(max(int(np.searchsorted(self.time, time, side="right")) - 1, 0))[0]

    def save(self, file: Path) -> None:
        frame = FRAMES[self.kind]
        header = {"descr": frame.base.str, "fortran_order": False}
        with file.open("wb") as target:
            shape = {"shape": (len(self.time), *frame.shape)}
            np.lib.format.write_array_header_1_0(target, header | shape)
            for first in range(0, len(self.time), _BLOCK):
                target.write(self.read(first, _BLOCK).tobytes())

    def between(self, start: float, end: float) -> "Footage":
        """The frames in force from `start` to `end`, on a clock that begins at `start`."""
        first, last = np.searchsorted(self.time, (start, end), side="right").tolist()
        first = max(first - 1, 0)
        offset = self.offset + first * FRAMES[self.kind].itemsize
        return replace(self, time=self.time[first : max(last, 1)] - start, offset=offset)


class Reel:
    """Gathers frames in a temporary file, which lasts as long as any footage of it does."""

    def __init__(self, kind: str) -> None:
        handle, name = tempfile.mkstemp(".frames", "bc_policy.")
        os.close(handle)
        self.kind, self._file = kind, Path(name)
        weakref.finalize(self, self._file.unlink, missing_ok=True)

    def add(self, frame: np.ndarray) -> None:
        with self._file.open("ab") as file:
            file.write(frame.tobytes())

    def footage(self, time: np.ndarray) -> Footage:
        return Footage(self.kind, time, self._file, keeps=self)
