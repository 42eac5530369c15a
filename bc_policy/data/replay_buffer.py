"""Reads the zarr replay buffers of Diffusion Policy and UMI: data/* and meta/episode_ends."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np

from bc_policy.control.pictures import colour_frame
from bc_policy.control.sensors import COLOUR
from bc_policy.data.arrays import CLOCKS, assign_joints, check_shapes, read_clock
from bc_policy.data.footage import Reel
from bc_policy.data.npz import checked_ends
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table
from bc_policy.data.zarr_store import EPISODE_ENDS, ZarrStore, opened
from bc_policy.errors import InputError, check_choice, listing

_MAX_KEYPOINT_NUMBERS = 256  # in a frame's matrix; larger ones are pictures or clouds
_UMI_POSE = re.compile(r"robot\d+_(eef_pos|eef_rot_axis_angle|gripper_width)")
# What a policy cannot measure as it runs: commands, labels, and UMI's poses of a whole episode.
_NOT_STATE = re.compile(
    r"action|reward|done|success|terminal|stage|step_idx|episode|timestamp|demo_(start|end)_pose"
)


def read_replay_buffer(path: Path, options: ImportOptions) -> Table:
    """Read a .zarr folder or its zip archive. An array that is not needed cannot stop that."""
    options_state, options_action = (
        [word.removeprefix("data/") for word in words] for words in (options.state, options.action)
    )
    with opened(path) as store:
        shapes = {key: store.shape(f"data/{key}") for key in store.arrays_in("data")}
        vectors = [key for key, shape in shapes.items() if _is_vector(shape)]
        state = options_state or _default_state(vectors)
        action = options_action or [key for key in ("action", "actions") if key in shapes][:1]
        check_shapes((key, shapes[key]) for key in vectors)
        table = _read_arrays(store, vectors, needed={*state, *action, *CLOCKS, options.time})
    read_clock(table, options)
    table.state, table.action = table.find(state), table.find(action)
    if table.action and not table.matrix(table.action).any():  # as zarr fills in absent chunks
        raise InputError(
            f"Its {listing(action)} is all zeros. If its chunks are missing, copy it again."
        )
    if not action and state and all(map(_UMI_POSE.fullmatch, state)):
        _add_next_pose(table)
    assign_joints(table, state, options)

    others = [key for key in shapes if key not in vectors]
    for key in options.sensors:
        check_choice("camera", key, others)
        table.cameras[re.sub(r"\W", "_", key)] = partial(_read_camera, path, key, table)
    if others := [key for key in others if key not in options.sensors]:
        table.remarks.append(f"its pictures or clouds are left out: {listing(others)}")
    return table


def _is_vector(shape: tuple[int, ...]) -> bool:
    small = len(shape) == 3 and math.prod(shape[1:]) <= _MAX_KEYPOINT_NUMBERS
    return len(shape) in (1, 2) or small


def _default_state(keys: list[str]) -> list[str]:
    for whole in ("state", "obs"):
        if whole in keys:
            return [whole]
    return [key for key in keys if key not in CLOCKS and not _NOT_STATE.search(key)]


def _read_arrays(store: ZarrStore, keys: list[str], needed: set[str]) -> Table:
    if not keys:
        raise InputError("It holds no demonstration: its group data has no array of vectors.")
    table = Table(store.path.resolve().name.partition(".zarr")[0])
    rows = store.shape(f"data/{min(keys, key=lambda key: key not in needed)}")[0]
    if not rows:
        raise InputError("It holds no demonstration: its arrays have no rows.")
    for key in keys:
        try:
            if (own := store.shape(f"data/{key}")[0]) != rows:
                raise InputError(f"Its data/{key} has {own} rows, where others have {rows}.")
            table.add(key, store.read(f"data/{key}", table.remarks))
        except InputError:
            if key in needed:
                raise
            table.remarks.append(f"{key} cannot be read as a row of numbers a frame")
    check_shapes([(EPISODE_ENDS, store.shape(EPISODE_ENDS))])
    ends = checked_ends(store.read(EPISODE_ENDS, table.remarks), rows, "It")
    table.episodes = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    return table


def _add_next_pose(table: Table) -> None:
    """UMI records no action: its policies predict the gripper's own poses to come."""
    assert table.episodes is not None
    goes_on = np.append(np.diff(table.episodes) == 0, False)
    following = table.matrix(table.state)[np.arange(table.frames) + goes_on]
    table.action = [f"next.{name}" for name in table.state]
    table.add("the next frame's pose and width", following, table.action)


def _read_camera(path: Path, key: str, table: Table, episode: int, rows: int) -> Reel:
    reel, first = Reel(COLOUR), int(np.argmax(table.episodes == episode))
    with opened(path) as store:
        images = store.array(f"data/{key}", table.remarks)
        if (images.shape[0], images.shape[3:], images.dtype) != (table.frames, (3,), np.uint8):
            raise InputError(
                f"Its camera {key} holds {images.dtype} of shape {images.shape}. It must hold RGB "
                f"bytes for each of {table.frames} frames."
            )
        for start in range(first, first + rows, step := images.chunks[0]):
            for image in images[start : min(start + step, first + rows)]:
                reel.add(colour_frame(image))
    return reel
