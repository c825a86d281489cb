"""How alike a template and the query are inside the thing itself, and in its core.

Artwork lies on a plain backdrop that a photo does not have, and look-alikes share a frame. So the comparison
is repeated without the backdrop, and again without the frame.
"""

from typing import NamedTuple

import cv2
import numpy as np

from kernels.jit import compiled, signed
from worker.features.base import Floats
from worker.media import Pixels

_INSIDE, _CORE = 0.12, 0.42  # depths
_PLAIN = 24  # grey levels by which a plain backdrop may vary in a JPEG


class Interior(NamedTuple):
    """Correlations run from -1 to 1."""

    inner_edges: float  # the correlation of gradients, whichever side of an edge is the brighter
    core_tones: float  # of grey levels
    core_edges: float
    worst_part: float  # the likeness of the part of the core that differs most
    core_contrast: float  # the template's, over that of all its inside
    core_excess: float  # the log of the query's over that: detail where the template has none
    tint: float  # how colourful the template is
    hue_gap: float  # the distance of hues, weighted towards where it is greatest


def depth(pixels: Pixels) -> Floats:
    """For each pixel of a template, from 0 at the thing's convex hull to 1 in its middle."""
    corners = np.sort(pixels[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)[1:3].astype(float)
    inside = np.zeros((len(pixels) + 2, pixels.shape[1] + 2), np.uint8)
    inside[1:-1, 1:-1] = 1
    if (corners[1] - corners[0]).max() < _PLAIN / 2:
        thing = cv2.findNonZero(255 - cv2.inRange(pixels, corners[0] - _PLAIN, corners[1] + _PLAIN))
        if thing is not None:
            cv2.fillConvexPoly(inside := np.zeros_like(inside), cv2.convexHull(thing) + 1, 1)
    distance = cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1] - np.float32(0.5)
    return np.asarray(distance / distance.max(), np.float32)


@compiled
def _grey(pixels: Pixels, sign: float) -> Floats:
    grey: Floats = np.empty((len(pixels), pixels.shape[1]), np.float32)
    for j in range(len(grey)):
        for i in range(grey.shape[1]):
            grey[j, i] = sign * (0.3 * pixels[j, i, 0] + 0.59 * pixels[j, i, 1] + 0.11 * pixels[j, i, 2])
    return grey


@compiled
def _moments(own: Floats, other: Floats, mask: Floats, dx: int, dy: int) -> tuple[float, float, float]:
    """The covariance and both variances under the mask, with `other` shifted by up to a pixel."""
    n = a = b = aa = ab = bb = np.float32(1e-6)
    for j in range(1, len(own) - 1):
        first, second, weights = own[j, 1:], other[j + dy, 1 + dx :], mask[j, 1:]
        for i in range(own.shape[1] - 2):
            w, x, y = weights[i], first[i], second[i]
            n, a, b = n + w, a + w * x, b + w * y
            aa, ab, bb = aa + w * x * x, ab + w * x * y, bb + w * y * y
    a, b = a / n, b / n
    return float(ab / n - a * b), max(float(aa / n - a * a), 0.0), max(float(bb / n - b * b), 0.0)


@compiled
def _correlation(moments: tuple[float, float, float], own_floor: float, other_floor: float) -> float:
    return float(moments[0] / np.sqrt((moments[1] + own_floor) * (moments[2] + other_floor)))


@compiled
def _edges(own: Floats, other: Floats, masks: Floats, dx: int, dy: int) -> tuple[float, float, float]:
    """`inner_edges`, `core_edges` and `worst_part`. The parts are the core's thirds, across and down."""
    (height, width), sums = own.shape, np.zeros((8, 3))
    left, right, top, bottom = width, 0, height, 0
    for j in range(height):
        for i in range(width):
            if masks[1, j, i]:
                left, right, top, bottom = min(left, i), max(right, i + 1), min(top, j), max(bottom, j + 1)
    for j in range(2, height - 2):
        for i in range(2, width - 2):
            if not masks[0, j, i]:
                continue
            v, u = (j + dy, i + dx) if masks[1, j, i] else (j, i)
            a, b = own[j, i + 1] - own[j, i - 1], own[j + 1, i] - own[j - 1, i]
            c, d = other[v, u + 1] - other[v, u - 1], other[v + 1, u] - other[v - 1, u]
            both, first, second = a * c + b * d, a * a + b * b, c * c + d * d
            sums[7, 0] += (2 * both * both - first * second) / np.sqrt(first * second + 1)
            sums[7, 1], sums[7, 2] = sums[7, 1] + first, sums[7, 2] + second
            if masks[1, j, i]:
                for k in (3 * (i - left) // (right - left), 3 + 3 * (j - top) // (bottom - top), 6):
                    sums[k, 0], sums[k, 1], sums[k, 2] = (
                        sums[k, 0] + both,
                        sums[k, 1] + first,
                        sums[k, 2] + second,
                    )
    own_all, other_all, worst = sums[7, 1] + 1e3, sums[7, 2] + 1e2, 1.0
    own_core, other_core = sums[6, 1] + 0.03 * own_all, sums[6, 2] + 0.03 * other_all
    for k in range(6):  # two plain parts agree
        agreed = 2 * sums[k, 0] / np.sqrt(own_core * other_core) + 0.1
        worst = min(worst, agreed / (sums[k, 1] / own_core + sums[k, 2] / other_core + 0.1))
    return sums[7, 0] / np.sqrt(own_all * other_all), sums[6, 0] / np.sqrt(own_core * other_core), worst


@compiled
def _hues(template: Pixels, seen: Pixels, mask: Floats) -> tuple[float, float]:
    """`tint` and `hue_gap`, over squares of four pixels. The light's own colour is taken off."""
    gaps, count, tint = np.empty((mask.size // 4 + 1, 2)), 0, 0.0
    hues = np.empty((2, 2))
    for j in range(0, len(mask) - 1, 2):
        for i in range(0, mask.shape[1] - 1, 2):
            if mask[j, i]:
                for side, pixels in enumerate((template, seen)):
                    red = green = blue = 0.0
                    for v, u in ((j, i), (j, i + 1), (j + 1, i), (j + 1, i + 1)):
                        red, green, blue = (
                            red + pixels[v, u, 0],
                            green + pixels[v, u, 1],
                            blue + pixels[v, u, 2],
                        )
                    light = red + green + blue + 360
                    hues[side, 0], hues[side, 1] = (
                        (red - green) / light,
                        0.6 * (red + green - 2 * blue) / light,
                    )
                gaps[count, 0], gaps[count, 1] = hues[0, 0] - hues[1, 0], hues[0, 1] - hues[1, 1]
                tint, count = tint + hues[0, 0] ** 2 + hues[0, 1] ** 2, count + 1
    x = y = gap = 0.0
    for k in range(count):
        x, y = x + gaps[k, 0] / count, y + gaps[k, 1] / count
    for k in range(count):
        gap += ((gaps[k, 0] - x) ** 2 + (gaps[k, 1] - y) ** 2) ** 2
    tint = np.sqrt(tint / (count + 1))
    return tint, min(tint * 20, 1.0) * (gap / (count + 1)) ** 0.25  # black artwork says nothing of colour


@compiled
def compare(template: Pixels, seen: Pixels, depths: Floats, inverted: bool) -> Interior:
    """`seen` is the query as the template sees it, with an alpha of 0 where it has no say."""
    own, other = _grey(template, -1.0 if inverted else 1.0), _grey(seen, 1.0)
    masks = np.empty((2, len(own), own.shape[1]), np.float32)
    for j in range(len(own)):
        for i in range(own.shape[1]):
            shown = seen[j, i, 3] > 0
            masks[0, j, i], masks[1, j, i] = shown & (depths[j, i] > _INSIDE), shown & (depths[j, i] > _CORE)
    none = signed(0)
    inner = _moments(own, other, masks[0], none, none)
    own_floor, other_floor = 0.02 * inner[1] + 4, 0.02 * inner[2] + 1
    core, best, shift = inner, -2.0, (none, none)
    for step in range(9):
        moved = _moments(own, other, masks[1], step % 3 - 1, step // 3 - 1)
        value = _correlation(moved, own_floor, other_floor)
        if value > best:
            core, best, shift = moved, value, (step % 3 - 1, step // 3 - 1)
    inner_edges, core_edges, worst = _edges(own, other, masks, shift[0], shift[1])
    own_share, other_share = core[1] / (inner[1] + 4), core[2] / (inner[2] + 1)
    tint, gap = _hues(template, seen, masks[0])
    return Interior(
        inner_edges,
        best,
        core_edges,
        worst,
        np.sqrt(own_share),
        0.5 * np.log((other_share + 0.05) / (own_share + 0.05)),
        tint,
        gap * (1 - inverted),
    )
