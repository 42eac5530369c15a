"""Reads a ROS 1 bag from front to back.

`rosbags` holds an object for every message of a bag in memory, and refuses a bag with no index.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bc_policy.data import batches
from bc_policy.data.streams import Batch
from bc_policy.data.unpacking import MAX_CHUNK_BYTES
from bc_policy.errors import InputError

MAGIC = b"#ROSBAG V2.0\n"

_LENGTH = struct.Struct("<I")
_BAG_HEADER, _CHUNK, _CONNECTION = b"\x03", b"\x05", b"\x07"
_MESSAGE_HEADER_BYTES = 38  # its fields are op, conn and time; a connection's are of other sizes


def read_ros1(path: Path, batcher: batches.Batcher) -> Iterator[Batch]:
    """Yield the messages. Topics and damage are noted in the batcher's recording."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError("It is not a ROS 1 bag of version 2.0.")
        try:
            index_at = 0
            while not index_at or file.tell() < index_at:
                header, data = _fields(_part(file)), _part(file)
                if header[b"op"] == _BAG_HEADER:
                    index_at = int.from_bytes(header[b"index_pos"], "little")
                elif header[b"op"] == _CHUNK:
                    if header[b"compression"] != b"none":
                        data = batcher.unpacker.chunk(header[b"compression"].decode(), data)
                    yield from _chunk(data, batcher)
        except InputError:
            raise
        except (struct.error, EOFError, OSError, ValueError, LookupError, RuntimeError):
            batcher.recording.cut_short = True


def _part(file: BinaryIO) -> bytes:
    (size,) = _LENGTH.unpack(file.read(4))
    if size > MAX_CHUNK_BYTES or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, offset = {}, 0
    while offset < len(header):
        end = offset + 4 + _LENGTH.unpack_from(header, offset)[0]
        name, _, value = header[offset + 4 : end].partition(b"=")
        fields[name], offset = value, end
    return fields


def _chunk(chunk: bytes, batcher: batches.Batcher) -> Iterator[Batch]:
    found: list[int] = []
    offset, end, length = 0, len(chunk), _LENGTH.unpack_from
    while offset < end:
        (size,) = length(chunk, offset)
        data_at = offset + size + 8
        following = data_at + length(chunk, data_at - 4)[0]
        if size == _MESSAGE_HEADER_BYTES and b"topic=" not in chunk[offset:data_at]:
            lengths = slice(4), slice(size + 4, size + 8)
            if not found and batches.repeats(chunk, offset, following - offset, lengths):
                break
            found.append(offset)
        elif (header := _fields(chunk[offset + 4 : data_at - 4]))[b"op"] == _CONNECTION:
            fields = _fields(chunk[data_at:following])
            batcher.note(
                _LENGTH.unpack(header[b"conn"])[0],
                header[b"topic"].decode(),
                fields[b"type"].decode().replace("/", "/msg/"),
                fields.get(b"message_definition", b"").decode(errors="replace"),
            )
        offset = following
    starts = np.arange(offset, end, following - offset) if offset < end else np.array(found)
    if len(starts):
        # One writer made the whole chunk, so every message has its fields in the same order.
        id_at, time_at = (
            chunk.index(key, starts[0]) + 5 - starts[0] for key in (b"conn=", b"time=")
        )
        data_starts = starts + _MESSAGE_HEADER_BYTES + 8
        ids, seconds, nanoseconds, sizes = (
            batches.numbers_at(chunk, places, "<u4")
            for places in (starts + id_at, starts + time_at, starts + time_at + 4, data_starts - 4)
        )
        times = seconds * 10**9 + nanoseconds
        yield from batcher.from_chunk(chunk, ids, times, data_starts, sizes, ros1=True)
