"""`bow`: counts of the nearest word, over a spatial pyramid (Lazebnik, Schmid and Ponce, 2006)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Dictionary, Points, Sample
from worker.encodings.pooling import PYRAMID, sum_pool
from worker.features.base import Floats


@dataclass(frozen=True)
class BagOfWords(Dictionary):
    name: ClassVar[str] = "bow"

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        return cls(**vars(Dictionary.clustered(sample.values, sample.words(1024, 0.5), 1)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word = self.cheapest(points.values, 1)[0][:, 0]
        counts, backward = sum_pool(word, points.square, np.ones(len(word), np.float32), len(self), PYRAMID)
        # The square root makes the inner product Hellinger's kernel.
        return normalise(counts, 0.5).ravel(), lambda credit: backward(credit.reshape(counts.shape))


CODER = BagOfWords
