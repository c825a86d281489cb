"""What a method says of one label, before it is drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats

NOBODY = 0  # the label of counter-examples: label ids start at 1


@dataclass(frozen=True)
class Detection:
    """One copy of a thing: its corners in the signal, and the log-odds that it shows the label."""

    outline: Floats
    odds: float
    region: int = -1  # that fits it best
    mirrored: bool = False


@dataclass(frozen=True)
class Source:
    """A region that matched: points (n, 2) of the signal, and their places in its box from 0 to 1."""

    region: int
    points: Floats
    places: Floats


@dataclass(frozen=True)
class Finding:
    """`odds` is the log-odds that the query shows the label.

    `heat()` gives (n, 4): the x, y and size of the features that speak for it, and the share of each.
    With no `detections`, boxes are taken from the saliency map.
    """

    label: int
    odds: float
    heat: Callable[[], Floats]
    detections: list[Detection] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)


@dataclass(frozen=True)
class Prediction:
    """The labels that the query touches. A margin is about 1 for a label shown, and 0 for one absent.

    `contributions(i)` gives the query's feature frames (m, 4) and their shares (m,) of `margin[i]`.
    """

    label_ids: NDArray[np.int64]
    margin: Floats
    score: Floats
    contributions: Callable[[int], tuple[Floats, Floats]]


def probability(odds: float) -> float:
    """Beyond 0.99 it closes in on 1 slowly, so that sure answers can still be ranked."""
    size = abs(odds) if abs(odds) < 5 else 5 + np.log(abs(odds) - 4)
    return float(1 / (1 + np.exp(-np.copysign(size, odds))))
