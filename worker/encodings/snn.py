"""The Shared Nearest Neighbours representation (thesis 4.2): matches pooled where they land.

It has a row for each region of the references. A row joins one block for each channel and kind of
evidence, each normalised by itself (the early fusion of 5.1.1).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.encodings.base import Arrays, Backward, Code, Vector, normalise
from worker.encodings.pooling import PYRAMID, max_pool, square, sum_pool
from worker.features.base import Floats, Scheme
from worker.matching import Index, neighbour_count
from worker.observation import Observation
from worker.verification.pose import position

_ACROSS, _DOWN = 0.4, 0.2  # how far a part strays between two pictures of a kind, as shares of their sides
_MIDDLE = 0.25  # of the query's sides
_FINENESS = (PYRAMID.sum(axis=1) ** -2.0).astype(np.float32)


@dataclass(frozen=True)
class Activations:
    """One channel's matches as flat arrays, without those in regions that the model does not know."""

    channel: str
    keys: NDArray[np.int32]  # the regions that any channel touches: the rows to fill
    match: NDArray[np.intp]  # flat index into the arrays of Matches
    feature: NDArray[np.intp]
    row: NDArray[np.intp]
    square: NDArray[np.intp]
    activation: Floats  # equation 4.3
    features: int

    def by_feature(self, backward: Backward) -> Backward:
        """From shares of the matches to shares of the query's features."""
        return lambda credit: np.bincount(self.feature, backward(credit), self.features).astype(np.float32)


# Gives (len(landing.keys), cells) values, and the way back from their credit to the query's features.
Pooling = Callable[[Observation, Activations], tuple[Floats, Backward]]


@dataclass(frozen=True)
class Block:
    pool: Pooling
    power: float = 0.6
    floor: float = 0  # see `normalise`: it keeps weak evidence weak
    weight: float = 1
    cells: int = len(PYRAMID)
    reach: int = 1  # times the usual number of neighbours


def plain(observation: Observation, at: Activations) -> tuple[Floats, Backward]:
    """Equation 4.12."""
    pooled, backward = sum_pool(at.row, at.square, at.activation, len(at.keys), PYRAMID)
    return pooled, at.by_feature(backward)


def laid_out(observation: Observation, at: Activations) -> tuple[Floats, Backward]:
    """Equation 4.12 for kinds, which keep a rough layout: sky above, a flower's heart in the middle.

    A match counts more the nearer its two ends lie in their pictures, and fine cells more than coarse.
    """
    matches = observation.matches[at.channel]
    x, y = position(matches.pose.ravel()[at.match])
    height, width = observation.signal.values.shape[:2]
    own_x, own_y = matches.frames[:, 0] / width, matches.frames[:, 1] / height
    apart = np.square((x - own_x[at.feature]) / _ACROSS) + np.square((y - own_y[at.feature]) / _DOWN)
    values = at.activation * np.exp(apart / -2)
    pooled, backward = sum_pool(at.row, at.square, values, len(at.keys), PYRAMID)
    return pooled * _FINENESS, at.by_feature(backward)


def consistent(observation: Observation, at: Activations) -> tuple[Floats, Backward]:
    """Equation 4.13."""
    values = observation.clusters[at.channel].consistency.ravel()[at.match] * at.activation
    pooled, backward = max_pool(at.row, at.square, values, len(at.keys), PYRAMID)
    return pooled, at.by_feature(backward)


def centred(pool: Pooling) -> Pooling:
    """Matches count more in the middle of the query: a photo's label seldom names what is at its edges."""

    def weighted(observation: Observation, at: Activations) -> tuple[Floats, Backward]:
        height, width = observation.signal.values.shape[:2]
        x, y = observation.matches[at.channel].frames[:, :2].T
        weight = np.exp((np.square(x / width - 0.5) + np.square(y / height - 0.5)) / (-2 * _MIDDLE**2))
        return pool(observation, replace(at, activation=at.activation * weight[at.feature]))

    return weighted


@dataclass(frozen=True)
class Snn:
    blocks: tuple[Block, ...]
    k: int
    region_limit: int  # regions from this id on were taught after training
    most_rows: int  # only the strongest are kept, so that a large training set fits in memory

    @classmethod
    def over(
        cls, index: Index, scheme: Scheme, blocks: tuple[Block, ...], regions: int, examples: int
    ) -> "Snn":
        """The encoding for training `examples` on an index whose region ids are below `regions`."""
        k = neighbour_count(index.size(scheme.channels[0])) * blocks[0].reach
        width = sum(block.cells for block in blocks) * len(scheme.channels)
        return cls(blocks, k, regions, max(_TRAINING_VALUES // (max(examples, 1) * width), 32))

    def encode(self, scheme: Scheme, observation: Observation) -> Code:
        activated = self._activate(observation, scheme.channels)
        blocks = self.blocks
        length = (len(activated) * sum(block.weight**2 for block in blocks)) ** 0.5
        parts, backwards = [], []
        for landing in activated:
            for block in blocks:
                pooled, backward = block.pool(observation, landing)
                parts.append(normalise(pooled, block.power, block.floor) * np.float32(block.weight / length))
                backwards.append(backward)
        keys, values = activated[0].keys, np.hstack(parts)
        kept = np.sort(np.argsort(-np.vecdot(values, values))[: self.most_rows])

        def shares(credit: Floats) -> Floats:
            full = np.zeros_like(values)
            full[kept] = credit
            pieces = np.hsplit(full, np.cumsum([part.shape[1] for part in parts])[:-1])
            total: Floats = np.sum([back(piece) for back, piece in zip(backwards, pieces, strict=True)], 0)
            return total

        return Code(Vector(keys[kept], values[kept]), observation.features.frames, shares)

    def _activate(self, observation: Observation, channels: tuple[str, ...]) -> list[Activations]:
        found = [observation.matches[channel] for channel in channels]
        known = [np.flatnonzero((m.region >= 0) & (m.region < self.region_limit)) for m in found]
        regions = [m.region.ravel()[match] for m, match in zip(found, known, strict=True)]
        keys, rows = _number(regions)
        activated = []
        for channel, matches, match, row in zip(channels, found, known, rows, strict=True):
            features, k = matches.region.shape
            feature = match // k
            activation = 1 - (match - feature * k).astype(np.float32) / k
            squares = square(*position(matches.pose.ravel()[match]))
            activated.append(Activations(channel, keys, match, feature, row, squares, activation, features))
        return activated

    def state(self) -> tuple[dict[str, Any], Arrays]:
        return {
            "name": "snn",
            "k": self.k,
            "region_limit": self.region_limit,
            "most_rows": self.most_rows,
        }, {}


_TRAINING_VALUES = 200_000_000


def _number(regions: list[NDArray[np.int32]]) -> tuple[NDArray[np.int32], list[NDArray[np.intp]]]:
    """The distinct regions, and the place of each given one among them."""
    keys = np.sort(np.concatenate(regions))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    # Only the pages that are written exist, so this costs nothing for the regions that are not touched.
    place = np.empty(keys.max(initial=0) + 1, np.intp)
    place[keys] = np.arange(len(keys))
    return keys, [place[part] for part in regions]
