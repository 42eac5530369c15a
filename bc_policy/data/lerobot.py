"""Reads LeRobot datasets, v2 and v3. Counts come from the data files, whatever the header says."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.data.headings import assign_roles
from bc_policy.data.lerobot_rows import EPISODE, read_rows
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import EXPORT_KEY, Table
from bc_policy.errors import InputError, check_choice, listing

STATE, ACTION, MEASURED_TIME = "observation.state", "action", "measured_time"

_STATES, _ACTIONS = (STATE, "state"), (ACTION, "actions")  # LeRobot's own names, and openpi's
_OBJECTS = "observation.environment_state"
_IMAGES = "observation.images."
_VELOCITY = "observation.velocity"
_INFO = "meta/info.json"


def read_lerobot(path: Path, options: ImportOptions, notes: list[str]) -> Table:
    """Read a dataset's folder. A line is added to `notes` for data files that are left out."""
    info = _read_info(path)
    features, fps = info["features"], info["fps"]
    marker = f"{EXPORT_KEY}.json"
    export = _read_object(path, marker) if (path / marker).exists() else None
    arrays = read_rows(path, (*_STATES, *_ACTIONS, _OBJECTS), notes)
    state_key = next((key for key in _STATES if key in arrays), STATE)

    table = Table(path.resolve().name, export=export, robot_type=str(info.get("robot_type") or ""))
    table.episodes = arrays.pop(EPISODE)[:, 0]
    for key, array in arrays.items():
        prefix, names = "" if key == state_key else f"{key}.", _names(features.get(key, {}))
        table.add(key, array, [prefix + name for name in names])
        if key in (*_STATES, *_ACTIONS) and names[1:] and prefix + names[0] not in table.columns:
            table.remarks.append(
                f"the names of {key} in {_INFO} are not one for each of its {array.shape[1]} "
                "columns, so these are numbered"
            )
    if clock := options.time or next((k for k in (MEASURED_TIME, "timestamp") if k in arrays), ""):
        table.time, table.clock = table.matrix(table.find([clock]))[:, 0], f"column {clock}, in s"
    elif fps:
        table.time, table.clock = np.arange(table.frames) / fps, f"its rate, {fps:g} Hz"
    if (found := len(np.unique(table.episodes))) != info.get("total_episodes", found):
        table.remarks.append(f"it declares {info['total_episodes']} episodes, but holds {found}")

    videos = [key for key, feature in features.items() if feature.get("dtype") == "video"]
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

    if not options.state and state_key not in arrays:
        raise InputError(
            f"It has no column {' or '.join(_STATES)}. Choose with --state from: {listing(arrays)}."
        )
    state = list(options.state or [state_key])
    # In an export of ours, the environment's state only repeats columns of the state.
    if _OBJECTS in arrays and not (options.state or export):
        state.append(_OBJECTS)
    action = options.action or [key for key in _ACTIONS if key in arrays][:1]
    chosen = replace(options, state=state, action=action)
    assign_roles(table, table.groups.get(_VELOCITY, []), chosen)
    table.anonymous = table.state[0] == f"{state_key}[0]"
    if _OBJECTS in state:
        table.joints = []
    return table


def _read_object(path: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads((path / name).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"Its {name} is not sound JSON ({error}). Correct it.") from error
    if not isinstance(content, dict):
        raise InputError(f"Its {name} must hold one JSON object, in braces. Correct it.")
    return content


def _read_info(path: Path) -> dict[str, Any]:
    """The description, in which the version, the rate and the features are of the right types."""
    info = _read_object(path, _INFO)
    version, features, fps = info.get("codebase_version"), info.get("features"), math.nan
    if not isinstance(version, str) or not version.startswith(("v2", "v3")):
        raise InputError(
            f"Its {_INFO} has the codebase_version {version!r:.40}, and this release reads "
            "LeRobot v2 and v3, as in 'v2.1'."
        )
    with suppress(ValueError, TypeError, OverflowError):
        fps = float(info.get("fps", math.nan))
    if not 0 <= fps < math.inf:
        raise InputError(
            f"In its {_INFO}, fps is {info.get('fps')!r:.40}. Set it to the rate in Hz."
        )
    if not isinstance(features, dict) or not all(isinstance(f, dict) for f in features.values()):
        raise InputError(
            f"In its {_INFO}, features must give each column an object with its dtype, shape and "
            "names. Correct it."
        )
    return info | {"fps": fps}


def _names(feature: dict[str, Any]) -> list[str]:
    names = feature.get("names") or []
    if isinstance(names, dict):  # older sets have {"motors": [...]}, or {name: place}
        first = next(iter(names.values()))
        names = first if isinstance(first, list) else list(names)
    if not isinstance(names, list):
        return []
    return list(map(str, names[0] if names and isinstance(names[0], list) else names))
