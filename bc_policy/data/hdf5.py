"""Reads robomimic's HDF5 files, and robosuite's raw ones."""

import json
from pathlib import Path

import h5py
import numpy as np

from bc_policy.data.bag import natural_order
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import EXPORT_KEY, Table, check_size
from bc_policy.errors import InputError, listing

_RAW_ACTIONS = ("joint_velocities", "gripper_actuations")  # what robosuite 0.1 plays back
_CLOCKS = ("time", "timestamp", "timestamps")


def read_hdf5(path: Path, options: ImportOptions) -> Table:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if not isinstance(file.get("data"), h5py.Group):
                raise InputError(
                    "It is not a robomimic or robosuite file, which has the group data. "
                    f"It holds: {listing(file)}."
                )
            table = _read_demos(path.stem, file["data"])
            attributes = file["data"].attrs
            table.export = json.loads(attributes.get(EXPORT_KEY, "null"))
            settings = json.loads(attributes.get("env_args", "{}")).get("env_kwargs", {})
            rate = float(settings.get("control_freq") or 0)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"It is not an HDF5 file, or is damaged or cut short ({cause})."
        ) from error
    _assign_roles(table, rate, options)
    return table


def _read_demos(name: str, data: h5py.Group) -> Table:
    names = sorted(data, key=lambda key: natural_order(Path(key)))
    demos = [_vectors(data[key]) for key in names if isinstance(data.get(key), h5py.Group)]
    if not demos or not demos[0]:
        raise InputError("It holds no demonstration: its group data has no episodes with frames.")
    check_size(sum(array.size for demo in demos for array in demo.values()))
    # Some writers keep the state after the last action too, and some arrays are not by frame.
    lengths = [len(d["actions"]) if "actions" in d else max(map(len, d.values())) for d in demos]
    table = Table(name, episodes=np.repeat(np.arange(len(demos)), lengths))
    for key in demos[0]:
        if all(key in d and 0 <= len(d[key]) - rows <= 1 for d, rows in zip(demos, lengths)):
            table.add(key, np.concatenate([d[key][:rows] for d, rows in zip(demos, lengths)]))
        elif key in ("actions", "states") or key.startswith("obs/"):
            raise InputError(f"In some episodes, {key} is missing or has too few or too many rows.")
    return table


def _vectors(demo: h5py.Group) -> dict[str, h5py.Dataset]:
    """The arrays that hold a number or a vector a frame, which images do not."""
    found = {}

    def visit(key: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim in (1, 2) and item.dtype.kind in "fiub":
            stored_here = not (item.external or item.is_virtual)
            if item.size and stored_here and not key.startswith("next_obs/"):
                found[key] = item

    demo.visititems(visit)
    return found


def _assign_roles(table: Table, rate: float, options: ImportOptions) -> None:
    groups = table.groups
    if clock := options.time or next((key for key in _CLOCKS if key in groups), ""):
        table.time, table.clock = table.matrix(table.find([clock]))[:, 0], f"{clock}, in s"
    elif rate > 0:
        table.time, table.clock = np.arange(table.frames) / rate, f"its control_freq, {rate:g} Hz"

    # An observation of the action itself would be all that a policy learned.
    state = [key for key in groups if key.startswith("obs/") and "action" not in key]
    if not state and "states" in groups:  # MuJoCo's flat state, which starts with the time
        state, first = groups["states"], table.columns[groups["states"][0]]
        assert table.episodes is not None
        steps = np.diff(first)[np.diff(table.episodes) == 0]
        if not clock and (steps >= 0).all() and (steps > 0).sum() > len(steps) / 2:
            table.time, table.clock, state = first, "states[0], in s", state[1:]
    action = ["actions"] if "actions" in groups else [key for key in _RAW_ACTIONS if key in groups]
    state = list(options.state or state)
    table.state, table.action = table.find(state), table.find(options.action or action)

    # A state of joint positions, and perhaps their velocities, is an arm's.
    positions = next((key for key in state if key.endswith("joint_pos") and key in groups), "")
    velocities = positions.removesuffix("pos") + "vel"
    if options.joints or (positions and set(state) <= {positions, velocities}):
        table.state = groups[positions] if positions else table.state
        table.joints = [f"joint_{number + 1}" for number in range(len(table.state))]
        table.velocities, table.anonymous = groups.get(velocities, []), True
