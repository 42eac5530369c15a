"""Lists, drops, trims and merges a dataset's episodes. Nothing here rewrites or deletes one."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bc_policy.data import folder
from bc_policy.data.episode import Episode
from bc_policy.data.log import is_being_written
from bc_policy.errors import InputError, listing
from bc_policy.files import staged


def list_episodes(path: Path) -> list[dict[str, Any]]:
    """The name, frames, duration and remarks of each episode."""
    header, listed = folder.read_header(path), []
    for file in folder.episode_files(path):
        frames, duration, remarks = 0, None, []
        try:
            remarks += ["being recorded"] * is_being_written(file)
            remarks += ["trimmed"] * folder.trim_file(file).exists()
            part = folder.trimmed(folder.read_episode(file, header), file)
        except InputError as error:
            remarks.append(f"left out: {error}")
        except FileNotFoundError:  # it was discarded just now
            continue
        else:
            frames = len(part.time) if isinstance(part, Episode) else part.frames
            duration = part.duration
            if isinstance(part, Episode) and part.origin:
                remarks.append(f"from {part.origin}")
            if isinstance(part, Episode) and "being recorded" not in remarks:
                remarks += part.notes
        listed.append(
            {"name": file.stem, "frames": frames, "duration_s": duration, "remarks": remarks}
        )
    return listed


def _chosen(files: list[Path], names: Sequence[str]) -> list[Path]:
    """The files with these names, where 3 is as good as 000003."""
    by_name = {file.stem.lstrip("0"): file for file in files}
    if unknown := [name for name in names if name.lstrip("0") not in by_name]:
        known = listing(file.stem for file in files)
        raise InputError(f"Unknown episode {listing(unknown)}. Choose from: {known}.")
    chosen = list(dict.fromkeys(by_name[name.lstrip("0")] for name in names))
    for file in chosen:
        folder.check_own_name(file)
    if busy := [file.stem for file in chosen if is_being_written(file)]:
        raise InputError(f"Episode {listing(busy)} is still being recorded. Stop it first.")
    return chosen


def drop(path: Path, names: Sequence[str]) -> list[Path]:
    return [folder.discard(file) for file in _chosen(folder.episode_files(path), names)]


def restore(path: Path, names: Sequence[str]) -> list[Path]:
    return [folder.restore(file) for file in _chosen(folder.discarded_files(path), names)]


def trim(path: Path, names: Sequence[str], start: float | None, end: float | None) -> list[Path]:
    """Keep what lies between two times of the recording. With neither, undo the trim."""
    header, files = folder.read_header(path), _chosen(folder.episode_files(path), names)
    for file in files:
        if start is not None or end is not None:
            folder.rows_between(folder.read_episode(file, header), start or 0.0, end)
    for file in files:
        if start is None and end is None:
            folder.trim_file(file).unlink(missing_ok=True)
        else:
            with staged(folder.trim_file(file)) as draft:
                draft.write_text(json.dumps({"start": start or 0.0, "end": end}) + "\n")
    return files


def merge(paths: Sequence[Path], output: Path) -> list[str]:
    """Copy episodes, trims and frames to a new dataset. Returns notes on any left out."""
    headers = [folder.read_header(path) for path in paths]
    for header, path in zip(headers[1:], paths[1:]):
        folder.check_alike(headers[0], header, str(paths[0]), str(path))
    files = dict.fromkeys(f for path in paths for f in folder.episode_files(path.resolve()))
    busy = [file for file in files if is_being_written(file)]
    with folder.new_dataset(headers[0], output) as episodes:
        for number, file in enumerate((file for file in files if file not in busy), start=1):
            for part in (file, *folder.companions(file)):
                shutil.copyfile(part, episodes / f"{number:06d}{part.name.removeprefix(file.stem)}")
    return [f"{file} is left out: it is still being recorded." for file in busy]
