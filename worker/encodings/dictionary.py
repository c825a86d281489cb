"""What the codebook encodings share: reduced descriptors, a dictionary of words, and the nearest words."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from kernels.jit import exact
from worker.encodings.base import Backward
from worker.features.base import Floats

_ANCHORS = 64
_SHORTLIST = 256


@dataclass(frozen=True)
class Points:
    """One image's descriptors on their principal axes, and where each lies."""

    values: Floats  # (n, d), of unit length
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


@dataclass(frozen=True)
class Dictionary:
    """Words that each give a point the cost `point @ slope + offset`.

    Trying every word would take most of the time. So a point tries only the shortlist of its nearest
    anchor: the words that were most often cheapest around there.
    """

    slopes: Floats
    offsets: Floats
    anchors: Floats
    shortlists: NDArray[np.int32]

    @staticmethod
    def over(slopes: Floats, offsets: Floats, values: Floats, k: int) -> "Dictionary":
        """Shortlists for the `k` cheapest words of points like `values`."""
        anchors = k_means(values, _ANCHORS if len(slopes) > _SHORTLIST else 1)
        word, _ = cheapest(values, slopes, offsets, k)
        uses = np.zeros((len(anchors), len(slopes)))
        np.add.at(uses, (nearest_word(values, anchors)[:, None], word), 1 / np.arange(1, word.shape[1] + 1))
        order = np.lexsort((anchors @ slopes.T + offsets, -uses))
        return Dictionary(slopes, offsets, anchors, order[:, :_SHORTLIST].astype(np.int32))

    @staticmethod
    def clustered(values: Floats, count: int, k: int) -> "Dictionary":
        """The centres of k-means, for `nearest`."""
        words = k_means(values, count)
        return Dictionary.over(-2 * words, np.vecdot(words, words), values, k)

    def __len__(self) -> int:
        return len(self.slopes)

    def cheapest(self, values: Floats, k: int) -> tuple[NDArray[np.intp], Floats]:
        """The (n, k) cheapest words of each point and their costs, least first."""
        shape = len(values), min(k, self.shortlists.shape[1])
        word, cost = np.empty(shape, np.intp), np.empty(shape, np.float32)
        anchor = nearest_word(values, self.anchors)
        groups = np.split(np.argsort(anchor), np.cumsum(np.bincount(anchor)))
        for words, rows in zip(self.shortlists, groups, strict=False):
            place, cost[rows] = cheapest(values[rows], self.slopes[words], self.offsets[words], k)
            word[rows] = words[place]
        return word, cost

    def nearest(self, values: Floats, k: int) -> tuple[NDArray[np.intp], Floats]:
        """For a `clustered` dictionary: the same, with squared distances."""
        word, cost = self.cheapest(values, k)
        return word, np.maximum(cost + np.vecdot(values, values)[:, None], 0)


def k_means(values: Floats, count: int) -> Floats:
    from sklearn.cluster import MiniBatchKMeans  # slow to import, and requests do not need it

    model = MiniBatchKMeans(
        count, init="random", n_init=1, batch_size=8192, max_iter=6, compute_labels=False, random_state=0
    )
    return np.ascontiguousarray(model.fit(values).cluster_centers_, np.float32)


def nearest_word(values: Floats, words: Floats) -> NDArray[np.intp]:
    costs = values @ (-2 * words.T)
    costs += np.vecdot(words, words)
    word: NDArray[np.intp] = costs.argmin(axis=1)
    return word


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


@exact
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
    weight: Floats = np.exp(cost[:, :1] - cost)
    weight /= weight.sum(axis=1, keepdims=True)
    return weight
