"""The dataset folder: a manifest, the robot's description, and one file for each episode.

No episode is ever rewritten: a trim is a small file beside it. See docs/formats.md.
"""

import glob
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.control.sensors import cameras_of, parse_sensors, sensor_names
from bc_policy.control.setting import NOTHING, Gripper
from bc_policy.control.spaces import SPACES
from bc_policy.data.align import align
from bc_policy.data.bag import read_bag
from bc_policy.data.episode import EPISODE_ARRAYS, Dataset, Episode, Matrices
from bc_policy.data.footage import Footage
from bc_policy.data.npz import matrices_from
from bc_policy.errors import InputError, listing
from bc_policy.files import read_arrays, staged

FORMAT = "bc_policy.dataset"
VERSION = 1
MANIFEST = "dataset.json"

_URDF = "robot.urdf"
_EPISODES = "episodes"
_DISCARDED = "discarded"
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


def describe(data: Dataset | Matrices) -> dict[str, Any]:
    """What the columns mean. Data with equal descriptions can share a folder."""
    if isinstance(data, Matrices):
        return {
            "states": data.state_names or [f"state[{i}]" for i in range(data.states.shape[1])],
            "actions": data.action_names or [f"action[{i}]" for i in range(data.actions.shape[1])],
        }
    return {
        "joints": data.joints,
        "tip_link": data.tip_link,
        "action_space": data.action_space,
        "gripper": data.gripper and asdict(data.gripper),
        "sensors": [asdict(sensor) for sensor in data.sensors],
    }


def described(description: dict[str, Any], urdf: str) -> Dataset | Matrices:
    """The inverse of `describe`: data with no episodes."""
    if "states" in description:
        states, actions = (list(map(str, description[key])) for key in ("states", "actions"))
        empty = np.empty((0, len(states))), np.empty((0, len(actions))), np.empty(0, int)
        return Matrices(*empty, states, actions)
    joints, gripper = list(map(str, description["joints"])), description["gripper"]
    tip_link, space = str(description["tip_link"]), SPACES[description["action_space"]].name
    sensors = parse_sensors(description.get("sensors", ()))
    return Dataset(joints, [], urdf, tip_link, space, gripper and Gripper(**gripper), sensors)


def check_alike(one: Dataset | Matrices, other: Dataset | Matrices, *names: str) -> None:
    """Refuse to put data together whose columns mean different things."""
    ours, theirs = describe(one), describe(other)
    difference = ""
    if type(one) is not type(other):
        difference = "one is an arm's, and the other plain matrices"
    elif key := next((key for key in ours if ours[key] != theirs[key]), ""):
        difference = f"they differ in {key}: {ours[key]!r} and {theirs[key]!r}"
    elif isinstance(one, Dataset) and isinstance(other, Dataset) and one.urdf != other.urdf:
        difference = one.robot.difference(other.robot) if one.robot and other.robot else "a URDF"
    if difference:
        raise InputError(f"{' and '.join(names)} cannot share a dataset: {difference}.")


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
        manifest = json.loads((path / MANIFEST).read_bytes())
        found = manifest["format"], manifest["version"]
        if found == (FORMAT, VERSION):
            urdf = (path / _URDF).read_text(encoding="utf-8") if manifest.get("tip_link") else ""
            return described(manifest, urdf)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error!r}).") from error
    raise InputError(
        f"{path} has the format {found[0]} {found[1]}, and this release reads "
        f"{FORMAT} {VERSION}. Upgrade bc_policy."
    )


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
    return sorted(f for f in folder.glob("[!.]*") if f.suffix in (".mcap", ".npz"))


def trim_file(file: Path) -> Path:
    return file.with_suffix(".trim")


def _frames_file(file: Path, camera: int) -> Path:
    return file.with_suffix(f".camera_{camera}.npy")


def companions(file: Path) -> list[Path]:
    """An episode's trim and frames. They stay where they are while it is discarded."""
    return [other for other in file.parent.glob(f"{glob.escape(file.stem)}.*") if other != file]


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


def read_episode(file: Path, header: Dataset | Matrices) -> Episode | Matrices:
    """One episode, as it was before any trim."""
    if isinstance(header, Dataset) and file.suffix == ".mcap":
        return align(read_bag(file), header).episode.widened()
    arrays = read_arrays(file, "an episode", mapped=isinstance(header, Matrices))
    if isinstance(header, Matrices):
        part = matrices_from(arrays, "It")
        if part.states.shape[1:] + part.actions.shape[1:] != (
            len(header.state_names),
            len(header.action_names),
        ):
            raise InputError("It has other columns than the dataset.")
        names = header.state_names, header.action_names
        ends, time = part.episode_ends, arrays.get("time")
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
    if arrays["sensors"].shape[1:] != (len(sensor_names(header.sensors)),):
        raise InputError("It has other sensors than the dataset.")
    notes, origin = arrays["notes"].tolist(), str(arrays.get("origin", ""))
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


def trimmed(part: Episode | Matrices, file: Path) -> Episode | Matrices:
    if not trim_file(file).exists():
        return part
    try:
        bounds = json.loads(trim_file(file).read_bytes())
        start, end = float(bounds["start"]), bounds["end"] and float(bounds["end"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{trim_file(file)} is damaged ({error!r}).") from error
    kept = part.part(rows_between(part, start, end))
    return replace(kept, episode_names=[file.stem]) if isinstance(kept, Matrices) else kept


def next_log_path(path: Path) -> Path:
    """A name for a new recorded episode, which no episode has had, even a discarded one."""
    files = [*episode_files(path), *(path / _DISCARDED).glob("*")]
    number = max((int(file.stem) for file in files if file.stem.isdecimal()), default=0)
    (path / _EPISODES).mkdir(exist_ok=True)
    return path / _EPISODES / f"{number + 1:06d}.mcap"


def discard(file: Path) -> Path:
    """Move an episode out of the dataset without destroying it, and return where it went."""
    return _move(file, _DISCARDED)


def restore(file: Path) -> Path:
    """Move a discarded episode back."""
    return _move(file, _EPISODES)


def _move(file: Path, folder: str) -> Path:
    target = file.parent.parent / folder / file.name
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        raise InputError(f"{target} already exists, so {file} stays where it is.")
    return file.rename(target)
