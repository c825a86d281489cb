"""Listing, renaming, merging and deleting labels. None of it touches a segment."""

from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import labels, reference_labels, references
from index_store.resources.references import label_sets_of, remove
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia.errors import NotFound
from insignia.models import Label, LabelledBox, Page


class Labels:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog = writer, writer.catalog

    def page(
        self, name: str, *, search: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Label]:
        """In the order of their names. Neither that nor `search` minds letter case."""
        start = after or ""
        with self._catalog.read() as db:
            collection = lookups.collection(db, name).id
            order = labels.c.folded, labels.c.name
            query = _labels(collection).where(tuple_(*order) > (lookups.folded(start), start))
            if search:
                query = query.where(labels.c.folded.contains(lookups.folded(search), autoescape=True))
            rows = list(db.execute(query.order_by(*order).limit(limit + 1)))
            more = rows[limit - 1].name if len(rows) > limit else None
            return Page(items=_shown(db, collection, rows[:limit]), next=more)

    def get(self, name: str, id: str) -> Label:
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            return _shown(db, owner.id, [_find(db, owner, id)])[0]

    def edit(
        self, name: str, id: str, new_name: str | None = None, metadata: dict[str, Any] | None = None
    ) -> Label:
        """Onto the name of another label this merges the two, and returns the other.

        That keeps its own metadata, if it has any and none is given.
        """
        with self._writer.change(name) as change:
            row = _find(change.db, change.row, id)
            new_name = new_name or row.name
            target = lookups.label_ids(change.db, change.id, [new_name]).get(new_name, row.id)
            if target == row.id:
                change.update(labels, {row.id: change.named(new_name)})
            else:
                change.update(labels, {row.id: {"merged_into": target}})
                _replace(change, row.id, target)
            if metadata is None:
                metadata = _find(change.db, change.row, str(target)).metadata or row.metadata
            change.update(labels, {target: {"metadata": metadata or None, "version": change.version}})
        return self.get(name, str(target))

    def delete(self, name: str, id: str) -> None:
        """The regions and the references that show no other label go with it."""
        self._writer.deletion(
            name, lambda change: _replace(change, _find(change.db, change.row, id).id, None)
        )


def _labels(collection: int) -> Select[Record]:
    first = select(func.min(reference_labels.c.reference)).where(
        reference_labels.c.collection == collection, reference_labels.c.label == labels.c.id
    )
    return select(labels, first.scalar_subquery().label("sample")).where(labels.c.collection == collection)


def _find(db: Connection, owner: Record, id: str) -> Record:
    row = db.execute(_labels(owner.id).where(labels.c.id == lookups.number(id))).first()
    if not row or row.name is None:
        raise NotFound(
            f"The collection {owner.name!r} has no label with the id {id[:80]!r}. "
            f"GET /v1/collections/{owner.name}/labels lists the ids."
        )
    return row


def _shown(db: Connection, collection: int, rows: list[Record]) -> list[Label]:
    salt = lookups.collection(db, collection).salt
    query = select(references.c.id, references.c.annotation).where(references.c.collection == collection)
    samples = dict(lookups.among(db, query, references.c.id, (row.sample for row in rows)))

    def box(row: Record) -> LabelledBox | None:
        own = (box for box in samples[row.sample]["boxes"] if box["label"] == row.id)
        return next((LabelledBox(**box | {"label": row.name}) for box in own), None)

    return [
        Label(
            id=str(row.id),
            name=row.name,
            references=row.reference_count,
            sample=lookups.reference_id(salt, row.sample),
            sample_box=box(row),
            metadata=row.metadata or {},
        )
        for row in rows
    ]


def _replace(change: Change, old: int, new: int | None) -> None:
    """Put `new`, or nothing, in the place of `old` on each reference that shows it."""

    def rename(label: int) -> int | None:
        return new if label == old else label

    db = change.db
    showing = select(reference_labels.c.reference).where(
        reference_labels.c.collection == change.id, reference_labels.c.label == old
    )
    for numbers in chunks(db.scalars(showing).all()):
        query = select(references).where(references.c.collection == change.id, references.c.id.in_(numbers))
        rows = list(db.execute(query))
        edited = {row.id: annotations.relabelled(row.annotation, rename) for row in rows}
        remove(change, [row for row in rows if not annotations.label_ids(edited[row.id])])
        kept = [row for row in rows if annotations.label_ids(edited[row.id])]
        change.update(references, {row.id: annotations.columns(edited[row.id]) for row in kept})
        change.unlink([(old, row.id) for row in kept])
        if new:
            change.link([(new, row.id) for row in kept if new not in annotations.label_ids(row.annotation)])

        regions = lookups.live_regions(db, change.id, kept)
        sets = label_sets_of(db, change.id, regions)
        left = {
            id: list(filter(None, map(rename, members))) for id, members in sets.items() if old in members
        }
        change.drop_regions([region for region in regions if left.get(region.label_set) == []])
        moved = {id: change.label_set(members) for id, members in left.items() if members}
        change.update_regions(
            {r.id: {"label_set": moved[r.label_set]} for r in regions if r.label_set in moved}
        )
        change.row.edits += len(rows)
