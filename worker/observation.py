"""Signal -> Observation: all that voting and the classifiers know of one query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker import media
from worker.features.base import Features, Scheme
from worker.matching import Index, Matches, match
from worker.media import Signal
from worker.stopwatch import Stopwatch
from worker.verification.consistency import Patches

Excluded = Sequence[int] | NDArray[np.integer] | None


@dataclass(frozen=True)
class Observation:
    signal: Signal
    features: Features
    matches: dict[str, Matches]
    patches: dict[str, Patches]


def match_all(
    index: Index,
    boxes: NDArray[np.floating],
    scheme: Scheme,
    signal: Signal,
    features: Features,
    k: int | None = None,
    quality: float = 1.0,
    exclude: Excluded = None,
    watch: Stopwatch | None = None,
) -> Observation:
    """Search and verify each channel. `boxes` is x, y, width and height by region id."""
    watch = watch or Stopwatch()
    with watch("search"):
        matches = {name: match(index, features, name, k, quality, exclude) for name in scheme.channels}
    with watch("geometry"):
        matches, patches = media.of(scheme).verify(index, boxes, matches)
    return Observation(signal, features, matches, patches)


def observe(
    index: Index,
    boxes: NDArray[np.floating],
    scheme: Scheme,
    signal: Signal,
    k: int | None = None,
    quality: float = 1.0,
    exclude: Excluded = None,
    watch: Stopwatch | None = None,
) -> Observation:
    watch = watch or Stopwatch()
    with watch("features"):
        features = scheme.extract(signal.values)
    return match_all(index, boxes, scheme, signal, features, k, quality, exclude, watch)
