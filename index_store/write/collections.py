"""Creating, showing and deleting collections."""

import secrets
import time
from contextlib import suppress

from sqlalchemy import Connection, delete, func, insert, select, tuple_

from index_store.ann.entries import RECORD
from index_store.catalog import lookups, schema
from index_store.catalog.connections import Record
from index_store.catalog.schema import channels, collections, files, models, references, segments, tail
from index_store.records import check_name
from index_store.write.core import deferrable
from index_store.write.jobs import Jobs
from insignia.errors import Conflict, NotFound
from insignia.models import Collection, TrainedModel, TrainResult

_PURGED_AT_ONCE = 1000  # rows of each table
_OWNED = (
    *(references, schema.reference_labels, schema.labels, schema.label_sets),
    *(schema.regions, schema.sketches, tail, channels),
)


class Collections(Jobs):
    def create_collection(
        self, name: str, features: str = "sift", encoding: str = "snn"
    ) -> tuple[Collection, bool]:
        """The collection, and whether it is new."""
        found, created = self._create(name, features, encoding)
        if (found.features, found.encoding) != (features, encoding):
            raise Conflict(
                f"The collection {name!r} exists, with the features {found.features!r} and the encoding "
                f"{found.encoding!r}. These cannot change: delete it first, or choose another name."
            )
        return found, created

    def ensure_collection(self, name: str) -> Collection:
        return self._create(name, "sift", "snn")[0]

    def _create(self, name: str, features: str, encoding: str) -> tuple[Collection, bool]:
        with self.catalog.read() as db, suppress(NotFound):
            return _summary(db, lookups.collection(db, check_name(name))), False
        self.files.require_room(0)
        with self.catalog.write() as db:
            taken = db.scalar(select(collections.c.id).where(collections.c.name == name))
            if not taken:
                row = {"name": name, "features": features, "encoding": encoding, "created": time.time()}
                db.execute(insert(collections), row | {"salt": secrets.token_hex(4)})
            return _summary(db, lookups.collection(db, name)), not taken

    def features(self, name: str) -> str:
        with self.catalog.connect() as db:
            return str(lookups.collection(db, name).features)

    def collection(self, name: str) -> Collection:
        """The only view that has the model's figures for each label."""
        with self.catalog.read() as db:
            return _summary(db, lookups.collection(db, name), figures=True)

    def collections(self) -> list[Collection]:
        query = select(collections).where(collections.c.name.is_not(None)).order_by(collections.c.name)
        with self.catalog.read() as db:
            return [_summary(db, row) for row in db.execute(query).all()]

    def delete_collection(self, name: str) -> None:
        """It is gone at once. The rows and originals of a large one are purged in the background."""
        with self.change(name) as change:
            change.row.name = None
            change.drop_files(change.db.scalars(select(files.c.path).where(files.c.collection == change.id)))
            self._cancel_jobs(change.db, schema.jobs.c.collection == name)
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


def _summary(db: Connection, row: Record, *, figures: bool = False) -> Collection:
    sums = (
        select(func.sum(channels.c.descriptors)).where(channels.c.collection == row.id),
        select(func.sum(tail.c.descriptors)).where(tail.c.collection == row.id),
        select(func.sum(files.c.size))
        .join(segments, segments.c.path == files.c.path)
        .where(segments.c.collection == row.id),
    )
    live, unsealed, sealed_bytes = (db.scalar(query) or 0 for query in sums)
    return Collection(
        name=row.name,
        features=row.features,
        encoding=row.encoding,
        references=row.reference_count,
        labels=row.label_count,
        descriptors=live,
        index_bytes=sealed_bytes + unsealed * RECORD.itemsize,
        created_at=row.created,
        model=_trained(db, row, figures),
    )


def _trained(db: Connection, row: Record, figures: bool) -> TrainedModel | None:
    query = select(models.c.created, models.c.edits, models.c.pruned, models.c.top1)
    query = query.add_columns(models.c.meta) if figures else query
    if not (model := db.execute(query.where(models.c.collection == row.id)).first()):
        return None
    shown = model.meta.get("figures") if figures else TrainResult(top1=model.top1)
    changes = row.edits - model.edits
    return TrainedModel(trained_at=model.created, changes=changes, pruned=model.pruned, figures=shown)
