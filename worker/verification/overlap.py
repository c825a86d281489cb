"""How far the places that regions claim in a query cover each other."""

import numpy as np

from index_store.ann.jit import compiled
from worker.features.base import Floats

_GRID = 7  # sample points along each side of an outline


@compiled
def overlaps(outlines: Floats, width: int, height: int) -> tuple[Floats, Floats]:
    """For convex clockwise outlines (n, 4, 2), cut to the image: two (n, n) arrays.

    The first is intersection over union, and the second the share of the smaller that the other covers.
    """
    count = len(outlines)
    shared, area = np.zeros((count, count), np.float32), np.zeros(count, np.float32)
    xs, ys, shown = np.empty((3, _GRID**2), np.float32)
    for i in range(count):
        (ax, ay), (bx, by), (cx, cy), (dx, dy) = outlines[i]
        piece = abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / (2 * _GRID**2)
        for n in range(_GRID**2):
            u, v = (n % _GRID + 0.5) / _GRID, (n // _GRID + 0.5) / _GRID
            xs[n] = (1 - v) * (ax + u * (bx - ax)) + v * (dx + u * (cx - dx))
            ys[n] = (1 - v) * (ay + u * (by - ay)) + v * (dy + u * (cy - dy))
            shown[n] = piece * (0 <= xs[n] <= width and 0 <= ys[n] <= height)
        area[i] = shown.sum()
        for j in range(count):
            (ax, ay), (bx, by), (cx, cy), (dx, dy) = outlines[j]
            total = np.float32(0)
            for n in range(_GRID**2):
                x, y = xs[n], ys[n]
                total += shown[n] * (
                    ((bx - ax) * (y - ay) >= (by - ay) * (x - ax))
                    & ((cx - bx) * (y - by) >= (cy - by) * (x - bx))
                    & ((dx - cx) * (y - cy) >= (dy - cy) * (x - cx))
                    & ((ax - dx) * (y - dy) >= (ay - dy) * (x - dx))
                )
            shared[i, j] = total
    union, covered = np.empty_like(shared), np.empty_like(shared)
    for i in range(count):
        for j in range(count):
            small, large = (i, j) if area[i] <= area[j] else (j, i)  # the smaller one is sampled more finely
            both = shared[small, large]
            union[i, j], covered[i, j] = both / (area[i] + area[j] - both + 1e-6), both / (area[small] + 1e-6)
    return union, covered
