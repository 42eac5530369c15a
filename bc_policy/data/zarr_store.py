"""Opens a zarr folder or zip archive, with zarr 2 or 3.

An array's description is checked before zarr sees it, as zarr would unpickle on its word, and would
fill in chunks that are missing.
"""

import json
import lzma
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from bc_policy.data.arrays import MAX_UNWRITTEN
from bc_policy.data.table import MAX_NUMBERS
from bc_policy.errors import InputError, listing
from bc_policy.files import DAMAGED_ARRAY

EPISODE_ENDS = "meta/episode_ends"

_DESCRIPTIONS = (".zarray", "zarr.json")  # of formats 2 and 3
_CODECS = {"blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd", "delta", "shuffle", "quantize"}
_CODECS |= {"fixedscaleoffset", "crc32", "crc32c", "bytes", "transpose", "sharding_indexed"}
_DAMAGED = (*DAMAGED_ARRAY, OSError, LookupError, TypeError, AttributeError, ArithmeticError)


class ZarrStore:
    """The arrays of a replay buffer, by their paths from its root, such as data/action."""

    def __init__(self, path: Path, archive: zipfile.ZipFile | None, store: Any) -> None:
        self.path, self._archive, self._store = path, archive, store
        self._members = sorted(set(archive.namelist())) if archive else []
        marks = tuple(f"{EPISODE_ENDS}/{name}" for name in _DESCRIPTIONS)
        # An archive that was made with `zip -r` has the buffer's folder at its top.
        roots = {n.rpartition(EPISODE_ENDS)[0] for n in self._members if n.endswith(marks)}
        if len(roots) > 1:
            raise InputError(
                f"It holds several replay buffers: {listing(sorted(roots))}. Unzip it."
            )
        self._root = roots.pop() if roots else ""
        if not self._descriptions(EPISODE_ENDS):
            raise InputError(
                f"It is not a replay buffer of Diffusion Policy or UMI, which has {EPISODE_ENDS}. "
                "If it is a copy of one, copy the hidden .zarray files too."
            )

    def arrays_in(self, group: str) -> list[str]:
        """Return the sorted paths of the arrays in a group and its subgroups, from that group."""
        files = (name.rpartition("/") for name in self._files(group))
        folders = sorted({folder for folder, _, name in files if folder and name in _DESCRIPTIONS})
        return [
            folder for folder in folders if "shape" in self._descriptions(f"{group}/{folder}")[0]
        ]

    def shape(self, key: str) -> tuple[int, ...]:
        """Return the shape that an array claims, without opening it."""
        return tuple(map(int, self._descriptions(key)[0]["shape"]))

    def array(self, key: str, remarks: list[str]) -> Any:
        """Open an array of plain numbers. A remark is added if fill values stand in for chunks."""
        if unread := [c for d in self._descriptions(key) for c in _codecs(d) if c not in _CODECS]:
            raise InputError(
                f"Its {key} is stored with the codec {listing(unread)}, which is not read. "
                "Save it as plain numbers, with a compressor such as Blosc."
            )
        array = zarr.open_array(store=self._store, path=self._root + key, mode="r")
        if array.dtype.kind not in "fiub" or array.shape != self.shape(key):
            raise InputError(f"Its {key} must hold numbers, but holds {array.dtype}.")
        chunk = getattr(array, "shards", None) or array.chunks
        if math.prod(chunk) > MAX_NUMBERS:
            raise InputError(
                f"Its {key} has chunks of {chunk}; the limit is {MAX_NUMBERS} numbers."
            )
        needed = math.prod(-(-size // step) for size, step in zip(array.shape, chunk))
        stored = sum(
            name.rpartition("/")[2].lstrip("c.")[:1].isdigit() for name in self._files(key)
        )
        if stored < needed:
            # zarr 3 stores no chunk that is all fill: a flag's, or an array's that is never used.
            plausible = not stored or math.prod(array.shape[1:]) == 1
            if not plausible or math.prod(array.shape) > MAX_UNWRITTEN:
                raise InputError(
                    f"Its {key} has {stored} of the {needed} chunks that the shape {array.shape} "
                    "needs. Copy or download it again."
                )
            remarks.append(
                f"{key} stores {stored} of {needed} chunks; the rest is {array.fill_value}"
            )
        return array

    def read(self, key: str, remarks: list[str]) -> np.ndarray:
        """Return the whole of an array, as `array` opens it."""
        with _reading(f"Its {key} is"):
            return np.asarray(self.array(key, remarks)[...])

    def _files(self, key: str) -> list[str]:
        if not self._archive:
            files = (file for file in (self.path / key).rglob("*") if file.is_file())
            return [file.relative_to(self.path / key).as_posix() for file in files]
        start = f"{self._root}{key}/"
        return [name.removeprefix(start) for name in self._members if name.startswith(start)]

    def _descriptions(self, key: str) -> list[dict[str, Any]]:
        folder = zipfile.Path(self._archive, self._root) if self._archive else self.path
        files = [folder / key / name for name in _DESCRIPTIONS]
        with _reading(f"The description of its {key} is"):
            return [json.loads(file.read_bytes()) for file in files if file.exists()]


@contextmanager
def opened(path: Path) -> Iterator[ZarrStore]:
    """Yield the open store. Whatever a damaged one raises in the block becomes an `InputError`."""
    with _reading("It is"), ExitStack() as stack:
        if path.is_dir():
            yield ZarrStore(path, None, path.resolve())
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            store = zarr.storage.ZipStore(path, mode="r")
            yield ZarrStore(path, archive, stack.enter_context(closing(store)))


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGED, lzma.LZMAError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{subject} damaged, cut short, or only a Git LFS pointer ({cause})."
        ) from error


def _codecs(description: dict[str, Any]) -> Iterator[str]:
    for codec in (description.get("compressor"), *(description.get("filters") or ())):
        if codec:
            yield codec["id"]
    for codec in (*description.get("codecs", ()), *description.get("index_codecs", ())):
        yield codec["name"].removeprefix("numcodecs.")
        yield from _codecs(codec.get("configuration", {}))
