"""Links between photos that show one thing somewhere: keypoints that agree on a transform."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.ann.codebook import Codebook
from index_store.ann.entries import RECORD, Entries
from index_store.ann.search import search
from index_store.ann.segment import Segment
from insignia import media
from worker.features.base import Floats
from worker.features.sift import Sift
from worker.matching import distinctiveness
from worker.media import pictures

_SIDE = 640
_SIFT = Sift(max_pixels=_SIDE * _SIDE * 0.75)
_NEIGHBOURS, _SEARCH_QUALITY = 12, 0.3
_CANDIDATES = 6  # The photos that are verified, for each new one.
_MIN_INLIERS = 15
_MAX_TURN, _MAX_OCTAVES = 0.4, 0.5  # By how much two matches of one thing may differ, in radians and in zoom.
_TOLERANCE = 0.012  # Of a photo's longest side.
_KEYPOINT = np.dtype([("entry", RECORD), ("frame", "<f4", 4)])

Box = dict[str, int]


class Link(NamedTuple):
    """`here` and `there` are the boxes around the inliers, in this photo and in the `other`."""

    other: str
    inliers: int
    here: Box
    there: Box


@dataclass
class Photo:
    """`keypoints` are hashed descriptors with their frames, in the upload's pixels."""

    id: str
    keypoints: NDArray[np.void] = field(default_factory=lambda: np.empty(0, _KEYPOINT))
    links: list[Link] = field(default_factory=list)

    def to_bytes(self, codebook: Codebook) -> bytes:
        return json.dumps([codebook.id, self.links]).encode() + b"\n" + self.keypoints.tobytes()

    @classmethod
    def from_bytes(cls, id: str, data: bytes, codebook: Codebook) -> Self:
        """Keypoints that were hashed with another codebook cannot be compared, and are left out."""
        head, _, rest = data.partition(b"\n")
        hashed_by, links = json.loads(head)
        keypoints = np.frombuffer(rest if hashed_by == codebook.id else b"", _KEYPOINT)
        return cls(id, keypoints, [Link(*each) for each in links])


def describe(photo: Photo, data: bytes, codebook: Codebook, max_pixels: int) -> Floats | None:
    """Give a photo its keypoints, and return their descriptors. A sound has none."""
    if not media.is_image(data):
        return None
    signal = pictures.decode(data, max_pixels, _SIDE)
    found = _SIFT.extract(signal.values)
    vectors = found.descriptors["sift"]
    entries = codebook.encode(vectors, np.zeros(len(found)), np.arange(len(found)))
    photo.keypoints = np.empty(len(found), _KEYPOINT)
    photo.keypoints["entry"] = np.frombuffer(entries.to_bytes(), RECORD)
    photo.keypoints["frame"] = found.frames / (signal.scale, signal.scale, signal.scale, 1)
    return vectors if len(found) else None


class Index:
    """The keypoints of some photos. An entry's region is its photo's position, and its pose its own."""

    def __init__(self, photos: Sequence[Photo], codebook: Codebook) -> None:
        self._photos, self._codebook = photos, codebook
        entries = Entries.from_bytes(b"".join(each.keypoints["entry"].tobytes() for each in photos))
        entries.region[:] = np.repeat(np.arange(len(photos)), [len(each.keypoints) for each in photos])
        self._segment = Segment.from_entries(codebook, entries)

    def links(self, at: int, vectors: Floats) -> Iterator[Link]:
        """From the photo at this position, whose descriptors these are, to the others."""
        found = search(self._codebook, [self._segment], vectors, _NEIGHBOURS, _SEARCH_QUALITY, exclude=[at])
        weight, seen = distinctiveness(found.distance), found.region >= 0
        votes = np.bincount(found.region[seen], weight[seen] ** 2)
        for position in np.argsort(-votes)[:_CANDIDATES].tolist():
            other, hits = self._photos[position], found.region == position
            rows = np.flatnonzero(hits.any(axis=1))
            here = self._photos[at].keypoints["frame"][rows]
            there = other.keypoints["frame"][found.pose[rows, hits[rows].argmax(axis=1)]]
            if len(rows) >= _MIN_INLIERS and len(agreeing := _inliers(here, there)) >= _MIN_INLIERS:
                yield Link(other.id, len(agreeing), _around(here[agreeing]), _around(there[agreeing]))


def _inliers(here: Floats, there: Floats) -> NDArray[np.intp]:
    """The matches that agree on an affine transform, at most one for each point of either photo."""
    # Most matches are wrong. Those of one thing share a turn and a zoom, which leaves RANSAC few others.
    turn, zoom = np.exp(1j * (there[:, 3] - here[:, 3])), np.log2(there[:, 2] / here[:, 2])
    alike = ((turn[:, None] * turn.conj()).real > np.cos(_MAX_TURN)) & (
        abs(zoom[:, None] - zoom) < _MAX_OCTAVES
    )
    rows = np.flatnonzero(alike[alike.sum(axis=1).argmax()])
    for frames in (here, there):
        rows = rows[np.unique(frames[rows, :2], axis=0, return_index=True)[1]]
    if len(rows) < _MIN_INLIERS:
        return rows[:0]
    tolerance = _TOLERANCE * float(there[:, :2].max())
    _, agree = cv2.estimateAffine2D(here[rows, :2], there[rows, :2], ransacReprojThreshold=tolerance)
    return rows[agree.ravel() > 0]


def _around(frames: Floats) -> Box:
    left, top = map(int, frames[:, :2].min(axis=0))
    right, bottom = map(int, frames[:, :2].max(axis=0))
    return {"x": left, "y": top, "width": max(right - left, 1), "height": max(bottom - top, 1)}
