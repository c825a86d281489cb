"""Sounds: regions are stretches of time, and a query is judged a few seconds at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.records import NewRegion
from index_store.store import Snapshot
from insignia.errors import Invalid
from insignia.models import Annotation, LabelResult, Recognition, RecognizeOptions
from worker.encodings.snn import Block
from worker.features import audio
from worker.features.base import Features, Scheme
from worker.features.spectrogram import decibels
from worker.findings import Finding, probability
from worker.matching import Index, Matches
from worker.media import Pixels, Rectangle, Signal
from worker.media.sounds import decoding, strangers
from worker.observation import Observation
from worker.options import Options
from worker.saliency import data_url
from worker.scoring import fusion
from worker.strategies.base import Description, Query, Strategy, Traits
from worker.strategies.sounds import stretches, survey, views, voting, weighting
from worker.strategies.sounds.pooling import windowed
from worker.strategies.sounds.timeline import Timeline

_WEAK = 3  # frames in a region
_SAME = 0.005  # squared distance, which the hash alone may put between copies of a frame
_COPIED = 0.8  # of a sample, found again in one region
_SHOWN_DECIBELS = 70


class Sounds(Strategy):
    traits = Traits((Block(windowed, floor=1, cells=1, reach=3),), normalised=True, self_match=1)
    hears = True

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    def decode(self, data: bytes, options: Options) -> Signal:
        return decoding.decode(data, options.max_seconds)

    def study(
        self, data: bytes, options: Options, annotation: Annotation
    ) -> tuple[Signal, list[NewRegion], list[Description]]:
        signal = self.decode(data, options)
        if annotation.boxes:
            raise Invalid(
                "A recording has no boxes. Send `label` for the whole of it, or cut out the part to learn."
            )
        regions, descriptions = [], []
        for start, seconds in stretches.divide(signal):
            first, last = round(start * signal.scale), round((start + seconds) * signal.scale)
            if found := views.describe_stretch(signal.values[:, first:last], first):
                box = start, 0, seconds, 0
                regions.append(NewRegion(tuple(annotation.labels), box, b"", len(found.pose)))
                descriptions.append(found)
        if not regions:
            raise Invalid(
                "There is nothing to learn from: the recording is silent, or shorter than an eighth of a "
                "second. Send one in which the sound can be heard."
            )
        return signal, regions, descriptions

    def weakness(self, name: str, features: int) -> str | None:
        if features >= _WEAK:
            return None
        return (
            f"Weak reference: {name} sounds for under a fifth of a second in some of the recording, "
            "so it may be missed. Teach more recordings of it."
        )

    def copied_region(self, snapshot: Snapshot, sample: Matches) -> int | None:
        same = sample.region[sample.distance[:, 0] < _SAME, 0]
        regions, counts = np.unique(same, return_counts=True)
        return int(regions[counts.argmax()]) if counts.max(initial=0) > _COPIED * len(sample.frames) else None

    def cut(self, data: bytes, options: Options, box: Rectangle | None) -> Signal:
        if box is None:
            return self.decode(data, options)
        return decoding.excerpt(data, box[0], box[2])

    def stranger(self, seed: int) -> Signal:
        return strangers.sound(seed)

    def depict(self, signal: Signal) -> Pixels:
        level = decibels(signal.values[::-1])
        grey = np.clip(255 + (level - level.max()) * (255 / _SHOWN_DECIBELS), 0, 255).astype(np.uint8)
        square = cv2.resize(grey, (4 * len(grey),) * 2)
        return np.asarray(cv2.applyColorMap(square, cv2.COLORMAP_MAGMA)[..., ::-1], np.uint8).copy()

    def weigh(
        self,
        index: Index,
        boxes: NDArray[np.floating],
        signal: Signal,
        features: Features,
        matches: dict[str, Matches],
    ) -> Observation:
        """Sounds of a kind keep no common order in time, so matches are weighed by their labels instead."""
        found = matches[audio.CHANNEL]
        weight = weighting.activation(found) * weighting.coherence(cast(Snapshot, index), found)[:, None]
        return Observation(signal, features, {audio.CHANNEL: replace(found, weight=weight)}, {})

    def read(self, query: Query, data: bytes) -> Signal:
        if query.request.region:
            raise Invalid("A recording has no region. Leave it out, or cut out the part to search.")
        return self.decode(data, query.options)

    def examine(self, query: Query, signal: Signal) -> Callable[[Query], list[Finding]]:
        observation = self.observe_query(query, signal)
        return lambda query: survey.survey(query.snapshot, observation, partial(_judge, query))

    def locate(
        self, signal: Signal, finding: Finding, result: LabelResult, request: RecognizeOptions
    ) -> None:
        passages = cast(survey.SoundFinding, finding).passages
        timeline = Timeline.of(
            signal, [one for one in passages if probability(one.odds) >= request.threshold]
        )
        result.segments = timeline.segments()
        result.saliency = data_url(timeline.strip()) if request.saliency else None

    def measure(self, signal: Signal, reply: Recognition) -> None:
        reply.duration = signal.width


def _judge(query: Query, passage: Observation) -> list[Finding]:
    with query.watch("classify"):
        votes = voting.vote(query.snapshot, passage.matches[audio.CHANNEL], query.wanted)
    if (trained := query.classify(passage)) is None:
        return votes
    return (
        trained
        if query.request.method == "snn"
        else voting.fuse(votes, trained, fusion.known(query.snapshot))
    )
