"""Lay a template exactly over the query: Lucas-Kanade on a homography, held in place by the matches."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from index_store.ann.jit import compiled, index
from worker.features.base import Floats
from worker.media import Pixels
from worker.verification.warp import Matrix, Pyramid, grey, levelled, rectify

_MARGIN = 5  # pixels around the rectified query, for the template to move in
_STEPS = 6
_ANCHOR = 0.7  # what a matched keypoint weighs, against a pixel on an edge
_STIFFNESS = np.array([0.4, 0.4, 0.01, 0.4, 0.4, 0.01, 0.6, 0.6])


@njit(inline="always")
def _descent(gx: float, gy: float, x: float, y: float, row: NDArray[np.floating]) -> None:
    """How a value with this gradient, at this place, changes with the homography's eight parameters."""
    radial = -(gx * x + gy * y)
    row[0], row[1], row[2], row[3] = gx * x, gx * y, gx, gy * x
    row[4], row[5], row[6], row[7] = gy * y, gy, radial * x, radial * y


@compiled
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


@compiled
def _lucas_kanade(template: Floats, seen: Floats, inside: Pixels, anchors: Matrix, extent: Floats) -> Matrix:
    """The homography, less the identity, that moves the template onto `seen`.

    `anchors` are rows of x, y in the region and x, y where their matches lie in `seen`.
    """
    height, width = template.shape
    per_x, per_y, unit = np.float32(width / extent[0]), np.float32(height / extent[1]), max(width, height)
    count = (height - 2) * (width - 2)
    descent, values = np.empty((8, count), np.float32), np.empty(count, np.float32)
    xs, ys, warped, row, count = values.copy(), values.copy(), values.copy(), np.empty(8), 0
    for j in range(1, height - 1):
        for i in range(1, width - 1):
            if inside[j + _MARGIN, i + _MARGIN, 3]:
                x, y = (i + 0.5 - width / 2) / per_x, (j + 0.5 - height / 2) / per_y
                gx, gy = template[j, i + 1] - template[j, i - 1], template[j + 1, i] - template[j - 1, i]
                _descent(gx * per_x / 2, gy * per_y / 2, x, y, row)
                for p in range(8):
                    descent[p, count] = row[p]
                xs[count], ys[count], values[count] = x, y, template[j, i]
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
    change, gradient = np.zeros(9), np.empty(8)
    right, bottom = np.float32(seen.shape[1] - 1.01), np.float32(seen.shape[0] - 1.01)
    flat, stride, zero = seen.ravel(), np.int32(seen.shape[1]), np.float32(0)
    beside, below, across = flat[1:], flat[stride:], flat[stride + 1 :]
    us, vs, places = values.copy(), values.copy(), np.empty(count, np.uint32)
    for _ in range(_STEPS):
        a, b, c, d, e, f, g, h, _ = change.astype(np.float32)
        for n in range(count):  # apart from the lookups, so that it vectorises
            x, y = xs[n], ys[n]
            depth = np.float32(1) / max(g * x + h * y + np.float32(1), np.float32(0.1))
            u = (a * x + b * y + c + x) * depth * per_x + right * np.float32(0.5)
            v = (d * x + e * y + f + y) * depth * per_y + bottom * np.float32(0.5)
            u, v = min(u, right) if u > zero else zero, min(v, bottom) if v > zero else zero
            column, line = index(u, seen.shape[1] - 2), index(v, len(seen) - 2)
            us[n], vs[n], places[n] = u - np.float32(column), v - np.float32(line), line * stride + column
        for n in range(count):
            at = places[n]
            upper = flat[at] + us[n] * (beside[at] - flat[at])
            warped[n] = upper + vs[n] * (below[at] + us[n] * (across[at] - below[at]) - upper)
        both = own = np.float32(1e-3)
        for n in range(count):
            both, own = both + warped[n] * values[n], own + values[n] ** 2
        gain = both / own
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
    for p in (6, 7):  # so that no corner goes behind the camera
        change[p] = min(max(change[p], -0.4), 0.4)
    return change.reshape(3, 3)


@compiled
def refine(query: Pyramid, template: Floats, extent: Floats, homography: Matrix, pairs: Floats) -> Matrix:
    """A better homography, at the resolution of the levelled template.

    `pairs` are the matches: x and y in the region, from its centre, and x and y in the query.
    """
    seen = rectify(query, homography, extent, len(template), template.shape[1], _MARGIN)
    anchors, h = np.empty((len(pairs), 4)), homography
    for k in range(len(pairs)):
        x, y = pairs[k, 2], pairs[k, 3]
        a, b, c = h[0, 0] - x * h[2, 0], h[0, 1] - x * h[2, 1], x * h[2, 2] - h[0, 2]
        d, e, f = h[1, 0] - y * h[2, 0], h[1, 1] - y * h[2, 1], y * h[2, 2] - h[1, 2]
        anchors[k, 0], anchors[k, 1] = pairs[k, 0], pairs[k, 1]
        anchors[k, 2], anchors[k, 3] = (c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d)
    change, result = _lucas_kanade(template, levelled(grey(seen)), seen, anchors, extent), homography.copy()
    for row in range(3):
        for column in range(3):
            for k in range(3):
                result[row, column] += homography[row, k] * change[k, column]
    return result
