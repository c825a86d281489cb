"""A process's reader: a follower for each collection in use, and a thread that keeps them current.

Without that thread an idle worker would hold merged-away segments, and their space, for ever, and would
fetch a new segment only when a request needed it. It also does the unmapping, which for gigabytes takes
longer than a request.
"""

import logging
import resource
import threading
import time
import weakref
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Select, select

from index_store.ann.codebook import Codebook
from index_store.catalog import lookups
from index_store.catalog.connections import Catalog, Record, era
from index_store.catalog.schema import collections
from index_store.files.file_store import FileStore
from index_store.read.follower import Follower, load_codebook
from index_store.read.open_files import OpenFiles
from index_store.read.snapshot import Snapshot
from insignia.errors import InsigniaError

REFRESH_SECONDS = 1.0
IDLE_SECONDS = 2.0  # after which a collection gives way, if the cache is too full
MOST_FOLLOWERS = 1000  # each holds a write buffer and labels in memory
_MOST_CODEBOOKS = 16

log = logging.getLogger(__name__)


class Reader:
    """`fetch_seconds` is how long a snapshot waits for files that are not on this host yet."""

    def __init__(self, catalog: Catalog, files: FileStore, fetch_seconds: float | None = None) -> None:
        self._catalog = catalog
        self._files = files
        self._fetch_seconds = fetch_seconds
        self._lock = threading.Lock()
        self._followers = OrderedDict[int, Follower]()  # the one that was asked last comes last
        self._codebooks, self._codebooks_lock = OpenFiles(files), threading.Lock()
        self._retired: list[object] = []
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join()
        self._followers.clear()
        self._codebooks.keep(())
        self._retired.clear()

    def snapshot(self, name: str) -> Snapshot:
        """The collection with every write that was acknowledged before this call, by any process."""
        return self._snapshot(name, self._fetch_seconds)

    def prefetch(self, name: str) -> None:
        """Wait until this host can answer for the collection, however long that takes."""
        for channel in self._snapshot(name, None).channels.values():
            for segment in channel.flushed:
                segment.touch()

    def _snapshot(self, name: str, patience: float | None) -> Snapshot:
        with self._catalog.connect() as db:
            owner = db.execute(_latest(db).where(collections.c.name == name)).first()
        if not owner:
            raise lookups.no_collection(name)
        with self._lock:
            if not (follower := self._followers.get(owner.id)):
                self._make_way()
                follower = Follower(self._catalog, self._files, owner.id, self._retired)
                self._followers[owner.id] = follower
            self._followers.move_to_end(owner.id)
            follower.asked = time.monotonic()
            if not self._thread:
                arguments = weakref.ref(self), self._closed
                self._thread = threading.Thread(target=_follow, args=arguments, name="reader", daemon=True)
                self._thread.start()
        return follower.snapshot(owner.era, owner.version, patience)

    def _make_way(self) -> None:
        """Close the collections that were asked longest ago, so that half the file descriptors stay free."""
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        spare = (2**20 if limit == resource.RLIM_INFINITY else limit) // 2
        for count, (id, follower) in enumerate(reversed(list(self._followers.items())), 2):
            spare -= 2 * len(follower.open_files) + 2  # a mapping and a pin each, and the region table
            if spare < 0 or count > MOST_FOLLOWERS:
                del self._followers[id]

    def codebook(self, collection: int, channel: str) -> Codebook:
        with self._catalog.connect() as db:
            file = lookups.require_codebook(db, collection, channel)
        return self.load_codebook(file)

    def load_codebook(self, file: Record) -> Codebook:
        with self._codebooks_lock:
            if len(self._codebooks) > _MOST_CODEBOOKS:
                self._codebooks.keep([file.path])
            return self._codebooks.get(file, load_codebook)

    def refresh(self) -> None:
        # Those of the round before: the requests that had them are mostly over.
        del self._retired[:]
        self._relieve_cache()
        with self._lock:
            ids = list(self._followers)
        with self._catalog.connect() as db:
            query = _latest(db).where(collections.c.name.is_not(None))
            versions = {row.id: row for row in lookups.among(db, query, collections.c.id, ids)}
        for id in ids:
            with self._lock:
                follower = self._followers.get(id) if id in versions else self._followers.pop(id, None)
            if follower and id in versions:
                with suppress(InsigniaError):  # the next request is told
                    follower.snapshot(versions[id].era, versions[id].version, patience=0)
            elif follower:
                follower.forget()

    def _relieve_cache(self) -> None:
        """Close idle collections while the files in use exceed the cache. The one asked last stays."""
        if excess := self._files.excess():
            self._close_idle(excess)
            self._files.excess()  # evicts what they held

    def _close_idle(self, excess: int) -> None:
        with self._lock:
            for id, follower in list(self._followers.items())[:-1]:
                idle = time.monotonic() > follower.asked + IDLE_SECONDS and not follower.open_files.fetching
                if idle and excess > 0:
                    excess -= follower.open_files.size
                    del self._followers[id]


def _latest(db: Connection) -> Select[Any]:
    columns: list[Any] = [collections.c.id, collections.c.version, era(db).label("era")]
    return select(*columns)


def _follow(weak: "weakref.ref[Reader]", closed: threading.Event) -> None:
    while not closed.wait(REFRESH_SECONDS) and (reader := weak()):
        try:
            reader.refresh()
        except Exception as error:
            log.warning("could not follow the catalog: %s", error)
        del reader
