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
from index_store.write.adder import Adder
from index_store.write.codebooks import Codebooks
from index_store.write.collections import Collections
from index_store.write.embeddings import Embeddings
from index_store.write.job_leases import JobLeases
from index_store.write.jobs import Jobs
from index_store.write.labels import Labels
from index_store.write.merge_policy import MergePolicy
from index_store.write.merger import Merger, Progress
from index_store.write.models import Models
from index_store.write.references import References
from index_store.write.rewriter import Rewriter
from index_store.write.scrubber import Scrubber
from index_store.write.sealer import Sealer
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
        self.snapshot, self.prefetch, self.change = (
            self.reader.snapshot,
            self.reader.prefetch,
            self.writer.change,
        )

        collections = Collections(self.writer)
        self.create_collection, self.ensure_collection = collections.create, collections.ensure
        self.collection, self.collections, self.names = collections.get, collections.page, collections.names
        self.features, self.network, self.settings = (
            collections.features,
            collections.network,
            collections.settings,
        )
        self.configure, self.versions = collections.configure, collections.versions
        self.delete_collection, self.purge = collections.delete, collections.purge
        self.stale_templates, self.mark_redrawn = collections.stale_templates, collections.mark_redrawn

        references = References(self.writer)
        self.reference, self.references, self.references_by_id = (
            references.get,
            references.page,
            references.by_id,
        )
        self.annotation, self.stored_references = references.annotation, references.stored
        self.original, self.original_keys = references.original, references.original_keys
        self.original_file, self.same_file = references.original_file, references.same_file
        self.set_metadata, self.delete_reference = references.set_metadata, references.delete

        labels = Labels(self.writer)
        self.label, self.labels, self.delete_label = labels.get, labels.page, labels.delete
        self.edit_label = self.rename_label = labels.edit

        sealer, scrubber = Sealer(self.writer, self.reader), Scrubber(self.writer)
        merger = Merger(self.writer, merge_policy or MergePolicy(), scrubber)
        self.seal, self.save_regions, self.checkpoint = sealer.seal, sealer.save_regions, sealer.checkpoint
        self.merge, self.merge_is_due = merger.merge, merger.is_due
        self.scrub, self.verify = scrubber.scrub, scrubber.verify

        adder, rewriter = Adder(self.writer, sealer), Rewriter(self.writer, sealer, merger)
        self.add_references, self.replace_reference, self.is_taught = (
            adder.add,
            adder.replace,
            adder.is_taught,
        )
        self.basis, self.replace_entries = rewriter.basis, rewriter.replace_entries
        self.replace_templates = rewriter.replace_templates
        codebooks = Codebooks(self.writer, self.reader)
        self.codebook, self.channels = codebooks.get, codebooks.channels
        self.save_model = Models(self.writer).save
        embeddings = Embeddings(self.writer)
        self.unembedded, self.add_embeddings = embeddings.unembedded, embeddings.add_embeddings

        jobs = Jobs(self.writer)
        self.create_job, self.job, self.jobs, self.job_counts = jobs.create, jobs.get, jobs.page, jobs.counts
        self.cancel_job, self.job_results, self.forget_old_jobs = jobs.cancel, jobs.results, jobs.forget_old

        leases = JobLeases(self.writer)
        self.claim_job, self.holding, self.renew_lease = leases.claim, leases.holding, leases.renew
        self.release_job, self.finish_job = leases.release, leases.finish
        self.forget_results = leases.forget_results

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
        return self.catalog.even_if_full(self.files.collect_garbage) or self.purge() or self.catalog.shrink()

    def settle(self, name: str | None = None, progress: Progress | None = None) -> None:
        """Do here and now the upkeep that a job worker does in the background, until none is due."""
        for collection in [name] if name else self.versions():
            with suppress(*([] if name else [NotFound])):
                while self.checkpoint(collection) or self.merge(collection, progress):
                    pass
        while self.sweep():
            pass
