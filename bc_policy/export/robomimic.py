"""Writes a robomimic HDF5 file, whose one observation is the whole state."""

import json
from pathlib import Path

import h5py
import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.data.table import EXPORT_KEY

_GYM = 2  # robomimic's number for an environment that is not robosuite's


def write_robomimic(data: Matrices, path: Path, description: str) -> list[str]:
    settings = {"control_freq": data.rate} if data.rate else {}
    with h5py.File(path, "w") as file:
        demos = file.create_group("data")
        demos.attrs["total"] = data.frames
        demos.attrs["env_args"] = json.dumps(
            {"env_name": "bc_policy", "type": _GYM, "env_kwargs": settings}
        )
        demos.attrs[EXPORT_KEY] = description
        for number, part in enumerate(map(data.part, data.episodes)):
            demo = demos.create_group(f"demo_{number}")
            demo.attrs["num_samples"] = part.frames
            demo["actions"] = part.actions
            demo["obs/state"] = part.states
            demo["next_obs/state"] = np.vstack((part.states[1:], part.states[-1:]))
            demo["states"] = np.empty((part.frames, 0))
            demo["rewards"] = np.zeros(part.frames)
            demo["dones"] = (np.arange(part.frames) == part.frames - 1).astype(np.int64)
            if part.time is not None:
                demo["time"] = part.time
    lines = ["Its one low-dimensional observation is called state."]
    if (widest := np.abs(data.actions).max()) > 1:
        lines.append(
            f"Actions reach {widest:.3g}, and robomimic's policies output -1 to 1. "
            "Turn on its action normalisation to train on them."
        )
    return lines
