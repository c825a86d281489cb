"""A collection's index as a vocabulary of spatial atoms (thesis 6.1), which pruning keeps or drops whole.

An atom is the descriptors of one view of a region, within one octave of size, that lie in one cell of
the region's pyramid. Larger features belong to larger cells. Region and pose tell it, so none is stored.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from index_store.ann.entries import Entries
from index_store.read.snapshot import Channel, Snapshot
from worker.encodings.pooling import SIDE, SQUARES, square
from worker.verification.pose import VIEWS, unpack

_LARGEST = 1 / 11  # of the region's side: a descriptor of this size or more covers most of it
_OCTAVES = 6
_SORTS = 2 * len(VIEWS) * _OCTAVES


def atom_keys(region: NDArray[np.integer[Any]], packed: NDArray[np.uint32]) -> NDArray[np.int64]:
    """The atom of each descriptor, as a number made of its region, sort and cell."""
    pose = unpack(packed)
    octave = np.clip(np.ceil(np.log2(_LARGEST / pose.size)), 0, _OCTAVES - 1).astype(np.int64)
    side = np.minimum(1 << octave, SIDE).astype(np.float32)
    cell = square(np.floor(pose.x * side) / side, np.floor(pose.y * side) / side)
    sort = (2 * pose.view + pose.inverted) * _OCTAVES + octave
    keys: NDArray[np.int64] = (region.astype(np.int64) * _SORTS + sort) * SQUARES + cell
    return keys


@dataclass(frozen=True)
class Vocabulary:
    """`index` holds the atoms `keys` (ascending) and no others. `sizes` are their descriptor counts."""

    index: Snapshot
    keys: NDArray[np.int64]
    sizes: NDArray[np.int64]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        keys, counts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for channel in snapshot.channels:
            for entries in snapshot.entries(channel):
                found = np.unique_counts(atom_keys(entries.region, entries.pose))
                keys.append(found.values)
                counts.append(found.counts)
        distinct, atom = np.unique(np.concatenate(keys), return_inverse=True)
        return cls(snapshot, distinct, np.bincount(atom, np.concatenate(counts)).astype(np.int64))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def descriptors(self) -> int:
        return int(self.sizes.sum())

    @property
    def regions(self) -> NDArray[np.int64]:
        return self.keys // (_SORTS * SQUARES)

    @property
    def sorts(self) -> NDArray[np.int64]:
        """Equal for the atoms of one view and octave, whatever their region."""
        return self.keys // SQUARES % _SORTS

    def keep(self, kept: NDArray[np.bool_]) -> Self:
        """The vocabulary of these atoms, with an index in memory. The store is not touched."""

        def entries(channel: str) -> Iterator[Entries]:
            for batch in self.index.entries(channel):
                yield batch.take(kept[np.searchsorted(self.keys, atom_keys(batch.region, batch.pose))])

        return type(self)(in_memory(self.index, entries), self.keys[kept], self.sizes[kept])


def in_memory(snapshot: Snapshot, entries_of: Callable[[str], Iterable[Entries]]) -> Snapshot:
    """The snapshot with these entries in each channel, and no others."""
    channels = {}
    for name, channel in snapshot.channels.items():
        entries = Entries.concatenate(entries_of(name))
        channels[name] = Channel(channel.codebook, [], entries, len(entries))
    return replace(snapshot, channels=channels)


def batches(index: Snapshot) -> Iterator[dict[str, Entries]]:
    """For `Store.replace_entries`."""
    for channel in index.channels:
        for entries in index.entries(channel):
            yield {channel: entries}
