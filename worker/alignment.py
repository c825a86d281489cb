"""Lay a sketch exactly over the query: Lucas-Kanade on a homography, held in place by the matches.

Region coordinates here are shares of the longer side, from the region's centre.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from worker.features.base import Floats
from worker.views import Pixels

Matrix = NDArray[np.float64]

_MARGIN = 5  # pixels around the rectified query, for the sketch to move in
_STEPS = 6
_ANCHOR = 0.7  # what a matched keypoint weighs, against a pixel on an edge
_STIFFNESS = np.array([0.4, 0.4, 0.01, 0.4, 0.4, 0.01, 0.6, 0.6])
_FAINT = 5.0  # grey levels: normalisation does not amplify what varies less


class Pyramid:
    """The query at ever smaller sizes, so that any part of it can be sampled without aliasing."""

    def __init__(self, pixels: Pixels) -> None:
        self._levels = [pixels]
        while min(self._levels[-1].shape[:2]) >= 24:
            self._levels.append(np.asarray(cv2.pyrDown(self._levels[-1]), np.uint8))

    def rectify(self, homography: Matrix, extent: Floats, size: tuple[int, int], margin: int = 0) -> Pixels:
        """The region's place in the query as RGBA, `size` pixels and a margin. Alpha is 0 outside the query."""
        step_x, step_y = extent[0] / size[0], extent[1] / size[1]
        step = (area_scale(homography) * step_x * step_y) ** 0.5
        level = min(max(int(np.log2(1.3 * step + 1e-6)), 0), len(self._levels) - 1)
        shrink = 0.5**level
        to_level = np.array([[shrink, 0, -0.5 * shrink], [0, shrink, -0.5 * shrink], [0, 0, 1]])
        left, top = (0.5 - margin) * step_x - extent[0] / 2, (0.5 - margin) * step_y - extent[1] / 2
        matrix = to_level @ homography @ np.array([[step_x, 0, left], [0, step_y, top], [0, 0, 1]])
        return _sample(self._levels[level], matrix, size[0] + 2 * margin, size[1] + 2 * margin)


def area_scale(homography: Matrix) -> float:
    """Query pixels that a unit of area covers at the region's centre."""
    (a, b, x), (c, d, y), (g, h, w) = homography.tolist()
    return abs(float(a * (d * w - y * h) - b * (c * w - y * g) + x * (c * h - d * g)) / w**3)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _sample(image: Pixels, matrix: Matrix, width: int, height: int) -> Pixels:
    result = np.empty((height, width, 4), np.uint8)
    right, bottom = image.shape[1] - 1, image.shape[0] - 1
    for j in range(height):
        for i in range(width):
            depth = 1 / max(matrix[2, 0] * i + matrix[2, 1] * j + matrix[2, 2], 1e-3)
            x = (matrix[0, 0] * i + matrix[0, 1] * j + matrix[0, 2]) * depth
            y = (matrix[1, 0] * i + matrix[1, 1] * j + matrix[1, 2]) * depth
            result[j, i, 3] = (x > -1) & (y > -1) & (x < right + 1) & (y < bottom + 1)
            fine_x, fine_y = np.uint32(min(max(x, 0), right) * 256), np.uint32(min(max(y, 0), bottom) * 256)
            x0, y0, fx, fy = fine_x >> 8, fine_y >> 8, np.int64(fine_x & 255), np.int64(fine_y & 255)
            x1, y1 = np.uint32(min(x0 + 1, right)), np.uint32(min(y0 + 1, bottom))
            for c in range(3):
                upper = image[y0, x0, c] * (256 - fx) + image[y0, x1, c] * fx
                lower = image[y1, x0, c] * (256 - fx) + image[y1, x1, c] * fx
                result[j, i, c] = (upper * (256 - fy) + lower * fy + 32768) >> 16
    return result


def _normalised(pixels: Pixels) -> Floats:
    """Grey levels at the same local mean and contrast everywhere, which takes the lighting out."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.GaussianBlur(grey, (3, 3), 0.7) - cv2.blur(grey, (9, 9))
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (9, 9)) + _FAINT**2), np.float32)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _descent(gx: float, gy: float, x: float, y: float, row: NDArray[np.floating]) -> None:
    """How a value with this gradient, at this place, changes with the homography's eight parameters."""
    radial = -(gx * x + gy * y)
    row[0], row[1], row[2], row[3] = gx * x, gx * y, gx, gy * x
    row[4], row[5], row[6], row[7] = gy * y, gy, radial * x, radial * y


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _solve(matrix: Matrix, vector: Matrix) -> Matrix:
    """Gaussian elimination. The matrix is positive definite, so it needs no pivots."""
    matrix, vector = matrix.copy(), vector.copy()
    for pivot in range(8):
        for row in range(8):
            if row != pivot:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= factor * vector[pivot]
                for column in range(pivot, 8):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(8):
        vector[row] /= matrix[row, row]
    return vector


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _lucas_kanade(
    sketch: Floats, seen: Floats, inside: Pixels, anchors: Matrix, extent: Floats
) -> tuple[Matrix, float]:
    """The homography, less the identity, that moves the sketch onto `seen`, and their correlation.

    `anchors` are rows of x, y in the region and x, y where their matches lie in `seen`.
    """
    height, width = sketch.shape
    per_x, per_y, unit = width / extent[0], height / extent[1], max(width, height)
    count = (height - 2) * (width - 2)
    descent, values, warped = (
        np.empty((8, count), np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    xs, ys, row, count = values.copy(), values.copy(), np.empty(8), 0
    for j in range(1, height - 1):
        for i in range(1, width - 1):
            if inside[j + _MARGIN, i + _MARGIN]:
                x, y = (i + 0.5 - width / 2) / per_x, (j + 0.5 - height / 2) / per_y
                gx, gy = sketch[j, i + 1] - sketch[j, i - 1], sketch[j + 1, i] - sketch[j - 1, i]
                _descent(gx * per_x / 2, gy * per_y / 2, x, y, row)
                for p in range(8):
                    descent[p, count] = row[p]
                xs[count], ys[count], values[count] = x, y, sketch[j, i]
                count += 1
    hessian, prior, pull = np.zeros((8, 8)), np.zeros((8, 8)), np.zeros(8)
    for k in range(len(anchors)):
        for axis in range(2):
            _descent(1.0 - axis, 1.0 * axis, anchors[k, 0], anchors[k, 1], row)
            for p in range(8):
                pull[p] += _ANCHOR * unit**2 * row[p] * (anchors[k, 2 + axis] - anchors[k, axis])
                for q in range(8):
                    prior[p, q] += _ANCHOR * unit**2 * row[p] * row[q]
    for p in range(8):
        prior[p, p] += _STIFFNESS[p] * unit**2
        for q in range(p + 1):
            total = np.float32(0)
            for n in range(count):
                total += descent[p, n] * descent[q, n]
            hessian[p, q] = hessian[q, p] = total * 0.7 + prior[p, q]
    change, gradient, correlation = np.zeros(9), np.empty(8), 0.0
    right, bottom = np.float32(seen.shape[1] - 1.01), np.float32(seen.shape[0] - 1.01)
    for _ in range(_STEPS):
        a, b, c, d, e, f, g, h, _ = change
        both = own = other = np.float32(1e-3)
        for n in range(count):
            x, y = xs[n], ys[n]
            depth = 1 / max(g * x + h * y + 1, 0.1)
            u = min(max((a * x + b * y + c + x) * depth * per_x + right / 2, 0), right)
            v = min(max((d * x + e * y + f + y) * depth * per_y + bottom / 2, 0), bottom)
            column, line = np.uint32(u), np.uint32(v)
            fu, one = np.float32(u - column), np.uint32(1)
            upper = seen[line, column] + fu * (seen[line, column + one] - seen[line, column])
            lower = seen[line + one, column] + fu * (
                seen[line + one, column + one] - seen[line + one, column]
            )
            value = upper + np.float32(v - line) * (lower - upper)
            both, own, other = both + value * values[n], own + values[n] ** 2, other + value**2
            warped[n] = value
        correlation, gain = both / np.sqrt(own * other), np.float32(both / own)
        for p in range(8):
            total = np.float32(0)
            for n in range(count):
                total += descent[p, n] * (gain * values[n] - warped[n])
            gradient[p] = total + pull[p]
            for q in range(8):
                gradient[p] -= prior[p, q] * change[q]
        step, largest = _solve(hessian, gradient), 0.0
        for p in range(8):
            change[p] += step[p]
            largest = max(largest, abs(step[p]))
        if largest * unit < 0.2:
            break
    return change.reshape(3, 3), correlation


def shrink(sketch: Pixels, side: float) -> Pixels:
    """The sketch at a mean side of at most `side` pixels."""
    height, width = sketch.shape[:2]
    zoom = side / (width * height) ** 0.5
    if zoom > 0.95:
        return sketch
    size = max(round(width * zoom), 6), max(round(height * zoom), 6)
    return np.asarray(cv2.resize(sketch, size, interpolation=cv2.INTER_AREA), np.uint8)


def refine(
    query: Pyramid, sketch: Pixels, extent: Floats, homography: Matrix, pairs: Floats, inverted: bool
) -> tuple[Matrix, float]:
    """A better homography at the sketch's resolution, and the correlation that it reaches.

    `pairs` are the matches: x and y in the region, x and y in the query.
    """
    seen = query.rectify(homography, extent, (sketch.shape[1], sketch.shape[0]), _MARGIN)
    anchors = pairs.astype(np.float64)
    anchors[:, 2:] = cv2.perspectiveTransform(anchors[None, :, 2:], cv2.invert(homography)[1])[0]
    own = -_normalised(sketch) if inverted else _normalised(sketch)
    change, correlation = _lucas_kanade(own, _normalised(seen), seen[..., 3], anchors, extent)
    change[2, :2] = np.clip(change[2, :2], -0.4, 0.4)  # so that no corner goes behind the camera
    return homography @ (np.eye(3) + change), correlation
