"""Follows a collection's regions: the saved table, then the catalog's rows that are newer."""

import logging
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, bindparam, select

from index_store.catalog.connections import Record
from index_store.catalog.schema import files, regions
from index_store.files.region_table import Regions, RegionTable
from index_store.read.open_files import fault

_COLUMNS = "id", "reference", "descriptors", "label_set", "alive", "x", "y", "width", "height"
_CHANGED = select(*(regions.c[name] for name in _COLUMNS)).where(
    regions.c.collection == bindparam("collection"), regions.c.version > bindparam("since")
)

log = logging.getLogger(__name__)


class RegionLog:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._file: str | None = None
        self._table, self._version = RegionTable(), 0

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
        return current

    def _open(self, db: Connection, owner: Record) -> tuple[RegionTable, int]:
        """The file only saves time: without it, the catalog still has a row for each live region."""
        file = db.execute(select(files).where(files.c.path == owner.region_file)).one()
        path = self._root / file.path
        try:
            if not (cause := fault(path, file)):
                return RegionTable(path, owner.region_file_length), owner.region_file_version
        except FileNotFoundError:
            cause = "it is missing"
        log.warning("reading the regions from the catalog in place of %s: %s", file.path, cause)
        return RegionTable(), 0


def current_regions(root: Path, db: Connection, owner: Record) -> Regions:
    return RegionLog(root).advance(db, owner)
