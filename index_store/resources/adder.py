"""Adding references: a few go into the catalog's write buffer, and a large batch straight into a segment."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from index_store.ann.entries import RECORD, Entries
from index_store.catalog import annotations, lookups, schema, write_buffer
from index_store.catalog.connections import Record
from index_store.files.file_store import Stage, original_name
from index_store.records import NewReference, Outcome
from index_store.resources.labels import declare
from index_store.resources.references import by_external_id, identical, require_free, shown
from index_store.write.change import Change
from index_store.write.flusher import Flusher, StagedSegment
from index_store.write.writer import Writer, deferrable
from insignia.errors import Conflict
from insignia.models import Annotation, Reference
from insignia.models.references import LabelRecord


@dataclass
class _Batch:
    """References whose files are staged. `first_region` is known early only if it has segments."""

    references: list[NewReference]
    originals: list[str]
    files: dict[str, str] = field(default_factory=dict)  # where each original is to lie
    first_region: int | None = None
    segments: list[StagedSegment] = field(default_factory=list)

    @property
    def offsets(self) -> list[int]:
        """Where each reference's regions start among the batch's, and their number."""
        return list(accumulate((len(new.regions) for new in self.references), initial=0))


class Adder:
    def __init__(self, writer: Writer, flusher: Flusher) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files
        self._flusher = flusher

    def add(
        self,
        name: str,
        references: list[NewReference],
        before_commit: Callable[[], object] = lambda: None,
        labels: Sequence[LabelRecord] = (),
    ) -> list[tuple[Reference, Outcome]]:
        """Store all or none. Of those that share an external id the last counts, and stands for the others.

        `labels` are declared in the same commit. `before_commit` may raise, and then nothing is stored.
        """
        last = {new.annotation.external_id: index for index, new in enumerate(references)}
        kept = [
            last[new.annotation.external_id] if new.annotation.external_id else index
            for index, new in enumerate(references)
        ]
        originals = {index: original_name(references[index].data) for index in sorted(set(kept))}

        def batch(indexes: Collection[int]) -> _Batch:
            return _Batch([references[index] for index in indexes], [originals[index] for index in indexes])

        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            rows = dict(zip(originals, _twins(db, owner.id, batch(originals)), strict=True))
            known = {index: row for index, row in rows.items() if row and not labels}
            found = zip(known, shown(db, owner, list(known.values())), strict=True)
        results = {index: (reference, Outcome.EXISTING) for index, reference in found}
        if fresh := [index for index in rows if index not in known]:
            results.update(zip(fresh, self._add(owner.id, batch(fresh), before_commit, labels), strict=True))
        return [
            results[own] if own == index else (results[own][0], Outcome.EXISTING)
            for index, own in enumerate(kept)
        ]

    def is_taught(self, name: str, data: bytes, annotation: Annotation) -> bool:
        """Whether adding it would change nothing. Far quicker than describing the file to find out."""
        original = original_name(data)
        with self._catalog.read() as db:
            owner = lookups.collection(db, name).id
            ids = lookups.label_ids(db, owner, annotation.all_labels)
            return bool(identical(db, owner, original, annotation, ids))

    def _add(
        self,
        collection: int,
        batch: _Batch,
        before_commit: Callable[[], object],
        labels: Sequence[LabelRecord],
    ) -> list[tuple[Reference, Outcome]]:
        with self._files.stage() as stage:
            self._prepare(stage, collection, batch)
            with self._writer.change(collection, stage) as change:
                for cause in declare(change, labels).values():
                    raise Conflict(cause)
                said = [new.annotation for new in batch.references]
                ids = change.label_ids(label for annotation in said for label in annotation.all_labels)
                holders = by_external_id(change.db, collection, (each.external_id for each in said))
                numbers: dict[tuple[str, str], int] = {}
                places: dict[int, tuple[int, float]] = {}
                order = []
                for index, row in enumerate(_twins(change.db, collection, batch)):
                    key = batch.originals[index], annotations.digest(annotations.pack(said[index], ids))
                    if row or key in numbers:
                        order.append((row.id if row else numbers[key], Outcome.EXISTING))
                        continue
                    if old := holders.get(said[index].external_id):
                        change.remove([old])
                        places[index] = old.id, old.created
                    else:
                        change.row.last_reference += 1
                        places[index] = change.row.last_reference, time.time()
                    numbers[key] = places[index][0]
                    order.append((numbers[key], Outcome.REPLACED if old else Outcome.CREATED))
                _insert(change, batch, places, ids)
                stored = _read_back(change, [number for number, _ in order])
                before_commit()
        self._bound_write_buffer(collection)
        return [(reference, outcome) for reference, (_, outcome) in zip(stored, order, strict=True)]

    def replace(
        self,
        name: str,
        id: str,
        new: NewReference,
        *,
        expected: Annotation | None = None,
        before_commit: Callable[[], object] = lambda: None,
    ) -> Reference:
        """Give a reference new regions under the same id, unless it is not as `expected`."""
        batch = _Batch([new], [original_name(new.data)])
        with self._catalog.connect() as db:
            collection = lookups.collection(db, name).id
        with self._files.stage() as stage:
            self._prepare(stage, collection, batch)
            with self._writer.change(collection, stage) as change:
                old = lookups.reference(change.db, change.row, id)
                said = lookups.annotations_of(change.db, collection, [old])
                if expected and ([expected] != said or old.original != batch.originals[0]):
                    raise Conflict(f"The reference {id} was edited meanwhile. Try again.")
                require_free(change, new.annotation.external_id, old.id)
                change.remove([old])
                ids = change.label_ids(new.annotation.all_labels)
                _insert(change, batch, {0: (old.id, old.created)}, ids)
                (stored,) = _read_back(change, [old.id])
                before_commit()
        self._bound_write_buffer(collection)
        return stored

    def restore(
        self,
        name: str,
        references: dict[int, tuple[NewReference, float]],
        prepare: Callable[[Change], object],
        finish: Callable[[Change], object],
    ) -> None:
        """Put references back under their numbers and times, in one commit with the two other steps."""
        described = [new for new, _ in references.values()]
        batch = _Batch(described, [original_name(new.data) for new in described])
        places = dict(enumerate((number, created) for number, (_, created) in references.items()))
        with self._catalog.connect() as db:
            collection = lookups.collection(db, name).id
        with self._files.stage() as stage:
            self._prepare(stage, collection, batch)
            with self._writer.change(collection, stage) as change:
                prepare(change)
                ids = change.label_ids(label for new in described for label in new.annotation.all_labels)
                _insert(change, batch, places, ids)
                finish(change)
        self._bound_write_buffer(collection)

    def _prepare(self, stage: Stage, collection: int, batch: _Batch) -> None:
        """The slow part of a write, which holds no lock."""
        sizes = Counter[str]()
        for new in batch.references:
            sizes.update({channel: len(entries) for channel, entries in new.entries.items()})
        data = {name: new.data for name, new in zip(batch.originals, batch.references, strict=True)}
        self._files.require_room(sum(map(len, data.values())) + 2 * RECORD.itemsize * sizes.total())
        with self._catalog.connect() as db:
            for channel in sizes:
                lookups.require_codebook(db, collection, channel)
        batch.files = {name: stage.add_original(name, content) for name, content in data.items()}
        if sizes.total() < write_buffer.FULL:
            return
        offsets = batch.offsets
        with self._writer.change(collection) as change:
            first = batch.first_region = change.reserve_regions(offsets[-1])
        for channel in sizes:
            entries = Entries.concatenate(
                new.entries[channel].with_regions(first + offset + np.arange(len(new.regions)))
                for new, offset in zip(batch.references, offsets, strict=False)
                if channel in new.entries
            )
            batch.segments.append(self._flusher.stage(stage, collection, channel, entries))

    def _bound_write_buffer(self, collection: int) -> None:
        """Flushing is the background's work, but the buffer must stay small even where there is none."""
        with deferrable():
            self._flusher.flush(collection, fullness=4)


def _twins(db: Connection, collection: int, batch: _Batch) -> list[Record]:
    refs = schema.references
    query = select(refs.c.original).where(refs.c.collection == collection).distinct()
    seen = {row.original for row in lookups.among(db, query, refs.c.original, batch.originals)}
    pairs = list(zip(batch.originals, (new.annotation for new in batch.references), strict=True))
    ids = lookups.label_ids(
        db, collection, (x for name, said in pairs if name in seen for x in said.all_labels)
    )
    return [identical(db, collection, name, said, ids) if name in seen else None for name, said in pairs]


def _insert(change: Change, batch: _Batch, places: dict[int, tuple[int, float]], ids: dict[str, int]) -> None:
    """Write the rows of the batch's references that have a number and a time in `places`.

    The regions of the others stay dead.
    """
    offsets = batch.offsets
    start = change.reserve_regions(offsets[-1]) if batch.first_region is None else batch.first_region
    references: list[dict[str, Any]] = []
    regions, templates, embeddings, learned = [], [], [], []
    for index, (number, created) in places.items():
        new, first = batch.references[index], start + offsets[index]
        references.append(
            {
                "id": number,
                "original": batch.originals[index],
                "file": batch.files[batch.originals[index]],
                "created": created,
            }
            | {
                "media_type": new.media_type,
                "filename": new.filename,
                "source": new.source,
                "width": new.width,
                "height": new.height,
            }
            | {"first_region": first, "region_count": len(new.regions)}
            | annotations.columns(annotations.pack(new.annotation, ids))
        )
        if new.origin:
            learned.append(
                asdict(new.origin) | {"reference": number, "region": first, "version": change.version}
            )
            change.parents.setdefault(new.origin.parent, None)  # it may have changed since the job saw it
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
            if region.template:
                templates.append({"region": first + ordinal, "data": region.template})
            if region.embedding:
                embedded = {"model": region.embedding_model, "data": region.embedding}
                embeddings.append(embedded | {"region": first + ordinal, "version": change.version})
            for channel in counts if batch.first_region is None else ():
                own = new.entries[channel].take(new.entries[channel].region == ordinal)
                change.append_to_write_buffer(
                    first + ordinal, channel, own.with_regions(first + np.arange(ordinal + 1))
                )
    change.move_in(row["file"] for row in references)
    for segment in batch.segments:
        change.add_segment(*segment)
    change.insert(schema.references, references)
    change.insert(schema.learned, learned)
    change.insert(schema.regions, regions)
    change.insert(schema.templates, templates)
    change.insert(schema.embeddings, embeddings)
    change.index_metadata({row["id"]: row["annotation"] for row in references})
    change.link(
        [(label, row["id"]) for row in references for label in annotations.label_ids(row["annotation"])]
    )
    change.row.region_limit = max(change.row.region_limit, start + offsets[-1])
    change.row.regions_unsaved += len(regions)
    change.row.reference_count += len(places)
    change.row.edits += len(places)


def _read_back(change: Change, numbers: list[int]) -> list[Reference]:
    rows = change.rows(schema.references, numbers)
    return shown(change.db, change.row, [rows[number] for number in numbers])
