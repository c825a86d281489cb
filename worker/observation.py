"""All that the votes and the classifiers know of one query."""

from dataclasses import dataclass

from worker.features.base import Features
from worker.matching import Matches
from worker.media import Signal
from worker.verification.consistency import Clusters


@dataclass(frozen=True)
class Observation:
    """`matches` and `clusters` are by channel."""

    signal: Signal
    features: Features
    matches: dict[str, Matches]
    clusters: dict[str, Clusters]
