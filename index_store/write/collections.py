"""Creating, showing and deleting collections."""

import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, tuple_, update

from index_store.ann.entries import RECORD
from index_store.catalog import figures as model_figures
from index_store.catalog import lookups, schema
from index_store.catalog.connections import Record
from index_store.catalog.schema import channels, collections, files, models, references, segments, tail
from index_store.records import check_name
from index_store.write.core import deferrable
from index_store.write.jobs import Jobs, drop_results
from insignia.errors import Conflict, NotFound
from insignia.models import Collection, CollectionSettings, TrainedModel, TrainResult

_PURGED_AT_ONCE = 1000  # rows of each table
_OWNED = (
    *(references, schema.reference_labels, schema.reference_metadata, schema.labels, schema.label_sets),
    *(schema.regions, schema.sketches, schema.embeddings, tail, channels),
)


class Collections(Jobs):
    def create_collection(
        self,
        name: str,
        features: str = "sift",
        encoding: str = "snn",
        threshold: float | None = None,
        network: bool | None = None,
    ) -> tuple[Collection, bool]:
        """The collection, and whether it is new. One that exists keeps its threshold and its network."""
        settings = {"features": features, "encoding": encoding, "threshold": threshold}
        found, created = self._create(name, settings | {"network": bool(network)})
        if (found.features, found.encoding) != (features, encoding):
            raise Conflict(
                f"The collection {name!r} exists, with the features {found.features!r} and the encoding "
                f"{found.encoding!r}. These cannot change: delete it first, or choose another name."
            )
        return found, created

    def ensure_collection(self, name: str) -> Collection:
        return self._create(name, {"features": "sift", "encoding": "snn"})[0]

    def _create(self, name: str, settings: dict[str, Any]) -> tuple[Collection, bool]:
        with self.catalog.read() as db, suppress(NotFound):
            return _summary(db, lookups.collection(db, check_name(name))), False
        self.files.require_room(0)
        with self.catalog.write() as db:
            taken = db.scalar(select(collections.c.id).where(collections.c.name == name))
            if not taken:
                row = {"name": name, "created": time.time(), "salt": secrets.token_hex(4)}
                db.execute(insert(collections), row | settings)
                earlier = schema.jobs.c.collection == name
                db.execute(update(schema.jobs).where(earlier).values(superseded=True))
            return _summary(db, lookups.collection(db, name)), not taken

    def settings(self, name: str) -> CollectionSettings:
        """In one quick query."""
        with self.catalog.connect() as db:
            row = lookups.collection(db, name)
        return CollectionSettings.model_construct(
            features=row.features,
            encoding=row.encoding,
            threshold=lookups.threshold(row),
            network=row.network,
        )

    def features(self, name: str) -> str:
        with self.catalog.connect() as db:
            return str(lookups.collection(db, name).features)

    def network(self, name: str) -> bool:
        with self.catalog.connect() as db:
            return bool(lookups.collection(db, name).network)

    def configure(self, name: str, threshold: float | None = None, network: bool | None = None) -> Collection:
        """What is None stays."""
        with self.change(name) as change:
            if threshold is not None:
                change.row.threshold = threshold
            if network is not None:
                change.row.network = network
        return self.collection(name)

    def collection(self, name: str) -> Collection:
        """The only view that has the model's figures for each label."""
        with self.catalog.read() as db:
            return _summary(db, lookups.collection(db, name), figures=True)

    def collections(
        self, after: str | None = None, limit: int | None = None, patterns: Iterable[str] | None = None
    ) -> list[Collection]:
        """By name, in one query. `patterns` are as keys have them."""
        query = _SUMMARY.where(
            collections.c.name > (after or ""), *lookups.named(collections.c.name, patterns)
        )
        with self.catalog.connect() as db:
            return list(map(_shown, db.execute(query.order_by(collections.c.name).limit(limit))))

    def names(self) -> list[str]:
        query = select(collections.c.name).where(collections.c.name.is_not(None))
        with self.catalog.connect() as db:
            return sorted(db.scalars(query))

    def delete_collection(self, name: str) -> None:
        """It is gone at once. The rows and originals of a large one are purged in the background."""
        with self.change(name) as change:
            change.row.name = None
            change.drop_files(change.db.scalars(select(files.c.path).where(files.c.collection == change.id)))
            self._cancel_jobs(change.db, schema.jobs.c.collection == name)
            drop_results(change.db, schema.jobs.c.collection == name)
        with deferrable():
            self.purge()

    def purge(self) -> bool:
        """Remove some of what deleted collections left. False if there is nothing to do."""
        deleted = select(func.max(collections.c.id)).where(collections.c.name.is_(None))
        with self.catalog.connect() as db:
            if (id := db.scalar(deleted)) is None:
                return False
        with self.catalog.write() as db:
            most = 0
            for table in _OWNED:
                key = list(table.primary_key)
                some = select(*key).where(table.c.collection == id).order_by(*key).limit(_PURGED_AT_ONCE)
                if table is references:
                    originals = some.with_only_columns(references.c.original)
                    db.execute(insert(schema.garbage).from_select(["path"], originals))
                most = max(most, db.execute(delete(table).where(tuple_(*key).in_(some))).rowcount)
            if most < _PURGED_AT_ONCE:
                db.execute(delete(collections).where(collections.c.id == id))
        self.collect_garbage()
        return True


_SUMS = {
    "live": select(func.sum(channels.c.descriptors)).where(channels.c.collection == collections.c.id),
    "unsealed": select(func.sum(tail.c.descriptors)).where(tail.c.collection == collections.c.id),
    "sealed_bytes": select(func.sum(files.c.size))
    .join(segments, segments.c.path == files.c.path)
    .where(segments.c.collection == collections.c.id),
}
_SUMMARY = select(
    collections,
    *(func.coalesce(query.scalar_subquery(), 0).label(name) for name, query in _SUMS.items()),
    *(models.c[name].label(f"model_{name}") for name in ("created", "edits", "pruned", "top1")),
).outerjoin(models, models.c.collection == collections.c.id)


def _summary(db: Connection, row: Record, *, figures: bool = False) -> Collection:
    shown = _shown(db.execute(_SUMMARY.where(collections.c.id == row.id)).one())
    if figures and shown.model:
        stored = (
            db.execute(select(models.c.meta).where(models.c.collection == row.id)).scalar_one().get("figures")
        )
        shown.model.figures = stored and model_figures.shown(db, row.id, stored)
    return shown


def _shown(row: Record) -> Collection:
    model = None
    if row.model_created is not None:
        model = TrainedModel(
            trained_at=row.model_created,
            changes=row.edits - row.model_edits,
            pruned=row.model_pruned,
            figures=TrainResult(top1=row.model_top1),
        )
    return Collection(
        name=row.name,
        features=row.features,
        encoding=row.encoding,
        references=row.reference_count,
        labels=row.label_count,
        descriptors=row.live,
        index_bytes=row.sealed_bytes + row.unsealed * RECORD.itemsize,
        created_at=row.created,
        model=model,
        threshold=lookups.threshold(row),
        network=row.network,
    )
