"""`lsc`: localised soft coding with max pooling, over a spatial pyramid (Liu, Wang and Liu, 2011)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Dictionary, Points, Sample, soft
from worker.encodings.pooling import PYRAMID, max_pool
from worker.features.base import Floats

NEIGHBOURS = 5
BETA = 8.0
FADE = 2.0  # with squared distance: a point far from all words says little about any


@dataclass(frozen=True)
class LocalisedSoftCoding(Dictionary):
    name: ClassVar[str] = "lsc"

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        return cls(**vars(Dictionary.clustered(sample.values, sample.words(2048, 0.25), NEIGHBOURS)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word, distance = self.nearest(points.values, NEIGHBOURS)
        weight = soft(BETA * distance) * np.exp(-FADE * distance)
        pooled, backward = max_pool(word, points.square[:, None], weight, len(self), PYRAMID)
        return normalise(pooled, 1).ravel(), lambda credit: backward(credit.reshape(pooled.shape)).sum(axis=1)


CODER = LocalisedSoftCoding
