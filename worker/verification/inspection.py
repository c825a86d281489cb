"""Instances -> Sightings: each proposed place, held against the sketch of its region."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from worker.features.base import Floats
from worker.media import Pixels
from worker.verification import alignment, photometric, warp
from worker.verification.affine import Instances
from worker.verification.consistency import QX, QY, RX, RY, SIZE, WEIGHT, Patches
from worker.verification.warp import Matrix, Pyramid

_COARSE, _FINE = 22, 40  # mean sides of the sketch in pixels: first for reach, then for precision
_SMALLEST = 8  # mean side in the query
_AMPLE_DETAIL = 100.0  # a comparison of less counts only in part
_CORNERS = np.array([[[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]])


class Clues(NamedTuple):
    """What speaks for and against one sighting."""

    support: float  # log of the inliers' weight
    clutter: float  # the same for the also-rans
    spread: float  # of the inliers over the region
    shape: float  # correlation
    bare_shape: float  # without whole rows and columns
    visible: float  # share of the region inside the query, up to a half
    size: float  # log of its mean side in pixels
    turn: float  # radians from upright, within bounds
    aside: float  # from the query's centre
    agreement: float  # of hues
    hue_pattern: float  # their correlation
    hue_shift: float  # their distance over all
    hue_distance: float  # and cell by cell


@dataclass(frozen=True)
class Sighting:
    """One region at one place. Query coordinates are pixels of the signal."""

    region: int
    outline: Floats  # (4, 2), clockwise from the region's top left
    points: Floats  # (inliers, 4): x, y and size in the query, and weight
    places: Floats  # (inliers, 2): where those lie in the region's box, from 0 to 1
    correlation: float
    clues: Clues


def _shrunk(pixels: Pixels, side: float) -> Pixels:
    height, width = pixels.shape[:2]
    if (zoom := side / (width * height) ** 0.5) > 0.95:
        return pixels
    size = max(round(width * zoom), 6), max(round(height * zoom), 6)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _levelled(pixels: Pixels, inverted: bool = False) -> Floats:
    image: Floats = warp.levelled(warp.grey(pixels))
    return -image if inverted else image


def clutter(found: Instances) -> float:
    """The support that chance alone gives in this query and index. Bounded, since all may be real."""
    return float(np.clip(np.median(found.support), 0.3, 3)) if len(found) else 1.0


def inspect(
    query: Pyramid, patches: Patches, found: Instances, i: int, sketch: Pixels, chance: float
) -> Sighting | None:
    """Align instance `i` and compare it with its region's RGBA sketch. None if it is too small to judge."""
    extent, inverted = found.extent[i], bool(found.inverted[i])
    inliers = patches.correspondences.table[:, found.inliers[i]]
    pairs = inliers[[RX, RY, QX, QY]].T
    pairs[:, :2] -= extent / 2
    homography: Matrix = np.eye(3)
    homography[:2] = found.transform[i]
    homography[:2, 2] += found.transform[i, :, :2] @ extent / 2
    if (side := warp.mean_side(homography, extent)) < _SMALLEST:
        return None
    sketch = _shrunk(sketch, min(max(side, _COARSE), _FINE))
    own = _levelled(sketch, inverted)
    for levelled in (_levelled(_shrunk(sketch, _COARSE), inverted), own):
        homography = alignment.refine(query, levelled, extent, homography, pairs)
    seen = warp.rectify(query, homography, extent, len(own), own.shape[1], 0)
    shape, bare_shape, detail, visible = photometric.shapes(own, _levelled(seen), seen)
    agreement, pattern, shift, distance = (0, 0, 0, 0) if inverted else photometric.colours(sketch, seen, own)

    places = inliers[[RX, RY]].T / extent
    a, b, c, d = warp.local_map(homography)
    _, height, width = query.levels[0].tolist()
    x, y = (inliers[[QX, QY]].sum(axis=1) / len(places)).tolist()
    centred = places - places.sum(axis=0) / len(places)
    (xx, xy), (_, yy) = (centred.T @ centred / len(places)).tolist()
    trust = (detail / (detail + _AMPLE_DETAIL)) ** 0.5
    clues = Clues(
        support=math.log(found.support[i] + 0.5),
        clutter=math.log(chance + 0.2),
        spread=((xx + 1e-4) * (yy + 1e-4) - xy * xy) ** 0.25,
        shape=trust * shape,
        bare_shape=trust * bare_shape,
        visible=min(visible, 0.5),
        size=math.log(min(side, (width * height) ** 0.5)),
        turn=min(max(abs(math.atan2(c - b, a + d)), 0.3), 0.8),
        aside=math.hypot(x / width - 0.5, y / height - 0.5),
        agreement=trust * agreement,
        hue_pattern=trust * pattern,
        hue_shift=min(shift, 0.6),
        hue_distance=min(distance, 0.5),
    )
    outline = cv2.perspectiveTransform(_CORNERS * extent, homography)[0].astype(np.float32)
    return Sighting(int(found.region[i]), outline, inliers[[QX, QY, SIZE, WEIGHT]].T, places, shape, clues)
