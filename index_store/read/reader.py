"""A process's readers, and the thread that keeps them current while no request comes.

Without it an idle worker would hold merged-away segments, and their space, for ever. It also does
the unmapping, which for gigabytes takes longer than a request.
"""

import logging
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from index_store.ann.codebook import Codebook
from index_store.catalog import lookups
from index_store.catalog.connections import Catalog, Record
from index_store.catalog.schema import channels, collections, files
from index_store.read.follower import Reader, load_codebook
from index_store.read.open_files import Opened
from index_store.read.snapshot import Snapshot
from insignia.errors import Conflict, InsigniaError

REFRESH_SECONDS = 1.0

log = logging.getLogger(__name__)


class Readers:
    def __init__(self, root: Path, catalog: Catalog) -> None:
        self._root = root
        self._catalog = catalog
        self._lock = threading.Lock()
        self._readers: dict[int, Reader] = {}
        self._codebooks = Opened(root)
        self._retired: list[object] = []
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join()
        self._readers.clear()
        self._retired.clear()

    def snapshot(self, name: str) -> Snapshot:
        with self._catalog.connect() as db:
            owner = lookups.collection(db, name)
        with self._lock:
            if owner.id not in self._readers:
                self._readers[owner.id] = Reader(self._root, self._catalog, owner.id, self._retired)
            reader = self._readers[owner.id]
            if not self._thread:
                arguments = weakref.ref(self), self._closed
                self._thread = threading.Thread(target=_follow, args=arguments, name="readers", daemon=True)
                self._thread.start()
        return reader.snapshot(owner.version)

    def codebook(self, collection: int, channel: str) -> Codebook:
        with self._catalog.connect() as db:
            if not (file := codebook_file(db, collection, channel)):
                raise Conflict("The collection was deleted and made anew meanwhile. Try again.")
        return self.load_codebook(file)

    def load_codebook(self, file: Record) -> Codebook:
        with self._lock:
            return self._codebooks.get(file, load_codebook)

    def refresh(self) -> None:
        # Those of the round before: the requests that had them are mostly over.
        del self._retired[:]
        readers = dict(self._readers)
        query = select(collections.c.id, collections.c.version).where(collections.c.name.is_not(None))
        with self._catalog.connect() as db:
            versions = dict(lookups.among(db, query, collections.c.id, readers))
        for id, reader in readers.items():
            if id not in versions:
                with self._lock:
                    del self._readers[id]
            else:
                with suppress(InsigniaError):  # the next request is told
                    reader.snapshot(versions[id])


def codebook_file(db: Connection, collection: int, channel: str) -> Record:
    query = select(files).join(channels, channels.c.codebook == files.c.path)
    return db.execute(query.where(channels.c.collection == collection, channels.c.name == channel)).first()


def _follow(weak: "weakref.ref[Readers]", closed: threading.Event) -> None:
    while not closed.wait(REFRESH_SECONDS) and (readers := weak()):
        try:
            readers.refresh()
        except Exception as error:
            log.warning("could not follow the catalog: %s", error)
        del readers
