"""Adding references: a few go into the catalog's tail, and a large batch straight into a segment."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from index_store.ann.entries import RECORD, Entries
from index_store.catalog import annotations, lookups, schema, tail
from index_store.catalog.connections import Record
from index_store.files.file_store import NewFile, Stage, original_name
from index_store.records import NewReference
from index_store.write.change import Change
from index_store.write.core import deferrable
from index_store.write.references import remove, shown, twin
from index_store.write.sealing import Sealing
from insignia.errors import Conflict
from insignia.models import Annotation, Reference


@dataclass
class _Batch:
    """References whose files are staged. `first_region` is known early only if it has segments."""

    references: list[NewReference]
    originals: list[str]
    first_region: int | None = None
    segments: list[tuple[NewFile, str, int]] = field(default_factory=list)

    @property
    def offsets(self) -> list[int]:
        """Where each reference's regions start among the batch's, and their number."""
        return list(accumulate((len(new.regions) for new in self.references), initial=0))


class Adding(Sealing):
    def add_references(self, name: str, references: list[NewReference]) -> list[tuple[Reference, bool]]:
        """Store all or none. Each comes back with whether it is new, or was taught before."""
        originals = [original_name(new.data) for new in references]
        with self.catalog.read() as db:
            owner = lookups.collection(db, name)
            rows = _twins(db, owner.id, _Batch(references, originals))
            known = iter(shown(db, owner, list(filter(None, rows))))
        fresh = [index for index, row in enumerate(rows) if not row]
        batch = _Batch([references[index] for index in fresh], [originals[index] for index in fresh])
        added = iter(self._add(owner.id, batch) if fresh else [])
        return [(next(known), False) if row else next(added) for row in rows]

    def is_taught(self, name: str, data: bytes, annotation: Annotation) -> bool:
        """Whether adding it would change nothing. Far quicker than describing the file to find out."""
        original = original_name(data)
        with self.catalog.read() as db:
            owner = lookups.collection(db, name).id
            ids = lookups.label_ids(db, owner, annotation.all_labels)
            return bool(twin(db, owner, original, annotation, ids))

    def _add(self, collection: int, batch: _Batch) -> list[tuple[Reference, bool]]:
        with self.files.stage() as stage:
            self._prepare(stage, collection, batch)
            with self.change(collection) as change:
                ids = change.label_ids(
                    label for new in batch.references for label in new.annotation.all_labels
                )
                numbers: dict[tuple[str, str], int] = {}
                new_numbers: dict[int, int] = {}
                order = []
                for index, row in enumerate(_twins(change.db, collection, batch)):
                    packed = annotations.pack(batch.references[index].annotation, ids)
                    key = batch.originals[index], annotations.digest(packed)
                    if not row and key not in numbers:
                        change.row.last_reference += 1
                        numbers[key] = new_numbers[index] = change.row.last_reference
                    order.append(row.id if row else numbers[key])
                _insert(change, stage, batch, new_numbers, ids, time.time())
                stored = _read_back(change, order)
        self._bound_tail(collection)
        return [(reference, index in new_numbers) for index, reference in enumerate(stored)]

    def replace_reference(
        self, name: str, id: str, new: NewReference, *, expected: Annotation | None = None
    ) -> Reference:
        """Give a reference new regions under the same id, unless it no longer says `expected`."""
        batch = _Batch([new], [original_name(new.data)])
        with self.catalog.connect() as db:
            collection = lookups.collection(db, name).id
        with self.files.stage() as stage:
            self._prepare(stage, collection, batch)
            with self.change(collection) as change:
                old = lookups.reference(change.db, change.row, id)
                if expected and [expected] != lookups.annotations_of(change.db, collection, [old]):
                    raise Conflict(f"The reference {id} was edited meanwhile. Try again.")
                remove(change, [old])
                _insert(
                    change,
                    stage,
                    batch,
                    {0: old.id},
                    change.label_ids(new.annotation.all_labels),
                    old.created,
                )
                (stored,) = _read_back(change, [old.id])
        self._bound_tail(collection)
        return stored

    def _prepare(self, stage: Stage, collection: int, batch: _Batch) -> None:
        """The slow part of a write, which holds no lock."""
        sizes = Counter[str]()
        for new in batch.references:
            sizes.update({channel: len(entries) for channel, entries in new.entries.items()})
        data = {name: new.data for name, new in zip(batch.originals, batch.references, strict=True)}
        self.files.require_room(sum(map(len, data.values())) + 2 * RECORD.itemsize * sizes.total())
        codebooks = {channel: self.readers.codebook(collection, channel) for channel in sizes}
        for name, content in data.items():
            stage.path(name).write_bytes(content)
        stage.sync(data)
        if sizes.total() < tail.FULL:
            return
        offsets = batch.offsets
        with self.change(collection) as change:
            first = batch.first_region = change.reserve_regions(offsets[-1])
        for channel, codebook in codebooks.items():
            entries = Entries.concatenate(
                new.entries[channel].with_regions(first + offset + np.arange(len(new.regions)))
                for new, offset in zip(batch.references, offsets, strict=False)
                if channel in new.entries
            )
            batch.segments.append((self._stage_segment(stage, codebook, entries), channel, len(entries)))

    def _bound_tail(self, collection: int) -> None:
        """Sealing is the background's work, but the tail must stay small even where there is none."""
        with deferrable():
            self.seal(collection, fullness=4)


def _twins(db: Connection, collection: int, batch: _Batch) -> list[Record]:
    refs = schema.references
    query = select(refs.c.original).where(refs.c.collection == collection).distinct()
    seen = {row.original for row in lookups.among(db, query, refs.c.original, batch.originals)}
    pairs = list(zip(batch.originals, (new.annotation for new in batch.references), strict=True))
    ids = lookups.label_ids(
        db, collection, (x for name, said in pairs if name in seen for x in said.all_labels)
    )
    return [twin(db, collection, name, said, ids) if name in seen else None for name, said in pairs]


def _insert(
    change: Change, stage: Stage, batch: _Batch, numbers: dict[int, int], ids: dict[str, int], created: float
) -> None:
    """Write the rows of the batch's references that have `numbers`. The regions of the others stay dead."""
    offsets = batch.offsets
    start = change.reserve_regions(offsets[-1]) if batch.first_region is None else batch.first_region
    references: list[dict[str, Any]] = []
    regions, sketches = [], []
    for index, number in numbers.items():
        new, first = batch.references[index], start + offsets[index]
        references.append(
            {"id": number, "original": batch.originals[index], "created": created}
            | {
                "media_type": new.media_type,
                "filename": new.filename,
                "width": new.width,
                "height": new.height,
            }
            | {"first_region": first, "region_count": len(new.regions)}
            | annotations.columns(annotations.pack(new.annotation, ids))
        )
        tally = {name: np.bincount(e.region, minlength=len(new.regions)) for name, e in new.entries.items()}
        for ordinal, region in enumerate(new.regions):
            counts = {channel: int(each[ordinal]) for channel, each in tally.items() if each[ordinal]}
            change.descriptors.update(counts)
            regions.append(
                {"id": first + ordinal, "version": change.version, "reference": number, "alive": True}
                | {"label_set": change.label_set(ids[label] for label in region.labels)}
                | {"descriptors": sum(counts.values()), "counts": counts}
                | dict(zip(("x", "y", "width", "height"), region.box, strict=True))
            )
            if region.sketch:
                sketches.append({"region": first + ordinal, "data": region.sketch})
            for channel in counts if batch.first_region is None else ():
                own = new.entries[channel].take(new.entries[channel].region == ordinal)
                change.append_to_tail(
                    first + ordinal, channel, own.with_regions(first + np.arange(ordinal + 1))
                )
    stage.move_in(batch.originals[index] for index in numbers)
    for segment in batch.segments:
        change.add_segment(stage, *segment)
    change.insert(schema.references, references)
    change.insert(schema.regions, regions)
    change.insert(schema.sketches, sketches)
    change.link(
        [(label, row["id"]) for row in references for label in annotations.label_ids(row["annotation"])]
    )
    change.row.region_limit = max(change.row.region_limit, start + offsets[-1])
    change.row.regions_unsaved += len(regions)
    change.row.reference_count += len(numbers)
    change.row.edits += len(numbers)


def _read_back(change: Change, numbers: list[int]) -> list[Reference]:
    query = select(schema.references).where(schema.references.c.collection == change.id)
    rows = {row.id: row for row in lookups.among(change.db, query, schema.references.c.id, numbers)}
    return shown(change.db, change.row, [rows[number] for number in numbers])
