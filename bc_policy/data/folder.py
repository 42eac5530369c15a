"""The dataset folder: a manifest, the robot's description, and one file for each episode.

No file in it is ever rewritten. See docs/formats.md.
"""

import json
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from bc_policy.control.setting import Gripper
from bc_policy.control.spaces import SPACES
from bc_policy.data.align import align
from bc_policy.data.bag import read_bag
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError, listing
from bc_policy.files import read_arrays, staged

FORMAT = "bc_policy.dataset"
VERSION = 1
MANIFEST = "dataset.json"

_URDF = "robot.urdf"
_EPISODES = "episodes"
_DISCARDED = "discarded"
_ARRAYS = [field.name for field in fields(Episode) if field.name not in ("name", "notes")]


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


def write_dataset(dataset: Dataset, path: Path) -> None:
    """Make a new dataset folder, whole or not at all."""
    check_vacant(path)
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "joints": dataset.joints,
        "tip_link": dataset.tip_link,
        "action_space": dataset.action_space,
        "gripper": dataset.gripper and asdict(dataset.gripper),
    }
    with staged(path) as draft:
        (draft / _EPISODES).mkdir(parents=True)
        if dataset.urdf:
            (draft / _URDF).write_text(dataset.urdf, encoding="utf-8")
        for number, episode in enumerate(dataset.episodes, start=1):
            arrays = {name: getattr(episode, name) for name in _ARRAYS}
            notes = np.array(episode.notes, dtype=str)
            np.savez(draft / _EPISODES / f"{number:06d}.npz", notes=notes, **arrays)
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read_manifest(path: Path) -> Dataset:
    """A dataset's arm, without its episodes."""
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        found = manifest["format"], manifest["version"]
        if found == (FORMAT, VERSION):
            tip_link = str(manifest["tip_link"])
            urdf = (path / _URDF).read_text(encoding="utf-8") if tip_link else ""
            joints, gripper = list(map(str, manifest["joints"])), manifest["gripper"]
            space = SPACES[manifest["action_space"]].name
            return Dataset(
                joints, [], urdf, tip_link, space, Gripper(**gripper) if gripper else None
            )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error!r}).") from error
    raise InputError(
        f"{path} has the format {found[0]} {found[1]}, and this release reads "
        f"{FORMAT} {VERSION}. Upgrade bc_policy."
    )


def episode_files(path: Path) -> list[Path]:
    return sorted(f for f in (path / _EPISODES).glob("[!.]*") if f.suffix in (".mcap", ".npz"))


def read_dataset(path: Path) -> Dataset:
    """Read every episode. One that cannot be read becomes a note, and harms no other."""
    dataset = read_manifest(path)
    for file in episode_files(path):
        try:
            if file.suffix == ".mcap":
                episode = align(read_bag(file), dataset).episode
            else:
                episode = _read_episode(file, len(dataset.joints))
        except InputError as error:
            dataset.notes.append(f"{file.name} is left out. {error}")
        else:
            dataset.episodes.append(episode)
    return dataset


def _read_episode(file: Path, joints: int) -> Episode:
    arrays = read_arrays(file, "an episode")
    if not {"notes", *_ARRAYS} <= set(arrays) or arrays["q"].shape[1:] != (joints,):
        raise InputError(f"It is not an episode of {joints} joints: it holds {listing(arrays)}.")
    return Episode(file.stem, notes=arrays["notes"].tolist(), **{k: arrays[k] for k in _ARRAYS})


def next_log_path(path: Path) -> Path:
    """A name for a new recorded episode, which no episode has had, even a discarded one."""
    files = [*episode_files(path), *(path / _DISCARDED).glob("*")]
    number = max((int(file.stem) for file in files if file.stem.isdecimal()), default=0)
    (path / _EPISODES).mkdir(exist_ok=True)
    return path / _EPISODES / f"{number + 1:06d}.mcap"


def discard(file: Path) -> Path:
    """Move an episode out of the dataset without destroying it, and return where it went."""
    folder = file.parent.parent / _DISCARDED
    folder.mkdir(exist_ok=True)
    target = folder / file.name
    if target.exists():
        raise InputError(f"{target} already exists, so {file.name} stays in the dataset.")
    return file.rename(target)
