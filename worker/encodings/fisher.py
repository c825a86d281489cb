"""`fisher`: gradients of a Gaussian mixture's log-likelihood (Perronnin, Sanchez and Mensink, 2010).

A descriptor's place in the image is modelled with it (Sanchez, Perronnin and de Campos, 2012).
"""

import warnings
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Points, Sample, cheapest, k_means, soft
from worker.encodings.pooling import grids, vector_pool
from worker.features.base import Floats

NEIGHBOURS = 4  # the posteriors of further Gaussians are next to nothing
FAINT = 0.01
CELLS = grids((1, 1), (2, 1))


def _located(points: Points | Sample) -> Floats:
    return np.hstack([points.values, (points.place - np.float32(0.5)) * np.float32(0.4)])


@dataclass(frozen=True)
class Fisher:
    name: ClassVar[str] = "fisher"
    prior: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and requests do not need them
        from sklearn.mixture import GaussianMixture

        values = _located(sample)
        centres = k_means(values, sample.words(256, 12))
        count, spread = len(centres), np.broadcast_to(values.var(axis=0) / 2 + 1e-4, centres.shape)
        mixture = GaussianMixture(count, covariance_type="diag", reg_covar=5e-4, max_iter=8, random_state=0)
        mixture.set_params(
            weights_init=np.full(count, 1 / count), means_init=centres, precisions_init=1 / spread
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a few rounds suffice
            mixture.fit(values)
        fitted = mixture.weights_ + 0.01 / count, mixture.means_, np.sqrt(mixture.covariances_)
        return cls(*(np.ascontiguousarray(array, np.float32) for array in fitted))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        values, precision = _located(points), self.deviation**-2
        slopes = np.hstack([-self.mean * precision, precision / 2])
        offsets = (self.mean**2 * precision / 2 + np.log(self.deviation)).sum(axis=1) - np.log(self.prior)
        words, cost = cheapest(np.hstack([values, values**2]), slopes, offsets, NEIGHBOURS)
        posterior = soft(cost)
        point, rank = np.nonzero(posterior > FAINT)
        word = words[point, rank]
        standard = (values[point] - self.mean[word]) / self.deviation[word]
        gradients = np.hstack([standard, (standard**2 - 1) * np.float32(0.5**0.5)])
        gradients *= (posterior[point, rank] / np.sqrt(self.prior[word]))[:, None]
        pooled, backward = vector_pool(word, points.square[point], gradients, len(self.prior), CELLS)

        def shares(credit: Floats) -> Floats:
            return np.bincount(point, backward(credit.reshape(pooled.shape)), len(values)).astype(np.float32)

        return normalise(pooled, 0.5).ravel(), shares


CODER = Fisher
