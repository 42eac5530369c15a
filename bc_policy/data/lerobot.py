"""Reads LeRobot datasets, v2 and v3. Counts come from the data files, whatever the header says."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bc_policy.data.bag import natural_order
from bc_policy.data.headings import assign_roles
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import EXPORT_KEY, Table, check_size
from bc_policy.errors import InputError, check_choice, listing

STATE, ACTION, MEASURED_TIME = "observation.state", "action", "measured_time"

_OBJECTS = "observation.environment_state"
_IMAGES = "observation.images."
_VELOCITY = "observation.velocity"


def read_lerobot(path: Path, options: ImportOptions) -> Table:
    try:
        info = json.loads((path / "meta/info.json").read_bytes())
        version, fps = str(info["codebase_version"]), float(info["fps"])
        features = {
            key: feature
            for key, feature in info["features"].items()
            if feature["dtype"].startswith(("float", "int", "uint")) and len(feature["shape"]) <= 1
        }
        width = sum(int(np.prod(feature["shape"])) for feature in features.values())
        videos = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
        marker = path / f"{EXPORT_KEY}.json"
        export = json.loads(marker.read_bytes()) if marker.exists() else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"Its description, meta/info.json, is damaged ({error!r}).") from error
    if not version.startswith(("v2", "v3")):
        raise InputError(f"It is LeRobot {version}, and this release reads v2 and v3.")

    arrays = _read_arrays(path, [*features, "episode_index", "timestamp"], width)
    table = Table(path.resolve().name, export=export, robot_type=str(info.get("robot_type") or ""))
    table.episodes = arrays.pop("episode_index")[:, 0]
    for key, array in arrays.items():
        prefix = "" if key == STATE else f"{key}."
        table.add(key, array, [prefix + name for name in _names(features.get(key, {}))])
    if clock := options.time or next((k for k in (MEASURED_TIME, "timestamp") if k in arrays), ""):
        table.time, table.clock = table.matrix(table.find([clock]))[:, 0], f"column {clock}, in s"
    elif fps > 0:
        table.time, table.clock = np.arange(table.frames) / fps, f"its rate, {fps:g} Hz"
    if (found := len(np.unique(table.episodes))) != info.get("total_episodes", found):
        table.remarks.append(f"it declares {info['total_episodes']} episodes, but holds {found}")

    for key in options.sensors:
        from bc_policy.data.lerobot_videos import read_video

        check_choice("video", key, videos)
        table.cameras[re.sub(r"\W", "_", key.removeprefix(_IMAGES))] = partial(
            read_video, path, info, key
        )
    if table.cameras:
        table.remarks.append(f"a policy reads its cameras on the topics {listing(table.cameras)}")
    elif videos and (path / "videos").is_dir():
        table.remarks.append(
            f"its videos are left out, unless --sensors names them: {listing(videos)}"
        )

    state = options.state or [STATE, *[_OBJECTS] * (_OBJECTS in arrays)]
    action = options.action or [ACTION] * (ACTION in arrays)
    chosen = replace(options, state=state, action=action)
    assign_roles(table, table.groups.get(_VELOCITY, []), chosen)
    table.anonymous = table.state[0] == f"{STATE}[0]"
    if _OBJECTS in state:
        table.joints = []
    return table


def _names(feature: dict[str, Any]) -> list[str]:
    names = feature.get("names") or []
    if isinstance(names, dict):  # older sets have {"motors": [...]}, or {name: place}
        first = next(iter(names.values()))
        names = first if isinstance(first, list) else list(names)
    return list(map(str, names))


def _read_arrays(path: Path, keys: list[str], width: int) -> dict[str, np.ndarray]:
    files = sorted((path / "data").rglob("[!.]*.parquet"), key=natural_order)
    if not files:
        raise InputError("It has no .parquet files under data/.")
    parts: dict[str, list[np.ndarray]] = {}
    numbers = 0
    for file in files:
        try:
            with pq.ParquetFile(file) as parquet:
                check_size(numbers := numbers + parquet.metadata.num_rows * width)
                present = [key for key in parquet.schema_arrow.names if key in keys]
                if "episode_index" not in present or (parts and set(present) != set(parts)):
                    raise ValueError(f"it has the columns {listing(present)}")
                content = parquet.read(present)
            for key in present:
                parts.setdefault(key, []).append(_as_matrix(content[key].combine_chunks()))
                if parts[key][-1].shape[1] != parts[key][0].shape[1]:
                    raise ValueError(f"its {key} has another length than in {files[0].name}")
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OSError) as error:
            raise InputError(
                f"{file.relative_to(path)} is damaged, cut short, or only a Git LFS pointer "
                f"({' '.join(str(error).split())})."
            ) from error
    return {key: np.concatenate(found) for key, found in parts.items()}


def _as_matrix(column: pa.Array) -> np.ndarray:
    rows = len(column)
    if pa.types.is_nested(column.type):
        if column.null_count or len(column.value_lengths().unique()) > 1:
            raise ValueError("its rows differ in length")
        column = column.flatten()
    return column.to_numpy(zero_copy_only=False).astype(float).reshape(rows, -1)
