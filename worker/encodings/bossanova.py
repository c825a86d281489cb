"""`bossanova`: for each word, a histogram of the distances to it (Avila et al., 2013).

Descriptors are softly assigned to their nearest words, and a plain count stands beside each histogram.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Dictionary, Points, Sample, soft
from worker.encodings.pooling import grids, sum_pool
from worker.features.base import Floats

NEIGHBOURS = 5
BETA = 8.0
BINS = 2
RANGE = 0.4, 2.0  # of the histogram, in units of the word's spread
CELLS = grids((1, 1), (2, 2), (4, 1))


@dataclass(frozen=True)
class BossaNova(Dictionary):
    name: ClassVar[str] = "bossanova"
    spread: Floats  # the root mean square distance of each word's own descriptors

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        words = Dictionary.clustered(sample.values, sample.words(2048, 0.25), NEIGHBOURS)
        word, distance = (column[:, 0] for column in words.nearest(sample.values, 1))
        # One average descriptor more for each word, since some have almost none.
        total = np.bincount(word, distance, len(words)) + distance.mean() + 1e-9
        spread = np.sqrt(total / (np.bincount(word, minlength=len(words)) + 1))
        return cls(**vars(words), spread=spread.astype(np.float32))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word, distance = self.nearest(points.values, NEIGHBOURS)
        weight = soft(BETA * distance)
        place = (np.sqrt(distance) / self.spread[word] - RANGE[0]) / (RANGE[1] - RANGE[0])
        ring = np.clip(place * BINS, 0, BINS - 1).astype(np.intp)
        bins = np.hstack([word * (BINS + 1) + ring, word * (BINS + 1) + BINS])
        values = np.hstack([weight * ((place >= 0) & (place <= 1)), weight])
        pooled, backward = sum_pool(bins, points.square[:, None], values, len(self) * (BINS + 1), CELLS)
        vector = normalise(pooled, 0.4).ravel()
        return vector, lambda credit: backward(credit.reshape(pooled.shape)).sum(axis=1)


CODER = BossaNova
