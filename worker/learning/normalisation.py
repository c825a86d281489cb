"""Score normalisation (thesis, equation 5.6), so that labels with many references do not drown the rest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worker.features.base import Floats

_MOST_GAIN = 3.0  # a label that the classifier could not learn has only noise to amplify


@dataclass(frozen=True)
class Normalisation:
    """Gives every label's margins the same mean and deviation: those of the average label.

    Calibration then takes the place of the equation's error function, under which half of all
    negatives would score over 0.5.
    """

    gain: Floats
    shift: Floats

    @classmethod
    def none(cls, labels: int) -> Self:
        return cls(np.ones(labels, np.float32), np.zeros(labels, np.float32))

    @classmethod
    def of(cls, held_out: sparse.csr_array) -> Self:
        """From (examples, labels) margins. A missing one counts as 0."""
        mean = held_out.mean(axis=0)
        deviation = np.sqrt(np.maximum(held_out.power(2).mean(axis=0) - mean**2, 1e-12))
        gain = np.minimum(deviation.mean() / deviation, _MOST_GAIN)
        return cls(gain.astype(np.float32), (mean.mean() - gain * mean).astype(np.float32))

    def scaled(self, factor: float) -> Self:
        return type(self)(self.gain * np.float32(factor), self.shift * np.float32(factor))

    def __call__(self, labels: NDArray[np.integer[Any]], margins: Floats) -> Floats:
        return np.asarray(self.gain[labels] * margins + self.shift[labels])

    def table(self, margins: sparse.csr_array) -> sparse.csr_array:
        values = self(margins.indices, margins.data)
        return sparse.csr_array((values, margins.indices, margins.indptr), margins.shape)
