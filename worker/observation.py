"""All that the votes and the classifiers know of one query."""

from dataclasses import dataclass

from worker.features.base import Features
from worker.matching import Matches
from worker.media import Signal
from worker.verification.consistency import Patches


@dataclass(frozen=True)
class Observation:
    """`matches` and `patches` are by channel."""

    signal: Signal
    features: Features
    matches: dict[str, Matches]
    patches: dict[str, Patches]
