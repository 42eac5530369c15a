"""Tells which kind of source a file or folder is, without reading it all."""

from pathlib import Path

from bc_policy.data import bag, folder
from bc_policy.data.text_matrices import is_text_matrix
from bc_policy.errors import InputError
from bc_policy.files import array_names

_READABLE = (
    "a dataset folder, a ROS 2 or ROS 1 bag, a LeRobot folder, an HDF5, CSV, .npz or .mat file, "
    "Phi_tilde.txt, or a folder of such files"
)
_BY_SUFFIX = dict.fromkeys(bag.SUFFIXES, "bag") | {".npz": "npz", ".mat": "mat"}
_BY_SUFFIX |= {".hdf5": "hdf5", ".h5": "hdf5", ".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_BY_START = {b"PK\x03\x04": "npz", b"\x89HDF": "hdf5", b"MATL": "mat"}  # an export has any name
_LEROBOT_INFO = "meta/info.json"


def kind_of(path: Path) -> str:
    """One of dataset, bag, lerobot, hdf5, csv, npz, mat and text; or empty."""
    if path.is_dir():
        marks = {folder.MANIFEST: "dataset", bag.METADATA: "bag", _LEROBOT_INFO: "lerobot"}
        return next((kind for mark, kind in marks.items() if (path / mark).is_file()), "")
    if not path.is_file():
        return ""
    if is_text_matrix(path):
        return "text"
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        return kind
    with path.open("rb") as file:
        return _BY_START.get(file.read(4), "")


def find_sources(path: Path) -> list[tuple[str, Path]]:
    """The kind and path of a source, or of each one in a folder of them."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give {_READABLE}.")
    if path.name == bag.METADATA:
        path = path.parent
    inside = [path]
    if path.is_dir() and not kind_of(path):
        inside = sorted(path.glob("[!.]*"), key=bag.natural_order)
    found = [(kind, p.parent if kind == "text" else p) for p in inside if (kind := kind_of(p))]
    if len({kind for kind, _ in found}) > 1 or any(p.suffix.lower() == ".csv" for _, p in found):
        found = [(kind, p) for kind, p in found if p.suffix.lower() != ".txt"]  # people's notes
    if not found:
        raise InputError(f"{path} is not a kind of recording that can be read. Give {_READABLE}.")
    return found


def holds_demonstrations(file: Path) -> bool:
    """Whether a file is a recording or a part of a dataset."""
    file = file.resolve()
    if file.name == bag.METADATA or file.suffix == ".parquet" or folder.owns(file):
        return True
    if file.parent.name == "meta" and kind_of(file.parent.parent) == "lerobot":
        return True
    kind = kind_of(file)
    if kind == "npz":
        return not {"actions", "a"}.isdisjoint(map(str.lower, array_names(file)))
    if kind == "mat":
        from bc_policy.data.mat_file import variables

        try:  # of MATLAB files, only a policy's weights are known to be something else
            return not any(name.rstrip("_0123456789") == "W" for name in variables(file))
        except InputError:
            return file.stat().st_size > 0
    if kind == "csv" and file.suffix.lower() == ".txt":
        with file.open("rb") as text:
            heading = text.readline(4096).lower()
        return not heading.startswith((b"#", b"%")) and (b"time" in heading or b"," in heading)
    return bool(kind) or file.suffix.lower() in bag.SUFFIXES
