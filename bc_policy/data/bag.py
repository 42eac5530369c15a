"""Reads ROS bags, the recorder's own logs among them, whichever files they are stored in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from bc_policy.data.db3_file import read_db3
from bc_policy.data.mcap_file import read_mcap
from bc_policy.data.ros1_file import read_ros1
from bc_policy.data.streams import Batch, Recording, full_name
from bc_policy.errors import InputError, listing

METADATA = "metadata.yaml"
SUFFIXES = (".mcap", ".db3", ".bag", ".active", ".zstd")

_READERS = {".mcap": read_mcap, ".db3": read_db3, ".bag": read_ros1, ".active": read_ros1}
_SPLIT_NS = 10**9 // 2  # a file that starts this soon after the one before it continues that one
_NUMBERED = re.compile(r"(.*)_(\d+)\.[\w.]+")


def natural_order(path: Path) -> list[str]:
    """A key that sorts demo_2 before demo_10."""
    parts = re.split(r"(\d+)", str(path.parent / path.stem))
    return [part.zfill(20) if part.isdecimal() else part for part in parts]


def read_bag(path: Path, sensors: Sequence[str] = ()) -> Recording:
    """Read a bag folder that has its metadata.yaml, or one file."""
    recording = Recording(path.name if path.is_dir() else path.stem, [*map(full_name, sensors)])
    for file in _listed_files(path) if path.is_dir() else [path]:
        _read_into(recording, file)
    return recording


def read_bags(paths: Iterable[Path], sensors: Sequence[str] = ()) -> Iterator[Recording]:
    """A recording for each bag. The numbered files of a split bag count as one."""
    recording, expected = None, None
    for path in paths:
        numbered = _NUMBERED.fullmatch(path.name) if path.is_file() else None
        place = numbered and (path.parent, numbered[1], int(numbered[2]))
        if recording and place and place == expected and _continues(path, recording):
            _read_into(recording, path)
        else:
            if recording:
                yield recording
            recording = read_bag(path, sensors)
        expected = place and (*place[:2], place[2] + 1)
    if recording:
        yield recording


def _continues(file: Path, recording: Recording) -> bool:
    first = next(_batches(file, Recording("")), None)
    return first is not None and abs(int(first.times.min()) - recording.end) < _SPLIT_NS


def _read_into(recording: Recording, file: Path) -> None:
    try:
        for batch in _batches(file, recording):
            recording.add(batch)
    except (InputError, zstandard.ZstdError) as error:
        raise InputError(f"{file}: {error}") from error


def _batches(file: Path, recording: Recording) -> Iterator[Batch]:
    if file.suffix.lower() == ".zstd":
        with TemporaryDirectory() as scratch:
            unpacked = Path(scratch, file.stem)
            with file.open("rb") as source, unpacked.open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            yield from _batches(unpacked, recording)
    elif reader := _READERS.get(file.suffix.lower()):
        yield from reader(file, recording)
    else:
        raise InputError(f"It is not a bag, whose name ends in one of: {listing(SUFFIXES)}.")


def _listed_files(folder: Path) -> list[Path]:
    from ruamel.yaml import YAML, YAMLError

    try:
        information = YAML(typ="safe").load(folder / METADATA)["rosbag2_bagfile_information"]
        files = [folder / Path(name).name for name in information["relative_file_paths"]]
    except (YAMLError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / METADATA} is damaged. Give the bag's .mcap or .db3 files instead."
        ) from error
    if missing := [file.name for file in files if not file.exists()]:
        raise InputError(
            f"{folder} lacks {listing(missing)}, which its {METADATA} lists. "
            "To do without, give the bag's other files instead of the folder."
        )
    return files
