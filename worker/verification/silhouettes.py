"""Hypotheses for plain marks, which have too few keypoints for SIFT: a contour has their shape."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled
from kernels.simd import ones
from worker import budget
from worker.features.base import Floats
from worker.verification import contours, support
from worker.verification.contours import BRIGHT, RAYS, RING_STEP, RINGS, XX, XY, YY, Shapes
from worker.verification.grid import Grid
from worker.verification.hypotheses import Hypotheses
from worker.verification.photometric.warp import Pyramid
from worker.verification.template import Template

Rings = NDArray[np.uint64]

_FARTHEST = 0.3  # the part of two shapes that differs, over one's area
_OF_A_DISC = 0.6  # and over what differs between the mark and a disc
_NOISE = 0.02
_MOST_SLANT = 2.6
_LEVELS = (0, 1)  # of the pyramid: a large mark's texture breaks its line at the first
_DISC = np.where(np.arange(1, RINGS + 1) * RING_STEP < 2, ~np.uint64(0), np.uint64(0))
_AREAS = np.arange(1, RINGS + 1)  # that a bit stands for, ring by ring
_ANCHORS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.float32)


@compiled
def _compare(
    marks: Rings, mark_counts: NDArray[np.intp], limits: Floats, shapes: Rings, counts: NDArray[np.intp]
) -> NDArray[np.intp]:
    """For each shape, the nearest mark as a share of that mark's limit: (mark or -1, turn, distance)."""
    best, distances = np.full((len(shapes), 3), -1, np.intp), np.empty(RAYS, np.intp)
    for shape in range(len(shapes)):
        nearest = 1.0
        for mark in range(len(marks)):
            bound = 0
            for ring in range(RINGS):
                bound += (ring + 1) * abs(mark_counts[mark, ring] - counts[shape, ring])
            if bound >= nearest * limits[mark]:
                continue
            distances[:] = 0
            for ring in range(RINGS):
                word, other = marks[mark, ring], shapes[shape, ring]
                for turn in range(RAYS):  # innermost, so that it vectorises
                    turned = word << np.uint64(turn) | word >> np.uint64(-turn % RAYS)
                    distances[turn] += (ring + 1) * ones(turned ^ other)
            for turn in range(RAYS):
                if distances[turn] < nearest * limits[mark]:
                    nearest = distances[turn] / limits[mark]
                    best[shape, 0], best[shape, 1], best[shape, 2] = mark, turn, distances[turn]
    return best


def _flipped(rings: Rings) -> Rings:
    """Top to bottom: ray r becomes ray -r."""
    bits = np.unpackbits(rings.view(np.uint8), bitorder="little").reshape(-1, RAYS)
    return (
        np.packbits(bits[:, -np.arange(RAYS)].ravel(), bitorder="little").view(np.uint64).reshape(rings.shape)
    )


def _roots(frames: Floats) -> Floats:
    return frames[:, [XX, XY, XY, YY]].reshape(-1, 2, 2)


def _shapes(query: Pyramid, level: int) -> Shapes:
    grey = cv2.cvtColor(query.level(level), cv2.COLOR_RGBA2GRAY)
    found = contours.of_picture(np.asarray(grey if level else cv2.GaussianBlur(grey, (3, 3), 0.6), np.uint8))
    found.frames[:, :2] = (found.frames[:, :2] - 0.5) * 2**level + 0.5
    found.frames[:, 2:5] *= 2**level
    return found


def _joined(parts: Sequence[Shapes]) -> Shapes:
    return Shapes(*map(np.concatenate, zip(*parts, strict=True)))


def propose(query: Pyramid, grid: Grid, templates: dict[int, Template], boxes: Floats) -> Hypotheses | None:
    """`templates` and `boxes` are by region id. None if no template is a plain mark."""
    region = np.array([id for id, one in templates.items() for _ in one.silhouettes.frames], np.int32)
    if not len(region):
        return None
    marks = _joined([one.silhouettes for one in templates.values()])
    shapes = _joined(budget.map(lambda level: _shapes(query, level), _LEVELS[: len(query.levels)]))
    rings = np.concatenate([marks.rings, _flipped(marks.rings)])
    counts = np.bitwise_count(rings).astype(np.intp)
    limits = np.minimum(_FARTHEST * counts @ _AREAS, _OF_A_DISC * np.bitwise_count(rings ^ _DISC) @ _AREAS)
    best = _compare(
        rings, counts, limits.astype(np.float32), shapes.rings, np.bitwise_count(shapes.rings).astype(np.intp)
    )
    (mark, turn, distance), seen = best[best[:, 0] >= 0].T, shapes.frames[best[:, 0] >= 0]
    area = counts[mark] @ _AREAS
    likeness = np.log((limits[mark] / area + _NOISE) / (distance / area + _NOISE))

    flip, own = np.where(mark < len(region), 1, -1), marks.frames[mark % len(region)]
    cos, sin = np.cos(turn * 2 * np.pi / RAYS), np.sin(turn * 2 * np.pi / RAYS)
    turned = np.column_stack([cos, -sin * flip, sin, cos * flip]).reshape(-1, 2, 2)
    linear = _roots(seen) @ turned @ np.linalg.inv(_roots(own))
    slant = np.square(linear).sum(axis=(1, 2)) / abs(np.linalg.det(linear))
    rows = np.argsort(-likeness)
    rows = rows[slant[rows] < _MOST_SLANT + 1 / _MOST_SLANT]
    region, linear, own, seen = region[mark[rows] % len(region)], linear[rows], own[rows], seen[rows]

    transform = np.concatenate([linear, seen[:, :2, None] - linear @ own[:, :2, None]], axis=2)
    anchors = own[:, None, :2] + _ANCHORS @ _roots(own)
    points = anchors @ linear.mT + transform[:, None, :, 2]
    size = np.broadcast_to((seen[:, XX] + seen[:, YY])[:, None, None], (len(rows), len(_ANCHORS), 1))
    sides = boxes[region, 2:]
    return Hypotheses(
        region=region,
        extent=(sides / sides.max(axis=1, keepdims=True, initial=1e-6)).astype(np.float32),
        transform=transform.astype(np.float32),
        inverted=own[:, BRIGHT] != seen[:, BRIGHT],
        cell=grid.of(seen[:, 0], seen[:, 1]),
        support=np.zeros(len(rows), np.float32),
        measures=support.of_silhouettes(likeness[rows]),
        inliers=np.dstack([anchors, points, size, np.full_like(size, 0.5)]).reshape(-1, 6).astype(np.float32),
        ends=np.arange(1, len(rows) + 1) * len(_ANCHORS),
    )
