"""A collection as one request sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from index_store.ann.codebook import Codebook, Floats
from index_store.ann.entries import Entries
from index_store.ann.segment import Segment
from index_store.catalog import lookups, schema
from index_store.catalog.connections import Catalog
from index_store.errors import Damaged
from index_store.files.model_file import Model
from index_store.files.region_table import Regions
from index_store.read.embeddings import EmbeddingLog
from index_store.read.label_book import LabelBook
from index_store.records import Basis

if TYPE_CHECKING:
    from index_store.ann.search import Neighbours

_BATCH_ROWS = 2**20


@dataclass(frozen=True)
class Channel:
    codebook: Codebook
    flushed: list[Segment]
    write_buffer: Entries
    size: int

    @cached_property
    def segments(self) -> list[Segment]:
        return (
            [*self.flushed, Segment.from_entries(self.codebook, self.write_buffer)]
            if len(self.write_buffer)
            else self.flushed
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its regions, descriptors and model never change. Label names are always the newest."""

    name: str
    features: str
    encoding: str
    label_count: int
    basis: Basis
    regions: Regions
    channels: dict[str, Channel]
    _salt: str
    _labels: LabelBook
    _model: Model | Damaged | None
    catalog: Catalog
    threshold: float
    network: bool
    embeddings: EmbeddingLog
    token: object = field(default_factory=object, kw_only=True)  # a key for caches, which its views share

    @property
    def version(self) -> int:
        return self.basis.version

    @property
    def edition(self) -> str:
        """It changes with the references and the model, but not when segments are flushed or merged."""
        return f"{self._salt} {self.basis.edits} {self._model.file if isinstance(self._model, Model) else ''}"

    @property
    def model(self) -> Model | None:
        if isinstance(self._model, Damaged):
            raise Damaged(self._model.detail)
        return self._model

    def frozen(self) -> "Snapshot":
        """The same, with the labels' names as they are now."""
        return replace(self, _labels=self._labels.copy())

    def size(self, channel: str) -> int:
        """The number of live descriptors."""
        return self.channels[channel].size if channel in self.channels else 0

    def search(
        self,
        channel: str,
        vectors: Floats,
        k: int,
        quality: float = 1.0,
        exclude: Sequence[int] | NDArray[np.integer[Any]] | None = None,
    ) -> "Neighbours":
        """The `k` nearest live descriptors to each vector, but for those of the regions in `exclude`."""
        from index_store.ann.search import (
            Neighbours,  # loads numba
            search,
        )

        if not self.size(channel):
            shape = len(vectors), k
            return Neighbours(
                np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32), np.zeros(shape, np.uint32)
            )
        index = self.channels[channel]
        return search(index.codebook, index.segments, vectors, k, quality, self.regions.dead, exclude)

    def entries(self, channel: str) -> Iterator[Entries]:
        """The live entries, in batches."""
        for segment in self.channels[channel].segments if self.size(channel) else ():
            for start in range(0, len(segment), _BATCH_ROWS):
                batch = segment.entries(start, min(start + _BATCH_ROWS, len(segment)))
                yield batch.take(np.flatnonzero(self.regions.alive[batch.region]))

    def labels_of(self, region: int) -> tuple[int, ...]:
        """Label ids; none for a counter-example."""
        labels: tuple[int, ...] = self._labels.sets[self.regions.label_set[region]]
        return labels

    def learned(self, region: int) -> int | None:
        """The user's own region that this one was learned from; None if the user taught it."""
        return self.regions.parents.get(region)

    def label_name(self, id: int) -> str | None:
        """None once the label is deleted, or merged into another."""
        return self._labels.names.get(id)

    def label_id(self, name: str) -> int | None:
        return self._labels.id(name)

    def label_external_id(self, id: int) -> str | None:
        return self._labels.external_ids.get(id)

    def reference_id(self, number: int) -> str:
        """The public id for a value of `regions.reference`."""
        return lookups.reference_id(self._salt, number)

    def label_metadata(self, ids: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Of those of the labels that have any."""
        if not (wanted := self._labels.with_metadata.intersection(map(int, ids))):
            return {}
        table = schema.labels
        query = select(table.c.id, table.c.metadata).where(table.c.collection == self.basis.collection)
        with self.catalog.connect() as db:
            return {id: metadata for id, metadata in lookups.among(db, query, table.c.id, wanted) if metadata}

    def details(self, ids: Iterable[str]) -> dict[str, tuple[str | None, dict[str, Any]]]:
        """The external id and the metadata of references, in one query. Those deleted since are left out.

        A learned reference has those of the user's own that it was learned from.
        """
        table, numbers = schema.references, {id: lookups.number(id.partition("-")[2]) for id in ids}
        if not numbers:
            return {}
        owners = {id: self._parent_references.get(number, number) for id, number in numbers.items()}
        query = select(table.c.id, table.c.annotation).where(table.c.collection == self.basis.collection)
        with self.catalog.connect() as db:
            rows = lookups.among(db, query, table.c.id, owners.values())
            said = {number: (packed.get("external_id"), packed["metadata"]) for number, packed in rows}
        return {id: said[owner] for id, owner in owners.items() if owner in said}

    @cached_property
    def _parent_references(self) -> dict[int, int]:
        parents, number = self.regions.parents, self.regions.reference
        return dict(zip(number[list(parents)].tolist(), number[list(parents.values())].tolist(), strict=True))

    def passing(self, filter: Mapping[str, Sequence[str]]) -> NDArray[np.int64]:
        """The numbers, as in `regions.reference`, of the references whose metadata now passes a filter."""
        table = schema.references
        conditions = lookups.passing(self.basis.collection, filter, table.c.id)
        query = select(table.c.id).where(table.c.collection == self.basis.collection, *conditions)
        with self.catalog.connect() as db:
            return np.array(db.scalars(query).all(), np.int64)

    def is_boxed(self, region: int) -> bool:
        """Whether a region is only a part of its picture."""
        table, number = schema.references, int(self.regions.reference[region])
        query = select(table.c.width * table.c.height).where(
            table.c.collection == self.basis.collection, table.c.id == number
        )
        with self.catalog.connect() as db:
            area = db.scalar(query)
        return area is None or bool(self.regions.box[region, 2:].prod() < 0.99 * area)

    def templates(self, regions: Iterable[int]) -> list[bytes]:
        """Empty for a region that has none, or was deleted after this snapshot."""
        ids, table = list(map(int, regions)), schema.templates
        query = select(table.c.region, table.c.data).where(table.c.collection == self.basis.collection)
        with self.catalog.connect() as db:
            found = dict(lookups.among(db, query, table.c.region, ids))
        return [found.get(id, b"") for id in ids]
