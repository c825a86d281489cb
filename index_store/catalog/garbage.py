"""Files that a commit has dropped, listed until the file store removes them."""

from collections.abc import Iterable

from sqlalchemy import Connection, insert, select

from index_store.catalog import lookups
from index_store.catalog.connections import clock
from index_store.catalog.schema import files, garbage, queries, references, undo_log

REMOVED_AT_ONCE = 1000
ORIGINALS = references.c.file, queries.c.file, undo_log.c.file  # each column that keeps an original in use


def discard(db: Connection, paths: Iterable[str]) -> bool:
    """Have files removed after the commit, unless something else uses them. False if there are none."""
    if rows := [{"path": path} for path in set(paths)]:
        db.execute(insert(garbage).values(due=clock(db)), rows)
    return bool(rows)


def unused(db: Connection, paths: Iterable[str]) -> set[str]:
    names = set(paths)
    for column in (*ORIGINALS, files.c.path):
        names -= {row[0] for row in lookups.among(db, select(column).distinct(), column, names)}
    return names


def unknown(db: Connection, paths: Iterable[str]) -> set[str]:
    """Those that are neither in use nor listed for removal."""
    names = unused(db, paths)
    return names - {row.path for row in lookups.among(db, select(garbage.c.path), garbage.c.path, names)}
