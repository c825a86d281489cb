"""`vlad`: the sum of the residuals to each word (Jegou et al., 2010), over a spatial pyramid."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Points, Sample, k_means, nearest_word
from worker.encodings.pooling import grids, vector_pool
from worker.features.base import Floats

CELLS = grids((1, 1), (2, 2))


@dataclass(frozen=True)
class Vlad:
    name: ClassVar[str] = "vlad"
    words: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        return cls(k_means(sample.values, sample.words(128, 8)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word = nearest_word(points.values, self.words)
        residuals = points.values - self.words[word]
        residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + np.float32(1e-6)
        pooled, backward = vector_pool(word, points.square, residuals, len(self.words), CELLS)
        return normalise(pooled, 0.5).ravel(), lambda credit: backward(credit.reshape(pooled.shape))


CODER = Vlad
