"""Hypotheses -> Candidates: each one aligned with its region's template, and compared with it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernels.jit import compiled, exact, signed
from worker.features.base import Floats
from worker.media import Pixels
from worker.verification.hypotheses import CORNERS, Hypotheses
from worker.verification.parameters import PARAMETERS as P
from worker.verification.photometric import alignment, correlation, differences, interior, warp
from worker.verification.photometric.warp import Matrix, Pyramid
from worker.verification.support import Support
from worker.verification.template import Template

# Mean sides of the template in pixels: first for reach, then for precision, and last for small print.
_COARSE, _MIDDLE, _CLOSE = 22, (22, 30, 40), (32, 48, 68, 96)


class Appearance(NamedTuple):
    """How the template lies in the query, and how alike the two are over all."""

    correlation: float  # of grey levels, with the lighting taken out
    shape: float  # the same, but less where there is little detail to compare
    bare_shape: float  # and without whole rows and columns
    visible: float  # share of the region inside the query
    size: float  # log of its mean side in pixels
    turn: float  # radians from upright
    mirrored: float
    inverted: float
    hue_pattern: float  # the correlation of hues
    hue_shift: float  # their distance over all
    hue_distance: float  # and cell by cell


FEATURES = Support._fields + Appearance._fields + differences.Differences._fields + interior.Interior._fields


@dataclass(frozen=True)
class Candidate:
    """One region at one place. Query coordinates are pixels of the signal."""

    region: int
    outline: Floats  # (4, 2), from the region's top left over its top right
    bounds: Floats  # the same for the region's box, which an outline that was taught may not fill
    front: Floats  # the outline, less a side that the query does not show
    points: Floats  # (inliers, 4): x, y and size in the query, and weight
    places: Floats  # (inliers, 2): where those lie in the region's box, from 0 to 1
    appearance: Appearance
    features: tuple[float, ...]  # as `FEATURES` names them
    chance: float = 1  # the support that chance alone gives around it


@compiled
def _align(
    query: Pyramid,
    transform: Floats,
    extent: Floats,
    inliers: Floats,
    coarse: Floats,
    pixels: Pixels,
    own: Floats,
) -> tuple[Matrix, Pixels, tuple[float, float, float, float]]:
    """The homography, the query as the template sees it, and `correlation.shapes` of the two."""
    homography, pairs = np.zeros((3, 3)), np.empty((len(inliers), 4), np.float32)
    for row in range(2):
        a, b, c = transform[row, 0], transform[row, 1], transform[row, 2]
        homography[row, 0], homography[row, 1] = a, b
        homography[row, 2] = c + (a * extent[0] + b * extent[1]) / 2
    homography[2, 2] = 1
    for k in range(len(pairs)):
        pairs[k, 0], pairs[k, 1] = inliers[k, 0] - extent[0] / 2, inliers[k, 1] - extent[1] / 2
        pairs[k, 2], pairs[k, 3] = inliers[k, 2], inliers[k, 3]
    for template in (coarse, own):
        homography = alignment.refine(query, template, extent, homography, pairs)
    seen = warp.rectify(query, homography, extent, len(own), own.shape[1], signed(0))
    for j in range(len(own)):
        for i in range(own.shape[1]):
            seen[j, i, 3] &= pixels[j, i, 3]  # which is 0 outside an outline that was taught
    return homography, seen, correlation.shapes(own, warp.levelled(seen), seen)


@compiled
def _look_closely(query: Pyramid, homography: Matrix, extent: Floats, own: Floats) -> tuple[Pixels, Floats]:
    seen = warp.rectify(query, homography, extent, len(own), own.shape[1], signed(differences.SHIFT))
    return seen, warp.levelled(seen)


@exact
def _project(homography: Matrix, extent: Floats, outline: Floats, sides: Floats) -> tuple[Floats, bool]:
    """The corners in the query of the outline, the box and the box up to `sides`, and if all are finite."""
    corners, finite, h = np.empty((3, 4, 2), np.float32), True, homography
    for corner in range(4):
        right, low = CORNERS[corner, 0], CORNERS[corner, 1]
        front = sides[2 if right else 0], sides[3 if low else 1]
        for kind, (u, v) in enumerate(((outline[corner, 0], outline[corner, 1]), (right, low), front)):
            x, y = (u - 0.5) * extent[0], (v - 0.5) * extent[1]
            for axis in range(2):
                place = (h[axis, 0] * x + h[axis, 1] * y + h[axis, 2]) / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
                corners[kind, corner, axis], finite = place, finite and abs(place) < 1e30
    return corners, finite


def _nearest(sides: tuple[int, ...], side: float) -> int:
    return next((each for each in sides if side < 1.18 * each), sides[-1])


def verify(query: Pyramid, found: Hypotheses, i: int, template: Template) -> Candidate | None:
    """None if hypothesis `i` is too small to judge, has no promise, or its alignment runs away."""
    extent, transform, inliers = found.extent[i], found.transform[i], found.inliers_of(i)
    (a, b, _), (c, d, _) = transform.tolist()
    side, inverted = math.sqrt(abs(a * d - b * c) * math.prod(extent.tolist())), bool(found.inverted[i])
    if not side >= P.smallest:
        return None

    pixels, own = template.at(middle := _nearest(_MIDDLE, side), inverted)
    coarse = template.at(_COARSE, inverted)[1]
    homography, seen, (shape, bare_shape, detail, visible) = _align(
        query, transform, extent, inliers, coarse, pixels, own
    )
    support = Support(*found.measures[i].tolist())
    if not shape + P.promise[0] * (support.support + support.silhouette) > P.promise[1]:
        return None
    pattern, shift, distance = (0, 0, 0) if inverted else correlation.colours(pixels, seen, own)
    inside = interior.compare(pixels, seen, template.depths(middle), inverted)
    pixels, own = template.at(_nearest(_CLOSE, 0.9 * side), inverted)
    close, sides = differences.compare(pixels, own, *_look_closely(query, homography, extent, own))
    (outline, bounds, front), finite = _project(homography, extent, template.outline, sides)
    a, b, c, d = warp.local_map(homography)
    if not (finite and (area := a * d - b * c)):
        return None
    a, b = (-a, -b) if area < 0 else (a, b)
    _, height, width = query.levels[0].tolist()
    trust = (detail / (detail + P.ample_detail)) ** 0.5
    appearance = Appearance(
        shape,
        trust * shape,
        trust * bare_shape,
        visible,
        math.log(min(side, (width * height) ** 0.5, P.ample_side)),
        abs(math.atan2(c - b, a + d)),
        float(area < 0),
        float(inverted),
        trust * pattern,
        shift,
        distance,
    )
    front = front if template.outline is CORNERS else outline
    points, places = inliers[:, 2:], inliers[:, :2] / extent
    features = *support, *appearance, *close, *inside
    return Candidate(int(found.region[i]), outline, bounds, front, points, places, appearance, features)
