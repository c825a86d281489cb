"""Instances -> Sightings: each proposed place, held against the sketch of its region."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from worker import alignment, likeness, sketch
from worker.alignment import Matrix, Pyramid
from worker.features.base import Floats
from worker.geometry import QX, QY, RX, RY, SIZE, WEIGHT, Correspondences
from worker.instances import Instances
from worker.views import Pixels

_ALIGN_SIDES = (22, 40)  # pixels: coarse for reach, then finer for precision
_SMALLEST_SIDE = 20
_CORNERS = np.array([[[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]])


@dataclass(frozen=True)
class Sighting:
    """One region at one place. Query coordinates are pixels of the signal."""

    region: int
    outline: Floats  # (4, 2), clockwise from the region's top left
    points: Floats  # (inliers, 4): x, y and size in the query, and weight
    places: Floats  # (inliers, 2): where those lie in the region's box, from 0 to 1
    clues: Floats


def _homography(transform: Floats, extent: Floats) -> Matrix:
    homography = np.vstack([transform, [0, 0, 1]])
    homography[:2, 2] += transform[:, :2] @ extent / 2
    return homography


def inspect(
    pixels: Pixels, pairs: Correspondences, instances: Instances, sketches: Sequence[bytes]
) -> list[Sighting]:
    query, sightings = Pyramid(pixels), []
    for i, drawn in enumerate(sketches):
        extent, inverted = instances.extent[i], bool(instances.inverted[i])
        inliers = pairs.table[:, instances.inliers[i]]
        anchors = inliers[[RX, RY, QX, QY]].T - (*extent / 2, 0, 0)
        first = homography = _homography(instances.transform[i], extent)
        side = (alignment.area_scale(homography) * extent[0] * extent[1]) ** 0.5
        if side < 8 or not drawn:  # deleted since the snapshot, if it has no sketch
            continue
        own = alignment.shrink(sketch.read(drawn), max(side, _SMALLEST_SIDE))
        cs = []
        for align_side in _ALIGN_SIDES:
            coarse = alignment.shrink(own, align_side)
            homography, correlation = alignment.refine(query, coarse, extent, homography, anchors, inverted)
            cs.append(correlation)
        height, width = own.shape[:2]
        seen = query.rectify(homography, extent, (width, height))
        cell = max((width * height) ** 0.5 / 13, 4)
        alike = likeness.compare(
            own, seen, inverted, max(round(height / cell), 2), max(round(width / cell), 2)
        )
        outline = cv2.perspectiveTransform(_CORNERS * extent, homography)[0]
        s = np.linalg.svd(
            homography[:2, :2] - np.outer(homography[:2, 2], homography[2, :2]) / homography[2, 2]
        )[1]
        spread = (
            np.sqrt(np.linalg.det(np.cov(anchors[:, :2].T / extent[:, None]) + 1e-4 * np.eye(2)))
            if len(anchors) > 1
            else 1e-4
        )
        clues = np.array(
            [
                instances.support[i],
                len(anchors),
                side,
                (width * height) ** 0.5,
                inverted,
                *cs,
                *alike,
                s[0] / s[1],
                np.arctan2(homography[1, 0] - homography[0, 1], homography[0, 0] + homography[1, 1]),
                spread,
                inliers[WEIGHT].max(),
            ],
            np.float32,
        )
        sightings.append(
            Sighting(
                int(instances.region[i]),
                outline.astype(np.float32),
                inliers[[QX, QY, SIZE, WEIGHT]].T,
                inliers[[RX, RY]].T / extent,
                clues,
            )
        )
    return sightings
