"""One transaction on one collection. Rows change only through it, which keeps the counters true."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from index_store.ann.entries import Entries
from index_store.catalog import annotations, garbage, lookups, schema
from index_store.catalog.connections import Record
from index_store.catalog.schema import label_sets, labels
from index_store.files.file_store import NewFile, Stage
from insignia import filters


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
        self._links = Counter[int]()
        self._label_sets: dict[str, int] = {}

    def insert(self, table: Table, rows: Iterable[dict[str, Any]]) -> None:
        if values := [row | {"collection": self.id} for row in rows]:
            self.db.execute(insert(table), values)

    def update(self, table: Table, changes: dict[int, dict[str, Any]]) -> None:
        """Set the same columns in the rows with these ids."""
        if changes:
            statement = update(table).where(table.c.collection == self.id, table.c.id == bindparam("key"))
            self.db.execute(statement, [values | {"key": id} for id, values in changes.items()])

    def delete(self, table: Table, keys: Iterable[dict[str, Any]]) -> None:
        if keys := list(keys):
            matches = (table.c[column] == bindparam(column) for column in keys[0])
            self.db.execute(delete(table).where(table.c.collection == self.id, *matches), keys)

    def label_ids(self, names: Iterable[str]) -> dict[str, int]:
        """Creates the labels that are new. One that gets no reference goes again at the end."""
        names = dict.fromkeys(names)
        ids = lookups.label_ids(self.db, self.id, names)
        new = dict(enumerate((name for name in names if name not in ids), self.row.last_label + 1))
        self.insert(labels, (self.named(name) | {"id": id} for id, name in new.items()))
        self.row.last_label += len(new)
        self.row.label_count += len(new)
        self._links.update(dict.fromkeys(new, 0))
        return ids | {name: id for id, name in new.items()}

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

    def link(self, pairs: list[tuple[int, int]]) -> None:
        """Record (label, reference) pairs."""
        self.insert(schema.reference_labels, ({"label": a, "reference": b} for a, b in pairs))
        self._links.update(label for label, _ in pairs)

    def unlink(self, pairs: list[tuple[int, int]]) -> None:
        self.delete(schema.reference_labels, ({"label": a, "reference": b} for a, b in pairs))
        self._links.subtract(label for label, _ in pairs)

    def index_metadata(self, packed: dict[int, annotations.Packed]) -> None:
        """Make references, by number, known to filters."""
        self.insert(schema.reference_metadata, _indexed(packed))

    def unindex_metadata(self, packed: dict[int, annotations.Packed]) -> None:
        self.delete(schema.reference_metadata, _indexed(packed))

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
        query = select(labels.c.id, labels.c.reference_count).where(labels.c.collection == self.id)
        found = lookups.among(self.db, query, labels.c.id, self._links)
        counts = {row.id: row.reference_count + self._links[row.id] for row in found}
        self.update(labels, {id: {"reference_count": count} for id, count in counts.items()})
        emptied = {id: self.named(None) | {"metadata": None} for id, count in counts.items() if not count}
        self.update(labels, emptied)
        self.row.label_count -= len(emptied)
        for name, gain in self.descriptors.items():
            self.db.execute(
                update(schema.channels)
                .where(schema.channels.c.collection == self.id, schema.channels.c.name == name)
                .values(descriptors=schema.channels.c.descriptors + gain)
            )
        self.db.execute(update(schema.collections).where(schema.collections.c.id == self.id), vars(self.row))


def _indexed(packed: dict[int, annotations.Packed]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": value, "reference": number}
        for number, annotation in packed.items()
        for key, value in filters.pairs(annotation["metadata"])
    ]
