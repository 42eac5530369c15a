"""The dataset folder: a manifest, the robot's description, and one file for each episode.

No episode is ever rewritten: a trim is a small file beside it. See docs/formats.md.
"""

import glob
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.control.sensors import cameras_of, sensor_names
from bc_policy.control.setting import NOTHING
from bc_policy.control.urdf import read_urdf
from bc_policy.data.align import align
from bc_policy.data.bag import read_bag
from bc_policy.data.episode import EPISODE_ARRAYS, Dataset, Episode, Matrices
from bc_policy.data.footage import Footage
from bc_policy.data.gripper import recorded_gripper
from bc_policy.data.manifest import (
    describe,
    described,
    difference,
    is_number,
    misfit,
    parse_json,
    read_object,
)
from bc_policy.data.npz import matrices_from
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.files import read_arrays, staged

FORMAT = "bc_policy.dataset"
VERSION = 1
MANIFEST = "dataset.json"

_URDF = "robot.urdf"
_EPISODES = "episodes"
_DISCARDED = "discarded"
_SUFFIXES = (".mcap", ".npz")
_COLUMNS = "columns"  # an .npz episode's own copy of its dataset's description
_OPTIONAL_ARRAYS = {"goal", "action", "sensors", "target"}


def is_dataset(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def owns(file: Path) -> bool:
    """Whether a file is one of a dataset's own."""
    if file.parent.name in (_EPISODES, _DISCARDED):
        return is_dataset(file.parent.parent)
    return file.name in (MANIFEST, _URDF) and is_dataset(file.parent)


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def check_vacant(path: Path) -> None:
    """Refuse to make a dataset where there already is anything."""
    if not is_vacant(path):
        raise InputError(
            f"{path} already exists, and a dataset never replaces anything. Choose a new folder."
        )


def check_alike(one: Dataset | Matrices, other: Dataset | Matrices, *names: str) -> None:
    """Refuse to put data together whose columns mean different things."""
    if found := difference(one, other):
        raise InputError(f"{' and '.join(names)} cannot share a dataset: {found}.")


@contextmanager
def new_dataset(data: Dataset | Matrices, path: Path) -> Iterator[Path]:
    """Yield the folder for a new dataset's episodes. The dataset appears whole or not at all."""
    check_vacant(path)
    manifest = {"format": FORMAT, "version": VERSION, **describe(data)}
    with staged(path) as draft:
        (draft / _EPISODES).mkdir(parents=True)
        if isinstance(data, Dataset) and data.urdf:
            (draft / _URDF).write_text(data.urdf, encoding="utf-8")
        yield draft / _EPISODES
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def write_dataset(dataset: Dataset | Matrices, path: Path) -> None:
    """Make a new dataset folder, whole or not at all."""
    with new_dataset(dataset, path) as episodes:
        for number, arrays in enumerate(_arrays_by_episode(dataset), start=1):
            arrays[_COLUMNS] = np.bytes_(json.dumps(describe(dataset)).encode())
            np.savez(episodes / f"{number:06d}.npz", **arrays)
            if isinstance(dataset, Dataset):
                for index, camera in enumerate(cameras_of(dataset.sensors)):
                    footage = dataset.episodes[number - 1].footage[camera.topic]
                    footage.save(_frames_file(episodes / f"{number:06d}", index))


def _arrays_by_episode(data: Dataset | Matrices) -> Iterator[dict[str, Any]]:
    if isinstance(data, Matrices):
        for part in map(data.part, data.episodes):
            timed = {} if part.time is None else {"time": part.time}
            yield {"states": part.states, "actions": part.actions, **timed}
        return
    for episode in data.episodes:
        arrays = {name: getattr(episode, name) for name in EPISODE_ARRAYS}
        if not episode.has_goal:
            del arrays["goal"]
        if not episode.target.size:
            del arrays["target"]
        if episode.action.__array_interface__ == episode.qd.__array_interface__:  # the same memory
            del arrays["action"]
        for index, camera in enumerate(cameras_of(data.sensors)):
            arrays[f"camera_{index}_time"] = episode.footage[camera.topic].time
        yield arrays | {"notes": np.array(episode.notes, dtype=str), "origin": episode.origin}


def read_header(path: Path) -> Dataset | Matrices:
    """A dataset of either kind, without its episodes."""
    if not is_dataset(path):
        raise InputError(f"{path} is not a dataset folder. `bc_policy import` makes one.")
    try:
        manifest = read_object(path / MANIFEST)
        if manifest.get("format") != FORMAT:
            raise misfit('"format"', FORMAT, manifest.get("format"))
        if not (is_number(version := manifest.get("version")) and manifest["version"] >= VERSION):
            raise misfit('"version"', f"the number {VERSION}", version)
        if version == VERSION:
            return described(manifest, _urdf_in(path) if manifest.get("tip_link") else "")
    except InputError as error:
        raise InputError(f"{path / MANIFEST} needs correcting. {error}") from error
    raise InputError(
        f"{path} has the format {FORMAT} {version}, and this release reads "
        f"{FORMAT} {VERSION}. Upgrade bc_policy."
    )


def _urdf_in(path: Path) -> str:
    file = path / _URDF
    if not file.is_file():
        raise InputError(f'It has a "tip_link", but {file} is missing.')
    read_urdf(file)  # refuses what is no URDF; the text is kept as it was written
    return file.read_text(encoding="utf-8", errors="replace")


def read_manifest(path: Path) -> Dataset:
    """A dataset's arm, without its episodes."""
    header = read_header(path)
    if isinstance(header, Matrices):
        raise InputError(f"{path} holds plain matrices, and no arm. Choose another dataset.")
    return header


def episode_files(path: Path) -> list[Path]:
    return _episodes_in(path / _EPISODES)


def discarded_files(path: Path) -> list[Path]:
    return _episodes_in(path / _DISCARDED)


def _episodes_in(folder: Path) -> list[Path]:
    return sorted(f for f in folder.glob("[!.]*") if f.suffix in _SUFFIXES)


def trim_file(file: Path) -> Path:
    return file.with_suffix(".trim")


def _frames_file(file: Path, camera: int) -> Path:
    return file.with_suffix(f".camera_{camera}.npy")


def companions(file: Path) -> list[Path]:
    """An episode's trim and frames, and any other file that has its name."""
    stem = glob.escape(file.stem)
    named = [f for f in file.parent.glob(f"{stem}.*") if f.stem == file.stem]
    frames = file.parent.glob(f"{stem}.camera_*.npy") if file.suffix == ".npz" else ()
    return [other for other in (*named, *frames) if other.suffix not in _SUFFIXES]


def check_own_name(file: Path) -> None:
    """Refuse an episode that shares its name with another, since a trim would apply to both."""
    for twin in map(file.with_suffix, _SUFFIXES):
        if twin != file and twin.exists():
            raise InputError(f"{file.name} and {twin.name} share a name. Rename one of them.")


def read_dataset(path: Path) -> Dataset | Matrices:
    """Read every episode. One that cannot be read becomes a note, and harms no other."""
    header, notes = read_header(path), list[str]()
    parts = _readable(path, header, notes)
    if isinstance(header, Dataset):
        header.episodes, header.notes = [p for p in parts if isinstance(p, Episode)], notes
        return header
    if (first := next(parts, None)) is None:
        raise InputError(" ".join([f"{path} has no episodes.", *notes[:3]]))
    joined = Matrices.joined(p for p in chain([first], parts) if isinstance(p, Matrices))
    return replace(joined, notes=notes)


def _readable(
    path: Path, header: Dataset | Matrices, notes: list[str]
) -> Iterator[Episode | Matrices]:
    for file in episode_files(path):
        try:
            yield trimmed(read_episode(file, header), file)
        except InputError as error:
            notes.append(f"{file.name} is left out. {error}")
        except FileNotFoundError:  # it was discarded just now
            continue


def read_log(file: Path, header: Dataset) -> Episode:
    """Return the episode that a recorder's log holds, before any trim."""
    recording = read_bag(file)
    episode = align(recording, header).episode
    gripper = recorded_gripper(recording) or header.gripper
    urdf = recording.urdf if recording.urdf and header.urdf else header.urdf
    _check_belongs(replace(header, gripper=gripper, urdf=urdf), header)
    return episode


def _check_belongs(written_for: Dataset | Matrices, header: Dataset | Matrices) -> None:
    if found := difference(written_for, header):
        raise InputError(
            f"It was made for another dataset than {MANIFEST} describes: {found}. "
            f"Move it back there, or undo the change to {MANIFEST}."
        )


def read_episode(file: Path, header: Dataset | Matrices) -> Episode | Matrices:
    """One episode, as it was before any trim."""
    if isinstance(header, Dataset) and file.suffix == ".mcap":
        return read_log(file, header).widened()
    arrays = read_arrays(file, "an episode", mapped=isinstance(header, Matrices))
    if _COLUMNS in arrays:
        own = parse_json(arrays.pop(_COLUMNS).tobytes())
        if not isinstance(own, dict):
            raise misfit(f"Its array {_COLUMNS}", "a JSON object", own)
        written_for = described(own, "")
        if isinstance(written_for, Dataset) and isinstance(header, Dataset):
            # Joint readings hold whichever link of the same chain is the tip.
            written_for = replace(written_for, urdf=header.urdf, tip_link=header.tip_link)
        _check_belongs(written_for, header)
    if isinstance(header, Matrices):
        part = matrices_from(arrays, "It")
        if part.states.shape[1:] + part.actions.shape[1:] != (
            len(header.state_names),
            len(header.action_names),
        ):
            raise InputError("It has other columns than the dataset.")
        names = header.state_names, header.action_names
        ends, time = part.episode_ends, arrays.get("time")
        if time is not None and (time.shape != (part.frames,) or time.dtype.kind not in "fiu"):
            raise InputError("Its time does not have a number for each row.")
        return Matrices(part.states, part.actions, ends, *names, time, [file.stem])
    joints, needed = len(header.joints), {"notes", *EPISODE_ARRAYS} - _OPTIONAL_ARRAYS
    if not needed <= set(arrays) or arrays["q"].shape[1:] != (joints,):
        raise InputError(f"It is not an episode of {joints} joints: it holds {listing(arrays)}.")
    arrays = {
        "action": arrays["qd"].copy(),
        "goal": np.full((len(arrays["q"]), 6), np.nan),
        "sensors": np.empty((len(arrays["q"]), 0)),
        "target": NOTHING,
    } | arrays
    widths = {
        "gripper": 2 if header.gripper else 0,
        "sensors": len(sensor_names(header.sensors)),
        "action": joints if header.action_space.startswith("joint_") else 6,
    }
    for name, width in widths.items():
        if arrays[name].shape[1:] != (width,):
            raise InputError(
                f"It was made for another dataset than {MANIFEST} describes: its array {name} has "
                f"the shape {arrays[name].shape}, where {width} columns are needed."
            )
    if odd := [
        n for n in EPISODE_ARRAYS if arrays[n].dtype.kind not in "fiu" or not arrays[n].ndim
    ]:
        raise InputError(f"Its {listing(odd)} must be an array of numbers.")
    if f"camera_{len(cameras_of(header.sensors))}_time" in arrays:
        raise InputError(f"It has more cameras than {MANIFEST} describes.")
    notes, origin = list(map(str, arrays["notes"].ravel())), str(arrays.get("origin", ""))
    tables = {name: arrays[name] for name in EPISODE_ARRAYS}
    footage = {
        camera.topic: Footage.load(
            camera.kind, arrays.get(f"camera_{index}_time", NOTHING), _frames_file(file, index)
        )
        for index, camera in enumerate(cameras_of(header.sensors))
    }
    return Episode(file.stem, notes=notes, origin=origin, footage=footage, **tables).widened()


def rows_between(part: Episode | Matrices, start: float, end: float | None) -> slice:
    """The rows from `start` to `end`: in seconds, or in rows where there is no time."""
    time = part.time
    if time is None:
        assert isinstance(part, Matrices)
        time = np.arange(part.frames)
    rows = np.flatnonzero((time >= start) & (time <= (np.inf if end is None else end)))
    if len(rows) < 2:
        raise InputError(
            f"The trim leaves fewer than two frames of an episode that runs from 0 to {time[-1]:g}."
        )
    return slice(rows[0], rows[-1] + 1)


def _bounds(trim: dict[str, Any]) -> tuple[float, float]:
    bounds = {"start": 0.0, "end": np.inf}
    for key, value in trim.items():
        check_choice("key", key, bounds)
        if value is not None:
            try:
                bounds[key] = float(str(value))
            except (ValueError, RecursionError) as error:
                raise misfit(f'"{key}"', "a number or null", value) from error
    return bounds["start"], bounds["end"]


def trimmed(part: Episode | Matrices, file: Path) -> Episode | Matrices:
    if not trim_file(file).exists():
        return part
    check_own_name(file)
    try:
        start, end = _bounds(read_object(trim_file(file)))
    except InputError as error:
        raise InputError(
            f"{trim_file(file)} is damaged. {error} Set it again with `bc_policy episodes trim`."
        ) from error
    kept = part.part(rows_between(part, start, end))
    return replace(kept, episode_names=[file.stem]) if isinstance(kept, Matrices) else kept


def next_log_path(path: Path) -> Path:
    """A name for a new recorded episode, which no file has, even a discarded one or a trim."""
    files = [*(path / _EPISODES).glob("*"), *(path / _DISCARDED).glob("*")]
    stems = [file.name.partition(".")[0] for file in files]
    number = max((int(stem) for stem in stems if stem.isdecimal()), default=0)
    (path / _EPISODES).mkdir(exist_ok=True)
    return path / _EPISODES / f"{number + 1:06d}.mcap"


def discard(file: Path) -> Path:
    """Move an episode out of the dataset without destroying it, and return where it went."""
    return _move(file, _DISCARDED)


def restore(file: Path) -> Path:
    """Move a discarded episode back."""
    return _move(file, _EPISODES)


def _move(file: Path, folder: str) -> Path:
    """An episode's companions go with it, so that no other episode can inherit them."""
    target = file.parent.parent / folder / file.name
    target.parent.mkdir(exist_ok=True)
    others = companions(file)
    for taken in (*map(target.with_suffix, _SUFFIXES), *(target.with_name(f.name) for f in others)):
        if taken.exists():
            raise InputError(f"{taken} already exists, so {file} stays where it is.")
    # If this is interrupted, the dataset holds no episode without its companions.
    for part in (file, *others) if folder == _DISCARDED else (*others, file):
        part.rename(target.with_name(part.name))
    return target
