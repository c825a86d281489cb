"""Keeps up with one collection by applying the catalog's changes. It reloads nothing, and never writes."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from weakref import WeakValueDictionary

from sqlalchemy import Connection, bindparam, select

from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from index_store.ann.segment import Segment
from index_store.catalog import lookups, schema, write_buffer
from index_store.catalog.connections import Catalog, Record, current_era
from index_store.catalog.schema import channels, files, models, segments
from index_store.errors import Damaged
from index_store.files import model_file
from index_store.files.file_store import FileStore, LocalFile
from index_store.files.model_file import Model
from index_store.read.embeddings import EmbeddingLog
from index_store.read.label_book import LabelBook
from index_store.read.open_files import OpenFiles
from index_store.read.region_log import RegionLog
from index_store.read.snapshot import Channel, Snapshot
from index_store.records import Basis
from insignia.errors import Unavailable

_CHANNELS = (
    select(channels.c.name, channels.c.descriptors, files)
    .join(files, files.c.path == channels.c.codebook)
    .where(channels.c.collection == bindparam("collection"))
)
_FILES = (
    select(files, segments.c.channel, segments.c.sources)
    .outerjoin(segments, segments.c.path == files.c.path)
    .where(files.c.collection == bindparam("collection"))
)
_REVISED = (
    select(schema.regions.c.id)
    .where(
        schema.regions.c.collection == bindparam("collection"), schema.regions.c.version > bindparam("since")
    )
    .where(
        schema.regions.c.id + 0 < bindparam("known"), schema.regions.c.alive
    )  # + 0: use the index of versions
    .limit(1)
)

_codebooks = WeakValueDictionary[str, Codebook]()


def load_codebook(path: Path) -> Codebook:
    """Equal ones share their memory."""
    codebook = Codebook.load(path)
    return _codebooks.setdefault(codebook.id, codebook)


class _Absent(Exception):
    """Files are still on their way to this host. They are awaited with no lock or transaction held."""

    def __init__(self, name: str, fetches: list[Future[LocalFile]]) -> None:
        self.name, self.fetches = name, fetches


class Follower:
    """Files that it has done with go to `retired`, for another thread to unmap."""

    def __init__(self, catalog: Catalog, files: FileStore, collection: int, retired: list[object]) -> None:
        self.open_files = OpenFiles(files)
        self.asked = time.monotonic()
        self._catalog = catalog
        self._files = files
        self._collection = collection
        self._retired = retired
        self._lock = threading.Lock()
        self._start_over(None)

    def _start_over(self, era: str | None) -> None:
        """In a new era, a version may stand for other changes than those applied. Files stay as they are."""
        self._era = era
        self._regions = RegionLog(self._files)
        self._labels = LabelBook()
        self._embeddings = EmbeddingLog(self._catalog, self._collection)
        self._serving: dict[str, list[Record]] = {}  # for each segment, itself or those that stand in
        self._trained: Model | None = None
        self._followed: tuple[Model, int] | None = None  # and the merges that it has followed
        self._latest: Snapshot | None = None
        self._current = False  # whether `_latest` goes with the open files

    def snapshot(self, era: str, version: int, patience: float | None = None) -> Snapshot:
        """The collection at `version` or later. It waits for files for `patience` seconds, or any time."""
        start = time.monotonic()
        while True:
            try:
                with self._lock:
                    return self._catch_up(era, version)
            except _Absent as absent:
                name, fetches = absent.name, absent.fetches
            left = None if patience is None else max(start + patience - time.monotonic(), 0)
            arrived, late = wait(fetches, left, FIRST_EXCEPTION)
            for fetch in arrived:
                fetch.result()
            if late:
                raise Unavailable(f"This host is still fetching the index of {name!r}. Retry shortly.")

    def forget(self) -> None:
        """The collection was deleted."""
        with self._lock:
            self._current = False
            self._keep(())

    def _catch_up(self, era: str, version: int) -> Snapshot:
        latest = self._latest if era == self._era else None
        if latest and self._current and latest.version >= version and self.open_files.unchanged():
            return latest
        self._current, failed = False, None
        while True:
            with self._catalog.read() as db:
                if (era := current_era(db)) != self._era:
                    self._start_over(era)
                owner = lookups.collection(db, self._collection)
                try:
                    self._latest = self._advance(db, owner, final=failed == owner.files_version)
                except Damaged:
                    self._latest, self._serving = None, {}
                    # A merge may have replaced a file since this transaction began.
                    if failed == owner.files_version:
                        raise
                    failed = owner.files_version
                    continue
            self._current = True
            return self._latest

    def _advance(self, db: Connection, owner: Record, final: bool) -> Snapshot:
        stored = db.execute(_FILES, {"collection": owner.id}).all()
        codebooks = db.execute(_CHANNELS, {"collection": owner.id}).all()
        trained = [row for row in stored if row.path.startswith("models/")]
        serving = {row.path: self._or_sources(row) for row in stored if row.channel}
        flushed = [row for rows in serving.values() for row in rows]
        needed = [*flushed, *codebooks, *trained]
        self._keep([*serving, *(row.path for row in needed)])
        if fetches := self.open_files.awaited(needed):
            raise _Absent(owner.name, fetches)

        indexes = self._channels(db, owner, codebooks, flushed)
        self._serving = serving
        regions = self._regions.advance(db, owner)
        self._labels.advance(db, owner)
        for name, index in indexes.items():
            if regions.dead[index.write_buffer.region].any():
                indexes[name] = replace(
                    index, write_buffer=index.write_buffer.take(regions.alive[index.write_buffer.region])
                )
        model: Model | Damaged | None
        try:
            model = self._model(db, trained[0] if trained else None)
        except Damaged as error:
            if not final:
                raise
            model = Damaged(error.detail)  # voting and training can do without it
        return Snapshot(
            owner.name,
            owner.features,
            owner.encoding,
            owner.label_count,
            Basis(owner.id, owner.version, owner.edits, frozenset(serving), regions.alive),
            regions,
            indexes,
            owner.salt,
            self._labels,
            model,
            self._catalog,
            lookups.threshold(owner),
            owner.network,
            self._embeddings,
            token=self._token(db),
        )

    def _token(self, db: Connection) -> object:
        """The same while no known region has changed, so that an import leaves cached templates valid."""
        if not (latest := self._latest):
            return object()
        known = {"collection": self._collection, "since": latest.version, "known": len(latest.regions)}
        return object() if db.execute(_REVISED, known).first() else latest.token

    def _or_sources(self, segment: Record) -> list[Record]:
        """While a merged segment is fetched, those that it was made of answer the same."""
        if not self.open_files.awaited([segment]):
            return [segment]
        if segment.path in self._serving:
            return self._serving[segment.path]
        sources = [
            SimpleNamespace(**each, channel=segment.channel, damage=None) for each in segment.sources or []
        ]
        if not any(source.path in self._serving for source in sources):
            return [segment]
        return [row for source in sources for row in self._serving.get(source.path, [source])]

    def _keep(self, paths: Iterable[str]) -> None:
        for path, content in self.open_files.keep(set(paths)).items():
            self._retired.append(content)
            if not path.startswith("codebooks/"):  # other collections may share it
                self._files.forget(path)

    def _channels(
        self, db: Connection, owner: Record, codebooks: Iterable[Record], flushed: list[Record]
    ) -> dict[str, Channel]:
        # Only a change of files takes descriptors out of the write buffer and leaves them alive.
        earlier = self._latest if self._latest and self._latest.version >= owner.files_version else None
        added = write_buffer.read(db, owner, earlier.version if earlier else 0)
        indexes = {}
        for row in codebooks:
            buffered = earlier.channels[row.name].write_buffer if earlier else Entries.empty()
            if row.name in added:
                buffered = Entries.concatenate([buffered, added[row.name]])
            own = [self.open_files.get(each, Segment.open) for each in flushed if each.channel == row.name]
            indexes[row.name] = Channel(
                self.open_files.get(row, load_codebook), own, buffered, row.descriptors
            )
        return indexes

    def _model(self, db: Connection, file: Record) -> Model | None:
        trained = self.open_files.get(file, partial(_load_model, db, self._collection)) if file else None
        merges = len(self._labels.merged)
        if not trained:
            self._followed = None
        elif trained is not self._trained or not self._followed or self._followed[1] != merges:
            heirs = list(map(self._labels.heir, trained.label_ids))
            self._followed = replace(trained, label_ids=heirs), merges
        self._trained = trained
        return self._followed[0] if self._followed else None


def _load_model(db: Connection, collection: int, path: Path) -> Model:
    row = db.execute(select(models).where(models.c.collection == collection)).one()
    return Model(row.meta, model_file.load(path, row.arrays), row.label_ids, row.region_limit, row.path)
