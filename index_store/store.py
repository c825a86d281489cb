"""The store: everything in one data folder. Any number of threads and processes of a host may share it."""

from contextlib import suppress
from typing import Self

from sqlalchemy import select

from index_store.catalog import lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import collections, files
from index_store.read.snapshot import Snapshot
from index_store.write.adding import Adding
from index_store.write.collections import Collections
from index_store.write.compaction import Progress
from index_store.write.embeddings import Embeddings
from index_store.write.labels import Labels
from index_store.write.references import References
from index_store.write.rewriting import Rewriting
from insignia.errors import NotFound

__all__ = ["Snapshot", "Store"]

UNSAVED_REGIONS = 2000  # changed rows that a new reader may have to read


class Store(Collections, References, Labels, Adding, Rewriting, Embeddings):
    """Each base class is one module's share of the methods."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def snapshot(self, name: str) -> Snapshot:
        """The collection with every write that was acknowledged before this call, by any process."""
        return self.readers.snapshot(name)

    def versions(self) -> dict[int, int]:
        """The version of each collection, by id: upkeep can pass over those that have not changed."""
        query = select(collections.c.id, collections.c.version).where(collections.c.name.is_not(None))
        with self.catalog.connect() as db:
            return {row.id: row.version for row in db.execute(query)}

    def checkpoint(self, collection: str | int) -> bool:
        """The quick upkeep of a collection, where it is due: seal the tail, and save the region table."""
        sealed = self.seal(collection)
        with self.catalog.read() as db:
            owner: Record = lookups.collection(db, collection)
            broken = db.scalar(select(files.c.damage).where(files.c.path == owner.region_file))
        due = broken or owner.regions_unsaved >= UNSAVED_REGIONS
        return (bool(due) and self.save_regions(collection)) or sealed

    def sweep(self) -> bool:
        """One step of giving space back. False if there is nothing to do."""
        self.clear_leftovers()
        return self.collect_garbage() or self.purge() or self.catalog.shrink()

    def settle(self, name: str | None = None, progress: Progress | None = None) -> None:
        """Do here and now the upkeep that a job worker does in the background, until none is due."""
        for collection in [name] if name else self.versions():
            with suppress(*([] if name else [NotFound])):
                while self.checkpoint(collection) or self.merge(collection, progress):
                    pass
        while self.sweep():
            pass
