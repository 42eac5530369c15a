"""Reads an MCAP file from front to back, so that one with no index or no end gives what it has."""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from zstandard import ZstdError

from bc_policy.data import batches
from bc_policy.data.streams import Batch
from bc_policy.data.unpacking import MAX_CHUNK_BYTES
from bc_policy.errors import InputError

MAGIC = b"\x89MCAP0\r\n"

_HEAD = struct.Struct("<BQ")  # a record's opcode and length
_CHANNEL_AT, _TIME_AT, _SENT_AT, _DATA_AT = 9, 15, 23, 31  # in a message record


def read_mcap(path: Path, batcher: batches.Batcher) -> Iterator[Batch]:
    """Yield the messages. Topics, metadata and damage are noted in the batcher's recording."""
    reader, recording = _Reader(batcher), batcher.recording
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError("It is not an MCAP file.")
        # The index is of no use here, and parsing it would take longer than the messages do.
        try:
            while (head := _HEAD.unpack(file.read(_HEAD.size)))[0] != Opcode.FOOTER:
                opcode, size = head
                if size > MAX_CHUNK_BYTES or len(body := file.read(size)) < size:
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
    def __init__(self, batcher: batches.Batcher) -> None:
        self._batcher = batcher
        self._types: dict[int, tuple[str, str]] = {}  # each schema's name and definition
        self._loose: list[tuple[int, int, bytes]] = []

    def take(self, opcode: int, body: bytes) -> Iterator[Batch]:
        if opcode == Opcode.MESSAGE:
            channel, time = struct.unpack_from("<H4xq", body)
            if self._batcher.channels[channel][1]:
                self._loose.append((channel, time, body[_DATA_AT - _HEAD.size :]))
            if len(self._loose) >= self._batcher.most_loose:
                yield from self.flush()
            return
        stream = ReadDataStream(BytesIO(body))
        if opcode == Opcode.CHUNK:
            chunk = records.Chunk.read(stream)
            content = chunk.data
            if chunk.compression:
                content = self._batcher.unpacker.chunk(chunk.compression, content)
            if chunk.uncompressed_crc and chunk.uncompressed_crc != zlib.crc32(content):
                raise ValueError("a chunk fails its checksum")
            if len(content) != chunk.uncompressed_size:
                raise ValueError("a chunk is not of its stated size")
            yield from self._chunk(content)
        elif opcode == Opcode.SCHEMA:
            schema = records.Schema.read(stream)
            self._types[schema.id] = schema.name, schema.data.decode(errors="replace")
        elif opcode == Opcode.CHANNEL:
            found = records.Channel.read(stream)
            known = self._types[found.schema_id] if found.message_encoding == "cdr" else ("", "")
            self._batcher.note(found.id, found.topic, *known)
        elif opcode == Opcode.METADATA:
            self._batcher.recording.metadata |= records.Metadata.read(stream).metadata
        elif not opcode:
            raise ValueError("no record has the opcode 0")

    def flush(self) -> Iterator[Batch]:
        loose, self._loose = self._loose, []
        return self._batcher.from_loose(loose)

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
            yield from self._batcher.from_chunk(
                chunk, ids, times, starts + _DATA_AT, sizes, sent=sent
            )
