"""Keeps up with one collection by applying the catalog's changes. It reloads nothing, and never writes."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from sqlalchemy import Connection, bindparam, select

from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from index_store.ann.segment import Segment
from index_store.catalog import lookups, tail
from index_store.catalog.connections import Catalog, Record
from index_store.catalog.schema import channels, files, models, segments
from index_store.errors import Damaged
from index_store.files import model_file
from index_store.files.model_file import Model
from index_store.read.embeddings import EmbeddingLog
from index_store.read.label_book import LabelBook
from index_store.read.open_files import Opened
from index_store.read.region_log import RegionLog
from index_store.read.snapshot import Channel, Snapshot
from index_store.records import Basis

_CHANNELS = select(channels).where(channels.c.collection == bindparam("collection"))
_FILES = (
    select(files, segments.c.channel)
    .outerjoin(segments, segments.c.path == files.c.path)
    .where(files.c.collection == bindparam("collection"))
)

_codebooks = WeakValueDictionary[str, Codebook]()


def load_codebook(path: Path) -> Codebook:
    """Collections each have a copy on disk, but equal ones share their memory."""
    codebook = Codebook.load(path)
    return _codebooks.setdefault(codebook.id, codebook)


class Reader:
    """Files that it has done with go to `retired`, for another thread to unmap."""

    def __init__(self, root: Path, catalog: Catalog, collection: int, retired: list[object]) -> None:
        self._catalog = catalog
        self._collection = collection
        self._retired = retired
        self._lock = threading.Lock()
        self._opened = Opened(root)
        self._regions = RegionLog(root)
        self._labels = LabelBook()
        self._embeddings = EmbeddingLog(catalog, collection)
        self._trained: Model | None = None
        self._followed: tuple[Model, int] | None = None  # and the merges that it has followed
        self._latest: Snapshot | None = None

    def snapshot(self, version: int) -> Snapshot:
        """The collection at `version` or later."""
        with self._lock:
            if self._latest and self._latest.version >= version and self._opened.unchanged():
                return self._latest
            earlier, self._latest, failed = self._latest, None, None
            while not self._latest:
                with self._catalog.read() as db:
                    owner = lookups.collection(db, self._collection)
                    try:
                        self._latest = self._advance(db, owner, earlier, final=failed == owner.files_version)
                    except Damaged:
                        # A merge may have replaced a file since this transaction began.
                        if failed == owner.files_version:
                            raise
                        failed = owner.files_version
            return self._latest

    def _advance(self, db: Connection, owner: Record, earlier: Snapshot | None, final: bool) -> Snapshot:
        stored = {row.path: row for row in db.execute(_FILES, {"collection": owner.id})}
        self._retired.extend(self._opened.keep(stored))
        sealed = {path: self._opened.get(row, Segment.open) for path, row in stored.items() if row.channel}

        # Only a change of files takes descriptors out of the tail and leaves them alive.
        earlier = earlier if earlier and earlier.version >= owner.files_version else None
        added = tail.read(db, owner, earlier.version if earlier else 0)
        indexes = {}
        for row in db.execute(_CHANNELS, {"collection": owner.id}).all():
            unsealed = earlier.channels[row.name].tail if earlier else Entries.empty()
            if row.name in added:
                unsealed = Entries.concatenate([unsealed, added[row.name]])
            own = [segment for path, segment in sealed.items() if stored[path].channel == row.name]
            codebook = self._opened.get(stored[row.codebook], load_codebook)
            indexes[row.name] = Channel(codebook, own, unsealed, row.descriptors)

        regions = self._regions.advance(db, owner)
        self._labels.advance(db, owner)
        for name, index in indexes.items():
            if regions.dead[index.tail.region].any():
                indexes[name] = replace(index, tail=index.tail.take(regions.alive[index.tail.region]))
        model: Model | Damaged | None
        try:
            model = self._model(db, stored)
        except Damaged as error:
            if not final:
                raise
            model = Damaged(error.detail)  # voting and training can do without it
        basis = Basis(owner.id, owner.version, owner.edits, frozenset(sealed), regions.alive)
        return Snapshot(
            owner.name,
            owner.features,
            owner.encoding,
            owner.label_count,
            basis,
            regions,
            indexes,
            owner.salt,
            self._labels,
            model,
            self._catalog,
            lookups.threshold(owner),
            owner.network,
            self._embeddings,
        )

    def _model(self, db: Connection, stored: dict[str, Record]) -> Model | None:
        file = next((row for path, row in stored.items() if path.startswith("models/")), None)
        trained = self._opened.get(file, partial(_load_model, db, self._collection)) if file else None
        merges = len(self._labels.merged)
        if not trained:
            self._followed = None
        elif trained is not self._trained or not self._followed or self._followed[1] != merges:
            self._followed = (
                replace(trained, label_ids=list(map(self._labels.heir, trained.label_ids))),
                merges,
            )
        self._trained = trained
        return self._followed[0] if self._followed else None


def _load_model(db: Connection, collection: int, path: Path) -> Model:
    row = db.execute(select(models).where(models.c.collection == collection)).one()
    return Model(row.meta, model_file.load(path, row.arrays), row.label_ids, row.region_limit, row.path)
