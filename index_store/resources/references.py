"""Finding, showing and deleting references."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import EllipsisType

from sqlalchemy import Connection, select

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import label_sets, reference_labels, references, templates
from index_store.errors import damaged
from index_store.files.file_store import MISSING, is_original, original_name
from index_store.records import NewRegion, StoredReference
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia.errors import Conflict, Invalid
from insignia.models import Annotation, Page, Reference


class References:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def get(self, name: str, id: str) -> Reference:
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            return shown(db, owner, [lookups.reference(db, owner, id)])[0]

    def by_id(self, name: str, ids: Iterable[str]) -> dict[str, Reference]:
        """Those that still exist."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            parts = (id.partition("-") for id in ids)
            numbers = (lookups.number(digits) for salt, _, digits in parts if salt == owner.salt)
            query = select(references).where(references.c.collection == owner.id)
            rows = list(lookups.among(db, query, references.c.id, numbers))
            return {reference.id: reference for reference in shown(db, owner, rows)}

    def annotation(self, name: str, id: str) -> Annotation:
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            return lookups.annotations_of(db, owner.id, [lookups.reference(db, owner, id)])[0]

    def original_keys(self, name: str) -> dict[str, str]:
        """For each reference's id a text that is equal for those that have the same file."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            query = select(references.c.id, references.c.original).where(references.c.collection == owner.id)
            return {lookups.reference_id(owner.salt, id): original for id, original in db.execute(query)}

    def original_file(self, name: str, id: str) -> str:
        """Its name in the file store."""
        with self._catalog.read() as db:
            return str(lookups.reference(db, lookups.collection(db, name), id).file)

    def original(self, name: str, id: str) -> bytes:
        """The bytes that were taught, checked against their hash."""
        file, tried = self.original_file(name, id), None
        while file != tried:
            try:
                if is_original(file, data := b"".join(self._files.blocks(file))):
                    return data
                cause = "its checksum is wrong"
            except FileNotFoundError:
                cause = MISSING
            file, tried = self.original_file(name, id), file  # it may have been replaced or deleted just now
        what = f"The file of the reference {id} ({file})"
        raise damaged(what, cause, "Copy it from a backup, or delete the reference.")

    def same_file(self, name: str, data: bytes, limit: int = 10) -> list[Reference]:
        """The first references that have these bytes, whatever they say."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            same = references.c.original == original_name(data), references.c.collection == owner.id
            return shown(
                db,
                owner,
                sorted(db.execute(select(references).where(*same).limit(limit)), key=lambda row: row.id),
            )

    def page(
        self,
        name: str,
        *,
        label: str | None = None,
        background: bool | None = None,
        external_id: str | None = None,
        filter: Mapping[str, Sequence[str]] | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Reference]:
        """Oldest first."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            query, order = select(references).where(references.c.collection == owner.id), references.c.id
            if label is not None:
                id = 0 if background else lookups.label_ids(db, owner.id, [label]).get(label, 0)
                order = reference_labels.c.reference
                query = query.join(reference_labels, order == references.c.id).where(
                    reference_labels.c.collection == owner.id, reference_labels.c.label == id
                )
            elif background is not None:
                query = query.where(references.c.background == background)
            if external_id is not None:
                query = query.where(references.c.external_id == external_id)
            query = query.where(*lookups.passing(owner.id, filter or {}, order))
            rows = db.execute(query.where(order > cursor(after)).order_by(order).limit(limit + 1)).all()
            more = str(rows[limit - 1].id) if len(rows) > limit else None
            return Page(items=shown(db, owner, list(rows[:limit])), next=more)

    def stored(self, name: str) -> Iterator[StoredReference]:
        """All of them, read a page at a time, so that no transaction stays open."""
        last = 0
        while True:
            with self._catalog.read() as db:
                owner = lookups.collection(db, name)
                query = select(references).where(references.c.collection == owner.id, references.c.id > last)
                if not (rows := list(db.execute(query.order_by(references.c.id).limit(100)))):
                    return
                page = _stored(db, owner, rows)
            yield from page
            last = rows[-1].id

    def set_metadata(
        self, name: str, id: str, metadata: dict[str, object], external_id: str | EllipsisType | None = ...
    ) -> Reference:
        """And the external id, if it is given. Neither needs the file to be learnt again."""
        self._files.require_room(0)
        with self._writer.change(name) as change:
            row = lookups.reference(change.db, change.row, id)
            packed = row.annotation | {"metadata": metadata}
            if external_id is not ...:
                require_free(change, external_id, row.id)
                packed.pop("external_id", None)
                packed |= {"external_id": external_id} if external_id else {}
            change.update(references, {row.id: annotations.columns(packed)})
            change.unindex_metadata({row.id: row.annotation})
            change.index_metadata({row.id: packed})
            return shown(change.db, change.row, [lookups.reference(change.db, change.row, id)])[0]

    def delete(self, name: str, id: str) -> None:
        def delete(change: Change) -> None:
            remove(change, [lookups.reference(change.db, change.row, id)])
            change.row.edits += 1

        self._writer.deletion(name, delete)


def cursor(after: str | None) -> int:
    if after and not lookups.number(after):
        raise Invalid("cursor: this is not one of this list's. Pass the `next` of the page before.")
    return lookups.number(after or "")


def identical(
    db: Connection, collection: int, original: str, annotation: Annotation, ids: dict[str, int]
) -> Record:
    if any(label not in ids for label in annotation.all_labels):
        return None
    query = select(references).where(
        references.c.original == original,
        references.c.collection == collection,
        references.c.digest == annotations.digest(annotations.pack(annotation, ids)),
    )
    return db.execute(query.limit(1)).first()


def by_external_id(db: Connection, collection: int, ids: Iterable[str | None]) -> dict[str | None, Record]:
    query = select(references).where(references.c.collection == collection)
    return {
        row.external_id: row for row in lookups.among(db, query, references.c.external_id, filter(None, ids))
    }


def require_free(change: Change, external_id: str | None, number: int) -> None:
    """Refuse an external id that a reference other than this one has."""
    holder = by_external_id(change.db, change.id, [external_id]).get(external_id)
    if holder and holder.id != number:
        raise Conflict(
            f"The reference {lookups.reference_id(change.row.salt, holder.id)} has the external id "
            f"{external_id!r}. Choose another, or delete that reference."
        )


def remove(change: Change, rows: list[Record]) -> None:
    change.drop_regions(lookups.live_regions(change.db, change.id, rows))
    change.unlink([(label, row.id) for row in rows for label in annotations.label_ids(row.annotation)])
    change.delete(references, ({"id": row.id} for row in rows))
    change.unindex_metadata({row.id: row.annotation for row in rows})
    change.discard(row.file for row in rows)
    change.row.reference_count -= len(rows)


def shown(db: Connection, owner: Record, rows: list[Record]) -> list[Reference]:
    descriptors = Counter[int]()
    for region in lookups.live_regions(db, owner.id, rows):
        descriptors[region.reference] += region.descriptors
    return [
        Reference(
            id=lookups.reference_id(owner.salt, row.id),
            external_id=annotation.external_id,
            labels=annotation.all_labels,
            whole_labels=annotation.labels,
            boxes=annotation.boxes,
            background=annotation.background,
            metadata=annotation.metadata,
            filename=row.filename,
            media_type=row.media_type,
            width=row.width,
            height=row.height,
            descriptors=descriptors[row.id],
            created_at=row.created,
        )
        for row, annotation in zip(rows, lookups.annotations_of(db, owner.id, rows), strict=True)
    ]


def label_sets_of(db: Connection, collection: int, regions: list[Record]) -> dict[int, tuple[int, ...]]:
    query = select(label_sets).where(label_sets.c.collection == collection)
    found = lookups.among(db, query, label_sets.c.id, (region.label_set for region in regions))
    return {row.id: lookups.members(row.members) for row in found}


def _stored(db: Connection, owner: Record, rows: list[Record]) -> list[StoredReference]:
    regions = lookups.live_regions(db, owner.id, rows)
    sets = label_sets_of(db, owner.id, regions)
    names = lookups.label_names(db, owner.id, (id for members in sets.values() for id in members))
    query = select(templates).where(templates.c.collection == owner.id)
    drawn = {
        row.region: row.data for row in lookups.among(db, query, templates.c.region, lookups.region_ids(rows))
    }
    stored = {
        row.id: StoredReference(lookups.reference_id(owner.salt, row.id), annotation, row.filename, {})
        for row, annotation in zip(rows, lookups.annotations_of(db, owner.id, rows), strict=True)
    }
    for region in sorted(regions, key=lambda region: region.id):
        labels = tuple(names[id] for id in sets[region.label_set])
        box = region.x, region.y, region.width, region.height
        stored[region.reference].regions[region.id] = NewRegion(
            labels, box, drawn.get(region.id, b""), region.descriptors
        )
    return list(stored.values())
