"""`fisher`: gradients of a Gaussian mixture's log-likelihood (Perronnin, Sanchez and Mensink, 2010).

A descriptor's place in the image is modelled with it (Sanchez, Perronnin and de Campos, 2012).
"""

import warnings
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worker.encodings.base import Backward, normalise, per_unit
from worker.encodings.dictionary import Points, Sample, cheapest, k_means, soft
from worker.encodings.pooling import grids, zones
from worker.features.base import Floats

NEIGHBOURS = 4  # the posteriors of further Gaussians are next to nothing
CELLS = grids((1, 1), (2, 1))


def located(points: Points | Sample) -> Floats:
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

        values = located(sample)
        centres = k_means(values, sample.words(256, 12))
        count, spread = len(centres), np.broadcast_to(values.var(axis=0) / 2 + 1e-4, centres.shape)
        mixture = GaussianMixture(count, covariance_type="diag", reg_covar=5e-4, max_iter=5, random_state=0)
        mixture.set_params(
            weights_init=np.full(count, 1 / count), means_init=centres, precisions_init=1 / spread
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a few rounds suffice
            mixture.fit(values)
        fitted = mixture.weights_ + 0.01 / count, mixture.means_, np.sqrt(mixture.covariances_)
        return cls(*(np.ascontiguousarray(array, np.float32) for array in fitted))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        values, precision, count = located(points), self.deviation**-2, len(self.prior)
        moments = np.hstack([values, values**2, np.ones((len(values), 1), np.float32)])
        slopes = np.hstack([-self.mean * precision, precision / 2])
        offsets = (self.mean**2 * precision / 2 + np.log(self.deviation)).sum(axis=1) - np.log(self.prior)
        word, cost = cheapest(moments[:, :-1], slopes, offsets, NEIGHBOURS)
        posterior = soft(cost)
        members, zone = zones(CELLS)
        place, bins = zone[points.square, None] * count + word, members.shape[1] * count
        # The gradients are linear in the moments, so those are summed first.
        starts = np.arange(len(values) + 1) * word.shape[1]
        sums = sparse.csc_array((posterior.ravel(), place.ravel(), starts), (bins, len(values))) @ moments
        pooled = members @ self.gradients(sums, np.arange(bins) % count).reshape(members.shape[1], -1)

        def shares(credit: Floats) -> Floats:
            earned = (members.T @ per_unit(credit.reshape(pooled.shape), pooled)).reshape(bins, -1)
            # And so is the credit: find what each bin pays for a unit of each moment.
            linear, square = np.hsplit(earned / np.sqrt(np.resize(self.prior, bins))[:, None], 2)
            mean, deviation = (np.tile(a, (members.shape[1], 1)) for a in (self.mean, self.deviation))
            linear, square = linear / deviation, square * np.float32(0.5**0.5) / deviation**2
            constant = (square * (mean**2 - deviation**2) - linear * mean).sum(axis=1, keepdims=True)
            rates = np.hstack([linear - 2 * square * mean, square, constant])
            share: Floats = np.vecdot(np.vecdot(rates[place], moments[:, None]), posterior)
            return share

        return normalise(pooled, 0.5).ravel(), shares

    def gradients(self, moments: Floats, word: NDArray[np.intp]) -> Floats:
        """By the means and by the deviations, from each row's sums of x, x squared and 1."""
        (first, second), mass = np.hsplit(moments[:, :-1], 2), moments[:, -1:]
        mean, deviation = self.mean[word], self.deviation[word]
        centred = first - mean * mass
        spread = (second - mean * (first + centred)) / deviation**2 - mass
        both = np.hstack([centred / deviation, spread * np.float32(0.5**0.5)])
        return np.asarray(both / np.sqrt(self.prior[word, None]), np.float32)


CODER = Fisher
