"""Decompresses the parts of one file, and refuses a file that unpacks to too much."""

import bz2
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import lz4.frame
import zstandard

from bc_policy.errors import InputError, check_choice

MAX_CHUNK_BYTES = 2**30
MAX_RATIO, SPARE_BYTES = 1000, 64 * 2**20  # a file may unpack to that many times its size, and this

_BLOCK_BYTES = 2**16


class Unpacker:
    """Counts all that a file of `size` bytes unpacks to. No size that the file states is used."""

    def __init__(self, size: int) -> None:
        self._left = SPARE_BYTES + MAX_RATIO * size
        zstd = zstandard.ZstdDecompressor()
        self._openers = {
            "zstd": lambda source: zstd.stream_reader(source, read_across_frames=True),
            "lz4": lz4.frame.open,
            "bz2": bz2.open,
        }

    def blocks(self, compression: str, source: IO[bytes]) -> Iterator[bytes]:
        """Yield the content of a compressed stream, a little at a time."""
        check_choice("compression", compression, self._openers)
        stream = self._openers[compression](source)
        while block := stream.read(_BLOCK_BYTES):
            self._left -= len(block)
            if self._left < 0:
                raise InputError(
                    f"It unpacks to over {MAX_RATIO} times its size, which is the limit. If it is "
                    "a real recording, give an uncompressed copy."
                )
            yield block

    def chunk(self, compression: str, data: bytes) -> bytes:
        """Return the content of a compressed chunk or message."""
        content = BytesIO()
        for block in self.blocks(compression, BytesIO(data)):
            if content.tell() + len(block) > MAX_CHUNK_BYTES:
                raise InputError(
                    f"A chunk or message is over the limit of {MAX_CHUNK_BYTES >> 20} MiB. "
                    "Write the bag again with smaller chunks."
                )
            content.write(block)
        return content.getvalue()
