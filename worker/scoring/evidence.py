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
    retouched: dict[str, float]  # is it an exact copy, but for a few letters?
    reworded: dict[str, float]  # is it a flat design with other words in its middle?
    shared: dict[str, float]  # does it share only a frame, a banner or a watermark?
    backing: float  # of the label's other references that see it in the same place
    rivalry: float  # how sharply a lead in presence decides between rivals


WEIGHTS = Weights(
    presence={
        "bias": -13.34,
        "support": 0.91,
        "loose_support": 0.86,
        "clutter": -2.49,
        "silhouette": 0.96,
        "shape": 1.99,
        "bare_shape": 2.67,
        "visible": 3.38,
        "whole": 2.73,
        "size": 0.94,
        "turn": -1.92,
        "mirrored": 0.13,
        "inverted": -0.26,
        "hue_pattern": 0.64,
        "detail": 4.71,
        "crisp": -3.52,
        "faithful": 1.32,
        "contested": -0.69,
    },
    identity={
        "hue_shift": -0.59,
        "hue_distance": -0.66,
        "detail": 2.27,
        "crisp": 4.97,
        "enclosed": -29.62,
        "faithful": 4.52,
    },
    retouched={"bias": -1.5, "rewritten": 6.66, "residual": -1.08},
    reworded={"bias": -4.19, "central": -22.2, "detail": 16.47, "plain": 8.55},
    shared={"bias": -0.05, "central": -25.13, "bounded_support": 1.13, "crisp": 8.94, "contested": 2.91},
    backing=0.89,
    rivalry=1.13,
)

# A look-alike's odds -> the most that its candidate gets. Steep, so that sure answers keep their order,
# and with a floor, so that a look-alike still outranks what is not there at all.
_CEILING = (-20, 0, 2), (60, 0, -2)


@dataclass(frozen=True)
class Contest:
    """The n candidates of a query, and the pairs (`first`, `second`) of them that claim the same place.

    `allies` and `rivals` run from 0 to 1: how far a pair does so for the same label from different
    references, or for different labels. `twins` are of one region. `edge` is what the first concedes to
    the second.
    """

    clues: dict[str, Array]
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    allies: Array
    rivals: Array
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
    belief = contest.allies * (0.5 + 0.5 * np.tanh(own / 4 + 0.3))[contest.second]
    best = _greatest(contest, belief, 0.0)
    second = _greatest(contest, belief * (belief < best[contest.first]), 0.0)
    return own + weights.backing * (best + second)


def ceiling(contest: Contest, present: Array, weights: Weights = WEIGHTS) -> Array:
    """No amount of support outweighs a plain difference. Nor does a worse fit, which fails to see it."""
    own = np.max(
        [_sum(contest, each) for each in (weights.retouched, weights.reworded, weights.shared)], axis=0
    )
    better = contest.twins & (present[contest.second] > present[contest.first])
    known = np.maximum(own, _greatest(contest, np.where(better, own[contest.second], -np.inf), -np.inf))
    return np.asarray(np.interp(known, *_CEILING))


def odds(contest: Contest, present: Array, weights: Weights = WEIGHTS) -> Array:
    """Each candidate must be likelier than nothing at all, a look-alike, and its strongest rival."""
    identity = weights.rivalry * present + _sum(contest, weights.identity)
    lead = identity[contest.second] - identity[contest.first] + contest.edge
    threat = _greatest(
        contest, np.where(contest.rivals > 0, lead + np.log(contest.rivals + 1e-9), -np.inf), -np.inf
    )
    result: Array = -np.logaddexp(np.logaddexp(-present, -ceiling(contest, present, weights)), threat)
    return result
