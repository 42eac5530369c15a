"""Writes a robomimic HDF5 file, whose one observation is the whole state."""

import io
import json
import shlex
from pathlib import Path

import h5py
import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.data.table import EXPORT_KEY
from bc_policy.export.robomimic_config import OBSERVATION, config_path, config_text
from bc_policy.files import staged

_GYM = 2  # robomimic's number for an environment that is not robosuite's


def write_robomimic(data: Matrices, path: Path, description: str) -> list[str]:
    """Write the HDF5 file at `path` and its config beside it, both or neither."""
    config = config_path(path)
    with staged(config) as config_draft:
        config_draft.write_text(config_text(path.resolve()), encoding="utf-8")
        with staged(path) as draft:
            draft.write_bytes(_hdf5(data, description).getbuffer())
    return [
        f"Its one observation is called {OBSERVATION}, and it has no simulator for rollouts.",
        f"{config} tells robomimic so, and scales the actions to ±1. To train:",
        f"  python -m robomimic.scripts.train --config {shlex.quote(str(config))}",
    ]


def _hdf5(data: Matrices, description: str) -> io.BytesIO:
    """The file, built in memory: the HDF5 library crashes if it cannot finish a write."""
    content = io.BytesIO()
    settings = {"control_freq": data.rate} if data.rate else {}
    with h5py.File(content, "w") as file:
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
            demo[f"obs/{OBSERVATION}"] = part.states
            demo[f"next_obs/{OBSERVATION}"] = np.vstack((part.states[1:], part.states[-1:]))
            demo["states"] = np.empty((part.frames, 0))
            demo["rewards"] = np.zeros(part.frames)
            demo["dones"] = (np.arange(part.frames) == part.frames - 1).astype(np.int64)
            if part.time is not None:
                demo["time"] = part.time
    return content
