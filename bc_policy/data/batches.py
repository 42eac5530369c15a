"""Sorts a bag's serialised messages into batches of one topic and one length."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bc_policy.data.camera_messages import CAMERA_TYPES
from bc_policy.data.streams import Batch, Recording
from bc_policy.data.unpacking import Unpacker

LOOSE_MESSAGES = 4096  # that are gathered before they are decoded
LOOSE_FRAMES = 64  # or where a camera is read

_ZSTD = b"\x28\xb5\x2f\xfd"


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


class Batcher:
    """Makes the batches of one file. `channels` has each id's topic, and type if it is read."""

    def __init__(self, recording: Recording, unpacker: Unpacker) -> None:
        self.recording, self.unpacker = recording, unpacker
        self.channels: dict[int, tuple[str, str]] = {}
        self.most_loose = LOOSE_MESSAGES

    def note(self, channel: int, topic: str, message_type: str, definition: str = "") -> None:
        """Take note of a channel. `definition` is its type's .msg text, if the file has that."""
        self.channels[channel] = self.recording.note(topic, message_type, definition)
        if self.channels[channel][1] in CAMERA_TYPES:
            self.most_loose = LOOSE_FRAMES

    def from_chunk(
        self,
        chunk: bytes,
        ids: np.ndarray,
        times: np.ndarray,
        starts: np.ndarray,
        sizes: np.ndarray,
        ros1: bool = False,
        sent: np.ndarray | None = None,
    ) -> Iterator[Batch]:
        """Yield the messages that lie in `chunk`, with their times of sending if it has any."""
        earlier, kinds = self.recording.messages_read, ids << 32 | sizes
        self.recording.messages_read += len(ids)
        for first in np.sort(np.unique(kinds, return_index=True)[1]):
            topic, message_type = self.channels[int(ids[first])]
            if message_type:
                chosen = np.flatnonzero(kinds == kinds[first])
                rows = bytes_at(chunk, starts[chosen], int(sizes[first]))
                published = None if sent is None else sent[chosen]
                batch = Batch(
                    topic, message_type, times[chosen], earlier + chosen, rows, ros1, published
                )
                if not ros1 and rows[0, :4].tobytes() == _ZSTD:
                    yield from self._unpacked(batch)
                else:
                    yield batch

    def from_loose(self, loose: Sequence[tuple[int, int, bytes]]) -> Iterator[Batch]:
        """Yield the messages that each come as a channel id, a time and bytes."""
        if loose:
            ids, times, data = zip(*loose)
            sizes = np.fromiter(map(len, data), np.int64, len(data))
            numbers = np.array(ids, np.int64), np.array(times, np.int64)
            yield from self.from_chunk(b"".join(data), *numbers, np.cumsum(sizes) - sizes, sizes)

    def _unpacked(self, batch: Batch) -> Iterator[Batch]:
        """Undo rosbag2's compression by message."""
        data = [self.unpacker.chunk("zstd", row.tobytes()) for row in batch.rows]
        sizes = np.array([len(message) for message in data])
        for size in np.unique(sizes):
            alike = [message for message in data if len(message) == size]
            rows = np.frombuffer(b"".join(alike), np.uint8).reshape(len(alike), size)
            yield batch.part(sizes == size)._replace(rows=rows)
