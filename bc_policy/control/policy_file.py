"""The policy file: an .npz archive of weights and one JSON header. See docs/formats.md."""

import json
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bc_policy.control.encoder import Encoder
from bc_policy.control.familiar import Familiar
from bc_policy.control.features import Features, PathFeatures, TipFeatures
from bc_policy.control.migrations import header_from_version_1
from bc_policy.control.network import ACTIVATIONS, Network
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import cameras_of, parse_sensors
from bc_policy.control.servo import Servo
from bc_policy.control.setting import Setting
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.files import PathLike, array_names, read_arrays, staged

FORMAT = "bc_policy.policy"
VERSION = 2
MAX_POLICY_BYTES = 512 * 2**20
_MEMORY = ("_given", "_own")
_KEYS = ("model", "layers", "activation", "modes", "features", "setting", "training", "familiar")

_Record = TypeVar("_Record")


def save_policy(policy: Policy, path: PathLike) -> None:
    """Write a policy to exactly `path`, whole or not at all."""
    policy, network = policy.with_familiar(), policy.network
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": policy.model,
        "layers": len(network.layers),
        "activation": network.activation,
        "modes": network.modes,
        "features": {"kind": policy.features.kind, **asdict(policy.features)},
        "setting": policy.setting and asdict(policy.setting),
        "training": policy.training,
        "familiar": policy.familiar and asdict(policy.familiar),
    }
    arrays: dict = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for name, (weights, bias) in [*enumerate(network.layers), *zip(_MEMORY, network.memory)]:
        arrays |= {f"W{name}": weights, f"b{name}": bias}
    if policy.encoder:
        arrays["encoder"] = np.frombuffer(policy.encoder.graph, np.uint8)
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
    if header["format"] != FORMAT or header["version"] not in range(1, VERSION + 1):
        raise InputError(
            f"its format is {header['format']} {header['version']}, and this release reads "
            f"{FORMAT} up to {VERSION}. Upgrade bc_policy."
        )
    if header["version"] == 1:
        header = header_from_version_1(header, "encoder" in arrays)
    _require(_KEYS, header, "header")
    policy = Policy(
        model=header["model"],
        network=_network(header, arrays),
        features=_features(**header["features"]),
        setting=header["setting"] and _setting(header["setting"]),
        training=dict(header["training"]),
        familiar=_record(Familiar, header["familiar"], "familiar") if header["familiar"] else None,
        encoder=Encoder(arrays["encoder"].tobytes()) if "encoder" in arrays else None,
    )
    if bool(policy.encoder) != bool(policy.setting and cameras_of(policy.setting.sensors)):
        raise ValueError("cameras and an encoder must come together")
    if policy.setting and not policy.familiar:
        if header["version"] > 1:
            raise InputError("it is damaged: it lacks familiar. Train it again.")
        policy = policy.with_familiar()
    # One inference shows that the features, the layers and the joints all fit together.
    ranges = policy.training.get("details", {}).get("input_ranges")
    state = np.mean(ranges, axis=1) if policy.features.custom else np.zeros(len(policy.inputs))
    action = policy(state)
    if policy.familiar:
        policy.novelty(state)
    if action.shape != (len(policy.outputs),):
        raise ValueError(f"{action.shape} actions for {len(policy.outputs)} outputs")
    policy.reset()
    return policy


def _require(names: Iterable[str], given: dict[str, Any], part: str) -> None:
    if lacking := [name for name in names if name not in given]:
        raise InputError(f"it is damaged: its {part} lacks {listing(lacking)}. Train it again.")


def _record(kind: type[_Record], given: dict[str, Any], part: str) -> _Record:
    """A default in place of a lost field could turn off a guard, or change the motion."""
    _require((field.name for field in fields(kind)), given, part)  # type: ignore[arg-type]
    return kind(**given)


def _features(kind: str, **given: Any) -> Features:
    kinds: list[type[Features]] = [Features, TipFeatures, PathFeatures]
    if kind in ("guided", "scene"):  # these need Pinocchio, which other policies may do without
        from bc_policy.control.guided_features import GuidedFeatures
        from bc_policy.control.scene_features import SceneFeatures

        kinds += [GuidedFeatures, SceneFeatures]
    return _record({known.kind: known for known in kinds}[kind], given, "features")


def _setting(given: dict[str, Any]) -> Setting:
    setting = _record(Setting, given, "setting")
    setting.sensors = parse_sensors(given["sensors"])
    rows = {"home": [setting.home], "end": [setting.end], "visited": setting.visited}
    if given["servo"] is not None:
        setting.servo = servo = _record(Servo, given["servo"], "servo")
        rows["servo"] = [servo.lead, servo.deadband, servo.droop]
    for name, table in rows.items():
        if {*map(len, table)} != {len(setting.joints)} or not np.isfinite(table).all():
            raise InputError(f"it is damaged: {name} lacks a number for a joint. Train it again.")
    return setting


def _network(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
    layers, memory = (
        [(arrays[f"W{name}"].astype(float), arrays[f"b{name}"].astype(float)) for name in names]
        for names in (range(header["layers"]), _MEMORY * (f"W{_MEMORY[0]}" in arrays))
    )
    if not all(np.isfinite(array).all() for layer in layers + memory for array in layer):
        raise InputError("its weights are not all finite.")
    check_choice("activation", activation := header["activation"], ACTIVATIONS)
    return Network(layers, activation, max(int(header["modes"]), 1), memory)
