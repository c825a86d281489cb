"""`bow`: counts of the nearest word, over a spatial pyramid (Lazebnik, Schmid and Ponce, 2006)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Points, Sample, k_means, nearest
from worker.encodings.pooling import PYRAMID, sum_pool
from worker.features.base import Floats


@dataclass(frozen=True)
class BagOfWords:
    name: ClassVar[str] = "bow"
    words: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        return cls(k_means(sample.values, sample.words(1024, 0.5)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word = nearest(points.values, self.words, 1)[0][:, 0]
        counts, backward = sum_pool(
            word, points.square, np.ones(len(word), np.float32), len(self.words), PYRAMID
        )
        # The square root makes the inner product Hellinger's kernel.
        return normalise(counts, 0.5).ravel(), lambda credit: backward(credit.reshape(counts.shape))


CODER = BagOfWords
