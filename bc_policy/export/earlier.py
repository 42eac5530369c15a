"""Recognises the exports of this release and of earlier ones, by their content."""

import json
import zlib
from pathlib import Path

from bc_policy.data.table import EXPORT_KEY
from bc_policy.export import POLICY_TITLE
from bc_policy.files import array_names, file_end, file_start

MARKER = f"{EXPORT_KEY}.json"  # in an export that is a folder

_ONNX_PRODUCER = b"\x12\x09bc_policy"  # ModelProto's field 2, after the two bytes of ir_version


def is_policy_export(path: Path, format: str) -> bool:
    """Whether `path` is a policy that was exported in this format."""
    start, title = file_start(path), POLICY_TITLE.encode()
    if format == "c":  # a program may begin with a copy of the header
        return start.startswith(b"/*\n * " + title) and file_end(path).endswith(b"\n#endif\n")
    if format == "onnx":
        return start[2:].startswith(_ONNX_PRODUCER)
    if format == "mat":
        return {"description", "block", "test_states"} <= _mat_variables(path)
    return start.startswith(b"# " + title)


def is_dataset_export(path: Path, format: str) -> bool:
    """Whether `path` is a dataset that was exported in this format, with no file added since."""
    if format == "npz":
        return path.is_file() and EXPORT_KEY in array_names(path)
    if format == "mat":
        return EXPORT_KEY in _mat_variables(path)
    if format == "robomimic":
        import h5py

        try:
            with h5py.File(path, "r", locking=False) as file:
                return EXPORT_KEY in file["data"].attrs
        except (OSError, KeyError):
            return False
    try:
        written = json.loads((path / MARKER).read_bytes())["files"]
        same_format = ("meta/info.json" in written) == (format == "lerobot")
        return same_format and file_sizes(path).items() <= written.items()
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return False


def file_sizes(root: Path) -> dict[str, int]:
    """The size in bytes of each file of an exported folder, by its path within it."""
    files = (file for file in root.rglob("*") if not file.is_dir() and file != root / MARKER)
    return {file.relative_to(root).as_posix(): file.lstat().st_size for file in files}


def _mat_variables(path: Path) -> set[str]:
    from scipy.io.matlab import MatReadError, whosmat

    if not file_start(path).startswith(b"MATLAB 5"):
        return set()
    try:
        return {name for name, _, _ in whosmat(path, appendmat=False)}
    except (MatReadError, zlib.error, OSError, ValueError, TypeError, IndexError):
        return set()
