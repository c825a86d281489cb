"""Listing, renaming, merging and deleting labels. None of it touches a segment."""

import itertools
import json
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import labels, reference_labels, references
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia.errors import Conflict, NotFound
from insignia.models import Label, LabelledBox, Page
from insignia.models.common import MAX_LABEL_LENGTH
from insignia.models.references import EditedLabel, LabelRecord


class Labels:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog = writer, writer.catalog

    def page(
        self,
        name: str,
        *,
        search: str | None = None,
        external_id: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Label]:
        """In the order of their names. Neither that nor `search` minds letter case."""
        start = after or ""
        with self._catalog.read() as db:
            collection = lookups.collection(db, name).id
            order = labels.c.folded, labels.c.name
            query = _labels(collection).where(tuple_(*order) > (lookups.folded(start), start))
            if search:
                query = query.where(labels.c.folded.contains(lookups.folded(search), autoescape=True))
            if external_id is not None:
                query = query.where(labels.c.external_id == external_id)
            rows = list(db.execute(query.order_by(*order).limit(limit + 1)))
            more = rows[limit - 1].name if len(rows) > limit else None
            return Page(items=_shown(db, collection, rows[:limit]), next=more)

    def get(self, name: str, id: str) -> Label:
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            return _shown(db, owner.id, [_find(db, owner, id)])[0]

    def edit(
        self,
        name: str,
        id: str,
        new_name: str | None = None,
        metadata: dict[str, Any] | None = None,
        external_id: str | EllipsisType | None = ...,
    ) -> EditedLabel:
        """Onto the name of another label this merges the two, and returns the other.

        That gets the keys of the metadata, and the external id, that only this one had.
        """
        with self._writer.change(name) as change:
            row = _find(change.db, change.row, id)
            target, warnings = _named(change, new_name or row.name) or row, []
            if external_id is ...:
                external_id = _joint_id(row, target)
            elif (holder := _holder(change, external_id)) and holder.id not in (row.id, target.id):
                raise Conflict(
                    f"The label {holder.name!r} has the external id {external_id!r}. Choose another."
                )
            if metadata is None:
                metadata, warnings = (row.metadata or {}) | (target.metadata or {}), _overruled(row, target)
            _rename(change, row, new_name or row.name, target)
            change.set_label(target.id, metadata=metadata or None, external_id=external_id)
            (edited,) = _shown(change.db, change.id, [_find(change.db, change.row, str(target.id))])
            edited.references += change.links[target.id]
            return EditedLabel(**dict(edited), warnings=warnings)

    def declare(
        self, name: str, records: Sequence[LabelRecord], *, create: bool = True, overrule: bool = False
    ) -> dict[str, str]:
        """Set labels' ids and metadata, and rename those whose id is known. It gives each refusal by name.

        A name is refused if a label with another id has it. With `overrule`, that label steps aside as
        "Name (its id)", so a list may swap names. Without `create`, labels that are new are passed over.
        """
        with self._writer.change(name) as change:
            return declare(change, records, create=create, overrule=overrule)

    def delete(self, name: str, id: str) -> None:
        """The regions and the references that show no other label go with it."""
        self._writer.deletion(
            name, lambda change: _replace(change, _find(change.db, change.row, id).id, None)
        )


def declare(
    change: Change, records: Sequence[LabelRecord], *, create: bool = True, overrule: bool = False
) -> dict[str, str]:
    """See `Labels.declare`."""
    ids = lookups.label_ids(change.db, change.id, (record.name for record in records))
    before, refused, changed = change.rows(labels, ids.values()), {}, set[int]()
    for record in records:
        # Most records of a nightly list are as they were, and those cost no query of their own.
        if (row := before.get(ids.get(record.name, 0))) and row.id not in changed and _agrees(row, record):
            continue
        own, other = _holder(change, record.external_id), _named(change, record.name)
        if not (own or other or create):
            continue
        if own and own.name != record.name and not record.renames:
            refused[record.name] = f"The label {record.name!r} was renamed meanwhile. Try again."
            continue
        changed.update(each.id for each in (own, other) if each)
        if other and record.external_id and other.external_id not in (None, record.external_id):
            if not overrule:
                refused[record.name] = (
                    f"The label {other.name!r} has the external id {other.external_id!r}, not "
                    f"{record.external_id!r}. Choose another name, or change that label's id."
                )
                continue
            change.set_label(other.id, **change.named(_aside(change, other)))
            other = None
        stored = ((other and other.metadata) or {}) | ((own and own.metadata) or {})
        if own:
            _rename(change, own, record.name, other or own)
        if other or own or create:
            id = change.label_ids([record.name])[record.name]
            external_id = record.external_id or (other and other.external_id)
            change.set_label(id, metadata=record.metadata_over(stored) or None, external_id=external_id)
    return refused


def _agrees(row: Record, record: LabelRecord) -> bool:
    # As JSON, since Python takes 1 and true for the same.
    wanted, stored = (
        json.dumps(each or {}, sort_keys=True) for each in (record.metadata_over(row.metadata), row.metadata)
    )
    return record.external_id in (None, row.external_id) and wanted == stored


def _aside(change: Change, row: Record) -> str:
    """A free name for a label that must give up its own."""
    suffixes = (f" ({row.external_id[:80]}{'+' * attempt})" for attempt in itertools.count())
    names = (row.name[: MAX_LABEL_LENGTH - len(suffix)] + suffix for suffix in suffixes)
    return str(next(name for name in names if not _named(change, name)))


def _named(change: Change, name: str) -> Record:
    ids = lookups.label_ids(change.db, change.id, [name]).values()
    return next(iter(change.rows(labels, ids).values()), None)


def _holder(change: Change, external_id: str | None) -> Record:
    query = select(labels).where(labels.c.collection == change.id, labels.c.external_id == external_id)
    return change.db.execute(query).first() if external_id else None


def _joint_id(merged: Record, target: Record) -> str | None:
    if merged.external_id and target.external_id not in (None, merged.external_id):
        raise Conflict(
            f"{merged.name!r} has the external id {merged.external_id!r} and {target.name!r} has "
            f"{target.external_id!r}, so a merge would lose one. Send the one to keep as external_id."
        )
    kept: str | None = target.external_id or merged.external_id
    return kept


def _overruled(merged: Record, target: Record) -> list[str]:
    kept = target.metadata or {}
    lost = {key: value for key, value in (merged.metadata or {}).items() if kept.get(key, value) != value}
    said = f"{target.name!r} keeps its own values of these keys in place of those of {merged.name!r}"
    return [f"{said}: {json.dumps(lost, ensure_ascii=False)}"] if lost else []


def _rename(change: Change, row: Record, name: str, holder: Record) -> None:
    """`holder` has that name now, or is the label itself."""
    if holder.id == row.id:
        change.set_label(row.id, **change.named(name))
    else:
        _replace(change, row.id, holder.id)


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
    samples = dict(lookups.among(db, query, references.c.id, (row.sample for row in rows if row.sample)))

    def box(row: Record) -> LabelledBox | None:
        own = (box for box in samples[row.sample]["boxes"] if box["label"] == row.id) if row.sample else ()
        return next((LabelledBox(**box | {"label": row.name}) for box in own), None)

    return [
        Label(
            id=str(row.id),
            name=row.name,
            external_id=row.external_id,
            references=row.reference_count,
            sample=row.sample and lookups.reference_id(salt, row.sample),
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
    change.set_label(old, **change.named(None), merged_into=new, external_id=None, metadata=None)
    showing = select(reference_labels.c.reference).where(
        reference_labels.c.collection == change.id, reference_labels.c.label == old
    )
    for numbers in chunks(db.scalars(showing).all()):
        rows = list(change.rows(references, numbers).values())
        edited = {row.id: annotations.relabelled(row.annotation, rename) for row in rows}
        change.remove([row for row in rows if not annotations.label_ids(edited[row.id])])
        kept = [row for row in rows if annotations.label_ids(edited[row.id])]
        change.update(references, {row.id: annotations.columns(edited[row.id]) for row in kept})
        change.unlink([(old, row.id) for row in kept])
        if new:
            change.link([(new, row.id) for row in kept if new not in annotations.label_ids(row.annotation)])

        regions = lookups.live_regions(db, change.id, kept)
        sets = change.members(regions)
        left = {
            id: list(filter(None, map(rename, members))) for id, members in sets.items() if old in members
        }
        change.drop_regions([region for region in regions if left.get(region.label_set) == []])
        moved = {id: change.label_set(members) for id, members in left.items() if members}
        change.update_regions(
            {r.id: {"label_set": moved[r.label_set]} for r in regions if r.label_set in moved}
        )
        change.row.edits += len(rows)
