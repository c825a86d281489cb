"""Finding, showing and deleting references."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sqlalchemy import Connection, exists, select

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import label_sets, learned, reference_labels, references, struck, templates
from index_store.errors import damaged
from index_store.files.file_store import MISSING, is_original, original_name
from index_store.records import NewRegion, StoredReference
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia import media
from insignia.errors import Conflict, Invalid
from insignia.models import Annotation, Page, Reference

_IS_LEARNED = exists().where(
    learned.c.collection == references.c.collection, learned.c.reference == references.c.id
)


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
            numbers = (lookups.reference_number(owner.salt, id) for id in ids)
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
        return str(self._row(name, id).file)

    def _row(self, name: str, id: str) -> Record:
        with self._catalog.read() as db:
            return lookups.reference(db, lookups.collection(db, name), id)

    def original(self, name: str, id: str) -> bytes:
        """The bytes that were taught, checked against their hash."""
        row, tried = self._row(name, id), None
        while (file := row.file) != tried:
            try:
                if is_original(file, data := b"".join(self._files.blocks(file))):
                    return media.Original.of(data, row.width, row.height)
                cause = "its checksum is wrong"
            except FileNotFoundError:
                cause = MISSING
            row, tried = self._row(name, id), file  # it may have been replaced or deleted just now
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
        learned: bool | None = None,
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
            if learned is not None:
                query = query.where(_IS_LEARNED if learned else ~_IS_LEARNED)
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

    def amend(
        self,
        name: str,
        annotations: Mapping[str, Annotation],
        origins: Mapping[str, tuple[str | None, str | None]] | None = None,
    ) -> list[str]:
        """Give references, by id, other labels, metadata or external ids, with no describing.

        It returns the ids of those that it left as they were, since they must be described again.
        `origins` has the filename and the source of those that an import changes.
        """
        self._files.require_room(0)
        with self._writer.change(name) as change:
            return [
                id
                for id, said in annotations.items()
                if not amend(
                    change, lookups.reference(change.db, change.row, id), said, (origins or {}).get(id)
                )
            ]

    def revise(self, name: str, id: str, edit: Callable[[Annotation], Annotation]) -> Reference | None:
        """`amend` with an edit of what the reference says, which no other write can come between."""
        self._files.require_room(0)
        with self._writer.change(name) as change:
            row = lookups.reference(change.db, change.row, id)
            if not amend(change, row, edit(lookups.annotations_of(change.db, change.id, [row])[0])):
                return None
            return shown(change.db, change.row, [lookups.reference(change.db, change.row, id)])[0]

    def delete(self, name: str, id: str) -> None:
        """Those that were learned from it go too. One that was learned is never learned again."""

        def delete(change: Change) -> None:
            row = lookups.reference(change.db, change.row, id)
            if origin := _learned(change.db, change.id, [row]).get(row.id):
                crop = {"reference": row.id, "photo": origin.photo, "fingerprint": origin.fingerprint}
                change.insert(struck, [crop])
            change.remove([row])
            change.row.edits += 1

        self._writer.deletion(name, delete)

    def delete_many(self, name: str, ids: Sequence[str]) -> None:
        """Those that still exist, in one commit."""

        def delete(change: Change) -> None:
            rows = change.rows(references, (lookups.reference_number(change.row.salt, id) for id in ids))
            change.remove(list(rows.values()))
            change.row.edits += len(rows)

        self._writer.deletion(name, delete)


def amend(
    change: Change, row: Record, annotation: Annotation, origin: tuple[str | None, str | None] | None = None
) -> bool:
    """False, and nothing is changed, if the file must be described again."""
    require_free(change, annotation.external_id, row.id)
    old, new = row.annotation, annotations.pack(annotation, change.label_ids(annotation.all_labels))
    # A learned reference that the user edits becomes their own, which takes a new region.
    if annotations.pixels(old) != annotations.pixels(new) or _learned(change.db, change.id, [row]):
        return bool(old == new)
    relabelled = {}
    if (old["labels"], old["boxes"]) != (new["labels"], new["boxes"]):
        regions = lookups.live_regions(change.db, change.id, [row])
        sets = change.members(regions)
        for region in regions:
            box, before = (region.x, region.y, region.width, region.height), sets[region.label_set]
            found = [annotations.successors(old, new, label, box) for label in before]
            after = {label for labels in found for label in labels or ()}
            if None in found or (after != set(before) and change.is_trained_on(region.id)):
                return False
            if after != set(before):
                relabelled[region.id] = after
    change.amend(row, new, relabelled)
    # What the user edits has no source any more, so that the next import does not undo the correction.
    filename, source = origin or (row.filename, None)
    if (filename, source) != (row.filename, row.source):
        change.update(references, {row.id: {"filename": filename, "source": source}})
    return True


def _learned(db: Connection, collection: int, rows: list[Record]) -> dict[int, Record]:
    """Of those of the references that were learned."""
    query = select(learned).where(learned.c.collection == collection)
    found = lookups.among(db, query, learned.c.reference, (row.id for row in rows))
    return {origin.reference: origin for origin in found}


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


def shown(db: Connection, owner: Record, rows: list[Record]) -> list[Reference]:
    descriptors = Counter[int]()
    for region in lookups.live_regions(db, owner.id, rows):
        descriptors[region.reference] += region.descriptors
    origins = {
        number: {
            "learned_by": origin.job,
            "learned_from": lookups.reference_id(owner.salt, origin.parent),
            "learned_score": origin.score,
        }
        for number, origin in _learned(db, owner.id, rows).items()
    }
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
            source=row.source,
            sha256=row.original.rpartition("/")[2],
            media_type=row.media_type,
            width=row.width,
            height=row.height,
            descriptors=descriptors[row.id],
            created_at=row.created,
            **origins.get(row.id, {}),
        )
        for row, annotation in zip(rows, lookups.annotations_of(db, owner.id, rows), strict=True)
    ]


def _label_sets(db: Connection, collection: int, regions: list[Record]) -> dict[int, tuple[int, ...]]:
    query = select(label_sets).where(label_sets.c.collection == collection)
    found = lookups.among(db, query, label_sets.c.id, (region.label_set for region in regions))
    return {row.id: lookups.members(row.members) for row in found}


def _stored(db: Connection, owner: Record, rows: list[Record]) -> list[StoredReference]:
    regions = lookups.live_regions(db, owner.id, rows)
    sets = _label_sets(db, owner.id, regions)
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
