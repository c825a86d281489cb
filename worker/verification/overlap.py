"""How far the outlines that regions claim in a query cover each other.

Sampled in a kernel: a crowded photo has tens of thousands of pairs, too many for a call to OpenCV each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled
from worker.features.base import Floats

_GRID = 7  # sample points along each side of an outline


class Overlaps(NamedTuple):
    """Every pair of outlines that meet, in both orders, by ascending `first`."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    union: Floats  # intersection over union
    covered: Floats  # the share of the smaller that the other covers

    def partners(self, chosen: NDArray[np.bool_], count: int) -> list[list[int]]:
        """For each of `count` outlines, the others of its `chosen` pairs."""
        bounds, second = (
            np.searchsorted(self.first[chosen], np.arange(count + 1)).tolist(),
            self.second[chosen].tolist(),
        )
        return [second[bounds[i] : bounds[i + 1]] for i in range(count)]


@compiled
def _shared(
    outlines: Floats, bounds: Floats, width: int, height: int
) -> tuple[Floats, NDArray[np.intp], Floats]:
    """Each outline's area in the image; the pairs that meet; and the area that each pair shares.

    `bounds` are left, top, right and bottom, by ascending left.
    """
    count = len(outlines)
    xs, ys, shown = np.empty((3, count, _GRID**2), np.float32)
    area = np.zeros(count, np.float32)
    for i in range(count):
        (ax, ay), (bx, by), (cx, cy), (dx, dy) = outlines[i]
        piece = abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / (2 * _GRID**2)
        for n in range(_GRID**2):
            u, v = (n % _GRID + 0.5) / _GRID, (n // _GRID + 0.5) / _GRID
            xs[i, n] = (1 - v) * (ax + u * (bx - ax)) + v * (dx + u * (cx - dx))
            ys[i, n] = (1 - v) * (ay + u * (by - ay)) + v * (dy + u * (cy - dy))
            shown[i, n] = piece * (0 <= xs[i, n] <= width and 0 <= ys[i, n] <= height)
            area[i] += shown[i, n]
    pairs, shared, found = np.empty((0, 2), np.intp), np.empty(0, np.float32), 0
    for counting in (True, False):
        pairs, shared, found = np.empty((found, 2), np.intp), np.zeros(found, np.float32), 0
        for i in range(count):
            for j in range(i + 1, count):
                if bounds[j, 0] > bounds[i, 2]:
                    break
                if bounds[j, 1] < bounds[i, 3] and bounds[i, 1] < bounds[j, 3]:
                    if not counting:  # the smaller one is sampled more finely, so it comes first
                        pairs[found, 0], pairs[found, 1] = (i, j) if area[i] <= area[j] else (j, i)
                    found += 1
    for pair in range(found):
        i, total = pairs[pair, 0], np.float32(0)
        (ax, ay), (bx, by), (cx, cy), (dx, dy) = outlines[pairs[pair, 1]]
        for n in range(_GRID**2):
            x, y = xs[i, n], ys[i, n]
            side = (bx - ax) * (y - ay) >= (by - ay) * (
                x - ax
            )  # the same for all four, whichever way they run
            total += shown[i, n] * (
                (((cx - bx) * (y - by) >= (cy - by) * (x - bx)) == side)
                & (((dx - cx) * (y - cy) >= (dy - cy) * (x - cx)) == side)
                & (((ax - dx) * (y - dy) >= (ay - dy) * (x - dx)) == side)
            )
        shared[pair] = total
    return area, pairs, shared


def contains(outline: Floats, points: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Whether each of `points` (n, 2) lies in a convex outline (4, 2), or in its own of (n, 4, 2)."""
    edges, offsets = np.roll(outline, -1, axis=-2) - outline, points[:, None] - outline
    sides = edges[..., 0] * offsets[..., 1] > edges[..., 1] * offsets[..., 0]
    return np.asarray(sides.all(axis=1) | ~sides.any(axis=1))


def overlaps(outlines: Floats, width: int, height: int) -> Overlaps:
    """Of convex outlines (n, 4, 2), cut to the image."""
    bounds = np.hstack([outlines.min(axis=1), outlines.max(axis=1)])
    order = np.argsort(bounds[:, 0])
    area, pairs, shared = _shared(outlines[order], bounds[order], width, height)
    pairs, shared = pairs[shared > 0], shared[shared > 0]
    small, large = area[pairs].T
    first, second = order[np.concatenate([pairs, pairs[:, ::-1]])].T
    rows = (
        np.sort(first << 32 | np.arange(len(first))) & 2**32 - 1
    )  # several times as quick as a stable argsort
    union, covered = shared / (small + large - shared + 1e-6), shared / (small + 1e-6)
    return Overlaps(first[rows], second[rows], np.tile(union, 2)[rows], np.tile(covered, 2)[rows])
