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
    reprint: dict[str, float]  # does it show other words or pictures in the same design?
    fragment: dict[str, float]  # does it share only a banner or a watermark?
    backing: float  # of the label's other references that see it in the same place
    rivalry: float  # how sharply a lead in presence decides between rivals


WEIGHTS = Weights(
    presence={
        "bias": -10.0,
        "support": 1.92,
        "clutter": -2.88,
        "silhouette": 1.38,
        "shape": 1.52,
        "bare_shape": 2.2,
        "visible": 2.16,
        "size": 0.64,
        "turn": -1.14,
        "mirrored": -0.29,
        "hue_pattern": 0.81,
        "detail": 1.83,
        "whole": 1.9,
        "inverted": -0.34,
    },
    identity={"hue_shift": -1.76, "hue_distance": -2.47, "spread": 3.53, "detail": 2.25},
    reprint={"bias": -9.0, "reprinted": 2.0, "crisp": 4.0},
    fragment={"bias": -9.0, "differing": 8.0, "crisp": 4.0},
    backing=0.88,
    rivalry=1.47,
)


@dataclass(frozen=True)
class Contest:
    """The n candidates of a query, and the pairs (`first`, `second`) of them that claim the same place.

    `allies` and `rivals` run from 0 to 1: how far a pair does so for the same label from different
    references, or for different labels. `edge` is what the first concedes to the second.
    """

    clues: dict[str, Array]
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    allies: Array
    rivals: Array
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


def likeness(contest: Contest, weights: Weights = WEIGHTS) -> Array:
    """The log-odds against each candidate being a look-alike, which no amount of support outweighs."""
    result: Array = -np.logaddexp(_sum(contest, weights.reprint), _sum(contest, weights.fragment))
    return result


def odds(contest: Contest, present: Array, weights: Weights = WEIGHTS) -> Array:
    """Each candidate must be likelier than nothing at all, a look-alike, and its strongest rival."""
    identity = weights.rivalry * present + _sum(contest, weights.identity)
    lead = identity[contest.second] - identity[contest.first] + contest.edge
    threat = _greatest(
        contest, np.where(contest.rivals > 0, lead + np.log(contest.rivals + 1e-9), -np.inf), -np.inf
    )
    result: Array = -np.logaddexp(np.logaddexp(-present, -likeness(contest, weights)), threat)
    return result
