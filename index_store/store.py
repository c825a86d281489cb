"""The store: a catalog and a file store, with one reader and one writer on them.

Any number of threads and processes may share a store, and with PostgreSQL and S3 any number of hosts.
"""

from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import select

from index_store import layout
from index_store.catalog import schema
from index_store.read.reader import Reader
from index_store.read.snapshot import Snapshot
from index_store.resources.actions import Actions
from index_store.resources.adder import Adder
from index_store.resources.codebooks import Codebooks
from index_store.resources.collections import Collections
from index_store.resources.embeddings import Embeddings
from index_store.resources.history import History
from index_store.resources.job_leases import JobLeases
from index_store.resources.jobs import Jobs
from index_store.resources.keys import Keys
from index_store.resources.labels import Labels
from index_store.resources.learned import Learned
from index_store.resources.models import Models
from index_store.resources.references import References
from index_store.resources.rewriter import Rewriter
from index_store.resources.usage import UsageLog
from index_store.write.flusher import Flusher
from index_store.write.merge_policy import MergePolicy
from index_store.write.merger import Merger, Progress
from index_store.write.scrubber import Scrubber
from index_store.write.writer import Writer
from insignia.errors import NotFound

__all__ = ["Snapshot", "Store"]


class Store:
    """With the two URLs, `root` is only this host's cache.

    `fetch_seconds` is how long `snapshot` waits for files that are not on this host yet. Without `create`
    a place that holds no store is refused. A `frozen` store is the folder as it is now, and only reads it.
    """

    def __init__(
        self,
        root: Path,
        catalog_url: str | None = None,
        files_url: str | None = None,
        cache_bytes: int | None = None,
        fetch_seconds: float | None = None,
        *,
        create: bool = True,
        frozen: bool = False,
        merge_policy: MergePolicy | None = None,
    ) -> None:
        self.root = root.absolute()
        if catalog_url or files_url:
            opening = layout.cluster(self.root, catalog_url, files_url, cache_bytes, create=create)
        else:
            opening = layout.frozen(self.root) if frozen else layout.local(self.root, create=create)
        self._held = ExitStack()
        self.catalog, self.files = self._held.enter_context(opening)
        self.identity = self.catalog.identity
        self.reader = self._held.enter_context(closing(Reader(self.catalog, self.files, fetch_seconds)))
        self.writer = Writer(self.catalog, self.files)
        self.snapshot = self.reader.snapshot

        self.collections = Collections(self.writer)
        self.references = References(self.writer)
        self.labels = Labels(self.writer)
        self.learned = Learned(self.writer)
        self.codebooks = Codebooks(self.writer, self.reader)
        self.models = Models(self.writer)
        self.embeddings = Embeddings(self.writer)
        self.jobs = Jobs(self.writer)
        self.leases = JobLeases(self.writer)
        self.keys = Keys(self.catalog)
        self.history = History(self.writer)
        self.usage = UsageLog(self.catalog)

        self.flusher = Flusher(self.writer, self.reader)
        self.scrubber = Scrubber(self.writer)
        self.merger = Merger(self.writer, merge_policy or MergePolicy(), self.scrubber)
        self.adder = Adder(self.writer, self.flusher)
        self.actions = Actions(self.writer, self.adder)
        self.rewriter = Rewriter(self.writer, self.flusher, self.merger)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def ping(self) -> None:
        """Raise unless the catalog answers."""
        with self.catalog.connect() as db:
            db.execute(select(schema.identity)).all()

    def sweep(self) -> bool:
        """One step of giving space back. False if there is nothing to do."""
        self.files.clear_leftovers()
        return (
            self.catalog.even_if_full(self.files.collect_garbage)
            or self.collections.purge()
            or self.catalog.even_if_full(self.actions.forget_old)
            or self.catalog.shrink()
        )

    def settle(self, name: str | None = None, progress: Progress | None = None) -> None:
        """Do here and now the upkeep that a job worker does in the background, until none is due."""
        for collection in [name] if name else self.collections.versions():
            with suppress(*([] if name else [NotFound])):
                while self.flusher.checkpoint(collection) or self.merger.merge(collection, progress):
                    pass
        while self.sweep():
            pass
