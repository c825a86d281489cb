"""Turning a full tail into a segment, and saving the region table."""

from sqlalchemy import delete

from index_store.ann.codebook import Codebook
from index_store.ann.entries import RECORD, Entries
from index_store.ann.segment import write_segment
from index_store.catalog import lookups, schema, tail
from index_store.files import region_table
from index_store.files.file_store import NewFile, Stage
from index_store.files.locks import locked
from index_store.read.region_log import current_regions
from index_store.write.core import Core


class Sealing(Core):
    def seal(self, collection: str | int, fullness: float = 1) -> bool:
        """Seal the tail if it is that full, unless another process is sealing."""
        with self.catalog.connect() as db:
            found = tail.fullness(db, lookups.collection(db, collection).id)
        if not found or found < fullness:
            return False
        with locked(self.root / "regions") as alone, self.files.stage() as stage:
            if not alone:
                return False
            with self.catalog.read() as db:
                owner = lookups.collection(db, collection)
                unsealed = tail.read(db, owner)
            staged = [
                (
                    self._stage_segment(stage, self.readers.codebook(owner.id, name), entries),
                    name,
                    len(entries),
                )
                for name, entries in unsealed.items()
            ]
            with self.change(owner.id) as change:
                sealed = schema.tail.c.collection == owner.id, schema.tail.c.version <= owner.version
                change.db.execute(delete(schema.tail).where(*sealed))
                for segment in staged:
                    change.add_segment(stage, *segment)
        return True

    def save_regions(self, collection: str | int) -> bool:
        """Write the region table to a file, so that a new reader has few rows to read."""
        with locked(self.root / "regions") as alone, self.files.stage() as stage:
            if not alone:
                return False
            with self.catalog.read() as db:
                owner = lookups.collection(db, collection)
                regions = current_regions(self.root, db, owner)
            self.files.require_room(len(regions) * region_table.ROW_BYTES)
            file = stage.add("regions", lambda path: region_table.save(path, regions))
            with self.change(owner.id) as change:
                change.drop_files([change.row.region_file])
                change.add_file(stage, file)
                change.row.region_file = file.path
                change.row.region_file_version = owner.version
                change.row.region_file_length = len(regions)
                change.row.regions_unsaved -= owner.regions_unsaved
                rows = schema.regions.c
                saved = rows.version.between(owner.region_file_version + 1, owner.version)
                change.db.execute(
                    delete(schema.regions).where(rows.collection == owner.id, saved, ~rows.alive)
                )
        return True

    def _stage_segment(self, stage: Stage, codebook: Codebook, entries: Entries) -> NewFile:
        self.files.require_room(len(entries) * RECORD.itemsize)
        return stage.add("segments", lambda path: write_segment(path, codebook, entries))
