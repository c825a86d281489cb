"""Sounds as a `Medium`: regions are stretches of time, and a query is judged a few seconds at a time."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.records import NewRegion
from index_store.store import Snapshot
from insignia.errors import Invalid
from insignia.models import Annotation, LabelResult, Recognition
from worker.features import audio
from worker.features.base import Scheme
from worker.findings import Finding
from worker.learning.fitting import Fitting
from worker.matching import Index, Matches
from worker.media import Judge, Medium, Signal
from worker.media.sounds import decoding, strangers, stretches, survey, views, voting, weighting
from worker.media.sounds.spectrogram import decibels
from worker.media.sounds.timeline import Timeline
from worker.observation import Observation
from worker.options import Options
from worker.saliency import data_url
from worker.scoring import fusion
from worker.teaching.views import Description, Pixels, Rectangle
from worker.verification.consistency import Patches

_WEAK = 3  # frames in a region
_SAME = 0.005  # squared distance, which the hash alone may put between copies of a frame
_COPIED = 0.8  # of a sample, found again in one region
_SHOWN_DECIBELS = 70


class Sounds(Medium):
    fitting = Fitting(normalised=True, echo=1)

    def decode(self, scheme: Scheme, data: bytes, options: Options) -> Signal:
        return decoding.decode(data, options.max_seconds)

    def study(
        self, scheme: Scheme, data: bytes, options: Options, annotation: Annotation
    ) -> tuple[Signal, list[NewRegion], list[Description]]:
        signal = self.decode(scheme, data, options)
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

    def twin(self, snapshot: Snapshot, scheme: Scheme, sample: Matches) -> int | None:
        same = sample.region[sample.distance[:, 0] < _SAME, 0]
        regions, counts = np.unique(same, return_counts=True)
        return int(regions[counts.argmax()]) if counts.max(initial=0) > _COPIED * len(sample.frames) else None

    def cut(self, scheme: Scheme, path: Path, options: Options, box: Rectangle | None) -> Signal:
        if box is None:
            return self.decode(scheme, path.read_bytes(), options)
        return decoding.excerpt(path, box[0], box[2])

    def stranger(self, seed: int) -> Signal:
        return strangers.sound(seed)

    def depict(self, signal: Signal) -> Pixels:
        level = decibels(signal.values[::-1])
        grey = np.clip(255 + (level - level.max()) * (255 / _SHOWN_DECIBELS), 0, 255).astype(np.uint8)
        square = cv2.resize(grey, (4 * len(grey),) * 2)
        return np.asarray(cv2.applyColorMap(square, cv2.COLORMAP_MAGMA)[..., ::-1], np.uint8).copy()

    def verify(
        self, index: Index, boxes: NDArray[np.floating], matches: dict[str, Matches]
    ) -> tuple[dict[str, Matches], dict[str, Patches]]:
        """Sounds of a kind keep no common order in time, so matches are weighed by their labels instead."""
        found = matches[audio.CHANNEL]
        weight = weighting.activation(found) * weighting.coherence(cast(Snapshot, index), found)[:, None]
        return {audio.CHANNEL: replace(found, weight=weight)}, {}

    def vote(
        self, snapshot: Snapshot, scheme: Scheme, observation: Observation, wanted: frozenset[int]
    ) -> list[Finding]:
        return voting.vote(snapshot, observation.matches[audio.CHANNEL], wanted)

    def fuse(
        self, snapshot: Snapshot, scheme: Scheme, votes: list[Finding], trained: list[Finding]
    ) -> list[Finding]:
        return voting.fuse(votes, trained, fusion.known(snapshot))

    def survey(self, snapshot: Snapshot, observation: Observation, judge: Judge) -> list[Finding]:
        return survey.survey(snapshot, observation, judge)

    def locate(self, signal: Signal, finding: Finding, result: LabelResult, salient: bool) -> None:
        timeline = Timeline.of(signal, cast(survey.Heard, finding).passages)
        result.segments = timeline.segments()
        result.saliency = data_url(timeline.strip()) if salient else None

    def measure(self, signal: Signal, reply: Recognition) -> None:
        reply.duration = signal.width


MEDIUM = Sounds()
