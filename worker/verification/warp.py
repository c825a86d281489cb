"""The query as a region would see it, and grey levels with the lighting taken out.

A homography here leads from the region, in shares of its longer side from its centre, to the query's pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from index_store.ann.jit import compiled, index
from worker.features.base import Floats
from worker.media import Pixels

Matrix = NDArray[np.float64]

_WINDOW = 9  # pixels over which mean and contrast are levelled
_FAINT = 5.0  # grey levels: levelling does not amplify what varies less


class Pyramid(NamedTuple):
    """The query at ever smaller sizes, so that any part of it can be sampled without aliasing."""

    pixels: NDArray[np.uint32]  # RGBA, level after level
    levels: NDArray[np.intp]  # rows of start, height and width

    def level(self, number: int) -> Pixels:
        start, height, width = self.levels[number]
        return self.pixels[start : start + height * width].view(np.uint8).reshape(height, width, 4)


def pyramid(pixels: Pixels) -> Pyramid:
    sizes = [pixels.shape[:2]]
    while min(sizes[-1]) >= 24:
        sizes.append(tuple((side + 1) // 2 for side in sizes[-1]))
    areas = np.prod(sizes, axis=1)
    query = Pyramid(np.empty(areas.sum(), np.uint32), np.column_stack([np.cumsum(areas) - areas, sizes]))
    cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA, query.level(0))
    for number in range(1, len(sizes)):
        cv2.pyrDown(query.level(number - 1), query.level(number))
    return query


@compiled
def local_map(homography: Matrix) -> tuple[float, float, float, float]:
    """The linear map [[a, b], [c, d]] that the homography is at the region's centre."""
    h, w = homography, homography[2, 2]
    x, y = h[0, 2] / w, h[1, 2] / w
    a, b = (h[0, 0] - x * h[2, 0]) / w, (h[0, 1] - x * h[2, 1]) / w
    return a, b, (h[1, 0] - y * h[2, 0]) / w, (h[1, 1] - y * h[2, 1]) / w


@compiled
def mean_side(homography: Matrix, extent: Floats) -> float:
    """The side of a square as large as the region's place in the query, in pixels."""
    a, b, c, d = local_map(homography)
    return float(np.sqrt(abs(a * d - b * c) * extent[0] * extent[1]))


@njit(inline="always")
def _blend(first: np.uint32, second: np.uint32, share: np.uint32) -> np.uint32:
    """Two RGBA pixels mixed by `share` of 256, two channels in each product."""
    mask, rest, byte = np.uint32(0x00FF00FF), np.uint32(256 - share), np.uint32(8)
    half = np.uint32(0x00800080)
    even = np.uint32((first & mask) * rest + (second & mask) * share + half)
    odd = np.uint32(((first >> byte) & mask) * rest + ((second >> byte) & mask) * share + half)
    return np.uint32(((even >> byte) & mask) | (odd & np.uint32(0xFF00FF00)))


@compiled
def rectify(
    query: Pyramid, homography: Matrix, extent: Floats, height: int, width: int, margin: int
) -> Pixels:
    """The region's place as RGBA, in that many pixels and a margin. Alpha is 0 outside the query."""
    step = mean_side(homography, extent) / np.sqrt(width * height)
    level = index(max(np.log2(1.3 * step + 1e-6), 0.0), len(query.levels) - 1)
    start, rows, columns = query.levels[level]
    image, shrink = query.pixels[start:], np.float32(0.5**level)
    right, bottom, zero = np.float32(columns - 1), np.float32(rows - 1), np.float32(0)
    stride, last_x, last_y = np.uint32(columns), np.uint32(columns - 1), np.uint32(rows - 1)
    a, b, c, d, e, f, g, h, w = homography.ravel().astype(np.float32)
    result = np.empty((height + 2 * margin, width + 2 * margin, 1), np.uint32)
    us = ((np.arange(result.shape[1]) + 0.5 - margin - width / 2) * extent[0] / width).astype(np.float32)
    fine_x, fine_y, alpha = np.empty((3, len(us)), np.uint32)
    for j in range(len(result)):
        v = np.float32((j + 0.5 - margin - height / 2) * extent[1] / height)
        for i in range(len(us)):  # apart from the lookups, so that it vectorises
            depth = shrink / max(g * us[i] + h * v + w, np.float32(1e-3))
            x = (a * us[i] + b * v + c) * depth - np.float32(0.5) * shrink
            y = (d * us[i] + e * v + f) * depth - np.float32(0.5) * shrink
            inside = (x > -1) & (y > -1) & (x < right + 1) & (y < bottom + 1)
            alpha[i] = np.uint32(inside) << np.uint32(24)
            fine_x[i] = index(max(x, zero) * np.float32(256), 256 * last_x)
            fine_y[i] = index(max(y, zero) * np.float32(256), 256 * last_y)
        for i in range(len(us)):
            x0, y0 = np.uint32(fine_x[i] >> 8), np.uint32(fine_y[i] >> 8)
            x1, y1 = min(np.uint32(x0 + 1), last_x), min(np.uint32(y0 + 1), last_y)
            fx, fy = np.uint32(fine_x[i] & 255), np.uint32(fine_y[i] & 255)
            upper = _blend(image[y0 * stride + x0], image[y0 * stride + x1], fx)
            lower = _blend(image[y1 * stride + x0], image[y1 * stride + x1], fx)
            result[j, i, 0] = _blend(upper, lower, fy) & np.uint32(0xFFFFFF) | alpha[i]
    return result.view(np.uint8)


@compiled
def grey(pixels: Pixels) -> Floats:
    """Of RGBA pixels."""
    words, result = pixels.ravel().view(np.int32), np.empty(pixels.shape[:2], np.float32)
    flat = result.ravel()
    for i in range(len(words)):
        word = words[i]
        level = np.int32(77 * (word & 255) + 150 * (word >> 8 & 255) + 29 * (word >> 16 & 255))
        flat[i] = np.float32(level) * np.float32(1 / 256)
    return result


@compiled
def _blur(image: Floats, taps: Floats) -> Floats:
    """A separable filter that repeats the edge. Both passes run over the whole image as one line."""
    (height, width), reach = image.shape, len(taps) // 2
    stride = width + 2 * reach
    padded = np.empty((height + 2 * reach + 1, stride), np.float32)
    for j in range(len(padded)):
        source, target = image[min(max(j - reach, 0), height - 1)], padded[j]
        for i in range(width):
            target[reach + i] = source[i]
        for i in range(reach):
            target[i], target[reach + width + i] = source[0], source[width - 1]
    line = padded.ravel()
    for step, length in ((stride, (height + 1) * stride), (1, height * stride)):
        total = np.zeros(length, np.float32)
        for tap in range(len(taps)):
            shifted, weight = line[tap * step :], taps[tap]
            for i in range(length):
                total[i] += weight * shifted[i]
        line = total
    result = np.empty_like(image)
    for j in range(height):
        source, target = line[j * stride :], result[j]
        for i in range(width):
            target[i] = source[i]
    return result


_SMOOTH = np.array([0.21, 0.58, 0.21], np.float32)
_MEAN = np.full(_WINDOW, 1 / _WINDOW, np.float32)


@compiled
def levelled(image: Floats) -> Floats:
    """Grey levels at the same local mean and contrast everywhere."""
    detail = _blur(image, _SMOOTH) - _blur(image, _MEAN)
    result: Floats = detail / np.sqrt(_blur(detail * detail, _MEAN) + np.float32(_FAINT**2))
    return result
