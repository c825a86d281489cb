"""What the user has said of this very picture. It comes last, and no score outweighs it."""

from dataclasses import dataclass

import cv2
import numpy as np

from index_store.read.corrections import taught_from
from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import Detection
from worker.media import Signal
from worker.scoring.instances import Verdict
from worker.scoring.parameters import PARAMETERS as P
from worker.verification import template
from worker.verification.candidates import Candidate
from worker.verification.hypotheses import CORNERS

_MOVED = 0.03  # of a box's longer side, by which its match in the same picture may be off
_RECOLOURED = 0.04  # the distance of hues from which it is another picture


@dataclass(frozen=True)
class Correction:
    """A region that was taught from the query's own picture, and where it lies there."""

    region: int
    outline: Floats
    boxed: bool  # it was taught as an upright box, with no polygon
    match: Candidate | None = None


def find(snapshot: Snapshot, signal: Signal, file: bytes, candidates: list[Candidate]) -> list[Correction]:
    """The latest first. They are known by the file's bytes or, if it was saved again, by a perfect match."""
    found, taught = {}, dict(taught_from(snapshot, file) if file else ())
    for region, drawn in template.read(snapshot, taught).items():
        box = snapshot.regions.box[region] * (signal.width / taught[region])
        outline = ((box[:2] + drawn.outline * box[2:] - signal.origin) * signal.scale).astype(np.float32)
        if ((outline.mean(axis=0) > 0) & (outline.mean(axis=0) < signal.values.shape[1::-1])).all():
            found[region] = Correction(region, outline, drawn.outline is CORNERS)
    for one in candidates:
        if one.appearance.correlation > P.exact and one.appearance.hue_distance < _RECOLOURED:
            box, (start, end) = snapshot.regions.box[one.region], signal.in_upload(one.bounds[[0, 2]])
            if abs(np.append(start, end - start) - box).max() < 2 / signal.scale + _MOVED * box[2:].max():
                found[one.region] = Correction(
                    one.region, one.outline, np.allclose(one.outline, one.bounds), one
                )
    return [found[region] for region in sorted(found, reverse=True)]


def _overlap(correction: Correction, outlines: list[Floats], size: tuple[int, int]) -> tuple[Floats, Floats]:
    """With each outline: intersection over union, and the share of it that the correction covers.

    A user who drew a box saw boxes, so then those are compared.
    """
    quads = np.array([correction.outline, *outlines], np.float32)
    low, high = quads.min(axis=1).clip(0, size), quads.max(axis=1).clip(0, size)
    areas, shared = (
        (high - low).prod(axis=1),
        (np.minimum(high[0], high) - np.maximum(low[0], low)).clip(0).prod(axis=1),
    )
    for at in () if correction.boxed else np.flatnonzero(shared):
        areas[at], shared[at] = cv2.contourArea(quads[at]), cv2.intersectConvexConvex(quads[0], quads[at])[0]
    return (shared / (areas + areas[0] - shared + 1e-6))[1:], (shared / (areas + 1e-6))[1:]


def apply(
    snapshot: Snapshot, corrections: list[Correction], verdicts: list[Verdict], size: tuple[int, int]
) -> list[Verdict]:
    """Each corrected place gets its labels, and loses the others. Of two corrections the later holds.

    The user has said what the picture shows, so labels that have no place in it go too.
    """
    if not corrections:
        return verdicts
    verdicts = [one for one in verdicts if one.detection]
    label, region = (
        np.array([one.label for one in verdicts]),
        np.array([one.detection.region for one in verdicts if one.detection]),
    )
    overruled, standing, taught = np.zeros(len(verdicts), bool), list[Floats](), list[Verdict]()
    for correction in corrections:
        if (_overlap(correction, standing, size)[0] > P.same_thing).any():
            continue
        standing.append(correction.outline)
        own = snapshot.labels_of(correction.region)
        union, covered = _overlap(correction, [one.outline for one in verdicts], size)
        # A label that claimed the place loses its parts too. A counter-example denies all that is older.
        claimed = np.isin(label, label[union > P.same_place]) | (not own) & (region < correction.region)
        overruled |= (union > P.same_place) | claimed & (covered > P.same_thing)
        if snapshot.regions.alive[correction.region]:  # or a filter has left it out
            detection = Detection(correction.outline, P.certain, correction.region)
            taught += [
                Verdict(each, P.certain, detection, [correction.match] if correction.match else [])
                for each in own
            ]
    return taught + [one for one, lost in zip(verdicts, overruled, strict=True) if not lost]
