"""The writer: transactions on one collection, and the rule that joins them to the files."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from index_store.catalog import lookups
from index_store.catalog.connections import Catalog, current_era
from index_store.files.file_store import FileStore, Stage
from index_store.write.change import Change
from insignia.errors import DiskFull, Unavailable

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, catalog: Catalog, files: FileStore) -> None:
        self.catalog = catalog
        self.files = files

    @contextmanager
    def change(self, collection: str | int, stage: Stage | None = None) -> Iterator[Change]:
        """Changes to one collection take turns. One that names new files is given their `stage`."""
        if stage:
            stage.secure()
        with self.catalog.write() as db:
            change = Change(db, lookups.collection(db, collection, lock=True), stage)
            if change.row.era != (era := f"{self.catalog.identity} {current_era(db)}"):
                # A failover or a restore may have lost references whose numbers now come again.
                change.row.era = era
                change.row.salt = lookups.resalted(change.row.salt, change.row.last_reference + 1)
            yield change
            change.finish()
            self.catalog.check_fences(db)
        if change.discarded:
            self.tidy()

    def deletion(self, collection: str, delete: Callable[[Change], object]) -> None:
        """A change that frees space."""

        def commit() -> None:
            with self.change(collection) as change:
                delete(change)

        self.catalog.even_if_full(commit)

    def tidy(self) -> None:
        """Remove dropped files at once, where they need no grace period."""
        if not self.files.has_grace:
            with deferrable():
                self.catalog.even_if_full(self.files.collect_garbage)


@contextmanager
def deferrable() -> Iterator[None]:
    """Tidying that follows a commit. If it fails the write still stands, and upkeep tries again."""
    try:
        yield
    except (DiskFull, Unavailable, OSError) as error:
        log.warning("tidying is put off: %s", error)
