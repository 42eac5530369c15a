"""Opens whatever holds demonstrations."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.data import bag, folder
from bc_policy.data.angles import unwrapped
from bc_policy.data.discovery import find_sources
from bc_policy.data.episode import STILL_RANGE, Dataset, Matrices
from bc_policy.data.from_bags import import_bags
from bc_policy.data.from_tables import import_table
from bc_policy.data.layout import ends_at_jumps, on_arm
from bc_policy.data.motion import between_pauses
from bc_policy.data.npz import read_npz
from bc_policy.data.options import Imported, ImportOptions
from bc_policy.data.table import EXPORT_KEY, Table
from bc_policy.data.text_matrices import read_text_matrices
from bc_policy.errors import InputError, listing
from bc_policy.files import MAX_ARRAY_BYTES, PathLike, read_arrays

__all__ = [
    "ImportOptions",
    "import_sources",
    "load_dataset",
    "open_dataset",
]

_COLUMN_OPTIONS = (
    "state",
    "action",
    "joints",
    "units",
    "calibration",
    "time",
    "time_unit",
    "episode",
    "max_speed",
)
_Track = Callable[[list[Any], str], Iterable[Any]]
_STILL_SHARE = 0.005  # of the widest column's range, where units are not known


def open_dataset(path: PathLike) -> Dataset | Matrices:
    """As `load_dataset`, but large matrices stay on disk, so their file must not be changed."""
    source = Path(path).expanduser()
    sources, notes = find_sources([source])
    if folder.is_dataset(source):
        data = folder.read_dataset(source)
    else:
        imported = _import_all(sources, notes, ImportOptions(), _untracked)
        data, notes = imported.dataset, [*imported.omissions, *notes]
        if isinstance(data, Dataset):
            data.episodes = [episode.widened() for episode in data.episodes]
    return replace(data, notes=[*data.notes, *notes]) if notes else data


def load_dataset(path: PathLike) -> Dataset | Matrices:
    """Open a dataset folder, or any file that `bc_policy import` reads without options."""
    data = open_dataset(path)
    if isinstance(data, Dataset) or data.states.nbytes + data.actions.nbytes > MAX_ARRAY_BYTES:
        return data
    states, actions = (np.require(table, float, "W") for table in (data.states, data.actions))
    return replace(data, states=states, actions=actions)


def _untracked(items: list[Any], description: str) -> Iterable[Any]:
    return items


def import_sources(
    paths: Iterable[PathLike], options: ImportOptions, track: _Track = _untracked
) -> Imported:
    """The episodes of all sources, which must have the same joints or columns."""
    sources, notes = find_sources(Path(path).expanduser() for path in paths)
    imported = _import_all(sources, notes, options, track)
    return replace(imported, taken=[*imported.taken, *notes])


def _import_all(
    sources: list[tuple[str, Path]], notes: list[str], options: ImportOptions, track: _Track
) -> Imported:
    """A line is added to `notes` for the files within a source that are left out."""
    parts, names = [], []
    if bags := [path for kind, path in sources if kind == "bag"]:
        recordings = bag.read_bags(track(bags, "Reading bags"), options.sensors)
        parts.append(import_bags(recordings, options))
        names.append(bags[0].name)
    else:
        options.refuse(["topic", "action_topic", "salvage"], "no source is a bag")
    said: dict[str, list[str]] = {}
    for kind, path in track([source for source in sources if source[0] != "bag"], "Reading"):
        part = _import(kind, path, options, notes)
        for line in part.taken:
            said.setdefault(line, []).append(path.resolve().name)
        parts.append(Imported(part.dataset))
        names.append(str(path))
    taken = parts[0].taken + [f"{listing(files, 3)}: {line}" for line, files in said.items()]
    data = _joined([part.dataset for part in parts], names)
    return Imported(_split(data, options.split) if options.split else data, taken)


def _import(kind: str, path: Path, options: ImportOptions, notes: list[str]) -> Imported:
    try:
        if kind not in ("lerobot", "hdf5", "zarr"):
            options.refuse(["sensors"], "this kind of source has no topics or cameras")
        found = _read(kind, path, options, notes)
        if kind == "hdf5" and isinstance(found, Table):
            from bc_policy.data import aloha

            if aloha.QPOS in found.groups:
                options = aloha.implied_options(found, options)
        if isinstance(found, Table):
            imported = import_table(found, options)
        elif kind == "dataset" and not (options.layout and isinstance(found, Matrices)):
            unused = (*_COLUMN_OPTIONS, "urdf", "tip_link", "rate", "layout", "action_kind")
            options.refuse([*unused, "gripper"], "a dataset is imported as it is")
            return Imported(found, ["it is taken as it is.", *found.notes])
        else:
            assert isinstance(found, Matrices)
            options.refuse(_COLUMN_OPTIONS, "its matrices are already the state and the action")
            said = f"{found.states.shape[1]} state and {found.actions.shape[1]} action columns"
            imported = Imported(_at_rate(found, options.rate), [f"plain matrices of {said}."])
            if not options.layout:
                of_arms = ("urdf", "tip_link", "gripper", "action_kind")
                options.refuse(of_arms, "plain matrices have an arm only with --layout textbook")
            elif _exported_with_sensors(kind, path):
                options.refuse(["layout"], "this export's state holds sensors, which are no goal")
        return _as_textbook(imported, options) if options.layout else imported
    except InputError as error:
        named = str(error).startswith(str(path))
        raise InputError(str(error) if named else f"{path}: {error}") from error


def _read(
    kind: str, path: Path, options: ImportOptions, notes: list[str]
) -> Dataset | Matrices | Table:
    """Each format's library is loaded only when it is needed."""
    if kind == "csv":
        from bc_policy.data.csv_file import read_csv

        return read_csv(path, options)
    options.refuse(["time_unit", "episode"], "it is not a CSV file")
    if kind == "lerobot":
        from bc_policy.data.lerobot import read_lerobot

        return read_lerobot(path, options, notes)
    if kind == "zarr":
        from bc_policy.data.replay_buffer import read_replay_buffer

        return read_replay_buffer(path, options)
    if kind == "hdf5":
        from bc_policy.data.hdf5 import read_hdf5

        return read_hdf5(path, options)
    if kind == "mat":
        from bc_policy.data.mat_file import read_mat

        return read_mat(path, options)
    if kind == "dataset":
        return folder.read_dataset(path)
    return read_npz(path) if kind == "npz" else read_text_matrices(path)


def _exported_with_sensors(kind: str, path: Path) -> bool:
    """Whether a file of plain matrices says so, in the description that `export` gave it."""
    text = ""
    if kind == "npz":
        text = str(read_arrays(path, "an export", mapped=True).get(EXPORT_KEY, ""))
    elif kind == "mat":
        from scipy.io import loadmat

        text = "".join(
            loadmat(path, appendmat=False, variable_names=[EXPORT_KEY]).get(EXPORT_KEY, "")
        )
    elif (marker := path / f"{EXPORT_KEY}.json").exists():
        text = marker.read_text(errors="replace")
    return '"topic":' in text


def _at_rate(data: Matrices, rate: float) -> Matrices:
    if not rate:
        return data
    counts = [np.arange(rows.stop - rows.start) for rows in data.episodes]
    return replace(data, time=np.concatenate(counts) / rate)


def _as_textbook(imported: Imported, options: ImportOptions) -> Imported:
    data = imported.dataset
    if isinstance(data, Dataset):
        return imported
    if not options.urdf or data.time is None:
        raise InputError("--layout textbook needs the arm and the rate: add --urdf FILE --rate HZ.")
    if options.action_kind == "other" or options.units not in ("", "rad") or options.calibration:
        raise InputError("--layout textbook is in SI units, with a joint command as the action.")
    arm, kind = options.arm([]), options.action_kind or "velocity"
    arm.action_space = f"joint_{kind}"
    dataset = on_arm(data, arm)
    said = (
        f"the state is [q, q̇, goal − tip] of {listing(arm.joints)} and {arm.tip_link}, in rad and "
        f"m; the action is each joint's {kind} (--action-kind says otherwise)."
    )
    if len(dataset.episodes) == 1 and options.rate:
        (whole,) = dataset.episodes
        ends = ends_at_jumps(whole.q, whole.qd, options.rate)
        if len(ends) > len(whole.q) / 3:
            raise InputError(
                f"Its rows are not a motion at {options.rate:g} Hz: q jumps from one to the next. "
                "Check --rate. Shuffled rows can only be plain matrices."
            )
        dataset = on_arm(replace(data, episode_ends=ends), arm)
        said += " A new episode starts wherever q jumps." * (len(ends) > 1)
    return Imported(dataset, [*imported.taken, said])


def _joined(parts: list[Dataset | Matrices], names: list[str]) -> Dataset | Matrices:
    first = parts[0]
    for part, name in zip(parts[1:], names[1:]):
        folder.check_alike(first, _ordered_like(part, first), names[0], name)
    if isinstance(first, Matrices):
        return (
            Matrices.joined([p for p in parts if isinstance(p, Matrices)]) if parts[1:] else first
        )
    first.episodes = [e for part in parts if isinstance(part, Dataset) for e in part.episodes]
    return first


def _ordered_like(part: Dataset | Matrices, first: Dataset | Matrices) -> Dataset | Matrices:
    """Put the same joints, in whatever order and letter case, into the first source's order."""
    if isinstance(part, Dataset) and isinstance(first, Dataset) and part.joints != first.joints:
        own, wanted = ([joint.lower() for joint in data.joints] for data in (part, first))
        if sorted(own) == sorted(wanted) and not part.urdf:
            order, part.joints = [own.index(joint) for joint in wanted], first.joints
            part.episodes = [
                replace(
                    e,
                    q=e.q[:, order],
                    qd=e.qd[:, order],
                    action=e.action[:, order],
                    target=e.target[:, order] if e.target.size else e.target,
                )
                for e in part.episodes
            ]
    return part


def _split(data: Dataset | Matrices, pause: float) -> Dataset | Matrices:
    if isinstance(data, Dataset):
        data.episodes = [
            episode.part(rows)
            for episode, smooth in zip(data.episodes, unwrapped(data).episodes)
            for rows in between_pauses(episode.time, smooth.q, pause, STILL_RANGE)
        ]
        return data
    if data.time is None:
        raise InputError("--split needs a time. Give the rate with --rate HZ.")
    still = _STILL_SHARE * float(np.ptp(data.states, axis=0).max())
    return Matrices.joined(
        [
            data.part(whole).part(rows)
            for whole in data.episodes
            for rows in between_pauses(data.time[whole], data.states[whole], pause, still)
        ]
    )
