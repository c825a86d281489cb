"""Pooling over the cells of a spatial pyramid, and the way back from the cells to what fell in them.

Items fall in a bin (a region or a codeword) and a square of a 4 x 4 grid. Cells are unions of squares.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worker.encodings.base import Backward, per_unit
from worker.features.base import Floats

SIDE = 4
SQUARES = SIDE * SIDE
Cells = NDArray[np.bool_]  # (cells, SQUARES)


def grids(*shapes: tuple[int, int]) -> Cells:
    """The cells of some (rows, columns) grids, each in reading order."""
    y, x = np.divmod(np.arange(SQUARES), SIDE)
    return np.concatenate(
        [
            np.arange(rows * columns)[:, None] == y * rows // SIDE * columns + x * columns // SIDE
            for rows, columns in shapes
        ]
    )


PYRAMID = grids((1, 1), (2, 2), (4, 4))


def square(x: Floats, y: Floats) -> NDArray[np.intp]:
    """The square of each point, for coordinates from 0 to 1."""
    column, row = (np.clip(value * SIDE, 0, SIDE - 1).astype(np.intp) for value in (x, y))
    return row * SIDE + column


def zones(cells: Cells) -> tuple[Floats, NDArray[np.intp]]:
    """Squares that no cell tells apart are pooled as one: (cells, zones) members, and each square's zone."""
    return np.unique(cells.astype(np.float32), axis=1, return_inverse=True)


def sum_pool(
    bins: NDArray[np.intp], squares: NDArray[np.intp], values: Floats, count: int, cells: Cells
) -> tuple[Floats, Backward]:
    """(count, cells) sums. The way back gives shares in the shape of `values`."""
    place = bins * SQUARES + squares
    fine = np.bincount(place.ravel(), values.ravel(), count * SQUARES).astype(np.float32)
    pooled = fine.reshape(count, SQUARES) @ cells.T.astype(np.float32)

    def backward(credit: Floats) -> Floats:
        shares: Floats = (per_unit(credit, pooled) @ cells.astype(np.float32)).ravel()[place] * values
        return shares

    return pooled, backward


def vector_pool(
    bins: NDArray[np.intp], squares: NDArray[np.intp], vectors: Floats, count: int, cells: Cells
) -> tuple[Floats, Backward]:
    """(cells, count * d) sums of (n, d) vectors. The way back gives (n,) shares."""
    members, zone = zones(cells)
    place, items = zone[squares] * count + bins, len(vectors)
    shape = members.shape[1] * count, items
    falls = sparse.csc_array((np.ones(items, np.float32), place, np.arange(items + 1)), shape)
    pooled = members @ (falls @ vectors).reshape(members.shape[1], -1)

    def backward(credit: Floats) -> Floats:
        earned = (members.T @ per_unit(credit, pooled)).reshape(-1, vectors.shape[1])
        shares: Floats = np.vecdot(earned[place], vectors)
        return shares

    return pooled, backward


def max_pool(
    bins: NDArray[np.intp], squares: NDArray[np.intp], values: Floats, count: int, cells: Cells
) -> tuple[Floats, Backward]:
    """(count, cells) maxima of values from 0 up. A cell's credit goes to the values that reach it."""
    place = squares * count + bins
    fine = np.zeros((SQUARES, count), np.float32)
    np.maximum.at(fine.ravel(), place.ravel(), values.ravel())
    pooled = np.stack([fine[cell].max(axis=0) for cell in cells])

    def backward(credit: Floats) -> Floats:
        wins = (values == fine.ravel()[place]) & (values > 0)
        winners = np.bincount(place[wins], minlength=fine.size).reshape(fine.shape).astype(np.float32)
        earned = np.zeros_like(fine)
        for cell, highest, due in zip(cells, pooled, credit.T, strict=True):
            reaches = fine[cell] == highest
            earned[cell] += reaches * per_unit(due, (reaches * winners[cell]).sum(axis=0))
        shares: Floats = earned.ravel()[place] * wins
        return shares

    return pooled.T, backward
