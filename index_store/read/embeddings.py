"""Follows a collection's embeddings in the catalog. Nothing is read until a request needs them."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from index_store.catalog.connections import Catalog
from index_store.catalog.schema import embeddings

_READ_AT_ONCE = 4096


@dataclass(frozen=True)
class Embeddings:
    """A row of bytes for each region. Some regions may be dead, or newer than the snapshot."""

    region: NDArray[np.int32]
    data: NDArray[np.int8]


class EmbeddingLog:
    """Rows are only added, past the end of every earlier view, so what was handed out never changes."""

    def __init__(self, catalog: Catalog, collection: int) -> None:
        self._catalog = catalog
        self._collection = collection
        self._lock = threading.Lock()
        self._start("")

    def _start(self, model: str) -> None:
        self._model, self._version, self._length = model, 0, 0
        self._room = Embeddings(np.empty(0, np.int32), np.empty((0, 0), np.int8))

    def at(self, version: int, model: str) -> Embeddings:
        """Those of one model, up to the collection's `version` at least."""
        with self._lock:
            if model != self._model:
                self._start(model)
            if version > self._version:
                self._advance(version)
            return Embeddings(self._room.region[: self._length], self._room.data[: self._length])

    def _advance(self, version: int) -> None:
        query = select(embeddings.c.region, embeddings.c.data).where(
            embeddings.c.collection == self._collection,
            embeddings.c.version > self._version,
            embeddings.c.version <= version,
            embeddings.c.model == self._model,
        )
        with self._catalog.connect() as db:
            for rows in db.execute(query).partitions(_READ_AT_ONCE):
                region = np.array([row.region for row in rows], np.int32)
                data = np.frombuffer(b"".join(row.data for row in rows), np.int8).reshape(len(rows), -1)
                new = ~np.isin(region, self._room.region[: self._length])  # a row may be written again
                self._append(region[new], data[new])
        self._version = version

    def _append(self, region: NDArray[np.int32], data: NDArray[np.int8]) -> None:
        start, end = self._length, self._length + len(region)
        if end > len(self._room.region):
            old, size = self._room, 2 * end  # pages that are never written cost nothing
            self._room = Embeddings(np.empty(size, np.int32), np.empty((size, data.shape[1]), np.int8))
            if start:
                self._room.region[:start], self._room.data[:start] = old.region[:start], old.data[:start]
        self._room.region[start:end], self._room.data[start:end] = region, data
        self._length = end
