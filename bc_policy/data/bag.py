"""Reads ROS 2 bags, the recorder's own logs among them."""

import struct
from pathlib import Path

from mcap import records
from mcap.exceptions import InvalidMagic, McapError
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from bc_policy.data.streams import Recording
from bc_policy.errors import InputError

SUFFIXES = (".mcap", ".db3")
MAX_RECORD_BYTES = 2**30


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() if path.is_dir() else path.suffix in SUFFIXES


def read_bag(path: Path) -> Recording:
    """Read a bag folder, or one .mcap or .db3 file."""
    recording = Recording(path.name if path.is_dir() else path.stem)
    try:
        if path.suffix == ".mcap" and path.is_file():
            _read_mcap(path, recording)
        else:
            _read_rosbag2(path, recording)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return recording


def _read_mcap(path: Path, recording: Recording) -> None:
    """Read from front to back, so that a file with no index or no end gives all that it has."""
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        reader = StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
        try:
            for record in reader.records:
                if isinstance(record, records.Message):
                    recording.add(*channels[record.channel_id], record.log_time, record.data)
                elif isinstance(record, records.Schema):
                    types[record.id] = record.name
                elif isinstance(record, records.Channel):
                    readable = record.message_encoding == "cdr"
                    channels[record.id] = record.topic, types[record.schema_id] if readable else ""
                elif isinstance(record, records.Metadata):
                    recording.metadata |= record.metadata
        except InputError:
            raise
        except InvalidMagic as error:
            if file.tell() <= 8:
                raise InputError("It is not an MCAP file.") from error
            recording.cut_short = True
        except (McapError, ZstdError, struct.error, ValueError, KeyError, RuntimeError):
            recording.cut_short = True


def _read_rosbag2(path: Path, recording: Recording) -> None:
    import apsw
    from rosbags.rosbag2 import Reader, ReaderError

    try:
        with Reader(path) as reader:
            for connection, time, data in reader.messages():
                recording.add(connection.topic, connection.msgtype, time, bytes(data))
    except (ReaderError, apsw.Error) as error:
        raise InputError(f"It is not a readable ROS 2 bag ({error}).") from error
