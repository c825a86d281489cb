"""The write buffer: descriptors that lie in the catalog until there are enough for a segment."""

import zlib
from collections import defaultdict

from sqlalchemy import Connection, func, select

from index_store.ann.entries import Entries
from index_store.catalog.connections import Record
from index_store.catalog.schema import write_buffer
from index_store.errors import damaged

FULL = 2**16  # descriptors: every reader buckets the write buffer anew after each change
_MOST_ROWS = 1024


def fullness(db: Connection, collection: int) -> float:
    """1 or more once it is time to flush."""
    query = select(func.count(), func.sum(write_buffer.c.descriptors)).where(
        write_buffer.c.collection == collection
    )
    rows, descriptors = db.execute(query).one()
    return float(max(rows / _MOST_ROWS, int(descriptors or 0) / FULL))


def read(db: Connection, owner: Record, since: int = 0) -> dict[str, Entries]:
    """What was added after version `since`, by channel."""
    parts = defaultdict(list)
    for row in db.execute(
        select(write_buffer).where(write_buffer.c.collection == owner.id, write_buffer.c.version > since)
    ):
        if zlib.crc32(row.entries) != row.checksum:
            raise damaged(f"The write buffer of the collection {owner.name!r}", "its checksum is wrong")
        parts[row.channel].append(row.entries)
    return {channel: Entries.from_bytes(b"".join(data)) for channel, data in parts.items()}
