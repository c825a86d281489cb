"""Hypotheses -> Candidates: each proposed place, aligned with its region's template and compared with it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from index_store.ann.jit import compiled
from worker.features.base import Floats
from worker.media import Pixels
from worker.verification import alignment, differences, photometric, warp
from worker.verification.hypotheses import CORNERS, Hypotheses
from worker.verification.parameters import PARAMETERS as P
from worker.verification.template import Template
from worker.verification.warp import Matrix, Pyramid

# Mean sides of the template in pixels: first for reach, then for precision, and last for small print.
_COARSE, _MIDDLE, _CLOSE = 22, (22, 30, 40), (32, 48, 68, 96)
_WORTH_A_CLOSE_LOOK = 0.3, 3.0  # correlation, or support
_WHOLE = np.array([0, 0, 1, 1], np.float32)


class Clues(NamedTuple):
    """What speaks for and against one candidate. None depends on where in the query it lies."""

    support: float  # log of the inliers' weight
    loose_support: float  # the same with the matches that only roughly agree, as on a bottle or a building
    silhouette: float  # how like the mark's a contour is
    spread: float  # of the inliers over the region
    shape: float  # correlation
    bare_shape: float  # without whole rows and columns
    visible: float  # share of the region inside the query, up to a half
    whole: float  # and beyond a half
    size: float  # log of its mean side in pixels
    turn: float  # radians from upright, within bounds
    slant: float  # log of its foreshortening
    mirrored: float
    inverted: float
    agreement: float  # of hues
    hue_pattern: float  # their correlation
    hue_shift: float  # their distance over all
    hue_distance: float  # and cell by cell
    detail: float  # this and the next are `Differences`
    crisp: float
    exact: float
    agreeing: float
    differing: float
    enclosed: float
    reprinted: float
    flawed: float
    core: float
    core_mean: float
    foreign: float
    layout: float
    recoloured: float
    faithful: float
    clutter: float = 0  # log of the support that chance gives around it


@dataclass(frozen=True)
class Candidate:
    """One region at one place. Query coordinates are pixels of the signal."""

    region: int
    outline: Floats  # (4, 2), from the region's top left over its top right
    bounds: Floats  # the same for the region's box, which an outline that was taught may not fill
    core: Floats  # the part of the box that agrees: left, top, right and bottom from 0 to 1
    points: Floats  # (inliers, 4): x, y and size in the query, and weight
    places: Floats  # (inliers, 2): where those lie in the region's box, from 0 to 1
    correlation: float
    clues: Clues


@compiled
def _align(
    query: Pyramid, transform: Floats, extent: Floats, inliers: Floats, coarse: Floats, own: Floats
) -> tuple[Matrix, Pixels, float]:
    """The homography, the query as the template sees it, and the spread of the inliers."""
    homography, pairs = np.zeros((3, 3)), np.empty((len(inliers), 4), np.float32)
    for row in range(2):
        a, b, c = transform[row, 0], transform[row, 1], transform[row, 2]
        homography[row, 0], homography[row, 1] = a, b
        homography[row, 2] = c + (a * extent[0] + b * extent[1]) / 2
    homography[2, 2] = 1
    x = y = xx = xy = yy = 0.0
    for k in range(len(pairs)):
        u, v = inliers[k, 0] / extent[0], inliers[k, 1] / extent[1]
        x, y, xx, xy, yy = x + u, y + v, xx + u * u, xy + u * v, yy + v * v
        pairs[k, 0], pairs[k, 1] = inliers[k, 0] - extent[0] / 2, inliers[k, 1] - extent[1] / 2
        pairs[k, 2], pairs[k, 3] = inliers[k, 2], inliers[k, 3]
    n = len(pairs)
    xx, xy, yy = (xx - x * x / n) / n, (xy - x * y / n) / n, (yy - y * y / n) / n
    homography = alignment.refine(query, coarse, extent, homography, pairs)
    homography = alignment.refine(query, own, extent, homography, pairs)
    seen = warp.rectify(query, homography, extent, len(own), own.shape[1], np.int64(0))
    return homography, seen, max((xx + 1e-4) * (yy + 1e-4) - xy * xy, 0.0) ** 0.25


def _nearest(sides: tuple[int, ...], side: float) -> int:
    return next((each for each in sides if side < 1.18 * each), sides[-1])


def inspect(query: Pyramid, found: Hypotheses, i: int, template: Template) -> Candidate | None:
    """None if hypothesis `i` is too small to judge, or its alignment runs away."""
    extent, transform, inliers = found.extent[i], found.transform[i], found.inliers_of(i)
    (a, b, _), (c, d, _) = transform.tolist()
    side, inverted = math.sqrt(abs(a * d - b * c) * extent[0] * extent[1]), bool(found.inverted[i])
    if not side >= P.smallest:
        return None

    def at(side: int) -> tuple[Pixels, Floats]:
        pixels, levelled = template.at(side)
        return pixels, -levelled if inverted else levelled

    pixels, own = at(_nearest(_MIDDLE, side))
    homography, seen, spread = _align(query, transform, extent, inliers, at(_COARSE)[1], own)
    shape, bare_shape, detail, visible = photometric.shapes(own, warp.levelled(warp.grey(seen)), seen)
    agreement, pattern, shift, distance = (0, 0, 0, 0) if inverted else photometric.colours(pixels, seen, own)
    close, core = differences.Differences(), _WHOLE
    if shape > _WORTH_A_CLOSE_LOOK[0] or found.support[i] > _WORTH_A_CLOSE_LOOK[1]:
        pixels, own = at(_nearest(_CLOSE, 0.9 * side))
        seen = warp.rectify(query, homography, extent, len(own), own.shape[1], differences.SHIFT)
        close, core = differences.compare(pixels, own, seen, warp.levelled(warp.grey(seen)))

    a, b, c, d = warp.local_map(homography)
    corners = (np.concatenate([template.outline, CORNERS]) - 0.5) * extent
    outline, bounds = cv2.perspectiveTransform(corners[None], homography).reshape(2, 4, 2).astype(np.float32)
    if not (np.isfinite(bounds).all() and math.isfinite(shape) and a * d != b * c):
        return None
    mirrored = a * d < b * c
    a, b = (-a, -b) if mirrored else (a, b)
    _, height, width = query.levels[0].tolist()
    trust = (detail / (detail + P.ample_detail)) ** 0.5
    clues = Clues(
        math.log(found.support[i] + 0.5),
        math.log(found.loose_support[i] + 0.5),
        float(found.likeness[i]),
        spread if found.support[i] else 0,
        trust * shape,
        trust * bare_shape,
        min(visible, 0.5),
        max(visible - 0.5, 0),
        math.log(min(side, (width * height) ** 0.5)),
        min(max(abs(math.atan2(c - b, a + d)), 0.3), 0.8),
        min(math.acosh(max((a * a + b * b + c * c + d * d) / (2 * (a * d - b * c)), 1)), 2),
        float(mirrored),
        float(inverted),
        trust * agreement,
        trust * pattern,
        min(shift, 0.6),
        min(distance, 0.5),
        *close,
    )
    return Candidate(
        int(found.region[i]), outline, bounds, core, inliers[:, 2:], inliers[:, :2] / extent, shape, clues
    )
