"""The `group` job: puts the history's doubtful and unrecognised photos of one thing into one group.

Each new photo is searched for among the others, and joins the group of the one with which most keypoints
agree on a transform. Groups never merge, since one photo of two things would join both things' groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.ann.codebook import Codebook
from index_store.ann.entries import RECORD, Entries
from index_store.ann.search import search
from index_store.ann.segment import Segment
from index_store.catalog.connections import chunks
from index_store.store import Store
from insignia import media
from insignia.errors import FILE_REFUSALS, NotFound
from worker import features
from worker.features.base import Floats
from worker.features.sift import Sift
from worker.matching import distinctiveness
from worker.media import pictures
from worker.options import Options

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

MOST_PHOTOS = 5000  # The newest. Older ones keep the group that they have.
_BATCH = 64
_SIFT = Sift(max_pixels=640 * 480)
_NEIGHBOURS = 12
_CANDIDATES = 6  # The photos that are verified, for each new one.
_MIN_INLIERS = 12
_TOLERANCE = 0.012  # Of a photo's longest side.
_KEYPOINT = np.dtype([("entry", RECORD), ("frame", "<f4", 4)])


@dataclass
class Photo:
    """`keypoints` are hashed descriptors with their frames, in the upload's pixels."""

    id: str
    keypoints: NDArray[np.void] = field(default_factory=lambda: np.empty(0, _KEYPOINT))
    group: str | None = None
    box: dict[str, float] | None = None


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    codebook = Codebook.load(features.codebook_path("sift"))
    # Features that another release hashed with another codebook cannot be compared.
    stamp = codebook.id.encode()
    rows = store.history.waiting(job.collection, MOST_PHOTOS)[::-1]
    photos = [Photo(row.id, group=row.group_id, box=row.box) for row in rows]
    for photo, row in zip(photos, rows, strict=True):
        if row.group_id and row.features and row.features.startswith(stamp):
            photo.keypoints = np.frombuffer(row.features, _KEYPOINT, offset=len(stamp))
    new = [at for at, photo in enumerate(photos) if photo.group is None]
    for done, batch in enumerate(chunks(new, _BATCH)):
        vectors = {}
        for at in batch:
            job.report((done * _BATCH + len(vectors)) / len(new), "Comparing photos")
            try:
                data, _ = store.history.file(job.collection, photos[at].id)
                photos[at].keypoints, vectors[at] = describe(codebook, data, options)
            except (NotFound, *FILE_REFUSALS):
                vectors[at] = np.empty((0, codebook.dimension), np.float32)
        changed = [photos[at] for at in assign(codebook, photos, vectors)]
        described = {photos[at].id: stamp + photos[at].keypoints.tobytes() for at in batch}
        store.history.set_features(job.collection, described, job.parameters["most_bytes"])
        store.history.set_groups(
            job.collection, {each.id: (each.group, each.box) for each in changed}, rows[0].id
        )
    return {"compared": len(new), "groups": len({photo.group for photo in photos})}


def describe(codebook: Codebook, data: bytes, options: Options) -> tuple[NDArray[np.void], Floats]:
    """A file's keypoints and their descriptors. A sound has none, and so stays alone."""
    if not media.is_image(data):
        return np.empty(0, _KEYPOINT), np.empty((0, codebook.dimension), np.float32)
    signal = pictures.decode(data, options.max_pixels, 640)
    found = _SIFT.extract(signal.values)
    vectors, keypoints = found.descriptors["sift"], np.empty(len(found), _KEYPOINT)
    entries = codebook.encode(vectors, np.zeros(len(found)), np.arange(len(found)))
    keypoints["entry"] = np.frombuffer(entries.to_bytes(), RECORD)
    keypoints["frame"] = found.frames / (signal.scale, signal.scale, signal.scale, 1)
    return keypoints, vectors


def assign(codebook: Codebook, photos: Sequence[Photo], vectors: dict[int, Floats]) -> set[int]:
    """Give a group to the photos at the positions in `vectors`. Returns the positions of all that changed."""
    entries = Entries.from_bytes(b"".join(each.keypoints["entry"].tobytes() for each in photos))
    entries.region[:] = np.repeat(np.arange(len(photos)), [len(each.keypoints) for each in photos])
    index, changed = Segment.from_entries(codebook, entries), set(vectors)
    for at, own in vectors.items():
        photo = photos[at]
        # Only a photo that has its group can be joined.
        later = [other for other in vectors if photos[other].group is None]
        links = _links(codebook, index, photos, photo, own, later) if len(own) else ()
        photo.group = photo.id
        if best := max(links, key=lambda link: len(link[1]), default=None):
            other, here, there = best
            photo.group, photo.box = photos[other].group, _around(here)
            photos[other].box = photos[other].box or _around(there)
            changed.add(other)
    return changed


def _links(
    codebook: Codebook,
    index: Segment,
    photos: Sequence[Photo],
    photo: Photo,
    vectors: Floats,
    skipped: list[int],
) -> Iterator[tuple[int, Floats, Floats]]:
    """The positions of photos that show the same thing, each with the agreeing points here and there."""
    found = search(codebook, [index], vectors, _NEIGHBOURS, exclude=skipped)
    weight, seen = distinctiveness(found.distance), found.region >= 0
    votes = np.bincount(found.region[seen], weight[seen] ** 2)
    for other in np.argsort(-votes)[:_CANDIDATES].tolist():
        hits = found.region == other
        rows = np.flatnonzero(hits.any(axis=1))
        here = photo.keypoints["frame"][rows]
        there = photos[other].keypoints["frame"][found.pose[rows, hits[rows].argmax(axis=1)]]
        if len(rows) >= _MIN_INLIERS and len(agreeing := _inliers(here, there)) >= _MIN_INLIERS:
            yield other, here[agreeing, :2], there[agreeing, :2]


def _inliers(here: Floats, there: Floats) -> NDArray[np.intp]:
    """The matches that agree on an affine transform, at most one for each point of either photo."""
    # Most matches are wrong. Those of one thing share a turn and a zoom, which leaves RANSAC few others.
    turn, zoom = np.exp(1j * (there[:, 3] - here[:, 3])), np.log2(there[:, 2] / here[:, 2])
    alike = ((turn[:, None] * turn.conj()).real > np.cos(0.4)) & (abs(zoom[:, None] - zoom) < 0.5)
    rows = np.flatnonzero(alike[alike.sum(axis=1).argmax()])
    for frames in (here, there):
        rows = rows[np.unique(frames[rows, :2], axis=0, return_index=True)[1]]
    if len(rows) < _MIN_INLIERS:
        return rows[:0]
    tolerance = _TOLERANCE * float(there[:, :2].max())
    _, agree = cv2.estimateAffine2D(here[rows, :2], there[rows, :2], ransacReprojThreshold=tolerance)
    return rows[agree.ravel() > 0]


def _around(points: Floats) -> dict[str, float]:
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return {
        "x": round(left),
        "y": round(top),
        "width": max(round(right - left), 1),
        "height": max(round(bottom - top), 1),
    }
