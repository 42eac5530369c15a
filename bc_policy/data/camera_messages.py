"""Cameras' messages as frames, and frames as messages. They go through `rosbags`."""

from io import BytesIO
from typing import Any

import numpy as np

from bc_policy.control import pictures
from bc_policy.control.sensors import CLOUD, COLOUR, DEPTH
from bc_policy.data.messages import encode, header, make
from bc_policy.errors import InputError, check_choice

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_TYPES = (IMAGE, COMPRESSED, POINT_CLOUD)
MAX_PIXELS = 2**25

# The channels of a pixel, and the places of red, green and blue among them.
_COLOURS = {
    "rgb8": (3, [0, 1, 2]),
    "rgba8": (4, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "bgra8": (4, [2, 1, 0]),
    "8UC3": (3, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
    "8UC1": (1, [0, 0, 0]),
}
_DEPTHS = {"16UC1": ("u2", pictures.MM), "mono16": ("u2", pictures.MM), "32FC1": ("f4", 1.0)}
_FLOAT32, _FLOAT64 = 7, 8  # a PointField's datatypes


def frame_of(message: Any) -> tuple[str, np.ndarray]:
    """The kind of camera, and the frame. A cloud is still in the message's own axes."""
    try:
        if message.__msgtype__ == POINT_CLOUD:
            return CLOUD, pictures.cloud_frame(_points(message))
        if message.__msgtype__ == COMPRESSED:
            return COLOUR, pictures.colour_frame(_unpacked(message))
        check_choice("image encoding", message.encoding, _COLOURS | _DEPTHS)
        if message.encoding in _DEPTHS:
            number, unit = _DEPTHS[message.encoding]
            return DEPTH, pictures.depth_frame(_pixels(message, number, 1)[..., 0], unit)
        channels, rgb = _COLOURS[message.encoding]
        return COLOUR, pictures.colour_frame(_pixels(message, "u1", channels)[..., rgb])
    except InputError:
        raise
    except (ValueError, TypeError, IndexError, OSError) as error:
        raise InputError(f"A {message.__msgtype__} message is damaged ({error}).") from error


def placed_cloud(frame: np.ndarray, turn: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return (frame @ turn.T + origin).astype(frame.dtype)


def _number(message: Any, code: str) -> np.dtype:
    return np.dtype("<>"[bool(message.is_bigendian)] + code)


def _pixels(message: Any, code: str, channels: int) -> np.ndarray:
    number, shape = _number(message, code), (message.height, message.width, channels)
    _check_size(message.height * message.width)
    strides = message.step, channels * number.itemsize, number.itemsize
    return np.ndarray(shape, number, message.data, 0, strides)


def _check_size(pixels: int, least: int = 1) -> None:
    if not least <= pixels <= MAX_PIXELS:
        raise InputError(f"A frame has {pixels} pixels, and must have {least} to {MAX_PIXELS}.")


def _unpacked(message: Any) -> np.ndarray:
    from PIL import Image

    if "compressedDepth" in message.format or message.format.startswith(tuple(_DEPTHS)):
        raise InputError("Compressed depth images are not read. Use the camera's raw topic.")
    try:
        picture = Image.open(BytesIO(message.data), formats=("JPEG", "PNG"))
    except Image.DecompressionBombError as error:
        raise InputError(str(error)) from error
    _check_size(picture.width * picture.height)
    return np.asarray(picture.convert("RGB"))


def _points(message: Any) -> np.ndarray:
    fields = {f.name: f for f in message.fields if f.datatype in (_FLOAT32, _FLOAT64)}
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    _check_size(count := message.height * message.width, least=0)
    if not count:
        return np.empty((0, 3))
    if not {*"xyz"} <= set(fields):
        raise InputError("A point cloud must have the floating-point fields x, y and z.")
    codes = [_number(message, "f4" if fields[a].datatype == _FLOAT32 else "f8") for a in "xyz"]
    columns = [
        np.ndarray(shape, code, message.data, fields[axis].offset, strides).ravel()
        for axis, code in zip("xyz", codes)
    ]
    return np.column_stack(columns)


def frame_message(kind: str, frame: np.ndarray, time_ns: int) -> tuple[str, bytes]:
    """The type and the bytes of a message of which `frame_of` gives this frame again."""
    if kind == CLOUD:
        frame = frame[np.isfinite(frame[:, 0])]
    head, data = header(time_ns), np.frombuffer(frame.tobytes(), np.uint8)
    if kind == CLOUD:
        fields = [
            make("sensor_msgs/msg/PointField", a, 4 * i, _FLOAT32, 1) for i, a in enumerate("xyz")
        ]
        cloud = make(POINT_CLOUD, head, 1, len(frame), fields, False, 12, len(data), data, True)
        return POINT_CLOUD, encode(cloud)
    encoding = "rgb8" if kind == COLOUR else "16UC1"
    return IMAGE, encode(make(IMAGE, head, *frame.shape[:2], encoding, 0, frame[0].nbytes, data))
