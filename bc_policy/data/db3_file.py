"""Reads rosbag2's SQLite storage, without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from bc_policy.data import batches
from bc_policy.data.streams import Batch
from bc_policy.errors import InputError

# SQLite joins a run of messages several times faster than Python fetches them one by one.
_QUERY = """
SELECT max(id), CAST(group_concat(data, '') AS BLOB),
    group_concat(topic_id), group_concat(timestamp), group_concat(length(data))
FROM (SELECT * FROM messages WHERE id > ? AND topic_id IN ({topics}) ORDER BY id LIMIT {rows})
"""


def read_db3(path: Path, batcher: batches.Batcher) -> Iterator[Batch]:
    """Yield the messages. Topics are noted in the batcher's recording."""
    # A recorder that was killed leaves its newest messages in a write-ahead log.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            definitions = _definitions(database)
            for number, topic, kind in database.execute("SELECT id, name, type FROM topics"):
                batcher.note(int(number), topic, kind, definitions.get(kind, ""))
            wanted = ",".join(str(number) for number, (_, kind) in batcher.channels.items() if kind)
            last, query = -1, _QUERY.format(topics=wanted, rows=batcher.most_loose)
            while (found := database.execute(query, [last]).fetchone())[0] is not None:
                last, chunk, *lists = found
                ids, times, sizes = (np.fromstring(text, np.int64, sep=",") for text in lists)
                if sizes.sum() != len(chunk):
                    raise sqlite3.DataError("its messages are not of their stated lengths")
                starts = np.cumsum(sizes) - sizes
                yield from batcher.from_chunk(chunk, ids, times, starts, sizes)
    except InputError:
        raise
    except (sqlite3.Error, TypeError, ValueError) as error:
        raise InputError(f"It is not a readable ROS 2 bag, or is cut short ({error}).") from error


def _definitions(database: sqlite3.Connection) -> dict[str, str]:
    """Each type's definition. Bags from before ROS 2 Iron have none."""
    if not database.execute("PRAGMA table_info(message_definitions)").fetchall():
        return {}
    query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
    return dict(database.execute(query).fetchall())
