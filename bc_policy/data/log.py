"""The recorder's log: raw messages in an MCAP file that stays readable if its writer dies."""

import fcntl
import os
from pathlib import Path

from mcap.writer import Writer

from bc_policy.data.messages import typestore
from bc_policy.data.streams import STOPPED, TOPIC_PREFIX

METADATA_NAME = "bc_policy"
NAMESPACE = "/bc_policy_log"  # of every topic, so that playing a log reaches no live subscriber


def is_being_written(path: Path) -> bool:
    """Whether a `LogWriter`, in any process, still has this file open."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class LogWriter:
    """Appends to a new file. Everything before the last `sync` survives a crash."""

    def __init__(self, path: Path, metadata: dict[str, str]) -> None:
        self.path = path
        self._file = path.open("xb")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._writer = Writer(self._file)
        self._writer.start(profile="ros2")
        self._writer.add_metadata(METADATA_NAME, metadata | {TOPIC_PREFIX: NAMESPACE})
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}

    def write(self, topic: str, message_type: str, data: bytes, received: int, sent: int) -> None:
        """Append a serialised message. Times are nanoseconds since the epoch."""
        channel = self._channels.get((topic, message_type))
        if channel is None:
            if message_type not in self._schemas:
                text, _ = typestore().generate_msgdef(message_type, ros_version=2)
                schema = self._writer.register_schema(message_type, "ros2msg", text.encode())
                self._schemas[message_type] = schema
            schema = self._schemas[message_type]
            channel = self._writer.register_channel(NAMESPACE + topic, "cdr", schema)
            self._channels[topic, message_type] = channel
        self._writer.add_message(channel, received, data, sent)

    def sync(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())

    def close(self, stopped: int = 0) -> None:
        """Write the index and close the file. `stopped` is when the take ended, in ns, or 0."""
        with self._file:
            if stopped:
                self._writer.add_metadata(f"{METADATA_NAME}_end", {STOPPED: str(stopped)})
            self._writer.finish()
            self.sync()
