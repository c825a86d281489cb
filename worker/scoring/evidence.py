"""Clues -> log-odds: whether each sighting is real, and which of the rivals for one place it is.

Both are weighted sums of the clues. `scripts/fit_evidence.py` fits the weights on reference images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Weights:
    presence: dict[str, float]  # is something like the region there?
    identity: dict[str, float]  # what else tells look-alikes apart
    bias: float
    backing: float  # of the label's other references that see it in the same place
    rivalry: float  # how sharply a lead in presence decides between rivals


WEIGHTS = Weights(
    presence={
        "support": 2.45,
        "clutter": -2.58,
        "shape": 3.48,
        "bare_shape": 1.99,
        "visible": 4.18,
        "size": 0.59,
        "turn": -1.88,
        "aside": -4.89,
        "agreement": 1.51,
        "hue_pattern": 1.21,
    },
    identity={"hue_shift": -1.98, "hue_distance": -3.83, "spread": 9.11},
    bias=-10.01,
    backing=2.36,
    rivalry=1.64,
)


@dataclass(frozen=True)
class Contest:
    """The n sightings of a query. Every array may have leading axes, for many queries at once.

    `allies` and `rivals` are (n, n), from 0 to 1: how far two claim the same place, for the same label from
    different references, or for different labels. `edge` is what row i concedes to its rival j.
    """

    clues: dict[str, Array]
    allies: Array
    rivals: Array
    edge: Array


def _sum(contest: Contest, weights: dict[str, float]) -> Array:
    total: Array = np.sum([weight * contest.clues[name] for name, weight in weights.items()], axis=0)
    return total


def odds(contest: Contest, weights: Weights = WEIGHTS) -> Array:
    """Each sighting must be likelier than nothing at all, and than its strongest rival."""
    presence = _sum(contest, weights.presence) + weights.bias
    belief = 0.5 + 0.5 * np.tanh(presence / 4 + 0.3)
    best_two = np.sort(contest.allies * belief[..., None, :], axis=-1)[..., -2:]
    presence = presence + weights.backing * best_two.sum(axis=-1)
    identity = weights.rivalry * presence + _sum(contest, weights.identity)
    lead = identity[..., None, :] - identity[..., :, None] + contest.edge
    threat = np.where(contest.rivals > 0, lead + np.log(contest.rivals + 1e-9), -np.inf).max(axis=-1)
    result: Array = -np.logaddexp(-presence, threat)
    return result
