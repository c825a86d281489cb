"""The features of one region of a reference, as taught and as seen from the side.

References pay for invariance, so that queries need not. The view is part of a descriptor's pose, so one
match proposes an affine transform. Mirroring is left to the query, since it would double every index.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from worker.features.base import Features, Floats, Scheme
from worker.features.sift import negative
from worker.media import Pixels, Rectangle
from worker.media.pictures import crop
from worker.strategies.base import Description
from worker.verification.overlap import contains
from worker.verification.pose import VIEWS, Pose, pack

_SMALLEST, _LARGEST = 100.0, 560.0  # a region is described at a mean side between these, in pixels
_THINNEST, _LONGEST = 32, 30_000  # pixels across and along a strip
_MARGIN = 12  # pixels of context, so that the keypoints on a mark's rim are found
_SLANTED_SIDE = 170  # slanted views are coarser, which saves time; less so where there are few pixels
_PLAIN, _BUSY = 600, 1500  # features of a region that may be a mark, and of one that is none
_TWO_TONED = 0.85  # a mark's correlation with its own black and white copy
_SAME, _REPEATS = 0.98, 3  # the cosine of two descriptors that are one, and how many of those a mark keeps


class View(NamedTuple):
    features: Features
    number: int = 0  # in `VIEWS`
    inverted: bool = False


def _view(scheme: Scheme, pixels: Pixels, box: Rectangle, view: int, zoom: float) -> Features:
    """The features inside the box in one view: x and y in the image, size in the view at zoom 1."""
    part, left, top = crop(pixels, box, 2 * _MARGIN / zoom)
    shrink = np.ones(2)
    if zoom < 0.8:  # warping alone would alias
        size = np.maximum(np.rint(np.array(part.shape[1::-1]) * zoom), 1).astype(int)
        shrink = size / part.shape[1::-1]
        part = np.asarray(cv2.resize(part, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    linear = VIEWS[view].astype(np.float64) * zoom
    corners = (box[:2] + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * box[2:]) @ linear.T
    origin = corners.min(axis=0) - _MARGIN
    size = np.ceil(corners.max(axis=0) + _MARGIN - origin).astype(int)
    # OpenCV counts from pixel centres, and we from the image's corner.
    shift = linear @ (np.array([left, top]) + 0.5 / shrink) - origin - 0.5
    matrix = np.column_stack([linear / shrink, shift])
    seen = cv2.warpAffine(
        part, matrix, size.tolist(), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    features = scheme.extract(np.asarray(seen, np.uint8))
    features.frames[:, :2] = (features.frames[:, :2] + origin) @ np.linalg.inv(linear).T
    features.frames[:, 2] /= zoom
    offset = features.frames[:, :2] - box[:2]
    return features.take(np.flatnonzero(((offset >= 0) & (offset <= box[2:])).all(axis=1)))


def _is_mark(pixels: Pixels, features: int) -> bool:
    """Marks also come light on dark. Photos do not, and a negative would only fill the index."""
    if not _PLAIN <= features < _BUSY:
        return features < _PLAIN
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (80, 80), interpolation=cv2.INTER_AREA)
    tones = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
    return bool(cv2.matchTemplate(grey, tones, cv2.TM_CCOEFF_NORMED)[0, 0] > _TWO_TONED)


def _thinned(features: Features) -> Features:
    """Flat artwork has one edge or corner hundreds of times. The largest few of each say all that it can."""
    order = np.argsort(-features.frames[:, 2], kind="stable")
    vectors = features.descriptors["sift"][order]
    larger = np.tril(vectors @ vectors.T > _SAME, -1).sum(axis=1)
    return features.take(np.sort(order[larger < _REPEATS]))


def simulate(scheme: Scheme, pixels: Pixels, box: Rectangle, effort: float = 1) -> Iterator[View]:
    """The region from the front, as a negative, and slanted. `effort` below 1 describes fewer pixels."""
    side = (box[2] * box[3]) ** 0.5
    # A thin strip's slanted views are as large as a square on its long side.
    largest = max(_LARGEST * effort**0.5, _SMALLEST)
    zoom = min(float(np.clip(side, _SMALLEST, largest)) / side, 2 * largest / max(box[2:]))
    if (
        zoom < 1 and min(box[2:]) * zoom < _THINNEST
    ):  # so long that it would shrink to a line: only its front is learnt
        yield View(_view(scheme, pixels, box, 0, min(_THINNEST / min(box[2:]), 1, _LONGEST / max(box[2:]))))
        return
    front = _view(scheme, pixels, box, 0, zoom)
    if mark := _is_mark(crop(pixels, box)[0], len(front)):
        yield from (View(front := _thinned(front)), View(negative(front), inverted=True))
    else:
        yield View(front)
    zoom *= float(np.clip(_SLANTED_SIDE / (side * zoom), 0.5, 0.7))
    for view in range(1, len(VIEWS)):
        slanted = _view(scheme, pixels, box, view, zoom)
        yield View(_thinned(slanted) if mark else slanted, view)


def _within(view: View, corners: Floats) -> View:
    """Only the features in a convex outline."""
    return view._replace(features=view.features.take(contains(corners, view.features.frames[:, :2])))


def describe(views: list[View], box: Rectangle, outline: Floats | None = None) -> Description:
    """`outline` runs from 0 to 1 over the box."""
    if outline is not None:
        views = [_within(view, outline * box[2:] + box[:2]) for view in views]
    counts = [len(features) for features, _, _ in views]
    x, y, size, angle = np.concatenate([features.frames for features, _, _ in views]).T
    pose = Pose(
        (x - box[0]) / box[2],
        (y - box[1]) / box[3],
        size / max(box[2:]),
        angle,
        inverted=np.repeat([inverted for _, _, inverted in views], counts),
        view=np.repeat([view for _, view, _ in views], counts).astype(np.uint8),
    )
    descriptors = {
        c: np.concatenate([features.descriptors[c] for features, _, _ in views])
        for c in views[0].features.descriptors
    }
    return Description(descriptors, pack(pose), views[0][0].frames)
