"""One transaction on one collection. Rows change only through it, which keeps the counters true."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from index_store.ann.entries import Entries
from index_store.catalog import annotations, garbage, lookups, schema
from index_store.catalog.connections import Record
from index_store.catalog.schema import label_sets, labels
from index_store.files.file_store import NewFile, Stage
from index_store.write import lineage
from index_store.write.undo_log import Recorder
from insignia import filters
from insignia.models.common import appearance


class Change:
    """`row` is the collection's row. What is set on it is written at the end."""

    def __init__(self, db: Connection, row: Record, stage: Stage | None = None) -> None:
        self.db = db
        self._stage = stage
        self.row = SimpleNamespace(**row._asdict())
        self.row.version += 1
        self.id: int = row.id
        self.version: int = self.row.version
        self.descriptors = Counter[str]()  # gained by each channel
        self.discarded = False
        # References whose learned ones must follow them at the end, each with the original that it had.
        self.parents: dict[int, str | None] = {}
        self._recorder = Recorder(db, self.id)
        self.links = Counter[int]()  # references gained by each label that was touched
        self._label_sets: dict[str, int] = {}

    def rows(self, table: Table, ids: Iterable[int]) -> dict[int, Record]:
        query = select(table).where(table.c.collection == self.id)
        return {row.id: row for row in lookups.among(self.db, query, table.c.id, ids)}

    def insert(self, table: Table, rows: Iterable[dict[str, Any]]) -> None:
        if values := [row | {"collection": self.id} for row in rows]:
            self._recorder.touch(table, values)
            self.db.execute(insert(table), values)

    def update(self, table: Table, changes: dict[int, dict[str, Any]]) -> None:
        """Set the same columns in the rows with these ids."""
        if changes:
            self._recorder.touch(table, ({"id": id} for id in changes))
            statement = update(table).where(table.c.collection == self.id, table.c.id == bindparam("key"))
            self.db.execute(statement, [values | {"key": id} for id, values in changes.items()])

    def delete(self, table: Table, keys: Iterable[dict[str, Any]]) -> None:
        if keys := list(keys):
            self._recorder.touch(table, keys)
            matches = (table.c[column] == bindparam(column) for column in keys[0])
            self.db.execute(delete(table).where(table.c.collection == self.id, *matches), keys)

    def label_ids(self, names: Iterable[str]) -> dict[str, int]:
        """Creates the labels that are new. One that is left with nothing goes again at the end."""
        names = dict.fromkeys(names)
        ids = lookups.label_ids(self.db, self.id, names)
        new: dict[str, dict[str, Any]] = {}
        for name in [name for name in names if name not in ids]:
            row = self.named(name) | {"id": self.row.last_label + len(new) + 1}
            ids[name] = new.setdefault(appearance(name), row)["id"]
        self.insert(labels, new.values())
        self.row.last_label += len(new)
        self.row.label_count += len(new)
        self.links.update({row["id"]: 0 for row in new.values()})
        return ids

    def set_label(self, id: int, **values: Any) -> None:
        self.update(labels, {id: values})
        self.links[id] += 0  # so that `finish` looks at it

    def named(self, name: str | None) -> dict[str, Any]:
        return {"name": name, "folded": name and lookups.folded(name), "version": self.version}

    def label_set(self, members: Iterable[int]) -> int:
        text = " ".join(map(str, sorted(set(members))))
        if text not in self._label_sets:
            query = select(label_sets.c.id).where(
                label_sets.c.collection == self.id, label_sets.c.members == text
            )
            if (id := self.db.scalar(query)) is None:
                id = self.row.label_set_count
                self.row.label_set_count += 1
                self.insert(label_sets, [{"id": id, "members": text}])
            self._label_sets[text] = id
        return self._label_sets[text]

    def members(self, regions: Iterable[Record]) -> dict[int, tuple[int, ...]]:
        """The labels of these regions' label sets."""
        sets = self.rows(label_sets, (region.label_set for region in regions))
        return {id: lookups.members(row.members) for id, row in sets.items()}

    def amend(self, row: Record, packed: annotations.Packed, regions: Mapping[int, Iterable[int]]) -> None:
        """Give a reference another annotation of the same pixels, and some of its regions other labels."""
        before, after = annotations.label_ids(row.annotation), annotations.label_ids(packed)
        self.update(schema.references, {row.id: annotations.columns(packed)})
        self.unlink([(label, row.id) for label in before - after])
        self.link([(label, row.id) for label in after - before])
        if packed["metadata"] is not row.annotation["metadata"]:
            self.delete(schema.reference_metadata, _indexed({row.id: row.annotation}))
            self.index_metadata({row.id: packed})
        self.update_regions({id: {"label_set": self.label_set(members)} for id, members in regions.items()})
        self.row.edits += bool(regions)
        self.parents.setdefault(row.id, row.original)

    def remove(self, rows: list[Record]) -> None:
        """Delete references."""
        self.drop_regions(lookups.live_regions(self.db, self.id, rows))
        self.unlink([(label, row.id) for row in rows for label in annotations.label_ids(row.annotation)])
        self.delete(schema.references, ({"id": row.id} for row in rows))
        self.delete(schema.learned, ({"reference": row.id} for row in rows))
        self.delete(schema.reference_metadata, _indexed({row.id: row.annotation for row in rows}))
        self.discard(row.file for row in rows)
        self.row.reference_count -= len(rows)
        self.parents = {row.id: row.original for row in rows} | self.parents

    def is_trained_on(self, region: int) -> bool:
        """A model keeps the label that a region had in training, so such a region cannot take another."""
        limit = select(schema.models.c.region_limit).where(schema.models.c.collection == self.id)
        return region < (self.db.scalar(limit) or 0)

    def link(self, pairs: list[tuple[int, int]]) -> None:
        """Record (label, reference) pairs."""
        self.insert(schema.reference_labels, ({"label": a, "reference": b} for a, b in pairs))
        self.links.update(label for label, _ in pairs)

    def unlink(self, pairs: list[tuple[int, int]]) -> None:
        self.delete(schema.reference_labels, ({"label": a, "reference": b} for a, b in pairs))
        self.links.subtract(label for label, _ in pairs)

    def index_metadata(self, packed: dict[int, annotations.Packed]) -> None:
        """Make references, by number, known to filters."""
        self.insert(schema.reference_metadata, _indexed(packed))

    def reserve_regions(self, count: int) -> int:
        """The first of `count` unused region ids."""
        first: int = self.row.regions_reserved
        self.row.regions_reserved += count
        return first

    def update_regions(self, changes: dict[int, dict[str, Any]]) -> None:
        self.update(schema.regions, {id: row | {"version": self.version} for id, row in changes.items()})
        self.row.regions_unsaved += len(changes)

    def drop_regions(self, rows: list[Record]) -> None:
        """Their descriptors stay in the segments until a merge, but search passes over them."""
        self.update_regions({row.id: {"alive": False} for row in rows})
        for table in (schema.templates, schema.embeddings, schema.write_buffer):
            self.delete(table, ({"region": row.id} for row in rows))
        for row in rows:
            self.descriptors.subtract(row.counts)

    def append_to_write_buffer(self, region: int, channel: str, entries: Entries) -> None:
        data = entries.to_bytes()
        row = {"region": region, "channel": channel, "version": self.version, "descriptors": len(entries)}
        self.insert(schema.write_buffer, [row | {"entries": data, "checksum": zlib.crc32(data)}])

    def drop_write_buffer(self, version: int) -> None:
        """What was added to it up to that version."""
        self.db.execute(
            delete(schema.write_buffer).where(
                schema.write_buffer.c.collection == self.id, schema.write_buffer.c.version <= version
            )
        )

    def move_in(self, names: Iterable[str]) -> None:
        assert self._stage, "a change that names new files needs their stage"
        self._stage.move_in(self.db, names)

    def add_file(self, file: NewFile) -> None:
        self.move_in([file.path])
        self.insert(schema.files, [asdict(file)])
        self.row.files_version = self.version

    def add_segment(
        self, file: NewFile, channel: str, descriptors: int, sources: Iterable[Record] = ()
    ) -> None:
        """`sources` are segments that together hold the same live descriptors."""
        if descriptors:
            self.add_file(file)
            kept = [
                {key: getattr(row, key) for key in ("path", "size", "checksum", "modified")}
                for row in sources
            ]
            row = {"path": file.path, "channel": channel, "descriptors": descriptors, "sources": kept}
            self.insert(schema.segments, [row])

    def drop_files(self, paths: Iterable[str | None]) -> None:
        names = [path for path in paths if path]
        for table in (schema.files, schema.segments, schema.models):
            self.delete(table, ({"path": name} for name in names))
        self.discard(names)
        self.row.files_version = self.version

    def discard(self, paths: Iterable[str]) -> None:
        """Have files removed after the commit, unless something else uses them."""
        self.discarded |= garbage.discard(self.db, paths)

    def finish(self) -> None:
        lineage.follow(self)
        self._recorder.write(self.version)
        self._count_labels()
        for name, gain in self.descriptors.items():
            self.db.execute(
                update(schema.channels)
                .where(schema.channels.c.collection == self.id, schema.channels.c.name == name)
                .values(descriptors=schema.channels.c.descriptors + gain)
            )
        self.db.execute(update(schema.collections).where(schema.collections.c.id == self.id), vars(self.row))

    def _count_labels(self) -> None:
        """A label lasts while it has a reference, or anything of the user's: an id or metadata."""
        rows = self.rows(labels, self.links)
        counts = {id: row.reference_count + self.links[id] for id, row in rows.items()}
        self.update(labels, {id: {"reference_count": n, "version": self.version} for id, n in counts.items()})
        gone = [id for id, row in rows.items() if not (counts[id] or row.external_id or row.metadata)]
        self.update(labels, {id: self.named(None) for id in gone})
        self.row.label_count -= len(gone)


def _indexed(packed: dict[int, annotations.Packed]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": value, "reference": number}
        for number, annotation in packed.items()
        for key, value in filters.pairs(annotation["metadata"])
    ]
