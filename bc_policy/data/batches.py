"""Sorts a bag's serialised messages into batches of one topic and one length."""

from collections.abc import Iterator, Sequence

import numpy as np
import zstandard
from numpy.lib.stride_tricks import sliding_window_view

from bc_policy.data.camera_messages import CAMERA_TYPES
from bc_policy.data.streams import Batch

MAX_CHUNK_BYTES = 2**30
LOOSE_MESSAGES = 4096  # that are gathered before they are decoded
LOOSE_FRAMES = 64  # or where a camera is read

Channels = dict[int, tuple[str, str]]  # each id's topic, and message type if it is read

_ZSTD = b"\x28\xb5\x2f\xfd"


def loose_limit(channels: Channels) -> int:
    filmed = any(message_type in CAMERA_TYPES for _, message_type in channels.values())
    return LOOSE_FRAMES if filmed else LOOSE_MESSAGES


def bytes_at(chunk: bytes, starts: np.ndarray, size: int) -> np.ndarray:
    """A row of `size` bytes from each start."""
    return sliding_window_view(np.frombuffer(chunk, np.uint8), size)[starts]


def numbers_at(chunk: bytes, starts: np.ndarray, dtype: str) -> np.ndarray:
    return bytes_at(chunk, starts, np.dtype(dtype).itemsize).view(dtype)[:, 0].astype(np.int64)


def repeats(chunk: bytes, start: int, stride: int, fields: Sequence[slice]) -> bool:
    """Whether the rest of a chunk is records of one length, in which these bytes never differ.

    It is so where one topic was recorded alone, and then the records need not be walked.
    """
    if (len(chunk) - start) % stride:
        return False
    rows = np.frombuffer(chunk, np.uint8, offset=start).reshape(-1, stride)
    return all((rows[:, field] == rows[0, field]).all() for field in fields)


def from_chunk(
    chunk: bytes,
    channels: Channels,
    ids: np.ndarray,
    times: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    ros1: bool = False,
    sent: np.ndarray | None = None,
) -> Iterator[Batch]:
    """The batches of messages that lie in `chunk`, with their times of sending if it has any."""
    kinds = ids << 32 | sizes
    for first in np.sort(np.unique(kinds, return_index=True)[1]):
        topic, message_type = channels[int(ids[first])]
        if message_type:
            chosen = kinds == kinds[first]
            rows = bytes_at(chunk, starts[chosen], int(sizes[first]))
            if not ros1 and rows[0, :4].tobytes() == _ZSTD:  # rosbag2's compression by message
                unpack = zstandard.ZstdDecompressor().decompress
                unpacked = [unpack(row.tobytes(), MAX_CHUNK_BYTES) for row in rows]
                yield from from_loose(channels, list(zip(ids[chosen], times[chosen], unpacked)))
            else:
                published = None if sent is None else sent[chosen]
                yield Batch(topic, message_type, times[chosen], rows, ros1, published)


def from_loose(channels: Channels, loose: Sequence[tuple[int, int, bytes]]) -> Iterator[Batch]:
    """The batches of messages that each come as a channel id, a time and bytes."""
    if loose:
        ids, times, data = zip(*loose)
        sizes = np.fromiter(map(len, data), np.int64, len(data))
        arrays = np.array(ids, np.int64), np.array(times, np.int64), np.cumsum(sizes) - sizes, sizes
        yield from from_chunk(b"".join(data), channels, *arrays)
