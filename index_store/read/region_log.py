"""Follows a collection's regions: the saved table, then the catalog's rows that are newer."""

import logging
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, bindparam, select

from index_store.catalog.connections import Record
from index_store.catalog.schema import files, learned, regions
from index_store.errors import Outage
from index_store.files.file_store import MISSING, FileStore, LocalFile
from index_store.files.region_table import Regions, RegionTable

_COLUMNS = "id", "reference", "descriptors", "label_set", "alive", "x", "y", "width", "height"
_CHANGED = select(*(regions.c[name] for name in _COLUMNS)).where(
    regions.c.collection == bindparam("collection"), regions.c.version > bindparam("since")
)
_LEARNED = select(learned.c.region, learned.c.parent_region).where(
    learned.c.collection == bindparam("collection"), learned.c.version > bindparam("since")
)

log = logging.getLogger(__name__)


class RegionLog:
    def __init__(self, file_store: FileStore) -> None:
        self._file_store = file_store
        self._local: LocalFile | None = None
        self._file: str | None = None
        self._table, self._version = RegionTable(), 0
        self._parents: dict[int, int] = {}
        self._parents_version = 0

    def advance(self, db: Connection, owner: Record) -> Regions:
        if owner.region_file != self._file:
            self._table, self._version = self._open(db, owner)
            self._file = owner.region_file
        result = db.execute(_CHANGED, {"collection": owner.id, "since": self._version})
        parts = [np.array(list(map(tuple, part)), np.float64) for part in result.partitions(10_000)]
        current = self._table.apply(
            np.concatenate([np.empty((0, len(_COLUMNS))), *parts]), owner.region_limit
        )
        self._version = owner.version
        return replace(current, parents=self._advance_parents(db, owner, current))

    def _advance_parents(self, db: Connection, owner: Record, current: Regions) -> dict[int, int]:
        """A new dictionary whenever it changes, since earlier snapshots keep theirs."""
        changed = db.execute(_LEARNED, {"collection": owner.id, "since": self._parents_version}).all()
        known = np.fromiter(self._parents, np.intp, len(self._parents))
        if changed or current.dead[known].any():
            self._parents = {id: self._parents[id] for id in known[current.alive[known]].tolist()}
            self._parents.update(map(tuple, changed))
        self._parents_version = owner.version
        return self._parents

    def _open(self, db: Connection, owner: Record) -> tuple[RegionTable, int]:
        """The file only saves time: without it, the catalog still has a row for each live region."""
        file = db.execute(select(files).where(files.c.path == owner.region_file)).one()
        try:
            self._local = self._file_store.fetch(file).result()
            if not (cause := self._local.cause):
                return RegionTable(self._local.path, owner.region_file_length), owner.region_file_version
        except FileNotFoundError:
            cause = MISSING
        except Outage as error:
            cause = error.detail
        log.warning("reading the regions from the catalog in place of %s: %s", file.path, cause)
        return RegionTable(), 0


def current_regions(file_store: FileStore, db: Connection, owner: Record) -> Regions:
    return RegionLog(file_store).advance(db, owner)
