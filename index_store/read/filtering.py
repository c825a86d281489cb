"""A snapshot of only those references whose metadata passes a filter.

The other regions are dead in it. Where they are most of the index, a search would spend its effort on them,
so the rows that remain are copied into a sub-index, which is kept for the next request.
"""

import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from index_store.ann.codebook import LANES, Codebook
from index_store.ann.entries import RECORD, Entries
from index_store.ann.segment import Segment
from index_store.catalog import lookups
from index_store.read import corrections
from index_store.read.snapshot import Channel, Snapshot
from insignia.models import Filter

_COPIED_BELOW = 0.3  # of the descriptors; with more, passing over the others costs little
_ROWS_AT_ONCE = 2**18
_LOCKS = 16

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class FilteredSnapshot(Snapshot):
    """A model has learnt every label, so those with no region left must lose their names here."""

    remaining: frozenset[int] | None = None
    filter: Filter = field(default_factory=dict)

    def label_name(self, id: int) -> str | None:
        return super().label_name(id) if self.remaining is None or id in self.remaining else None


@dataclass(frozen=True)
class _Selection:
    """What a filter keeps of one version of a collection. It holds no file open."""

    version: int
    kept: Mask
    dead: Mask
    refused: Mask  # alive, but not kept
    share: float
    labels: frozenset[int] | None
    channels: dict[str, Channel] | None  # the sub-index, if there is one
    copies: dict[str, Segment]  # its segments, by the names of those that they were taken from

    def covers(self, version: int, kept: Mask) -> bool:
        """Segments never change, so a copy holds until new metadata lets in a region that it left out."""
        return self.version < version and not (kept[: len(self.refused)] & self.refused).any()

    @property
    def nbytes(self) -> int:
        own = [segment for channel in (self.channels or {}).values() for segment in channel.segments]
        return 2**12 + 3 * len(self.kept) + 64 * len(self.labels or ()) + sum(each.nbytes for each in own)


class Filters:
    """Applies filters, and remembers the latest. Any number of threads may share one."""

    def __init__(self, cache_bytes: int) -> None:
        self._cache: LRUCache[Hashable, _Selection] = LRUCache(cache_bytes, lambda each: each.nbytes)
        self._cache_lock = threading.Lock()
        # Requests with one new filter wait for a single copy.
        self._building = [threading.Lock() for _ in range(_LOCKS)]

    def apply(self, snapshot: Snapshot, filter: Filter, counter_examples: bool = True) -> Snapshot:
        """`counter_examples` also keeps those that do not pass the filter, unless they contradict it."""
        if not filter:
            return snapshot
        terms = frozenset((name, frozenset(values)) for name, values in filter.items())
        # A failover can repeat ids and versions, but not the salt.
        key = snapshot.basis.collection, snapshot._salt, terms, counter_examples
        if not ((selection := self._cached(key)) and selection.version == snapshot.version):
            with self._building[hash(key) % _LOCKS]:
                if not ((selection := self._cached(key)) and selection.version == snapshot.version):
                    kept = _kept(snapshot, filter, counter_examples)
                    selection = _select(snapshot, kept, selection, int(self._cache.maxsize) // 2)
                    with self._cache_lock, suppress(ValueError):  # larger than the whole cache
                        self._cache[key] = selection
        return _view(snapshot, selection, filter)

    def _cached(self, key: Hashable) -> _Selection | None:
        with self._cache_lock:
            return self._cache.get(key)


def without(snapshot: Snapshot, id: str) -> Snapshot:
    """As if this reference were deleted."""
    reference = lookups.number(id.partition("-")[2])
    alive = snapshot.regions.alive & (snapshot.regions.reference != reference)
    return replace(snapshot, regions=replace(snapshot.regions, alive=alive, dead=~alive))


def _kept(snapshot: Snapshot, filter: Filter, counter_examples: bool) -> Mask:
    regions = snapshot.regions
    kept: Mask = regions.alive & np.isin(regions.reference, snapshot.passing(filter))
    if counter_examples:
        empty = [number for number, labels in enumerate(snapshot._labels.sets) if not labels]
        unlabelled = regions.alive & ~kept & np.isin(regions.label_set, empty)
        numbers = np.unique(regions.reference[unlabelled]).tolist()
        kept |= unlabelled & np.isin(
            regions.reference, corrections.counter_examples(snapshot, filter, numbers)
        )
    return kept


def _select(snapshot: Snapshot, kept: Mask, earlier: _Selection | None, most_bytes: int) -> _Selection:
    regions = snapshot.regions
    rows, everything = (int(regions.descriptors.sum(where=mask)) for mask in (kept, regions.alive))
    share = rows / max(everything, 1)
    channels, copies = None, dict[str, Segment]()
    if share < _COPIED_BELOW and rows * RECORD.itemsize <= most_bytes:
        known = earlier.copies if earlier and earlier.covers(snapshot.version, kept) else {}
        channels = {}
        for name, channel in snapshot.channels.items():
            for segment in channel.flushed:
                copy = known.get(segment.name)
                copies[segment.name] = _copy(channel.codebook, segment, kept) if copy is None else copy
            flushed = [copies[segment.name] for segment in channel.flushed]
            write_buffer = channel.write_buffer.take(np.flatnonzero(kept[channel.write_buffer.region]))
            channels[name] = Channel(channel.codebook, flushed, write_buffer, _size(channel, share))
    labels = _labels(snapshot, kept) if snapshot._model else None
    return _Selection(snapshot.version, kept, ~kept, regions.alive & ~kept, share, labels, channels, copies)


def _size(channel: Channel, share: float) -> int:
    return round(channel.size * share)


def _labels(snapshot: Snapshot, kept: Mask) -> frozenset[int]:
    ids = np.flatnonzero(kept)
    first = np.unique(snapshot.regions.label_set[ids], return_index=True)[1]
    return frozenset(label for region in ids[first].tolist() for label in snapshot.labels_of(region))


def _copy(codebook: Codebook, segment: Segment, kept: Mask) -> Segment:
    """It reads every row's owner, and the rest of only the rows that are kept."""
    starts = range(0, len(segment) if kept.any() else 0, _ROWS_AT_ONCE)
    found = (np.flatnonzero(kept.take(segment.owners[at : at + _ROWS_AT_ONCE, 0])) + at for at in starts)
    rows = np.concatenate([np.empty(0, np.intp), *found])
    bucket = np.searchsorted(segment.directory, rows.astype(np.uint32), "right").astype(np.uint32) - 1
    if not segment.layout.split:
        bucket = bucket * segment.layout.sub_buckets + segment.subs[rows]
    block, lane = np.divmod(rows, LANES)
    bits = np.ascontiguousarray(segment.blocks["bits"][block, :, lane]).view(np.uint64)
    region, pose = segment.owners[rows].T
    entries = Entries(bucket, bits, segment.blocks["correction"][block, :, lane], region, pose)
    return Segment.from_entries(codebook, entries)


def _view(snapshot: Snapshot, selection: _Selection, filter: Filter) -> Snapshot:
    channels = selection.channels or {
        name: Channel(channel.codebook, channel.segments, Entries.empty(), _size(channel, selection.share))
        for name, channel in snapshot.channels.items()
    }
    regions = replace(snapshot.regions, alive=selection.kept, dead=selection.dead)
    view = replace(snapshot, regions=regions, channels=channels)
    parts = {each.name: getattr(view, each.name) for each in fields(view)}
    return FilteredSnapshot(**parts, remaining=selection.labels, filter=filter)
