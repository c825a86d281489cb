"""The OpenCV recipe, which one would write instead of using Insignia.

RootSIFT, FLANN votes for a shortlist, then the ratio test and a MAGSAC homography for each of its regions.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from insignia.images import decode
from insignia.models import Annotation, Box, LabelResult, Recognition

Floats = NDArray[np.float32]
Photo = tuple[bytes, Annotation]

_SHORTLIST = 20
_VOTES = 5  # neighbours of each descriptor
_RATIO = 0.8
_TOLERANCE = 5.0  # pixels
_ACCEPTED = 10  # inliers, which give a score of 0.5
_KD_TREES: dict[str, Any] = {"algorithm": 1, "trees": 4}


@dataclass(frozen=True)
class _Region:
    labels: list[str]
    corners: Floats
    points: Floats
    descriptors: Floats


def _grey(file: bytes) -> NDArray[np.uint8]:
    """By Insignia's own decoder, so that both sides see turned and transparent pictures alike."""
    return np.asarray(decode(file).image.convert("L"))


def _root_sift(grey: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    keypoints, raw = cv2.SIFT.create().detectAndCompute(grey, None)
    if not keypoints:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
    return points, np.sqrt(raw / (raw.sum(axis=1, keepdims=True) + 1e-7), dtype=np.float32)


def _regions(file: bytes, annotation: Annotation) -> Iterable[_Region]:
    points, descriptors = _root_sift(grey := _grey(file))
    parts = [([box.label], (box.x, box.y, box.width, box.height)) for box in annotation.boxes if box.label]
    for labels, (x, y, width, height) in parts or [(annotation.labels, (0, 0, grey.shape[1], len(grey)))]:
        corners = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], np.float32)
        inside = ((points >= corners[0]) & (points <= corners[2])).all(axis=1)
        if inside.sum() >= 4:
            yield _Region(labels, corners, points[inside], descriptors[inside])


def _verify(region: _Region, points: Floats, descriptors: Floats) -> Box | None:
    likeness = descriptors @ region.descriptors.T  # exhaustive, as BFMatcher is, and several times quicker
    rows, nearest = np.arange(len(points)), likeness.argmax(axis=1)
    first = 1 - likeness[rows, nearest]
    likeness[rows, nearest] = -1
    good = first < _RATIO**2 * (1 - likeness.max(axis=1))
    if good.sum() < 4:
        return None
    homography, kept = cv2.findHomography(
        region.points[nearest[good]], points[good], cv2.USAC_MAGSAC, _TOLERANCE
    )
    if homography is None:
        return None
    # Many matches to one keypoint fit a homography that collapses, so each keypoint counts once.
    inliers = len(np.unique(nearest[good][kept.ravel() > 0]))
    outline = cv2.perspectiveTransform(region.corners[None], homography)[0]
    (x, y), (width, height) = outline.min(axis=0).tolist(), np.ptp(outline, axis=0).tolist()
    return Box(x=x, y=y, width=width, height=height, score=inliers / (inliers + _ACCEPTED))


class Recipe:
    def __init__(self, references: Iterable[Photo]) -> None:
        self._regions = [region for photo in references for region in _regions(*photo)]
        self._sizes = np.array([len(region.points) for region in self._regions])
        self._owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._descriptors = np.concatenate([region.descriptors for region in self._regions])
        cv2.setRNGSeed(0)
        self._index = cv2.flann.Index(self._descriptors, _KD_TREES)

    def recognize(self, file: bytes) -> Recognition:
        """Each label has at most one box for each of its regions."""
        points, descriptors = _root_sift(_grey(file))
        labels: dict[str, LabelResult] = {}
        shortlist = self._shortlist(descriptors) if len(points) else []
        found = [(box, region) for region in shortlist if (box := _verify(region, points, descriptors))]
        for box, region in sorted(found, key=lambda pair: -pair[0].score):
            for label in region.labels:
                labels.setdefault(label, LabelResult(label=label, score=box.score)).boxes.append(box)
        return Recognition(method="recipe", labels=list(labels.values()))

    def _shortlist(self, descriptors: Floats) -> list[_Region]:
        neighbours, _ = self._index.knnSearch(descriptors, _VOTES, params={"checks": 32})
        votes = np.bincount(self._owners[neighbours.astype(np.intp).ravel()], minlength=len(self._sizes))
        return [self._regions[i] for i in np.argsort(-votes / np.sqrt(self._sizes))[:_SHORTLIST]]
