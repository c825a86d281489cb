"""Linear weights for many labels, sparse by whole rows as the vectors are, in arrays that can be mapped."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.encodings.base import Vector
from worker.features.base import Floats


@dataclass(frozen=True)
class Weights:
    """`values[i]` is what label `labels[i]` gives to row `keys[i]`. Sorted by key."""

    keys: NDArray[np.int32]
    labels: NDArray[np.int32]
    values: Floats

    @classmethod
    def join(cls, vectors: list[Vector]) -> "Weights":
        """From one vector of weights for each label."""
        keys = np.concatenate([vector.keys for vector in vectors])
        labels = np.repeat(np.arange(len(vectors), dtype=np.int32), [len(vector.keys) for vector in vectors])
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], labels[order], np.concatenate([vector.values for vector in vectors])[order])

    def apply(self, vector: Vector) -> "Margins":
        """Costs as much as the vector's rows have weights, however many labels there are."""
        first, last = (np.searchsorted(self.keys, vector.keys, side) for side in ("left", "right"))
        counts = last - first
        row = np.repeat(np.arange(len(counts)), counts)
        weight = np.arange(len(row)) + (last - np.cumsum(counts))[row]
        products = np.empty(len(row), np.float32)
        step = max(2**16 // self.values.shape[1], 1)  # so that the gathered rows stay in the cache
        for start in range(0, len(row), step):
            part = slice(start, start + step)
            products[part] = np.vecdot(self.values.take(weight[part], 0), vector.values.take(row[part], 0))
        labels, owner = np.unique(self.labels[weight], return_inverse=True)
        margin = np.bincount(owner, products, len(labels)).astype(np.float32)
        return Margins(labels, margin, self, vector, row, weight)


@dataclass(frozen=True)
class Margins:
    """The decision value of each label that has a weight in the vector's rows."""

    labels: NDArray[np.int32]
    margin: Floats
    _weights: Weights
    _vector: Vector
    _row: NDArray[np.intp]
    _weight: NDArray[np.intp]

    def credit(self, labels: NDArray[np.int32]) -> Floats:
        """The part of each of the vector's values in the sum of these labels' margins."""
        weights = np.zeros_like(self._vector.values)
        owners = self._weights.labels[self._weight]
        for label in labels:
            own = owners == label
            weights[self._row[own]] += self._weights.values[self._weight[own]]
        return weights * self._vector.values
