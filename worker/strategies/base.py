"""What the pipeline, teaching and training ask of a strategy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from index_store.records import NewRegion
from index_store.store import Snapshot
from insignia.errors import Conflict
from insignia.models import Annotation, LabelResult, Recognition, RecognizeOptions, Truncation
from worker.encodings.snn import Block
from worker.features.base import Features, Floats, Scheme
from worker.findings import Finding, Prediction
from worker.matching import Excluded, Index, Matches, match
from worker.media import Pixels, Rectangle, Signal
from worker.observation import Observation
from worker.options import Options
from worker.scoring import fusion
from worker.stopwatch import Stopwatch


@dataclass(frozen=True)
class Description:
    """What the index learns of a region. `frames` are those of the view as taught, in the image's pixels."""

    descriptors: dict[str, Floats]
    pose: NDArray[np.uint32]
    frames: Floats


@dataclass(frozen=True)
class Traits:
    """How a strategy's classifiers are trained. Stored models depend on `blocks`."""

    blocks: tuple[Block, ...]  # of the SNN vector
    rigid: bool = False  # examples are whole photos, colour counts too, and matches must agree
    normalised: bool = False  # all labels' margins are put on one scale (equation 5.6)
    self_match: float = 0  # the length of each file's extra example, in which it matches itself; 0 for none


class Model(Protocol):
    @property
    def k(self) -> int | None: ...

    def predict(self, scheme: Scheme, observation: Observation) -> Prediction: ...


@dataclass
class Query:
    """One request, and what its stages share. `wanted` holds the ids of the request's labels."""

    snapshot: Snapshot
    scheme: Scheme
    request: RecognizeOptions
    options: Options
    model: Model | None = None
    wanted: frozenset[int] = frozenset()
    exclude: Excluded = None  # regions to pass over, when a reference is asked about
    file: bytes = b""  # as it was sent, by which a photo that was corrected is known again
    method: str = "vote"  # or the model's encoding, once that has had a say
    watch: Stopwatch = field(default_factory=Stopwatch)
    truncated: set[Truncation] = field(default_factory=set)

    def search(self, features: Features) -> dict[str, Matches]:
        """The matches of each channel."""
        k, quality = self.model.k if self.model else None, self.options.search_quality
        with self.watch("search"):
            return {
                c: match(self.snapshot, features, c, k, quality, self.exclude) for c in features.descriptors
            }

    def classify(self, observation: Observation) -> list[Finding] | None:
        """The trained model's findings. None if there is no model, or nothing for it to read."""
        if not (self.model and len(observation.features)):
            return None
        self.method = self.snapshot.encoding
        with self.watch("classify"):
            return fusion.classified(self.snapshot, self.model.predict(self.scheme, observation), self.wanted)


class Strategy(Protocol):
    """Boxes are in the upload's units."""

    scheme: Scheme
    traits: ClassVar[Traits]
    hears: ClassVar[bool] = False  # a video is judged by its sound
    outlines: ClassVar[bool] = False  # each copy gets one, which can be followed through a video

    def decode(self, data: bytes, options: Options) -> Signal:
        """As training reads a file. Refuses one of the other medium, or one past the limits."""

    # Teaching

    def study(
        self, data: bytes, options: Options, annotation: Annotation
    ) -> tuple[Signal, list[NewRegion], list[Description]]:
        """Decode a reference, divide it into regions and describe each. Refuses one with nothing to learn."""

    def weakness(self, name: str, features: int) -> str | None:
        """A warning, if a region with so few features may be missed."""

    def copied_region(self, snapshot: Snapshot, sample: Matches) -> int | None:
        """The region that a new one nearly copies, if any, from the matches of some of its features."""

    # Training

    def cut(self, data: bytes, options: Options, box: Rectangle | None) -> Signal:
        """A part of a stored file, or all of it, as if it had been sent alone."""

    def stranger(self, seed: int) -> Signal:
        """A made-up query that shows nothing."""

    def weigh(
        self,
        index: Index,
        boxes: NDArray[np.floating],
        signal: Signal,
        features: Features,
        matches: dict[str, Matches],
    ) -> Observation:
        """Weigh each channel's matches by how well they agree with one another."""

    def observe(
        self,
        index: Index,
        boxes: NDArray[np.floating],
        signal: Signal,
        features: Features,
        k: int | None = None,
        quality: float = 1.0,
        exclude: Excluded = None,
    ) -> Observation:
        """What a classifier reads of an example. `boxes` is x, y, width and height by region id."""
        matches = {name: match(index, features, name, k, quality, exclude) for name in self.scheme.channels}
        return self.weigh(index, boxes, signal, features, matches)

    def depict(self, signal: Signal) -> Pixels:
        """The signal as an RGB picture for people."""

    # Recognising

    def read(self, query: Query, data: bytes) -> Signal:
        """Decode a query, as finely as its request needs."""

    def examine(self, query: Query, signal: Signal) -> Callable[[Query], list[Finding]]:
        """Describe, search and verify. What it returns scores that, with or without the query's model."""

    def sources(self, query: Query, signal: Signal) -> list[Finding]:
        """One finding a reference, with no rivalry between them. Its number stands for the label."""
        raise Conflict(
            f"The {query.snapshot.features} features tell kinds apart, and cannot find the source of "
            "a copy. Teach the pictures to a collection with the sift features."
        )

    def observe_query(self, query: Query, signal: Signal) -> Observation:
        """For strategies that describe a signal once, and do not look at it again."""
        with query.watch("features"):
            features = self.scheme.extract(signal.values)
        matches = query.search(features)
        with query.watch("geometry"):
            return self.weigh(query.snapshot, query.snapshot.regions.box, signal, features, matches)

    def locate(
        self, signal: Signal, finding: Finding, result: LabelResult, request: RecognizeOptions
    ) -> None:
        """Fill in where the label is, and its saliency if that is asked for."""

    def measure(self, signal: Signal, reply: Recognition) -> None:
        """Fill in the query's size."""
