"""Margins -> scores from 0 to 1, learnt from held-out margins."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from worker.features.base import Floats

_PASSING = 0.05  # of the rivals' margins may reach a score of 0.5
_LOWEST, _HIGHEST = 0.25, 0.6  # for that cut, since a few examples say little; the targets are 0 and 1
_TYPICAL_ODDS = 3.5  # log odds of the median right answer


@dataclass(frozen=True)
class Calibration:
    """A logistic curve, the same for all labels, that gives 0.5 to a margin of `cut`."""

    cut: float
    slope: float

    def __call__(self, margin: Floats) -> Floats:
        score: Floats = expit(self.slope * (margin - self.cut)).astype(np.float32)
        return score


def rivals(held_out: sparse.csr_array, truth: sparse.csr_array) -> NDArray[np.float64]:
    """Each example's best wrong margin: about what it would get as a stranger."""
    best: NDArray[np.float64] = (held_out - held_out * truth).max(axis=1).toarray()
    return best


def calibrate(held_out: sparse.csr_array, truth: sparse.csr_array) -> Calibration:
    """Both arguments are (examples, labels)."""
    cut = float(np.clip(np.quantile(rivals(held_out, truth), 1 - _PASSING), _LOWEST, _HIGHEST))
    typical = float(np.median(held_out[truth.nonzero()]))
    return Calibration(cut, _TYPICAL_ODDS / max(typical - cut, 0.25))
