"""Reads an MCAP file from front to back, so that one with no index or no end gives what it has."""

import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream
from zstandard import ZstdError

from bc_policy.data import batches
from bc_policy.data.streams import Batch, Recording
from bc_policy.errors import InputError

MAGIC = b"\x89MCAP0\r\n"

_HEAD = struct.Struct("<BQ")  # a record's opcode and length
_CHANNEL_AT, _TIME_AT, _SENT_AT, _DATA_AT = 9, 15, 23, 31  # in a message record


def read_mcap(path: Path, recording: Recording) -> Iterator[Batch]:
    """Yield the messages. Topics, metadata and damage are noted in `recording`."""
    reader = _Reader(recording)
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError("It is not an MCAP file.")
        # The index is of no use here, and parsing it would take longer than the messages do.
        try:
            while (head := _HEAD.unpack(file.read(_HEAD.size)))[0] != Opcode.FOOTER:
                opcode, size = head
                if size > batches.MAX_CHUNK_BYTES or len(body := file.read(size)) < size:
                    raise EOFError
                yield from reader.take(opcode, body)
            recording.cut_short |= not file.read(64).endswith(MAGIC)
        except InputError:
            raise
        except (
            McapError,
            ZstdError,
            struct.error,
            EOFError,
            ValueError,
            LookupError,
            RuntimeError,
        ):
            recording.cut_short = True
    yield from reader.flush()


class _Reader:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._types: dict[int, str] = {}
        self._channels: batches.Channels = {}
        self._loose: list[tuple[int, int, bytes]] = []
        self._most_loose = batches.LOOSE_MESSAGES

    def take(self, opcode: int, body: bytes) -> Iterator[Batch]:
        if opcode == Opcode.MESSAGE:
            channel, time = struct.unpack_from("<H4xq", body)
            if self._channels[channel][1]:
                self._loose.append((channel, time, body[_DATA_AT - _HEAD.size :]))
            if len(self._loose) >= self._most_loose:
                yield from self.flush()
            return
        stream = ReadDataStream(BytesIO(body))
        if opcode == Opcode.CHUNK:
            chunk = records.Chunk.read(stream)
            if chunk.uncompressed_size > batches.MAX_CHUNK_BYTES:
                raise InputError(f"A chunk is over the limit of {batches.MAX_CHUNK_BYTES} bytes.")
            content, size = get_chunk_data_stream(chunk, validate_crc=True)
            yield from self._chunk(content.read(size))
        elif opcode == Opcode.SCHEMA:
            schema = records.Schema.read(stream)
            self._types[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            found = records.Channel.read(stream)
            message_type = self._types[found.schema_id] if found.message_encoding == "cdr" else ""
            self._channels[found.id] = self._recording.note(found.topic, message_type)
            self._most_loose = batches.loose_limit(self._channels)
        elif opcode == Opcode.METADATA:
            self._recording.metadata |= records.Metadata.read(stream).metadata

    def flush(self) -> Iterator[Batch]:
        loose, self._loose = self._loose, []
        return batches.from_loose(self._channels, loose)

    def _chunk(self, chunk: bytes) -> Iterator[Batch]:
        found: list[int] = []
        offset, end = 0, len(chunk)
        unpack, message = _HEAD.unpack_from, int(Opcode.MESSAGE)
        while offset < end:
            opcode, size = unpack(chunk, offset)
            following = offset + 9 + size
            if opcode == message:
                if not found and batches.repeats(chunk, offset, 9 + size, [slice(9)]):
                    break
                found.append(offset)
            elif opcode != Opcode.CHUNK:
                yield from self.take(opcode, chunk[offset + 9 : following])
            offset = following
        starts = np.arange(offset, end, 9 + size) if offset < end else np.array(found)
        if len(starts):
            ids = batches.numbers_at(chunk, starts + _CHANNEL_AT, "<u2")
            times = batches.numbers_at(chunk, starts + _TIME_AT, "<i8")
            sent = batches.numbers_at(chunk, starts + _SENT_AT, "<i8")
            sizes = batches.numbers_at(chunk, starts + 1, "<i8") + _HEAD.size - _DATA_AT
            yield from batches.from_chunk(
                chunk, self._channels, ids, times, starts + _DATA_AT, sizes, sent=sent
            )
