"""A second opinion for grey features: a classifier on the colours in the middle of a picture.

It is fitted by itself and fused late (thesis 5.2.1). Fitted with the matches it would get no weight, since
they already tell the references apart.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from worker.features.base import Floats

_SIDE = 48
_HUES, _LIGHTS = np.linspace(-1, 1, 11, dtype=np.float32), np.array([0.5, 1, 1.5], np.float32)
BINS = len(_HUES) ** 2 * len(_LIGHTS)
_MIDDLE = np.exp(-(np.linspace(-0.5, 0.5, _SIDE, dtype=np.float32) ** 2) / (2 * 0.2**2))
_WINDOW = np.outer(_MIDDLE, _MIDDLE).ravel()
_GAMMA = 2.0
_LANDMARKS = 1000  # examples kept to compare with, so that a request costs the same at any size
_PENALTY = 0.1
_FOLDS = 5
_MOST_SHARE = 0.42  # of the fused margin, if colour alone were always right


def histogram(pixels: NDArray[np.uint8]) -> Floats:
    """Soft bins of hue and relative brightness, with half of any colour cast removed. Of unit length."""
    colours = (
        cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.float32)
    )
    red, green, blue = (colours * np.sqrt(colours.mean() / (colours.mean(axis=0) + 1))).T
    light = (red + green + blue) / 3 + 30
    hue = np.array([red - green, 0.6 * ((red + green) / 2 - blue)]) / light
    hue /= np.sqrt(np.hypot(*hue) + 0.05)  # finer steps among pale colours

    def shares(values: Floats, bins: Floats) -> Floats:
        apart = np.clip(values, bins[0], bins[-1]) - bins[:, None]
        return np.asarray(np.maximum(1 - abs(apart) / (bins[1] - bins[0]), 0))

    lights = shares(light / np.average(light, weights=_WINDOW), _LIGHTS) * _WINDOW
    counts = ((lights[:, None] * shares(hue[0], _HUES)) @ shares(hue[1], _HUES).T).ravel()
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32)


@dataclass(frozen=True)
class Palette:
    """Kernel ridge regression: `votes[label]` weighs the query's likeness to each of the `landmarks`."""

    landmarks: Floats
    votes: Floats

    @classmethod
    def none(cls, labels: int) -> Self:
        return cls(np.empty((0, BINS), np.float32), np.empty((labels, 0), np.float32))

    def __call__(self, pixels: NDArray[np.uint8], labels: NDArray[np.integer[Any]]) -> Floats:
        """What it adds to the margins of these labels."""
        if not len(self.landmarks):
            return np.zeros(len(labels), np.float32)
        return np.asarray(self.votes[labels] @ np.exp(2 * _GAMMA * (self.landmarks @ histogram(pixels) - 1)))


def fit(
    histograms: Iterable[Floats],
    truth: sparse.csr_array,
    groups: NDArray[np.integer[Any]],
    asked: sparse.csr_array,
) -> tuple[Palette, float, sparse.csr_array]:
    """The palette, its share of the fused margin, and its held-out part in the margins that `asked` has.

    The share follows its held-out accuracy: high for packages, low for logos in the wild.
    """
    from sklearn.kernel_approximation import Nystroem  # slow to import, and requests do not need it

    nystroem = Nystroem(gamma=_GAMMA, n_components=min(_LANDMARKS, len(groups)), random_state=0)
    mapped = nystroem.fit_transform(np.array(list(histograms), np.float64))
    scatter, targets = mapped.T @ mapped + _PENALTY * np.eye(mapped.shape[1]), (truth.T @ mapped).T
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    held_out, right = asked.copy(), 0
    for fold in range(_FOLDS):
        rows = np.flatnonzero(folds == fold)
        part = mapped[rows]
        weights = linalg.solve(scatter - part.T @ part, targets - (truth[rows].T @ part).T, assume_a="pos")
        for row in rows:
            margins, span = mapped[row] @ weights, slice(*asked.indptr[row : row + 2])
            held_out.data[span] = margins[asked.indices[span]]
            right += margins.argmax() in truth.indices[slice(*truth.indptr[row : row + 2])]
    chance = 1 / max(truth.shape[1], 2)
    share = _MOST_SHARE * max(right / np.count_nonzero(truth.sum(axis=1)) - chance, 0) / (1 - chance)
    share *= truth.shape[1] > 1  # a lone label is always the best one
    votes = share * linalg.solve(scatter, targets, assume_a="pos").T @ nystroem.normalization_
    return Palette(nystroem.components_.astype(np.float32), votes.astype(np.float32)), share, share * held_out
