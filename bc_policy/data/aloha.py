"""Reads the HDF5 files of ALOHA, Mobile ALOHA and ACT, which hold one episode each."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from bc_policy.control.pictures import colour_frame
from bc_policy.control.sensors import COLOUR
from bc_policy.control.setting import Gripper
from bc_policy.data import camera_messages
from bc_policy.data.arrays import read_clock
from bc_policy.data.footage import Reel
from bc_policy.data.hdf5_arrays import check_arrays, is_stored_here, opened, vectors
from bc_policy.data.messages import header, make
from bc_policy.data.motion import POSITION, follows
from bc_policy.data.options import ImportOptions, is_gripper
from bc_policy.data.table import Table
from bc_policy.errors import InputError, check_choice, listing

QPOS = "observations/qpos"

_QVEL, _ACTION, _IMAGES = "observations/qvel", "action", "observations/images"
# The files hold neither a rate nor names. These are DT and JOINT_NAMES of ALOHA's constants.py.
_RATE = 50.0
_ARM = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"]
_ARMS = {side: [f"{side}_{joint}" for joint in _ARM] for side in ("left", "right")}
_JOINTS = [*_ARMS["left"], *_ARMS["right"]]


def read_aloha(path: Path, file: h5py.File, options: ImportOptions) -> Table:
    """Read the episode in an open file. `--state left` or `right` chooses one of its two arms."""
    table = _read_arrays(path.stem, file)
    if not read_clock(table, options):
        table.time = np.arange(table.frames) / _RATE
        table.clock = f"ALOHA's rate, {_RATE:g} Hz (--rate says otherwise)"
    _assign_roles(table, options)

    cameras = list(file.get(_IMAGES, ()))
    for given in options.sensors:
        check_choice("camera", camera := given.rpartition("/")[2], cameras)
        table.cameras[re.sub(r"\W", "_", camera)] = partial(_read_camera, path, camera)
    if cameras and not options.sensors:
        table.remarks.append(
            f"its cameras are left out, unless --sensors names them: {listing(cameras)}"
        )
    return table


def implied_options(table: Table, options: ImportOptions) -> ImportOptions:
    """Return the options, with what the format itself says of the action and of a gripper."""
    decided = options.layout or options.action_kind == "other" or options.units == "other"
    if decided or not table.joints or len(table.action) != len(table.joints):
        return options
    # A gripper that holds something stays far from its target, so only the other joints can tell.
    turning = [not is_gripper(joint) for joint in table.joints]
    action, q = (table.matrix(names)[:, turning] for names in (table.action, table.state))
    if not (any(turning) and follows(POSITION, action, q)):
        return options
    gripper = options.gripper
    if gripper is None and table.joints == _ARM:
        gripper = Gripper(options.renamed(_ARM)[-1], 1.0, 0.0)
    return replace(options, action_kind=options.action_kind or "position", gripper=gripper)


def _read_arrays(name: str, file: h5py.File) -> Table:
    arrays = vectors(file, skipped=(_IMAGES, "compress_len"))
    check_arrays(arrays.values())
    if QPOS not in arrays:
        raise InputError(f"Its {QPOS} must hold numbers, with a row for each frame.")
    rows = len(arrays[QPOS])
    if _ACTION in file and len(arrays.get(_ACTION, ())) != rows:
        raise InputError(f"Its {_ACTION} must have a row of numbers for each of its {rows} frames.")
    table = Table(name, episodes=np.zeros(rows, int))
    table.add(QPOS, arrays.pop(QPOS)[:], _JOINTS)
    for key, array in arrays.items():
        if len(array) == rows:
            table.add(key, array[:], [f"{key}.{joint}" for joint in _JOINTS])
        else:
            table.remarks.append(f"{key} has no row for each frame, and is left out")
    return table


def _assign_roles(table: Table, options: ImportOptions) -> None:
    positions = table.groups[QPOS]
    arms = _ARMS if positions == _JOINTS else {}
    words = [name for word in options.state for name in arms.get(word.lower(), [word])]
    table.state = table.find(words or [QPOS])
    table.action = table.find(options.action) or table.groups.get(_ACTION, [])
    if not set(table.state) <= set(positions):
        return
    places = [positions.index(name) for name in table.state]
    if len(velocities := table.groups.get(_QVEL, [])) == len(positions):
        table.velocities = [velocities[place] for place in places]
    if table.action == table.groups.get(_ACTION) and len(table.action) == len(positions):
        table.action = [table.action[place] for place in places]

    if not arms:  # another robot's, in the same layout
        table.joints, table.anonymous = [f"joint_{place + 1}" for place in places], True
    elif table.state in arms.values():
        table.joints = list(_ARM)
    else:
        table.joints = table.state
    if table.state == _JOINTS:
        table.remarks.append(
            "its joints are ALOHA's two arms, whose grippers run from 0 (closed) to 1 (open); "
            "--state left or --state right takes one"
        )


def _read_camera(path: Path, camera: str, episode: int, rows: int) -> Reel:
    reel = Reel(COLOUR)
    with opened(path) as file:
        images = file[_IMAGES][camera]
        if not is_stored_here(images) or images.shape[:1] != (rows,):
            raise InputError(f"Its camera {camera} must have a picture for each of {rows} frames.")
        raw = images.ndim == 4 and images.shape[3] == 3 and images.dtype == np.uint8
        if (images.ndim > 2 and not raw) or images.size > 3 * camera_messages.MAX_PIXELS * rows:
            raise InputError(
                f"Its camera {camera} holds {images.dtype} of shape {images.shape}. It must hold "
                f"JPEG, or RGB bytes, of at most {camera_messages.MAX_PIXELS} pixels a frame."
            )
        for row, image in enumerate(images):
            try:
                reel.add(colour_frame(image) if raw else _decoded(image))
            except InputError as error:
                raise InputError(f"Frame {row} of its camera {camera} is no sound JPEG.") from error
    return reel


def _decoded(jpeg: np.ndarray | bytes) -> np.ndarray:
    """The recorder hands RGB to OpenCV's encoder, which expects BGR, so red and blue swap back."""
    message = make(camera_messages.COMPRESSED, header(0), "jpeg", np.frombuffer(jpeg, np.uint8))
    return camera_messages.frame_of(message)[1][..., ::-1]
