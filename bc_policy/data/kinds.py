"""Tells which kind of source a file or folder is, without reading it all."""

from pathlib import Path

from bc_policy.data import bag, folder
from bc_policy.data.text_matrices import is_text_matrix
from bc_policy.files import array_names

_BY_SUFFIX = dict.fromkeys(bag.SUFFIXES, "bag") | {".npz": "npz", ".mat": "mat", ".zarr": "zarr"}
_BY_SUFFIX |= {".hdf5": "hdf5", ".h5": "hdf5", ".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_BY_START = {b"PK\x03\x04": "npz", b"\x89HDF": "hdf5", b"MATL": "mat"}  # an export has any name
_ZARR_MARKS = (".zgroup", "zarr.json")
_BY_MARK = {folder.MANIFEST: "dataset", bag.METADATA: "bag", "meta/info.json": "lerobot"}
_BY_MARK |= dict.fromkeys(_ZARR_MARKS, "zarr")


def kind_by_name(path: Path) -> str:
    """Return the kind that the end of a path's name stands for, or an empty string."""
    if path.name.lower().endswith(".zarr.zip"):
        return "zarr"
    return _BY_SUFFIX.get(path.suffix.lower(), "")


def kind_of(path: Path) -> str:
    """One of dataset, bag, lerobot, zarr, hdf5, csv, npz, mat and text; or empty."""
    if path.is_dir():
        marked = (kind for mark, kind in _BY_MARK.items() if (path / mark).is_file())
        return next(marked, "zarr" if kind_by_name(path) == "zarr" else "")
    if not path.is_file():
        return ""
    if is_text_matrix(path):
        return "text"
    if kind := kind_by_name(path):
        return kind
    with path.open("rb") as file:
        kind = _BY_START.get(file.read(4), "")
    if kind == "npz" and any(name.endswith(_ZARR_MARKS) for name in array_names(path)):
        return "zarr"
    return kind
