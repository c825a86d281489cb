"""Features -> Matches: each query descriptor's nearest neighbours, and how much each one counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from index_store.ann.search import Neighbours
from worker import budget
from worker.features.base import Features, Floats

_BATCH = 700  # features that one core searches for at a time

Excluded = Sequence[int] | NDArray[np.integer] | None


class Index(Protocol):
    """A collection's snapshot, or the trial vocabulary of a pruning round."""

    def size(self, channel: str) -> int: ...

    def search(
        self, channel: str, vectors: Floats, k: int, quality: float = 1.0, exclude: Any = None
    ) -> Neighbours: ...


@dataclass(frozen=True)
class Matches:
    """Row i holds the K neighbours of the query feature at `frames[i]`, nearest first.

    A missing neighbour has region -1 and weight 0.
    """

    frames: Floats
    distance: Floats
    region: NDArray[np.int32]
    pose: NDArray[np.uint32]
    weight: Floats

    def take(self, rows: NDArray[np.intp] | slice) -> "Matches":
        return Matches(*(array[rows] for array in vars(self).values()))


def neighbour_count(descriptors: int) -> int:
    """K grows with the index: in a small one, far neighbours only add noise."""
    return int(np.clip(round(0.9 * descriptors**0.25), 4, 24))


def distinctiveness(distance: Floats) -> Floats:
    """How much nearer each neighbour is than the last one, from 0 to 1.

    Text and texture have many equally near neighbours, so their matches count for little.
    """
    found = np.isfinite(distance)
    distance = np.where(found, np.maximum(distance, 0), 0) + np.float32(0.02)
    weight = 1 - distance / distance.max(axis=1, keepdims=True, initial=1e-6)
    return np.where(found, weight, 0).astype(np.float32)


def match(
    index: Index,
    features: Features,
    channel: str,
    k: int | None = None,
    quality: float = 1.0,
    exclude: Excluded = None,
) -> Matches:
    """Search one channel. The regions in `exclude` are skipped, to leave a reference out."""
    k = k or neighbour_count(index.size(channel))
    vectors = features.descriptors[channel]

    def weighed(rows: slice) -> tuple[NDArray[Any], ...]:
        found = index.search(channel, vectors[rows], k, quality, exclude)
        return found.distance, found.region, found.pose, distinctiveness(found.distance)

    parts = budget.map(weighed, portions(len(vectors), len(vectors) // _BATCH + 1))
    return Matches(features.frames, *map(np.concatenate, zip(*parts, strict=True)))


def portions(length: int, count: int) -> list[slice]:
    """So many nearly equal parts of a range, for cores to share."""
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
