"""Reads rosbag2's SQLite storage, without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bc_policy.data import batches
from bc_policy.data.streams import TYPES, Batch, Recording
from bc_policy.errors import InputError


def read_db3(path: Path, recording: Recording) -> Iterator[Batch]:
    """Yield the messages. Topics are noted in `recording`."""
    # A recorder that was killed leaves its newest messages in a write-ahead log.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            topics = database.execute("SELECT id, name, type FROM topics")
            channels = {int(number): (topic, kind) for number, topic, kind in topics}
            recording.topics.update(topic for topic, _ in channels.values())
            wanted = ",".join(str(number) for number in channels if channels[number][1] in TYPES)
            rows = database.execute(
                f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({wanted})"
            )
            while loose := rows.fetchmany(batches.LOOSE_MESSAGES):
                yield from batches.from_loose(channels, loose)
    except (sqlite3.Error, TypeError) as error:
        raise InputError(f"It is not a readable ROS 2 bag, or is cut short ({error}).") from error
