"""The query as a region would see it, and grey levels with the lighting taken out.

A homography here leads from the region, in shares of its longer side from its centre, to the query's pixels.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled, index
from kernels.lanes import F32, I32, WIDE, Lanes, routine
from worker.features.base import Floats
from worker.media import Pixels

Matrix = NDArray[np.float64]

_SMOOTH = 0.21, 0.58, 0.21
_WINDOW = 9  # pixels over which mean and contrast are levelled
_MEAN, _RIM = (1 / _WINDOW,) * _WINDOW, _WINDOW // 2
_FAINT = 5.0  # grey levels: levelling does not amplify what varies less


class Pyramid(NamedTuple):
    """The query at ever smaller sizes, so that any part of it can be sampled without aliasing."""

    pixels: NDArray[np.uint32]  # RGBA, level after level, and one more that is read but has no weight
    levels: NDArray[np.intp]  # rows of start, height and width

    def level(self, number: int) -> Pixels:
        start, height, width = self.levels[number]
        return self.pixels[start : start + height * width].view(np.uint8).reshape(height, width, 4)


def pyramid(pixels: Pixels) -> Pyramid:
    sizes = [pixels.shape[:2]]
    while min(sizes[-1]) >= 24:
        sizes.append(tuple((side + 1) // 2 for side in sizes[-1]))
    areas = np.prod(sizes, axis=1)
    query = Pyramid(np.empty(areas.sum() + 1, np.uint32), np.column_stack([np.cumsum(areas) - areas, sizes]))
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


def column_and_row(at: Lanes, width: Lanes) -> tuple[Lanes, Lanes]:
    """Of the pixels from `at` on, in an image that wide, as floats."""
    places, across = at.onwards(WIDE).to(F32), width.to(F32)
    row = ((places + 0.5) / across).index(2**20).to(F32)
    return places - row * across, row


def _blend(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    """RGBA pixels mixed by `share` of 256, two channels in each product."""
    mask, rest = 0x00FF00FF, share * -1 + 256
    even, odd = ((first >> by & mask) * rest + (second >> by & mask) * share + 0x00800080 for by in (0, 8))
    return (even >> 8 & mask) | (odd & ~mask)


@routine
def _resample(
    result: Lanes, count: Lanes, width: Lanes, matrix: Lanes, image: Lanes, rows: Lanes, columns: Lanes
) -> None:
    """Bilinear. `matrix` leads from a column and row of the result to those of the image."""
    a, b, c, d, e, f, g, h, w = (matrix.load(F32, entry) for entry in range(9))
    stride, last_row = columns.to(I32), rows.to(I32) - 1
    with count.vectors().times() as vector:
        u, v = column_and_row(vector * WIDE, width)
        depth = (u * g + v * h + w).maximum(1e-3)
        x, y = (u * a + v * b + c) / depth, (u * d + v * e + f) / depth
        inside = (x > -1) & (y > -1) & (x < columns.to(F32)) & (y < rows.to(F32))
        x, y = (x.maximum(0) * 256).index((stride - 1) << 8), (y.maximum(0) * 256).index(last_row << 8)
        upper, lower = (
            _blend(*image.load_pairs(I32, row * stride + (x >> 8)), x & 255)
            for row in (y >> 8, ((y >> 8) + 1).minimum(last_row))
        )
        colour = _blend(upper, lower, y & 255) & 0xFFFFFF
        result.store(inside.choose(colour | 1 << 24, colour), vector * WIDE)


@compiled
def rectify(
    query: Pyramid, homography: Matrix, extent: Floats, height: int, width: int, margin: int
) -> Pixels:
    """The region's place as RGBA, in that many pixels and a margin. Alpha is 0 outside the query, else 1."""
    a, b, c, d = local_map(homography)
    across, down = extent[0] / width, extent[1] / height
    step = np.sqrt(abs(a * d - b * c) * across * down)
    level = index(np.log2(1.3 * step) if 1.3 * step > 1 else 0.0, len(query.levels) - 1)
    matrix, left, top = np.empty(9, np.float32), 0.5 - margin - width / 2, 0.5 - margin - height / 2
    for row in range(3):
        x, y = homography[row, 0] * across, homography[row, 1] * down
        matrix[3 * row], matrix[3 * row + 1], matrix[3 * row + 2] = (
            x,
            y,
            x * left + y * top + homography[row, 2],
        )
    for entry in range(6):  # from the image's corner to the level's first pixel's centre
        matrix[entry] = (matrix[entry] - 0.5 * matrix[6 + entry % 3]) / (1 << level)
    height, width = height + 2 * margin, width + 2 * margin
    result = np.empty(4 * (height * width + WIDE), np.uint8)
    start, rows, columns = query.levels[level]
    _resample(result, height * width, width, matrix, query.pixels[start:], rows, columns)
    return result[: 4 * height * width].reshape(height, width, 4)


def _blur(
    target: Lanes, source: Lanes, room: Lanes, height: Lanes, width: Lanes, taps: Sequence[float]
) -> None:
    """A separable filter that repeats the edge. A row's last vector runs on into the next row."""
    reach, stride = len(taps) // 2, width + 2 * _RIM

    def weighted(starts: Sequence[Lanes], at: Lanes) -> Lanes:
        return reduce(
            Lanes.__add__, (start.load(F32, at, WIDE) * tap for start, tap in zip(starts, taps, strict=True))
        )

    with height.times() as y:
        rows = [
            source + (y + by).maximum(0).minimum(height - 1) * width * 4 for by in range(-reach, reach + 1)
        ]
        line = room + (y * stride + _RIM) * 4
        with width.vectors().times() as vector:
            line.store(weighted(rows, vector * WIDE), vector * WIDE)
        line.store(line.load(F32).spread(_RIM), -_RIM)
        line.store(line.load(F32, width - 1).spread(_RIM), width)
    with height.times() as y, width.vectors().times() as vector:
        shifted = [room + (y * stride + _RIM + by) * 4 for by in range(-reach, reach + 1)]
        target.store(weighted(shifted, vector * WIDE), y * width + vector * WIDE)


@routine
def _level(detail: Lanes, pixels: Lanes, height: Lanes, width: Lanes, room: Lanes, size: Lanes) -> None:
    """`room` holds three images of that `size`."""
    count, (grey, mean, lines) = height * width, (room + size * 4 * part for part in range(3))
    with count.vectors().times() as vector:
        word = pixels.load_below(I32, vector * WIDE, count)
        level = (word & 255) * 77 + (word >> 8 & 255) * 150 + (word >> 16 & 255) * 29
        grey.store(level.to(F32) * (1 / 256), vector * WIDE)
    _blur(detail, grey, lines, height, width, _SMOOTH)
    _blur(mean, grey, lines, height, width, _MEAN)
    with count.vectors().times() as vector:
        at = vector * WIDE
        detail.store(value := detail.load(F32, at, WIDE) - mean.load(F32, at, WIDE), at)
        grey.store(value * value, at)
    _blur(mean, grey, lines, height, width, _MEAN)
    with count.vectors().times() as vector:
        at = vector * WIDE
        detail.store(detail.load(F32, at, WIDE) / (mean.load(F32, at, WIDE) + _FAINT**2).sqrt(), at)


@compiled
def levelled(pixels: Pixels) -> Floats:
    """The grey levels of RGBA pixels, at the same local mean and contrast everywhere."""
    height, width, _ = pixels.shape
    size = height * (width + 2 * _RIM) + WIDE
    result = np.empty(height * width + WIDE, np.float32)
    _level(result, pixels, height, width, np.empty(3 * size, np.float32), size)
    return result[: height * width].reshape(height, width)
