"""Opens HDF5 files, and finds the arrays of numbers in them."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from bc_policy.data.arrays import MAX_UNWRITTEN, check_shapes
from bc_policy.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Yield the open file. Whatever a damaged one raises in the block becomes an `InputError`."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"It is not an HDF5 file, is damaged or cut short, or is only a Git LFS pointer "
            f"({cause})."
        ) from error


def is_stored_here(item: object) -> bool:
    """Say whether this is an array whose values are in its own file."""
    return isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)


def vectors(group: h5py.Group, skipped: tuple[str, ...]) -> dict[str, h5py.Dataset]:
    """Find the arrays of a number or a vector a frame, but those whose paths start as `skipped`."""
    found = {}

    def visit(key: str, item: h5py.Dataset) -> None:
        wanted = is_stored_here(item) and not key.startswith(skipped)
        if wanted and item.ndim in (1, 2) and item.dtype.kind in "fiub" and all(item.shape):
            found[key] = item

    group.visititems(visit)
    return found


def check_arrays(arrays: Collection[h5py.Dataset]) -> None:
    """Refuse arrays that are past the limits, or that claim far more than the file holds."""
    check_shapes((array.name, array.shape) for array in arrays)
    for array in arrays:
        if array.size > MAX_UNWRITTEN and 2 * _stored_numbers(array) < array.size:
            raise InputError(
                f"Its {array.name} claims the shape {array.shape}, but most of that was never "
                "written. Resize it to the frames that were recorded."
            )


def _stored_numbers(array: h5py.Dataset) -> int:
    if array.chunks:
        return int(array.id.get_num_chunks()) * math.prod(array.chunks)
    return int(array.id.get_storage_size()) // array.dtype.itemsize
