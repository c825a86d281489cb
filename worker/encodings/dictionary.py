"""What the codebook encodings share: reduced descriptors, a dictionary of words, and the nearest words."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from worker.encodings.base import Backward
from worker.features.base import Floats


@dataclass(frozen=True)
class Points:
    """One image's descriptors on their principal axes, and where each lies."""

    values: Floats  # (n, d); the mean squared length over a collection is 1
    place: Floats  # (n, 2), from 0 to 1 over the image
    square: NDArray[np.intp]  # of the pooling grid


@dataclass(frozen=True)
class Sample:
    """Points from many references. `label` is that of each point's image, from 0 up."""

    values: Floats
    place: Floats
    label: NDArray[np.intp]
    per_image: float  # how many points an image has

    def words(self, most: int, points_a_word: float) -> int:
        """A dictionary size: words that an image seldom uses would make all images look unalike."""
        return int(np.clip(self.per_image / points_a_word, 1, min(most, max(len(self.values) // 30, 1))))


class Coder(Protocol):
    """A dataclass of arrays, which a model stores by the names of its fields."""

    name: ClassVar[str]

    @classmethod
    def learn(cls, sample: Sample) -> Self: ...

    def code(self, points: Points) -> tuple[Floats, Backward]:
        """A flat vector of unit length, and the way back from its credit to the points."""


def k_means(values: Floats, count: int) -> Floats:
    from sklearn.cluster import MiniBatchKMeans  # slow to import, and requests do not need it

    model = MiniBatchKMeans(count, init="random", n_init=1, batch_size=8192, max_iter=10, random_state=0)
    return np.ascontiguousarray(model.fit(values).cluster_centers_, np.float32)


def nearest(values: Floats, words: Floats, k: int) -> tuple[NDArray[np.intp], Floats]:
    """The (n, k) nearest words of each point and their squared distances, nearest first."""
    word, cost = cheapest(values, -2 * words, np.vecdot(words, words), k)
    return word, np.maximum(cost + np.vecdot(values, values)[:, None], 0)


def cheapest(values: Floats, slopes: Floats, offsets: Floats, k: int) -> tuple[NDArray[np.intp], Floats]:
    """The k least of `values @ slopes.T + offsets` in each row, and their columns."""
    shape = len(values), min(k, len(slopes))
    word, cost = np.zeros(shape, np.intp), np.full(shape, np.inf, np.float32)
    offsets = offsets.copy()  # one compiled kernel, whether or not the model is mapped read-only
    for start in range(0, len(values), 256):  # a table of this many rows stays in the cache
        rows = slice(start, start + 256)
        _keep_least(values[rows] @ slopes.T, offsets, word[rows], cost[rows])
    return word, cost


def least(table: Floats, k: int) -> NDArray[np.intp]:
    """The columns of the k least in each row, least first."""
    shape = len(table), min(k, table.shape[1])
    word = np.zeros(shape, np.intp)
    _keep_least(table, np.zeros(table.shape[1], np.float32), word, np.full(shape, np.inf, np.float32))
    return word


@njit(nogil=True, cache=True)
def _keep_least(table: Floats, offsets: Floats, word: NDArray[np.intp], cost: Floats) -> None:
    last = word.shape[1] - 1
    for i in range(len(table)):
        worst = cost[i, last]
        for j in range(table.shape[1]):
            value = table[i, j] + offsets[j]
            if value < worst:
                at = last
                while at > 0 and cost[i, at - 1] > value:
                    word[i, at], cost[i, at] = word[i, at - 1], cost[i, at - 1]
                    at -= 1
                word[i, at], cost[i, at] = j, value
                worst = cost[i, last]


def soft(cost: Floats) -> Floats:
    """The softmax of minus each row of costs, which start with their least."""
    weight = np.exp(cost[:, :1] - cost)
    weight /= weight.sum(axis=1, keepdims=True)
    return weight
