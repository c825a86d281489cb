"""Turning a full write buffer into a segment, and saving the region table."""

from sqlalchemy import delete, select

from index_store.ann.entries import RECORD, Entries
from index_store.ann.segment import write_segment
from index_store.catalog import lookups, schema, write_buffer
from index_store.files import region_table
from index_store.files.file_store import NewFile, Stage
from index_store.read.reader import Reader
from index_store.read.region_log import current_regions
from index_store.write.writer import Writer

UNSAVED_REGIONS = 2000  # changed rows that a new reader may have to read

StagedSegment = tuple[NewFile, str, int]  # with its channel, and its number of descriptors


class Flusher:
    def __init__(self, writer: Writer, reader: Reader) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files
        self._reader = reader

    def checkpoint(self, collection: str | int) -> bool:
        """The quick upkeep, where it is due: flush the write buffer, and save the region table."""
        flushed = self.flush(collection)
        with self._catalog.connect() as db:
            owner = lookups.collection(db, collection)
            damage = select(schema.files.c.damage).where(schema.files.c.path == owner.region_file)
            due = owner.regions_unsaved >= UNSAVED_REGIONS or (owner.region_file and db.scalar(damage))
        return (bool(due) and self.save_regions(collection)) or flushed

    def flush(self, collection: str | int, fullness: float = 1) -> bool:
        """Flush the write buffer if it is that full, unless another process is flushing."""
        with self._catalog.connect() as db:
            found = write_buffer.fullness(db, id := lookups.collection(db, collection).id)
        if not found or found < fullness:
            return False
        with self._catalog.turn("flushing", id) as alone, self._files.stage() as stage:
            if not alone:
                return False
            with self._catalog.read() as db:
                owner = lookups.collection(db, id)
                buffered = write_buffer.read(db, owner)
            staged = [self.stage(stage, id, channel, entries) for channel, entries in buffered.items()]
            with self._writer.change(id, stage) as change:
                change.drop_write_buffer(owner.version)
                for segment in staged:
                    change.add_segment(*segment)
        return True

    def save_regions(self, collection: str | int) -> bool:
        """Write the region table to a file, so that a new reader has few rows to read."""
        with self._catalog.connect() as db:
            id = lookups.collection(db, collection).id
        with self._catalog.turn("flushing", id) as alone, self._files.stage() as stage:
            if not alone:
                return False
            with self._catalog.read() as db:
                owner = lookups.collection(db, id)
                regions = current_regions(self._files, db, owner)
            self._files.require_room(len(regions) * region_table.ROW_BYTES)
            file = stage.add("regions", lambda path: region_table.save(path, regions))
            with self._writer.change(id, stage) as change:
                change.drop_files([change.row.region_file])
                change.add_file(file)
                change.row.region_file = file.path
                change.row.region_file_version = owner.version
                change.row.region_file_length = len(regions)
                change.row.regions_unsaved -= owner.regions_unsaved
                rows = schema.regions.c
                saved = rows.version.between(owner.region_file_version + 1, owner.version)
                change.db.execute(delete(schema.regions).where(rows.collection == id, saved, ~rows.alive))
        return True

    def stage(self, stage: Stage, collection: int, channel: str, entries: Entries) -> StagedSegment:
        codebook = self._reader.codebook(collection, channel)
        self._files.require_room(len(entries) * RECORD.itemsize)
        return (
            stage.add("segments", lambda path: write_segment(path, codebook, entries)),
            channel,
            len(entries),
        )
