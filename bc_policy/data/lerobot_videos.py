"""Reads a LeRobot dataset's cameras, which have a frame of video for each row."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bc_policy.control.pictures import colour_frame
from bc_policy.control.sensors import COLOUR
from bc_policy.data.footage import Reel
from bc_policy.errors import InputError


def read_video(path: Path, info: dict[str, Any], key: str, episode: int, rows: int) -> Reel:
    if not info["fps"]:
        raise InputError("In its meta/info.json, fps is 0. Set it to the videos' rate in Hz.")
    try:
        file, start = _locate(path, info, key, episode)
    except (pa.ArrowException, LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"meta/ does not say where episode {episode} of {key} is.") from error
    reel, count = Reel(COLOUR), 0
    try:
        for count, frame in enumerate(islice(_frames(file, start, info["fps"]), rows), start=1):  # noqa: B007
            reel.add(colour_frame(frame))
    except (av.FFmpegError, IndexError, OSError) as error:
        raise InputError(
            f"{file.relative_to(path)} is missing, damaged, or only a Git LFS pointer."
        ) from error
    if count < rows:
        raise InputError(
            f"{file.relative_to(path)} has {count} of episode {episode}'s {rows} frames."
        )
    return reel


def _locate(path: Path, info: dict[str, Any], key: str, episode: int) -> tuple[Path, float]:
    """The file, and the time in it at which the episode starts."""
    if info["codebase_version"].startswith("v2"):
        names = f"episode_{episode:06d}.mp4"
        found = [file for file in (path / "videos").rglob(names) if key in file.parts]
        return found[0] if found else path / "videos" / key / names, 0.0
    columns = [f"videos/{key}/{name}" for name in ("chunk_index", "file_index", "from_timestamp")]
    files = sorted((path / "meta/episodes").rglob("[!.]*.parquet"))
    table = pq.read_table(files, columns=columns, filters=[("episode_index", "=", episode)])
    chunk, number, start = table.to_pylist()[0].values()
    return path / f"videos/{key}/chunk-{chunk:03d}/file-{number:03d}.mp4", float(start)


def _frames(file: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    with file.open("rb") as data, av.open(data, "r", format="mp4") as video:
        video.seek(round(start * av.time_base))
        for frame in video.decode(video=0):
            if (frame.time or 0.0) > start - 0.5 / rate:
                yield frame.to_ndarray(format="rgb24")
