"""The passes over one picture in search of instances: coarse, fine where that leaves doubt, and flipped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from worker.features import sift, tiles
from worker.features.base import Features
from worker.findings import Finding, probability
from worker.matching import Matches
from worker.media import Pixels, Signal
from worker.observation import Observation
from worker.scoring import instances
from worker.strategies import windows
from worker.strategies.base import Query, Recognizer
from worker.verification import consistency, near_copies
from worker.verification.inspection import Candidate
from worker.verification.neighbourhoods import WHOLE, Grid
from worker.verification.parameters import PARAMETERS as P
from worker.verification.verifier import Verifier

_WORTH_FINER = 1.15  # the least gain in resolution for which there is a fine pass
_CERTAIN = 5.0  # log-odds
_LARGE = 450  # mean side of a thing in the coarse pass's pixels, from which that saw it well enough
_MASK = 16  # pixels to one of a mask


class Passes(Recognizer):
    def __init__(self, query: Query, signal: Signal) -> None:
        self._query, self._signal, self._scheme = query, signal, cast(sift.Sift, query.scheme)
        with query.watch("geometry"):
            self._verifier = Verifier(
                query.snapshot, signal.values, query.options.max_places, query.by_reference
            )
        self._observations: list[Observation] = []
        self._grid, self._flipped = WHOLE, False

    def describe(self) -> Iterator[Features]:
        pixels, request = self._signal.values, self._query.request
        height, width = pixels.shape[:2]
        zoom = self._scheme.zoom(width, height)
        if self._signal.scale * (zoom if request.detail == "coarse" else 1) < 1:
            self._query.truncated.add("resolution")
        blobs = self._scheme.extract(pixels)
        yield blobs
        yield from self._flip(blobs)
        if request.detail == "fine" and zoom * _WORTH_FINER < self._scheme.max_zoom:
            self._grid = Grid.over(width, height)
            if len(blobs := tiles.extract(pixels, self._scheme.max_zoom, self._doubt(_LARGE / zoom))):
                yield blobs
                yield from self._flip(blobs)

    def _flip(self, blobs: sift.Blobs) -> Iterator[Features]:
        self._flipped = True
        yield sift.mirrored(
            blobs.take(np.flatnonzero(blobs.rank < P.mirrored_keypoints)), self._signal.values.shape[1]
        )
        self._flipped = False

    def _doubt(self, side: float) -> Pixels:
        """A mask that is 0 on the things of that mean side or more which are certain, and were asked for."""
        query = self._query
        mask = np.ones([length // _MASK + 1 for length in self._signal.values.shape[:2]], np.uint8)
        for finding in instances.vote(query.snapshot, self._signal, self._verifier.candidates):
            for place in finding.places if not query.wanted or finding.label in query.wanted else ():
                if (
                    min(place.presence, place.odds + 2) > _CERTAIN
                    and cv2.contourArea(place.outline) >= side**2
                ):
                    corners = np.rint(np.clip(place.outline / _MASK, -1e4, 1e4)).astype(np.int32)
                    cv2.fillConvexPoly(mask, corners, 0)
        return mask

    def verify(self, features: Features, matches: dict[str, Matches]) -> None:
        regions = self._query.snapshot.regions
        found = near_copies.pooled(matches["sift"], regions.label_set)
        least = 0.0
        if self._grid is not WHOLE:  # a fine pass
            mean = float(found.weight.sum()) / max(found.weight.size, 1)
            least = min(P.faint, P.faint_share * mean)
        patches = consistency.verify(found, regions.box, self._grid, least)
        if self._flipped:
            self._verifier.add_mirrored(patches)
        else:
            self._verifier.add(patches, self._query.wanted)
            self._observations.append(Observation(self._signal, features, matches, {"sift": patches}))

    def candidates(self) -> list[Candidate]:
        """Call it once, after the last pass."""
        with self._query.watch("geometry"):
            self._verifier.add_silhouettes(self._observations[-1].patches["sift"], self._query.wanted)
        if not self._verifier.complete:
            self._query.truncated.add("places")
        return self._verifier.candidates

    def score(self) -> list[Finding]:
        query, candidates = self._query, self.candidates()
        with query.watch("geometry"):
            findings = instances.vote(query.snapshot, self._signal, candidates)
        coarse, *fine = self._observations
        if query.model and fine and findings:
            findings = windows.judge_each(query, coarse, fine[0], findings)
        elif query.model:
            findings = windows.judge(query, coarse, findings)
        return self._limited(findings)

    def sources(self) -> list[Finding]:
        query = self._query
        shown = [
            one
            for one in self.candidates()
            if not query.request.labels or query.wanted & set(query.snapshot.labels_of(one.region))
        ]
        return self._limited(instances.sources(query.snapshot, self._signal, shown))

    def _limited(self, findings: list[Finding]) -> list[Finding]:
        """Keep the best `max_places` places that the answer would give, and each finding's first."""
        query, room = self._query, self._query.options.max_places
        asked = [
            one for one in findings if query.by_reference or not query.wanted or one.label in query.wanted
        ]
        further = [
            place
            for one in asked
            for place in one.places[1:]
            if probability(place.odds) >= query.request.threshold
        ]
        room -= sum(probability(one.odds) >= query.request.threshold for one in asked)
        if len(further) <= max(room, 0):
            return findings
        query.truncated.add("places")
        kept = set(map(id, sorted(further, key=lambda place: -place.odds)[: max(room, 0)]))
        return [
            replace(one, places=one.places[:1] + [p for p in one.places[1:] if id(p) in kept])
            for one in findings
        ]
