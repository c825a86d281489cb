"""A few vectors times a fixed matrix, in bytes: several times as fast as in floats.

Both a vector and each column are rounded at a length of about 174, so their product fits in 16
bits. Its error is about 0.003 of the product of their lengths, a small part of what a code loses.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernels.codes import BITS, Floats
from kernels.jit import subroutine
from kernels.simd import GROUP, TILE, address, multiply_tile

Bytes = NDArray[np.uint8]

_LENGTH = 174  # rounding adds at most sqrt(BITS) / 2, and 180 ** 2 < 2 ** 15
_ZERO = 128  # the vector's bytes are unsigned


def aligned(count: int, kind: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line."""
    room = np.empty(count * np.dtype(kind).itemsize + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][: len(room) - 64].view(kind)


class Matrix(NamedTuple):
    """Up to BITS rows, and a term to add to each column's product."""

    weights: NDArray[np.int8]  # (tiles, rows / 4, TILE, 4)
    start: NDArray[np.int16]  # takes _ZERO out of the sums
    step: Floats
    bias: Floats

    @classmethod
    def of(cls, matrix: Floats, bias: Floats | float = 0) -> "Matrix":
        rows, columns = matrix.shape
        padded = np.pad(matrix, ((0, 0), (0, -columns % TILE)))
        pairs = np.abs(padded).reshape(rows // 2, 2, -1).sum(axis=1).max(axis=0)  # which must not saturate
        step = np.maximum(np.linalg.norm(padded, axis=0) / _LENGTH, pairs / 126) + 1e-20
        rounded = np.rint(padded / step).astype(np.int64)
        tiled = rounded.reshape(rows // 4, 4, -1, TILE).transpose(2, 0, 3, 1)
        weights = aligned(tiled.size, np.int8).reshape(tiled.shape)
        weights[:] = tiled
        start = (-_ZERO * rounded.sum(axis=0)).astype(np.int16)
        return cls(weights, start, step.astype(np.float32), np.full(columns, bias, np.float32))


class Operand(NamedTuple):
    """Room for a GROUP of rounded vectors, their steps and their sums."""

    levels: Bytes
    steps: Floats
    sums: NDArray[np.int16]

    @classmethod
    def room(cls, columns: int) -> "Operand":
        sums = rows(columns + -columns % TILE, np.int16)
        return cls(rows(BITS, np.uint8), np.zeros(GROUP, np.float32), sums)


def rows(width: int, kind: DTypeLike = np.float32) -> NDArray[Any]:
    """Room for each vector of a GROUP."""
    return aligned(GROUP * width, kind).reshape(GROUP, width)


@subroutine
def load(vectors: Floats, axes: int, operand: Operand) -> None:
    """Round the first `axes` of up to a GROUP of vectors into `operand`."""
    for row in range(len(vectors)):
        vector, levels, energy = vectors[row], operand.levels[row], np.float32(1e-20)
        for i in range(axes):
            energy += vector[i] * vector[i]
        gain = np.float32(_LENGTH) / np.sqrt(energy)
        while True:
            product, beyond = np.float32(1e-20), np.int32(0)
            for i in range(axes):
                level = np.rint(vector[i] * gain)
                levels[i] = np.int32(level) + _ZERO
                product += level * vector[i]
                beyond = np.int32(beyond + (abs(level) >= np.float32(_ZERO)))
            if not beyond:
                break
            gain *= np.float32(0.7)
        operand.steps[row] = energy / product


@subroutine
def multiply(operand: Operand, matrix: Matrix, out: Floats) -> None:
    """Each row of `out` = a loaded vector @ matrix + bias."""
    (levels, own_steps, sums), (weights, start, steps, bias) = operand, matrix
    for tile in range(len(weights)):
        at, block = address(sums) + 2 * TILE * tile, address(weights) + tile * weights.strides[0]
        multiply_tile(at, sums.strides[0], block, address(levels), weights.shape[1])
    for row in range(GROUP):
        step = own_steps[row]
        for i in range(len(bias)):
            out[row, i] = np.float32(np.int16(sums[row, i] + start[i])) * steps[i] * step + bias[i]
