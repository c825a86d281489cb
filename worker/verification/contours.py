"""Closed lines of equal grey, each as a shape that a slant does not change.

A shape is normalised by its moments, so that its covariance is the identity, and then sampled on rings.
What is left of an affine map is a turn, which is a rotation of each ring's 64 bits.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled, exact, index, signed
from worker.features.base import Floats
from worker.media import Pixels

RINGS, RAYS, RING_STEP = 16, 64, 0.22
# Columns of `Shapes.frames`. The map [[XX, XY], [XY, YY]] leads from the normalised shape to the image.
X, Y, XX, XY, YY, BRIGHT, CONTRAST = range(7)

_STEP = 20  # grey levels between lines
_EDGE = 5.0  # grey levels a pixel, across a line worth following
_SHORTEST, _LONGEST, _POINTS = 36, 3000, 100
_RAGGED = 420.0  # the squared length of a line over its area
_THINNEST = 0.9  # pixels of standard deviation
_PLAINEST = 12.05  # area over the root of the covariance's determinant: 12.57 for ellipses, 12 for rectangles
_TWO_TONED = 0.85  # a mark's correlation with its own black and white copy
_PART = 0.4  # of a mark's longer side, which a silhouette must span


class Shapes(NamedTuple):
    frames: Floats
    rings: NDArray[np.uint64]  # (n, RINGS): a bit for each ray, set inside the shape


@compiled
def _normalise(points: Floats, frame: Floats) -> bool:
    """Fill in the frame of a closed polygon. False for one too plain, thin or ragged to tell from others."""
    area = sx = sy = xx = xy = yy = 0.0
    x0, y0 = points[0, 0], points[0, 1]
    for i in range(len(points)):
        a, b, c, d = points[i - 1, 0] - x0, points[i - 1, 1] - y0, points[i, 0] - x0, points[i, 1] - y0
        cross = a * d - b * c
        area, sx, sy = area + cross / 2, sx + (a + c) * cross / 6, sy + (b + d) * cross / 6
        xx, yy = xx + (a * a + a * c + c * c) * cross / 12, yy + (b * b + b * d + d * d) * cross / 12
        xy += (a * d + 2 * a * b + 2 * c * d + c * b) * cross / 24
    if abs(area) * _RAGGED < len(points) ** 2:
        return False
    x, y = sx / area, sy / area
    xx, xy, yy = xx / area - x * x, xy / area - x * y, yy / area - y * y
    root = np.sqrt(max(xx * yy - xy * xy, 0.0))
    if root < _THINNEST * np.sqrt(xx + yy) or abs(area) > _PLAINEST * root:
        return False
    norm = np.sqrt(xx + yy + 2 * root)
    frame[X], frame[Y], frame[BRIGHT] = x + x0, y + y0, area > 0
    frame[XX], frame[XY], frame[YY] = (xx + root) / norm, xy / norm, (yy + root) / norm
    return True


@compiled
def _sample(points: Floats, frame: Floats, rings: NDArray[np.uint64]) -> None:
    """Each crossing of a ray toggles the rings inside it."""
    stride, determinant = len(points) // _POINTS + 1, frame[XX] * frame[YY] - frame[XY] ** 2
    rings[:] = 0
    last_x = last_y = last_turn = 0.0
    for i in range(0, len(points) + stride, stride):
        dx, dy = points[i * (i < len(points)), 0] - frame[X], points[i * (i < len(points)), 1] - frame[Y]
        x, y = (
            (frame[YY] * dx - frame[XY] * dy) / determinant,
            (frame[XX] * dy - frame[XY] * dx) / determinant,
        )
        turn = np.arctan2(y, x) * (RAYS / (2 * np.pi)) + RAYS
        if i:
            low, high = index(min(turn, last_turn), 2 * RAYS), index(max(turn, last_turn), 2 * RAYS)
            first, last = (high, low + RAYS) if abs(turn - last_turn) > RAYS / 2 else (low, high)
            for ray in range(first + 1, last + 1):
                across = _COS[ray % RAYS] * (y - last_y) - _SIN[ray % RAYS] * (x - last_x)
                for ring in range(index(abs((last_x * y - last_y * x) / across) / RING_STEP, RINGS)):
                    rings[ring] ^= np.uint64(1) << np.uint64(ray % RAYS)
        last_x, last_y, last_turn = x, y, turn


_COS, _SIN = np.cos(np.arange(RAYS) * 2 * np.pi / RAYS), np.sin(np.arange(RAYS) * 2 * np.pi / RAYS)


@exact
def _trace(grey: Pixels, lowest: int, step: int) -> tuple[Floats, NDArray[np.uint64]]:
    """Follow the lines at `lowest - 0.5` and at each `step` above, of which there may be 16."""
    height, width = grey.shape
    most = height * width // 100 + 16
    frames, rings, count = np.empty((most, 7), np.float32), np.empty((most, RINGS), np.uint64), 0
    followed, points = np.zeros((height, width), np.uint16), np.empty((_LONGEST, 2), np.float32)
    below = np.empty(256, np.int64)  # lines under each grey level
    for value in range(256):
        below[value] = max((value - lowest + step) // step, 0)
    for row in range(1, height - 1):
        for column in range(1, width - 2):
            left, right = signed(grey[row, column]), signed(grey[row, column + 1])
            if abs(left - right) < 2 * _EDGE:
                continue
            for line in range(below[min(left, right)], below[max(left, right)]):
                # (x, y) is the brighter pixel beside the line, and (dx, dy) leads across it.
                level, x, y, dx, dy = (
                    lowest + line * step - 0.5,
                    column + (right > left),
                    row,
                    1 - 2 * (right > left),
                    0,
                )
                start, length, contrast = (x, y, dx), 0, 0
                while 0 < x < width - 1 and 0 < y < height - 1 and length < _LONGEST:
                    if dx:
                        if followed[y, x + min(dx, 0)] >> line & 1:
                            break
                        followed[y, x + min(dx, 0)] |= 1 << line
                    inner, outer = signed(grey[y, x]), signed(grey[y + dy, x + dx])
                    share = (inner - level) / (inner - outer)
                    points[length, 0], points[length, 1] = x + 0.5 + share * dx, y + 0.5 + share * dy
                    length, contrast = length + 1, contrast + inner - outer
                    if grey[y + dy + dx, x + dx - dy] > level:
                        x, y, dx, dy = x + dx - dy, y + dy + dx, dy, -dx
                    elif grey[y + dx, x - dy] > level:
                        x, y = x - dy, y + dx
                    else:
                        dx, dy = -dy, dx
                sound = (x, y, dx) == start and length >= _SHORTEST and contrast >= _EDGE * length
                if sound and count < most and _normalise(points[:length], frames[count]):
                    frames[count, CONTRAST] = contrast / length
                    _sample(points[:length], frames[count], rings[count])
                    count += 1
    return frames[:count].copy(), rings[:count].copy()


def of_picture(grey: Pixels) -> Shapes:
    return Shapes(*_trace(grey, _STEP - 2, _STEP))


def of_mark(grey: Pixels) -> Shapes:
    """The large parts of a two-toned mark, in shares of its longer side. None for any other picture."""
    level, tones = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    tones = np.asarray(tones, np.uint8)
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    padded = np.pad(grey, 3, constant_values=int(np.median(rim)))
    frames, rings = _trace(np.asarray(cv2.GaussianBlur(padded, (3, 3), 0.6), np.uint8), int(level) + 1, 256)
    frames[:, :2] -= 3
    frames[:, :5] /= max(grey.shape)
    kept = 3.5 * np.maximum(frames[:, XX], frames[:, YY]) >= _PART
    kept &= cv2.matchTemplate(grey, tones, cv2.TM_CCOEFF_NORMED)[0, 0] > _TWO_TONED
    return Shapes(frames[kept], rings[kept])
