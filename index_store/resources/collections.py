"""Creating, showing and deleting collections."""

import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, tuple_

from index_store.ann.entries import RECORD
from index_store.catalog import figures as model_figures
from index_store.catalog import garbage, lookups, schema
from index_store.catalog.connections import Record
from index_store.catalog.schema import (
    channels,
    collections,
    files,
    models,
    references,
    segments,
    write_buffer,
)
from index_store.records import check_name
from index_store.resources import codebooks, jobs
from index_store.write.change import Change
from index_store.write.writer import Writer, deferrable
from insignia.errors import Conflict, NotFound
from insignia.models import Collection, CollectionEdit, TrainedModel, TrainResult
from insignia.models.collections import FEWEST_FILES

_PURGED_AT_ONCE = 1000  # rows of each table
_OWNED = (
    *(references, schema.reference_labels, schema.reference_metadata, schema.labels, schema.label_sets),
    *(schema.regions, schema.templates, schema.embeddings, write_buffer, channels),
    *(schema.learned, schema.struck, schema.undo_log, schema.queries),
)


@dataclass(frozen=True)
class Rules:
    """What the API must know of a collection to take a request for it."""

    id: int
    name: str
    threshold: float
    history_days: int
    public_filters: list[str]


class Collections:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def create(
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

    def ensure(self, name: str) -> Collection:
        return self._create(name, {"features": "sift", "encoding": "snn"})[0]

    def _create(self, name: str, settings: dict[str, Any]) -> tuple[Collection, bool]:
        with self._catalog.read() as db, suppress(NotFound):
            return _summary(db, lookups.collection(db, check_name(name))), False
        self._files.require_room(0)
        with self._catalog.write() as db:
            self._catalog.lock(db, f"collection {name}")
            taken = db.scalar(select(collections.c.id).where(collections.c.name == name).with_for_update())
            if not taken:
                row = {"name": name, "created": time.time(), "salt": secrets.token_hex(4)}
                db.execute(insert(collections), row | settings)
                jobs.forget(db, schema.jobs.c.collection == name)  # those of a deleted namesake
            return _summary(db, lookups.collection(db, name)), not taken

    def rules(self, name: str) -> Rules:
        with self._catalog.connect() as db:
            row = lookups.collection(db, name)
        return Rules(row.id, row.name, lookups.threshold(row), row.history_days, row.public_filters or [])

    def features(self, name: str) -> str:
        with self._catalog.connect() as db:
            return str(lookups.collection(db, name).features)

    def network(self, name: str) -> bool:
        with self._catalog.connect() as db:
            return bool(lookups.collection(db, name).network)

    def configure(self, name: str, **settings: Any) -> Collection:
        """Set the fields of a `CollectionEdit`. What is None stays."""
        with self._writer.change(name) as change:
            for field, value in CollectionEdit(**settings).model_dump(exclude_none=True).items():
                setattr(change.row, field, value)
        return self.get(name)

    def get(self, name: str) -> Collection:
        """The only view that has the model's figures for each label."""
        with self._catalog.read() as db:
            return _summary(db, lookups.collection(db, name), figures=True)

    def page(
        self, after: str | None = None, limit: int | None = None, patterns: Iterable[str] | None = None
    ) -> list[Collection]:
        """By name, in one query. `patterns` are as keys have them."""
        query = _SUMMARY.where(
            collections.c.name > (after or ""), *lookups.named(collections.c.name, patterns)
        )
        with self._catalog.connect() as db:
            return list(map(_shown, db.execute(query.order_by(collections.c.name).limit(limit))))

    def names(self) -> list[str]:
        query = select(collections.c.name).where(collections.c.name.is_not(None))
        with self._catalog.connect() as db:
            return sorted(db.scalars(query))

    def versions(self, patterns: Iterable[str] | None = None) -> dict[int, int]:
        """The version of each collection, by id: upkeep can pass over those that have not changed."""
        query = select(collections.c.id, collections.c.version).where(collections.c.name.is_not(None))
        with self._catalog.connect() as db:
            return dict(iter(db.execute(query.where(*lookups.named(collections.c.name, patterns)))))

    def stale_templates(self, patterns: Iterable[str] | None = None) -> list[str]:
        """The collections whose templates an earlier version drew otherwise."""
        query = select(collections.c.name).where(
            collections.c.stale_sketches, collections.c.name.is_not(None)
        )
        with self._catalog.connect() as db:
            return list(db.scalars(query.where(*lookups.named(collections.c.name, patterns))))

    def mark_redrawn(self, name: str) -> None:
        with self._writer.change(name) as change:
            change.row.stale_sketches = False

    def delete(self, name: str) -> None:
        """It is gone at once. The rows and originals of a large one are purged in the background."""

        def hide(change: Change) -> None:
            change.row.name = None
            change.drop_files(change.db.scalars(select(files.c.path).where(files.c.collection == change.id)))
            jobs.disown(change.db, name)

        self._writer.deletion(name, hide)
        with deferrable():
            self.purge()

    def purge(self) -> bool:
        """Remove some of what deleted collections left. False if there is nothing to do."""
        return self._catalog.even_if_full(self._purge)

    def _purge(self) -> bool:
        deleted = select(collections.c.id).where(collections.c.name.is_(None))
        deleted = deleted.order_by(collections.c.id.desc()).limit(1)
        with self._catalog.connect() as db:
            if not db.scalar(deleted):
                return False
        with self._catalog.write() as db:
            if not (id := db.scalar(deleted.with_for_update(skip_locked=True))):
                return False
            most = 0
            for table in _OWNED:
                key = list(table.primary_key)
                some = select(*key).where(table.c.collection == id).order_by(*key).limit(_PURGED_AT_ONCE)
                if "file" in table.c:
                    garbage.discard(db, filter(None, db.scalars(some.with_only_columns(table.c.file)).all()))
                most = max(most, db.execute(delete(table).where(tuple_(*key).in_(some))).rowcount)
            if most < _PURGED_AT_ONCE:
                db.execute(delete(collections).where(collections.c.id == id))
                codebooks.drop_unused(self._catalog, db)
        self._writer.tidy()
        return True


_SUMS = {
    "live": select(func.sum(channels.c.descriptors)).where(channels.c.collection == collections.c.id),
    "buffered": select(func.sum(write_buffer.c.descriptors)).where(
        write_buffer.c.collection == collections.c.id
    ),
    "flushed_bytes": select(func.sum(files.c.size))
    .join(segments, segments.c.path == files.c.path)
    .where(segments.c.collection == collections.c.id),
}
_SUMMARY = select(
    collections,
    *(func.coalesce(query.scalar_subquery(), 0).label(name) for name, query in _SUMS.items()),
    *(models.c[name].label(f"model_{name}") for name in ("created", "edits", "pruned", "top1")),
    models.c.meta["figures", "used"].as_boolean().label("model_used"),
).outerjoin_from(
    collections,
    models,
    # A model is as good as gone when all that it learnt from is.
    (models.c.collection == collections.c.id)
    & select(schema.regions.c.id)
    .where(
        schema.regions.c.collection == models.c.collection,
        schema.regions.c.id < models.c.region_limit,
        schema.regions.c.alive,
    )
    .correlate(models)
    .exists(),
)


def _summary(db: Connection, row: Record, *, figures: bool = False) -> Collection:
    shown = _shown(db.execute(_SUMMARY.where(collections.c.id == row.id)).one())
    if figures and shown.model:
        stored = (
            db.execute(select(models.c.meta).where(models.c.collection == row.id)).scalar_one().get("figures")
        )
        shown.model.figures = stored and model_figures.shown(db, row.id, stored)
    if figures:
        shown.trainable = _trainable(db, row.id)
    return shown


def _trainable(db: Connection, collection: int) -> bool:
    """Training leaves learned references out, and counts a file once however often it was taught."""
    labels, links, learned = schema.labels.c, schema.reference_labels.c, schema.learned.c
    was_learned = select(learned.reference).where(
        learned.collection == collection, learned.reference == links.reference
    )
    own_files = select(func.count(references.c.original.distinct())).where(
        *(links.collection == collection, links.label == labels.id, ~was_learned.exists()),
        *(references.c.collection == collection, references.c.id == links.reference),
    )
    query = select(labels.id).where(labels.collection == collection, labels.reference_count >= FEWEST_FILES)
    return bool(db.scalar(query.where(own_files.scalar_subquery() >= FEWEST_FILES).limit(1)))


def _shown(row: Record) -> Collection:
    model = None
    if row.model_created is not None:
        model = TrainedModel(
            trained_at=row.model_created,
            changes=row.edits - row.model_edits,
            pruned=row.model_pruned,
            used=row.model_used is not False,
            figures=TrainResult(top1=row.model_top1, used=row.model_used is not False),
        )
    return Collection(
        name=row.name,
        features=row.features,
        encoding=row.encoding,
        references=row.reference_count,
        labels=row.label_count,
        descriptors=int(row.live),
        index_bytes=int(row.flushed_bytes + row.buffered * RECORD.itemsize),
        created_at=row.created,
        model=model,
        threshold=lookups.threshold(row),
        network=row.network,
        history_days=row.history_days,
        history_bytes=row.history_bytes,
        public_filters=row.public_filters or [],
    )
