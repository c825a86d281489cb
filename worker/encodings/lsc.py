"""`lsc`: localised soft coding with max pooling, over a spatial pyramid (Liu, Wang and Liu, 2011)."""

from dataclasses import dataclass
from typing import ClassVar, Self

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Points, Sample, k_means, nearest, soft
from worker.encodings.pooling import PYRAMID, max_pool
from worker.features.base import Floats

NEIGHBOURS = 5
BETA = 5.0


@dataclass(frozen=True)
class LocalisedSoftCoding:
    name: ClassVar[str] = "lsc"
    words: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        return cls(k_means(sample.values, sample.words(2048, 0.25)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word, distance = nearest(points.values, self.words, NEIGHBOURS)
        pooled, backward = max_pool(
            word, points.square[:, None], soft(BETA * distance), len(self.words), PYRAMID
        )
        return normalise(pooled, 1).ravel(), lambda credit: backward(credit.reshape(pooled.shape)).sum(axis=1)


CODER = LocalisedSoftCoding
