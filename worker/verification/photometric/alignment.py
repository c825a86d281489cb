"""Lay a template exactly over the query: Lucas-Kanade on a homography, held in place by the matches."""

import numpy as np

from kernels.jit import compiled, signed
from kernels.lanes import F32, I32, WIDE, Lanes, routine
from worker.features.base import Floats
from worker.media import Pixels
from worker.verification.photometric.warp import Matrix, Pyramid, column_and_row, levelled, rectify

_MARGIN = 5  # pixels around the rectified query, for the template to move in
_STEPS = 6
_ANCHOR = 0.7  # what a matched keypoint weighs, against a pixel on an edge
_STIFFNESS = np.array([0.4, 0.4, 0.01, 0.4, 0.4, 0.01, 0.6, 0.6])

# The rows of a table with a column for each pixel of the template. The first eight say how its value
# changes with each of the homography's parameters.
_VALUE, _X, _Y, _ROWS = range(8, 12)


@routine
def _tabulate(
    table: Lanes,
    size: Lanes,
    template: Lanes,
    inside: Lanes,
    height: Lanes,
    width: Lanes,
    per_x: Lanes,
    per_y: Lanes,
) -> None:
    """All but the first and last row. A pixel on the rim, or outside the query, has no value and no say."""
    with size.vectors().times() as vector:
        at = vector * WIDE + width
        column, row = column_and_row(at, width)
        place = (row.index(height.to(I32) - 1) + _MARGIN) * (width.to(I32) + 2 * _MARGIN)
        alpha = inside.load_pairs(I32, place + column.index(width.to(I32) - 1) + _MARGIN)[0] >> 24
        counts = (alpha > 0) & (column > 0.5) & (column < width.to(F32) - 1.5) & (row < height.to(F32) - 1.5)
        value, right, left, below, above = (
            counts.choose(template.load_below(F32, at + by, height * width), 0)
            for by in (0, 1, -1, width, width * -1)
        )
        x, y = (column + 0.5 - width.to(F32) / 2) / per_x, (row + 0.5 - height.to(F32) / 2) / per_y
        gx, gy = (right - left) * (per_x / 2), (below - above) * (per_y / 2)
        radial = (gx * x + gy * y) * -1
        rows = gx * x, gx * y, gx, gy * x, gy * y, gy, radial * x, radial * y, value, x, y
        for number, entries in enumerate(rows):
            table.store(entries, size * number + vector * WIDE)


@routine
def _products(sums: Lanes, table: Lanes, size: Lanes, other: Lanes) -> None:
    """Of a row with each of the table's, up to the values."""
    totals = [size.constant(F32, 0).spread(WIDE)] * (_VALUE + 1)
    with size.vectors().summing(totals) as (vector, totals):
        factor = other.load(F32, vector * WIDE, WIDE)
        for row in range(len(totals)):
            totals[row] += table.load(F32, size * row + vector * WIDE, WIDE) * factor
    for row, total in enumerate(totals):
        sums.store(total.total(), row)


@routine
def _sample(
    warped: Lanes,
    table: Lanes,
    size: Lanes,
    change: Lanes,
    seen: Lanes,
    height: Lanes,
    width: Lanes,
    per_x: Lanes,
    per_y: Lanes,
) -> None:
    """What each pixel of the template would lie on, after the change."""
    a, b, c, d, e, f, g, h = (change.load(F32, entry) for entry in range(8))
    right, bottom, stride = width.to(F32) - 1.01, height.to(F32) - 1.01, width.to(I32)
    with size.vectors().times() as vector:
        x, y = (table.load(F32, size * row + vector * WIDE, WIDE) for row in (_X, _Y))
        depth = (x * g + y * h + 1).maximum(0.1)
        u = ((x * a + y * b + c + x) / depth * per_x + right / 2).maximum(0).minimum(right)
        v = ((x * d + y * e + f + y) / depth * per_y + bottom / 2).maximum(0).minimum(bottom)
        column, row = u.index(stride - 2), v.index(height.to(I32) - 2)
        pairs = ((seen + width * by).load_pairs(F32, row * stride + column) for by in (0, 4))
        upper, lower = (first + (second - first) * (u - column.to(F32)) for first, second in pairs)
        warped.store(upper + (lower - upper) * (v - row.to(F32)), vector * WIDE)


@compiled
def _invert(matrix: Matrix) -> None:
    """In place, by Gauss-Jordan. The matrix is positive definite, so it needs no pivots."""
    for pivot in range(8):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1
        for column in range(8):
            matrix[pivot, column] *= scale
        for row in range(8):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0
                for column in range(8):
                    matrix[row, column] -= factor * matrix[pivot, column]


@compiled
def _prior(homography: Matrix, pairs: Floats, unit: int) -> Matrix:
    """What holds a change back: a quadratic form in eight rows, and in a ninth the matches' pull."""
    prior, row, h = np.zeros((9, 8)), np.zeros((1, 8))[0], homography
    for k in range(len(pairs)):
        x, y, u, v = pairs[k, 0], pairs[k, 1], pairs[k, 2], pairs[k, 3]
        a, b, c = h[0, 0] - u * h[2, 0], h[0, 1] - u * h[2, 1], u * h[2, 2] - h[0, 2]
        d, e, f = h[1, 0] - v * h[2, 0], h[1, 1] - v * h[2, 1], v * h[2, 2] - h[1, 2]
        for axis in range(2):
            error = (a * f - c * d if axis else c * e - b * f) / (a * e - b * d) - pairs[k, axis]
            row[3 * axis], row[3 * axis + 1], row[3 * axis + 2] = x, y, 1
            row[3 - 3 * axis] = row[4 - 3 * axis] = row[5 - 3 * axis] = 0
            row[6], row[7] = -pairs[k, axis] * x, -pairs[k, axis] * y
            for p in range(9):
                factor = _ANCHOR * unit * unit * (row[p] if p < 8 else error)
                for q in range(8):
                    prior[p, q] += factor * row[q]
    for p in range(8):
        prior[p, p] += _STIFFNESS[p] * unit * unit
    return prior


@compiled
def _lucas_kanade(template: Floats, inside: Pixels, extent: Floats, prior: Matrix, unit: int) -> Floats:
    """The homography, less the identity, that moves the template onto the rectified query: nine numbers."""
    (height, width), seen = template.shape, levelled(inside)
    per_x, per_y, size = width / extent[0], height / extent[1], ((height - 2) * width + WIDE - 1) & -WIDE
    table, sums = np.empty((_ROWS + 1, size), np.float32), np.zeros((_VALUE + 3, _VALUE + 1), np.float32)
    warped, with_warped, inverse = table[_ROWS], sums[-2], np.zeros((9, 8))
    change: Floats = sums[-1]
    _tabulate(table, size, template, inside, height, width, per_x, per_y)
    for p in range(_VALUE + 1):
        _products(sums[p], table, size, table[p])
        for q in range(8):
            inverse[p, q] = 0.7 * sums[p, q] + prior[p, q]
    _invert(inverse)
    gradient = inverse[8]
    for _ in range(_STEPS):
        _sample(warped, table, size, change, seen, len(seen), seen.shape[1], per_x, per_y)
        _products(with_warped, table, size, warped)
        gain, moving = (with_warped[_VALUE] + 1e-3) / (sums[_VALUE, _VALUE] + 1e-3), False
        for p in range(8):
            gradient[p] = gain * sums[_VALUE, p] - with_warped[p] + prior[8, p]
            for q in range(8):
                gradient[p] -= prior[p, q] * change[q]
        for p in range(8):
            step = 0.0
            for q in range(8):
                step += inverse[p, q] * gradient[q]
            change[p] += step
            moving |= abs(step) * unit >= 0.2
        if not moving:
            break
    for p in range(6, 8):  # so that no corner goes behind the camera
        change[p] = min(max(change[p], -0.4), 0.4)
    return change


@compiled
def refine(query: Pyramid, template: Floats, extent: Floats, homography: Matrix, pairs: Floats) -> Matrix:
    """A better homography, at the resolution of the levelled template.

    `pairs` are the matches: x and y in the region, from its centre, and x and y in the query.
    """
    (height, width), result = template.shape, np.zeros((3, 3))
    seen, unit = rectify(query, homography, extent, height, width, signed(_MARGIN)), max(height, width)
    change = _lucas_kanade(template, seen, extent, _prior(homography, pairs, unit), unit)
    for row in range(3):
        for column in range(3):
            for k in range(3):
                result[row, column] += homography[row, k] * (change[3 * k + column] + (k == column))
    return result
