"""The policy file: an .npz archive of weights and one JSON header. See docs/formats.md."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bc_policy.control.features import FEATURES
from bc_policy.control.policy import Policy
from bc_policy.control.setting import Setting
from bc_policy.errors import InputError, listing
from bc_policy.files import PathLike, array_names, read_arrays, staged

FORMAT = "bc_policy.policy"
VERSION = 1
MAX_POLICY_BYTES = 512 * 2**20


def save_policy(policy: Policy, path: PathLike) -> None:
    """Write a policy to exactly `path`, whole or not at all."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": policy.model,
        "layers": len(policy.layers),
        "features": {"kind": policy.features.kind, **asdict(policy.features)},
        "setting": policy.setting and asdict(policy.setting),
        "training": policy.training,
    }
    arrays: dict = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for index, (weights, bias) in enumerate(policy.layers):
        arrays |= {f"W{index}": weights, f"b{index}": bias}
    with staged(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def is_policy(path: Path) -> bool:
    return "header" in array_names(path)


def load_policy(path: PathLike) -> Policy:
    """Read a policy file. Nothing in it is run as code."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder, not a policy file. `bc_policy train` makes one.")
    arrays = read_arrays(file, "a policy file", MAX_POLICY_BYTES)
    if "header" not in arrays:
        raise InputError(
            f"{file} is not a policy file: it holds {listing(arrays)}. `bc_policy train` makes one."
        )
    try:
        return _parse(arrays)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{file} is a damaged policy file ({error!r}).") from error


def _parse(arrays: dict[str, np.ndarray]) -> Policy:
    header = json.loads(arrays["header"].tobytes())
    if (header["format"], header["version"]) != (FORMAT, VERSION):
        raise InputError(
            f"its format is {header['format']} {header['version']}, and this release reads "
            f"{FORMAT} {VERSION}. Upgrade bc_policy."
        )
    policy = Policy(
        model=header["model"],
        layers=[
            (arrays[f"W{index}"].astype(float), arrays[f"b{index}"].astype(float))
            for index in range(header["layers"])
        ],
        features=FEATURES[header["features"].pop("kind")](**header["features"]),
        setting=header["setting"] and Setting(**header["setting"]),
        training=dict(header["training"]),
    )
    if not all(np.isfinite(array).all() for layer in policy.layers for array in layer):
        raise InputError("its weights are not all finite.")
    # One inference shows that the features, the layers and the joints all fit together.
    action = policy(np.zeros(len(policy.inputs)))
    if action.shape != (len(policy.outputs),):
        raise ValueError(f"{action.shape} actions for {len(policy.outputs)} outputs")
    return policy
