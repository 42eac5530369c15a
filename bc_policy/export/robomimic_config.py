"""The training config that goes beside a robomimic export.

robomimic's defaults make an environment for rollouts from any dataset, and read robosuite's
observations. Nothing in the HDF5 file can turn that off; only a config can.
"""

import json
from pathlib import Path

from bc_policy.files import file_start

OBSERVATION = "state"


def config_path(dataset: Path) -> Path:
    """Where the config of the export at `dataset` goes."""
    return dataset.parent / f"{dataset.name}.config.json"


def config_text(dataset: Path) -> str:
    """The JSON that trains robomimic's BC on the export at this absolute path."""
    config = {
        "algo_name": "bc",
        "experiment": {"name": "bc_policy", "rollout": {"enabled": False}, "render_video": False},
        "train": {
            "data": [{"path": str(dataset)}],
            "action_config": {"actions": {"normalization": "min_max"}},  # its policies give ±1
            "hdf5_normalize_obs": True,
        },
        "observation": {"modalities": {"obs": {"low_dim": [OBSERVATION]}}},
    }
    return json.dumps(config, indent=4) + "\n"


def is_unedited_config(path: Path) -> bool:
    """Whether `path` is a config exactly as an export wrote it."""
    content = file_start(path)
    try:
        dataset = Path(json.loads(content)["train"]["data"][0]["path"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    return content == config_text(dataset).encode()
