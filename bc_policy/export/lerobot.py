"""Writes a LeRobot v3.0 dataset, with no videos."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bc_policy.data.episode import Matrices
from bc_policy.data.lerobot import ACTION, MEASURED_TIME, STATE
from bc_policy.errors import listing

_ENVIRONMENT = "observation.environment_state"
_TASK = "demonstration"
_DEFAULT_FPS = 30  # the format needs a rate, even where the data has none
_FILE = "chunk-000/file-000.parquet"


def write_lerobot(data: Matrices, root: Path, environment: list[int]) -> list[str]:
    """Write the folder `root`. `environment` is the state's columns that are not the robot's own.

    ACT and Diffusion refuse a dataset with neither images nor an environment state, so those
    columns are repeated as one. With fewer than two, the whole state is: LeRobot loads a feature
    of one column as a scalar, which its policies cannot take.
    """
    if len(environment) < 2:
        environment = list(range(data.states.shape[1]))
    lengths = np.diff(data.episode_ends, prepend=0)
    frame = np.concatenate([np.arange(length) for length in lengths])
    fps = max(round(data.rate or _DEFAULT_FPS), 1)
    columns = {
        STATE: data.states.astype(np.float32),
        _ENVIRONMENT: data.states[:, environment].astype(np.float32),
        ACTION: data.actions.astype(np.float32),
        "timestamp": (frame / fps).astype(np.float32),
        "frame_index": frame,
        "episode_index": np.repeat(np.arange(len(lengths)), lengths),
        "index": np.arange(data.frames),
        "task_index": np.zeros(data.frames, np.int64),
    }
    if data.time is not None:
        columns[MEASURED_TIME] = data.time
    columns = {key: values.reshape(data.frames, -1) for key, values in columns.items()}
    names = {STATE: data.state_names, ACTION: data.action_names}
    names[_ENVIRONMENT] = [data.state_names[column] for column in environment]
    info = {
        "codebase_version": "v3.0",
        "robot_type": None,
        "total_episodes": len(lengths),
        "total_frames": data.frames,
        "total_tasks": 1,
        "chunks_size": 1000,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        "splits": {"train": f"0:{len(lengths)}"},
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": None,
        "features": {
            key: {"dtype": values.dtype.name, "shape": values.shape[1:], "names": names.get(key)}
            for key, values in columns.items()
        },
    }
    episodes = [_episode(number, rows, columns) for number, rows in enumerate(data.episodes)]
    for place, table in {
        "data": pa.table({key: _arrow(values) for key, values in columns.items()}),
        "meta/episodes": pa.Table.from_pylist(episodes),
    }.items():
        (root / place / _FILE).parent.mkdir(parents=True)
        pq.write_table(table, root / place / _FILE)
    tasks = pd.DataFrame({"task_index": [0]}, index=pd.Index([_TASK], name="task"))
    tasks.to_parquet(root / "meta/tasks.parquet")
    stats = {key: _statistics(values) for key, values in columns.items()}
    for name, content in {"info": info, "stats": stats}.items():
        (root / f"meta/{name}.json").write_text(json.dumps(content, indent=4), encoding="utf-8")
    clock = f"LeRobot's timestamps count frames at {fps} fps. {MEASURED_TIME} has the real times."
    if data.time is None:
        clock = f"The data has no time, and LeRobot needs a rate, so it is labelled {fps} fps."
    return [clock, f"For ACT and Diffusion, {_ENVIRONMENT} repeats {listing(names[_ENVIRONMENT])}."]


def _arrow(values: np.ndarray) -> pa.Array:
    flat, width = pa.array(values.ravel()), values.shape[1]
    return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


def _episode(number: int, rows: slice, columns: dict[str, np.ndarray]) -> dict[str, Any]:
    places = [f"{p}/{unit}_index" for p in ("data", "meta/episodes") for unit in ("chunk", "file")]
    return {
        "episode_index": number,
        "tasks": [_TASK],
        "length": rows.stop - rows.start,
        "dataset_from_index": rows.start,
        "dataset_to_index": rows.stop,
        **dict.fromkeys(places, 0),
        **{
            f"stats/{key}/{name}": value
            for key, values in columns.items()
            for name, value in _statistics(values[rows]).items()
        },
    }


def _statistics(values: np.ndarray) -> dict[str, list[float]]:
    ordered, shares = np.array(values.T, order="C"), (1, 10, 50, 90, 99)
    ordered.sort()  # several times faster than the percentiles' own search of each column
    columns = ordered.astype(float)
    found = {name: getattr(columns, name)(axis=1) for name in ("min", "max", "mean", "std")}
    percentiles = np.percentile(columns, shares, axis=1, overwrite_input=True)
    found |= {f"q{share:02d}": x for share, x in zip(shares, percentiles)}
    return {name: value.tolist() for name, value in found.items()} | {"count": [len(values)]}
