"""The seam between the pipeline and what it is given: all that differs for pictures and for sounds."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Scheme
from worker.options import Options

if TYPE_CHECKING:
    from index_store.records import NewRegion
    from index_store.store import Snapshot
    from insignia.models import Annotation, LabelResult, Recognition
    from worker.findings import Finding
    from worker.learning.fitting import Fitting
    from worker.matching import Index, Matches
    from worker.observation import Observation
    from worker.teaching.views import Description, Pixels, Rectangle
    from worker.verification.consistency import Patches

Judge = Callable[["Observation"], "list[Finding]"]

_MODULES = {"instances": "pictures", "kinds": "pictures", "sounds": "sounds.medium"}


@dataclass(frozen=True)
class Signal:
    """What a scheme reads: RGB pixels, or a spectrogram with time across.

    The upload is `width` by `height` pixels, or `width` seconds, and `values` has `scale` columns to each.
    """

    values: NDArray[Any]
    width: float
    height: float
    scale: float
    media_type: str


class Medium(Protocol):
    """Boxes are in the upload's units."""

    fitting: "Fitting"

    def decode(self, scheme: Scheme, data: bytes, options: Options) -> Signal:
        """Refuses a file of the other medium, or one past the limits."""

    # Teaching

    def study(
        self, scheme: Scheme, data: bytes, options: Options, annotation: "Annotation"
    ) -> "tuple[Signal, list[NewRegion], list[Description]]":
        """Decode a reference, divide it into regions and describe each. Refuses one with nothing to learn."""

    def weakness(self, name: str, features: int) -> str | None:
        """A warning, if a region with so few features may be missed."""

    def twin(self, snapshot: "Snapshot", scheme: Scheme, sample: "Matches") -> int | None:
        """The region that a new one nearly copies, if any, from the matches of some of its features."""

    # Training

    def cut(self, scheme: Scheme, path: Path, options: Options, box: "Rectangle | None") -> Signal:
        """A part of a stored file, or all of it, as if it had been sent alone."""

    def stranger(self, seed: int) -> Signal:
        """A made-up query that shows nothing."""

    # Recognising

    def verify(
        self, index: "Index", boxes: NDArray[np.floating], matches: "dict[str, Matches]"
    ) -> "tuple[dict[str, Matches], dict[str, Patches]]":
        """Weigh each channel's matches by how well they agree with one another."""

    def vote(
        self, snapshot: "Snapshot", scheme: Scheme, observation: "Observation", wanted: frozenset[int]
    ) -> "list[Finding]":
        """The answer that needs no training."""

    def fuse(
        self, snapshot: "Snapshot", scheme: Scheme, votes: "list[Finding]", trained: "list[Finding]"
    ) -> "list[Finding]":
        """One answer from the votes and the classifier."""

    def survey(self, snapshot: "Snapshot", observation: "Observation", judge: Judge) -> "list[Finding]":
        """Have the query judged, whole or part by part. One finding a label."""

    def depict(self, signal: Signal) -> "Pixels":
        """The signal as an RGB picture for people."""

    def locate(self, signal: Signal, finding: "Finding", result: "LabelResult", salient: bool) -> None:
        """Fill in where the label is, and its saliency if `salient`."""

    def measure(self, signal: Signal, reply: "Recognition") -> None:
        """Fill in the query's size."""


def of(scheme: Scheme) -> Medium:
    medium: Medium = import_module(f"worker.media.{_MODULES[scheme.purpose]}").MEDIUM
    return medium


def decode(scheme: Scheme, data: bytes, options: Options) -> Signal:
    return of(scheme).decode(scheme, data, options)
