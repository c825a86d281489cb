"""A snapshot that stays as it is for hours.

An ordinary one reads templates, metadata and ids from the catalog as they are now, so it follows edits and
loses what is deleted. This one reads them in one transaction. That costs a short job nothing, however large
the collection. A transaction of hours would keep the database from tidying up, so after a while the rows are
copied to a temporary database, and the transaction ends.
"""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, cast

from sqlalchemy import Column, Connection, RowMapping, Select, create_engine, insert, select

from index_store.catalog.connections import Catalog
from index_store.catalog.schema import collections, labels, references, templates
from index_store.read.snapshot import Snapshot

COPY_AFTER_SECONDS = 20.0

_KEYS: tuple[Column[Any], ...] = labels.c.id, references.c.id, templates.c.region  # of the tables copied
_ROWS_AT_ONCE = 500
_TRIES = 5


class _FrozenRows:
    """It stands in for a snapshot's catalog. Any number of threads may take turns at it."""

    def __init__(self, db: Connection, collection: int) -> None:
        self._db, self._collection = db, collection
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._lock:
            if self._failure:
                raise self._failure
            yield self._db

    def move(self, copy: Connection, release: Callable[[], None], stop: threading.Event) -> None:
        """Wait, and then go on from a copy."""
        if stop.wait(COPY_AFTER_SECONDS):
            return
        try:
            for key in _KEYS:
                key.table.create(copy)
                for rows in _batches(self, self._collection, select(key.table), key):
                    if stop.is_set():
                        return
                    copy.execute(insert(key.table), list(map(dict, rows)))
            with self._lock:
                self._db = copy
            release()
        except Exception as failure:  # The job's own thread raises it, at its next read.
            self._failure = failure


@contextmanager
def frozen(take: Callable[[], Snapshot]) -> Iterator[Snapshot]:
    """`take` gives the collection's snapshot as of now."""
    with ExitStack() as stack:
        transaction = stack.enter_context(ExitStack())
        # Under ceaseless writes the two may stay a commit apart. All answers still come from the same rows.
        for _ in range(_TRIES):
            transaction.close()
            snapshot = take().frozen()
            db = transaction.enter_context(snapshot.catalog.read())
            version = select(collections.c.version).where(collections.c.id == snapshot.basis.collection)
            if db.scalar(version) == snapshot.version:
                break
        # SQLite keeps a database with no name in a temporary file, which no crash leaves behind.
        engine = create_engine("sqlite://", creator=lambda: sqlite3.connect("", check_same_thread=False))
        stack.callback(engine.dispose)
        rows, stop = _FrozenRows(db, snapshot.basis.collection), threading.Event()
        arguments = stack.enter_context(engine.connect()), transaction.close, stop
        mover = threading.Thread(target=rows.move, args=arguments, name="freezing")
        mover.start()
        stack.callback(mover.join)
        stack.callback(stop.set)
        yield replace(snapshot, catalog=cast(Catalog, rows), token=object())


def fingerprint(snapshot: Snapshot) -> str:
    """It changes with whatever an answer holds, down to metadata, but not with the upkeep of the index."""
    digest = hashlib.sha256(f"{snapshot.edition} {snapshot.network}".encode())
    for key, *columns in (labels.c.id, labels.c.version), (references.c.id, references.c.annotation):
        for rows in _batches(snapshot.catalog, snapshot.basis.collection, select(key, *columns), key):
            digest.update(repr(rows).encode())
    return digest.hexdigest()


def _batches(
    catalog: Catalog | _FrozenRows, collection: int, query: Select[Any], key: Column[Any]
) -> Iterator[Sequence[RowMapping]]:
    query, last = query.where(key.table.c.collection == collection).order_by(key).limit(_ROWS_AT_ONCE), -1
    while True:
        with catalog.connect() as db:
            rows = db.execute(query.where(key > last)).mappings().all()
        if not rows:
            return
        yield rows
        last = rows[-1][key.name]
