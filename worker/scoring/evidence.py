"""Clues -> log-odds: whether each candidate is there, is no look-alike, and beats its rivals for the place.

Each is a weighted sum of the clues. `scripts/fit_evidence.py` fits the weights on reference images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Weights:
    presence: dict[str, float]  # is something like the region there?
    identity: dict[str, float]  # what else tells look-alikes apart
    reworded: dict[str, float]  # is it a flat design with other words in its middle?
    shared: dict[str, float]  # does it share only a frame, a banner or a watermark?
    backing: float  # of the label's other references that see it in the same place
    rivalry: float  # how sharply a lead in presence decides between rivals


WEIGHTS = Weights(
    presence={
        "bias": -13.21,
        "support": 0.93,
        "loose_support": 0.92,
        "clutter": -2.51,
        "silhouette": 1.07,
        "shape": 1.82,
        "bare_shape": 2.99,
        "visible": 2.96,
        "whole": 2.63,
        "size": 0.93,
        "turn": -1.9,
        "mirrored": 0.13,
        "inverted": -0.28,
        "hue_pattern": 0.68,
        "detail": 4.71,
        "crisp": -3.66,
        "faithful": 1.29,
        "contested": -0.62,
    },
    identity={
        "hue_shift": -0.69,
        "hue_distance": -1.04,
        "detail": 2.39,
        "crisp": 4.86,
        "enclosed": -25.65,
        "faithful": 4.45,
    },
    reworded={"bias": 7.7, "plain": 11.55, "flawed": 7.2, "residual": -3.63},
    shared={"bias": -0.15, "central": -25.0, "bounded_support": 1.16, "crisp": 8.84, "contested": 2.86},
    backing=0.87,
    rivalry=0.94,
)

# A look-alike's odds -> the most that its candidate gets. Steep, so that sure answers keep their order,
# and with a floor, so that a look-alike still outranks what is not there at all.
_CEILING = (-20, 0, 2), (60, 0, -2)


@dataclass(frozen=True)
class Contest:
    """The n candidates of a query, and the pairs (`first`, `second`) of them that claim the same place.

    `allies` do so for the same label from different references, `rivals` for different labels, and `twins`
    for one region. `edge` is what the first concedes to the second.
    """

    clues: dict[str, Array]
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    allies: NDArray[np.bool_]
    rivals: NDArray[np.bool_]
    twins: NDArray[np.bool_]
    edge: Array


def _sum(contest: Contest, weights: dict[str, float]) -> Array:
    total = np.full(len(contest.clues["support"]), weights.get("bias", 0.0))
    for name, weight in weights.items():
        if name != "bias":
            total += weight * contest.clues[name]
    return total


def _greatest(contest: Contest, values: Array, least: float) -> Array:
    """For each candidate, over its pairs."""
    greatest = np.full(len(contest.clues["support"]), least)
    np.maximum.at(greatest, contest.first, values)
    return greatest


def presence(contest: Contest, weights: Weights = WEIGHTS) -> Array:
    """The log-odds of each candidate against nothing at all, with the backing of its two best allies."""
    own = _sum(contest, weights.presence)
    belief = np.where(contest.allies, (0.5 + 0.5 * np.tanh(own / 4 + 0.3))[contest.second], 0)
    best = _greatest(contest, belief, 0.0)
    second = _greatest(contest, belief * (belief < best[contest.first]), 0.0)
    return own + weights.backing * (best + second)


def ceiling(contest: Contest, present: Array, weights: Weights = WEIGHTS) -> Array:
    """No amount of support outweighs a plain difference. Nor does a worse fit, which fails to see it."""
    own = np.maximum(_sum(contest, weights.reworded), _sum(contest, weights.shared))
    better = contest.twins & (present[contest.second] > present[contest.first])
    known = np.maximum(own, _greatest(contest, np.where(better, own[contest.second], -np.inf), -np.inf))
    return np.asarray(np.interp(known, *_CEILING))


def odds(contest: Contest, present: Array, weights: Weights = WEIGHTS) -> Array:
    """Each candidate must be likelier than nothing at all, a look-alike, and its strongest rival."""
    identity = weights.rivalry * present + _sum(contest, weights.identity)
    lead = identity[contest.second] - identity[contest.first] + contest.edge
    threat = _greatest(contest, np.where(contest.rivals, lead, -np.inf), -np.inf)
    result: Array = -np.logaddexp(np.logaddexp(-present, -ceiling(contest, present, weights)), threat)
    return result
