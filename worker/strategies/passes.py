"""The passes over one picture in search of instances: coarse, and fine where that leaves doubt."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from worker import network
from worker.features import sift, tiles
from worker.matching import Matches
from worker.media import Pixels, Signal, contrast
from worker.network.view import View
from worker.observation import Observation
from worker.scoring import model, places
from worker.strategies.base import Query
from worker.verification import consistency, near_copies
from worker.verification.candidates import Candidate
from worker.verification.grid import WHOLE, Grid
from worker.verification.parameters import PARAMETERS as P
from worker.verification.verifier import Verifier

_WORTH_FINER = 1.15  # the least gain in resolution for which there is a fine pass
_CERTAIN = 4.0  # log-odds
_LARGE = 450  # mean side of a thing in the coarse pass's pixels, from which that saw it well enough
_MASK = 16  # pixels to one of a mask


@dataclass(frozen=True)
class Evidence:
    """All that the passes found in a picture. There is an observation for each, the coarse one first."""

    signal: Signal
    candidates: list[Candidate]
    observations: list[Observation]
    network: View | None

    @property
    def size(self) -> tuple[int, int]:
        return self.signal.values.shape[1], self.signal.values.shape[0]


def examine(query: Query, signal: Signal, by_reference: bool = False) -> Evidence:
    """`by_reference` looks for each reference, and not for each label."""
    scheme, (height, width) = cast(sift.Sift, query.scheme), signal.values.shape[:2]
    zoom, fine = scheme.zoom(width, height), query.request.detail == "fine"
    if signal.scale * (1 if fine else zoom) < 1:
        query.truncated.add("resolution")
    view = _network(query, signal) if query.snapshot.network and not by_reference else None
    # Plain marks share their corners with thousands, so geometry also looks where the network points.
    with query.watch("network") if view else nullcontext():
        hints = view.nearest() if view else {}
    with query.watch("features"):
        pixels = contrast.restored(signal.values)
    with query.watch("geometry"):
        verifier = Verifier(query.snapshot, pixels, query.options.max_places, by_reference)
    grids = [WHOLE, Grid.over(width, height)] if fine and zoom * _WORTH_FINER < scheme.max_zoom else [WHOLE]
    observations, wanted = list[Observation](), query.wanted.union(hints)
    for grid in grids:
        with query.watch("features"):
            if grid is WHOLE:
                features = scheme.extract(pixels)
            else:
                doubt = _doubt(query, verifier.candidates, (width, height), _LARGE / zoom)
                features = tiles.extract(pixels, scheme.max_zoom, doubt)
            flipped = sift.mirrored(
                features.take(np.flatnonzero(features.rank < P.mirrored_keypoints)), width
            )
        if observations and not len(features):
            break
        matches, mirrored = query.search(features), query.search(flipped)
        with query.watch("geometry"):
            verifier.add(clusters := _clusters(query, matches["sift"], grid), wanted)
            verifier.add_mirrored(_clusters(query, mirrored["sift"], grid))
        observations.append(Observation(signal, features, matches, {"sift": clusters}))
    with query.watch("geometry"):
        verifier.add_silhouettes(observations[-1].clusters["sift"], query.wanted, list(hints.values()))
        verifier.add_crops(observations[0].clusters["sift"])
    if not verifier.complete:
        query.truncated.add("places")
    return Evidence(signal, verifier.candidates, observations, view)


def _network(query: Query, signal: Signal) -> View | None:
    with query.watch("network"):
        view = network.look(query.snapshot, query.options, signal.values, query.exclude)
    if not (view and view.gallery.complete):
        query.truncated.add("network")
    return view if view and len(view.gallery) else None


def _clusters(query: Query, matches: Matches, grid: Grid) -> consistency.Clusters:
    regions = query.snapshot.regions
    matches = near_copies.pooled(matches, regions.label_set)
    least = (
        0.0
        if grid is WHOLE
        else min(P.faint, P.faint_share * matches.weight.sum() / max(matches.weight.size, 1))
    )
    return consistency.verify(matches, regions.box, grid, least)


def _doubt(query: Query, candidates: list[Candidate], size: tuple[int, int], side: float) -> Pixels:
    """A mask that is 0 on the things of that mean side or more which are certain, and were asked for."""
    snapshot, mask = query.snapshot, np.ones([length // _MASK + 1 for length in size[::-1]], np.uint8)
    present = model.load().presence(places.measure(snapshot, candidates, size).columns)
    for one, odds in zip(candidates, present, strict=True):
        asked = not query.wanted or query.wanted.intersection(snapshot.labels_of(one.region))
        if asked and odds > _CERTAIN and cv2.contourArea(one.front) >= side**2:
            cv2.fillConvexPoly(mask, np.rint(np.clip(one.front / _MASK, -1e4, 1e4)).astype(np.int32), 0)
    return mask
