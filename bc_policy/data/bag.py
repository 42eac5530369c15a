"""Reads ROS bags, the recorder's own logs among them, whichever files they are stored in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import zstandard

from bc_policy.data.batches import Batcher
from bc_policy.data.db3_file import read_db3
from bc_policy.data.mcap_file import read_mcap
from bc_policy.data.messages import JOINT_STATE
from bc_policy.data.ros1_file import read_ros1
from bc_policy.data.setbacks import Setbacks
from bc_policy.data.streams import STOPPED, Batch, Recording, full_name
from bc_policy.data.unpacking import Unpacker
from bc_policy.errors import InputError, listing

METADATA = "metadata.yaml"
SUFFIXES = (".mcap", ".db3", ".bag", ".active", ".zstd")
MAX_METADATA_BYTES = 4 * 2**20

_READERS = {".mcap": read_mcap, ".db3": read_db3, ".bag": read_ros1, ".active": read_ros1}
_SPLIT_NS = 10**9 // 2  # a file that starts this soon after the one before it continues that one
_NUMBERED = re.compile(r"(.*)_(\d+)\.[\w.]+")


def natural_order(path: Path) -> list[str]:
    """A key that sorts demo_2 before demo_10."""
    parts = re.split(r"(\d+)", str(path.parent / path.stem))
    return [part.zfill(20) if part.isdecimal() else part for part in parts]


def read_bag(path: Path, sensors: Sequence[str] = ()) -> Recording:
    """Read a bag folder that has its metadata.yaml, or one file."""
    (recording,) = read_bags([path], sensors)
    return recording


def read_bags(paths: Iterable[Path], sensors: Sequence[str] = ()) -> Iterator[Recording]:
    """A recording for each bag. The numbered files of a split bag count as one."""
    bag, expected = None, None
    for path in paths:
        numbered = _NUMBERED.fullmatch(path.name) if path.is_file() else None
        place = numbered and (path.parent, numbered[1], int(numbered[2]))
        if not (bag and place and place == expected and bag.is_continued_by(path)):
            if bag:
                yield bag.finished()
            bag = _Bag(path.name if path.is_dir() else path.stem, [*map(full_name, sensors)])
        for file in _files_in(path, bag.remarks) if path.is_dir() else [path]:
            bag.read(file)
        expected = place and (*place[:2], place[2] + 1)
    if bag:
        yield bag.finished()


class _Bag:
    """Reads the files of one bag; and reads them again if its clock was set back."""

    def __init__(self, name: str, wanted: list[str]) -> None:
        self.remarks: list[str] = []
        self._recording = Recording(name, wanted)
        self._files: list[Path] = []
        self._newest: dict[tuple[str, int], int] = {}  # by joint state topic and size of message
        self._unordered: set[str] = set()
        self._last_time = 0

    def is_continued_by(self, file: Path) -> bool:
        with _named(file):
            first = next(_batches(file, Recording("")), None)
        return first is not None and abs(int(first.times.min()) - self._last_time) < _SPLIT_NS

    def read(self, file: Path) -> None:
        self._files.append(file)
        last_place = -1
        with _named(file):
            for batch in _batches(file, self._recording):
                self._recording.add(batch)
                if batch.places[-1] > last_place:
                    last_place, self._last_time = batch.places[-1], int(batch.times[-1])
                if batch.message_type == JOINT_STATE:
                    key, times = (batch.topic, batch.rows.shape[1]), batch.times
                    if (np.diff(times, prepend=self._newest.get(key, times[0])) < 0).any():
                        self._unordered.add(batch.topic)
                    self._newest[key] = times[-1]

    def finished(self) -> Recording:
        recording, lost = self._recording, 0
        if self._unordered and (setbacks := self._setbacks()).total:
            recording, lost = Recording(recording.name, recording.wanted), setbacks.total
            recording.setbacks = setbacks.moments
            for batch in self._again(recording):
                recording.add(batch.later(setbacks.shifts(batch.places, batch.times)))
        recording.end = max(recording.end, recording.setting(STOPPED, int, 0) + lost)
        recording.remarks = self.remarks
        return recording

    def _again(self, recording: Recording) -> Iterator[Batch]:
        for file in self._files:
            yield from _batches(file, recording)

    def _setbacks(self) -> Setbacks:
        """The setbacks of the busiest joint state topic among those that are out of order."""
        found: dict[str, list[np.ndarray]] = {topic: [] for topic in sorted(self._unordered)}
        for batch in self._again(Recording("", self._recording.wanted)):
            if batch.topic in found:
                found[batch.topic].append(np.column_stack((batch.places, batch.times)))
        places, times = max(map(np.vstack, found.values()), key=len).T
        order = np.argsort(places)
        return Setbacks(places[order], times[order])


@contextmanager
def _named(file: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, zstandard.ZstdError) as error:
        raise InputError(f"{file}: {error}") from error


def _batches(file: Path, recording: Recording) -> Iterator[Batch]:
    batcher, inner = Batcher(recording, Unpacker(file.stat().st_size)), _unpacked_name(file)
    if not (reader := _READERS.get(Path(inner).suffix.lower())):
        raise InputError(f"It is not a bag, whose name ends in one of: {listing(SUFFIXES)}.")
    if inner == file.name:
        yield from reader(file, batcher)
        return
    with file.open("rb") as source:
        for _ in batcher.unpacker.blocks("zstd", source):
            pass  # so that a file past the limit is refused before any of it is written
    with TemporaryDirectory() as scratch:
        with file.open("rb") as source, Path(scratch, inner).open("wb") as target:
            zstandard.ZstdDecompressor().copy_stream(source, target)
        yield from reader(Path(scratch, inner), batcher)


def _unpacked_name(file: Path) -> str:
    return file.stem if file.suffix.lower() == ".zstd" else file.name


def _files_in(folder: Path, remarks: list[str]) -> list[Path]:
    """The files that the metadata lists, or those that they were renamed to."""
    listed = _listed_files(folder)
    missing = [file.name for file in listed if not file.exists()]
    # A file and its compressed copy count as one.
    found = {
        _unpacked_name(file): file
        for file in sorted(folder.glob("[!.]*"), reverse=True)
        if file.suffix.lower() in SUFFIXES and file.is_file()
    }
    present = {_unpacked_name(file) for file in listed if file.exists()}
    others = sorted((found[name] for name in found if name not in present), key=natural_order)
    names = listing(file.name for file in others)
    if len(missing) != len(others) and missing:
        raise InputError(
            f"{folder} lacks {listing(missing)}, which its {METADATA} lists. "
            "To do without, give the bag's other files instead of the folder."
        )
    if missing:
        remarks.append(f"{names} is read in place of {listing(missing)}, which {METADATA} lists")
    elif others:
        remarks.append(f"{names} is left out, as {METADATA} does not list it")
    renamed = dict(zip(missing, others))
    return [renamed.get(file.name, file) for file in listed]


def _listed_files(folder: Path) -> list[Path]:
    from ruamel.yaml import YAML, YAMLError

    file, remedy = folder / METADATA, "Give the bag's .mcap or .db3 files instead."
    if file.stat().st_size > MAX_METADATA_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_METADATA_BYTES >> 20} MiB. {remedy}")
    try:
        # The C parser has no limit to its recursion, and only the base loader merges no aliases.
        information = YAML(typ="base", pure=True).load(file)["rosbag2_bagfile_information"]
        names = information["relative_file_paths"]
        if not (names and isinstance(names, list)):
            raise ValueError("it lists no files")
        return list(dict.fromkeys(folder / Path(name).name for name in names))
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply. {remedy}") from error
    except (YAMLError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged. {remedy}") from error
