"""A network's linear layer in bytes, for CPUs with AVX2 and no instruction for dot products.

The usual way widens each pair of products to 32 bits, which takes a second multiplication. Here sums
stay in 16 bits for a GROUP of inputs. They cannot overflow: the inputs and the weights that meet in
one sum are rounded at lengths whose product is below 2 ** 15 (the Cauchy-Schwarz inequality).
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from kernels.codes import Floats
from kernels.jit import kernel
from kernels.lanes import F32, I16, I32, Lanes, has, routine

GROUP = 64  # inputs that share a step. Of each four, two go to one sum and two to another.
_ROWS, _COLUMNS = 4, 16  # of the outputs that are in registers at once
_LINES = GROUP // 4 + 1  # of 4 bytes a column, for a group: what its sums start from, and its weights
_INPUT_LENGTH, _WEIGHT_LENGTH = 166, 190  # rounding adds at most 2.9 to each, and 168.9 * 192.9 < 2 ** 15
_ZERO = 128  # the inputs' bytes are unsigned
_NEAR = 25  # tiles of rows that stay in the second cache while all weights pass
_I8 = ir.IntType(8)


def suits_this_cpu() -> bool:
    """With wider registers or with VNNI, the usual way is as fast."""
    context = cpu_target.target_context
    return has(context, "avx2") and not has(context, "avx512f") and not has(context, "avxvnni")


class Linear(NamedTuple):
    """Its inputs come in whole groups, and its outputs in sixteens."""

    weights: NDArray[np.int8]  # (outputs / 16, groups, _LINES, 16, 4)
    steps: Floats
    bias: Floats

    @classmethod
    def of(cls, matrix: Floats, bias: Floats) -> "Linear":
        """For a matrix (inputs, outputs)."""
        parts = matrix.reshape(-1, GROUP // 4, 2, 2, matrix.shape[1])  # group, line, sum, input, output
        lengths = np.sqrt(np.einsum("glsio,glsio->gso", parts, parts)).max(axis=(0, 1))
        # The instruction adds two neighbouring products, which must not saturate.
        largest = np.maximum(abs(matrix[0::2] + matrix[1::2]).max(axis=0), abs(matrix).max(axis=0))
        steps = np.maximum(lengths / _WEIGHT_LENGTH, largest / 127) + np.float32(1e-20)
        levels = np.rint(parts / steps).astype(np.int8)
        starts = (-_ZERO * levels.sum(axis=(1, 3), dtype=np.int32)).astype(np.int16).transpose(0, 2, 1)
        lines = levels.reshape(len(parts), GROUP // 4, 4, -1).transpose(0, 1, 3, 2)
        both = np.concatenate([np.ascontiguousarray(starts).view(np.int8)[:, None], lines], axis=1)
        tiled = both.reshape(len(parts), _LINES, -1, _COLUMNS, 4).transpose(2, 0, 1, 3, 4)
        return cls(np.ascontiguousarray(tiled), steps, bias.astype(np.float32))

    def __call__(self, inputs: Floats) -> Floats:
        """inputs @ matrix + bias."""
        count, width = inputs.shape
        rows = count + -count % _ROWS
        levels = np.zeros((rows // _ROWS, width // GROUP, _ROWS, GROUP), np.uint8)
        steps, out = np.zeros(levels.shape[:3], np.float32), np.empty((rows, len(self.bias)), np.float32)
        _round(np.ascontiguousarray(inputs, np.float32).reshape(count, -1, GROUP), levels, steps)
        _multiply(levels, steps, self.weights, out)
        _scale(out, self.steps, self.bias)
        return out[:count]


def _seen_as(numbers: Lanes, kind: ir.Type, count: int) -> Lanes:
    return numbers._new(numbers.builder.bitcast(numbers.value, ir.VectorType(kind, count)))


@routine
def _round_group(values: Lanes, levels: Lanes, step: Lanes) -> None:
    parts = [values.load(F32, at, 8) for at in range(0, GROUP, 8)]
    squares, largest = parts[0] * parts[0], abs(parts[0])
    for part in parts[1:]:
        squares, largest = squares + part * part, largest.maximum(abs(part))
    which = values.constant(I32, 0).onwards(8) & 2  # of the two sums, a lane's inputs go to
    energy = (which < 1).choose(squares, 0).total().maximum((which > 0).choose(squares, 0).total())
    size = (energy.spread(8).sqrt() * (1 / _INPUT_LENGTH)).maximum(largest * (1 / 127)).greatest() + 1e-20
    step.store(size)
    gain = values.constant(F32, 1) / size
    for at in range(0, GROUP, 32):
        rounded = (values.load(F32, at, 32) * gain + (_ZERO + 0.5)).index(255).to(_I8)
        levels.store(_seen_as(rounded, I32, 8), at // 4)


@kernel
def _round(inputs: Floats, levels: NDArray[np.uint8], steps: Floats) -> None:
    for row in range(len(inputs)):
        tile, own = row // _ROWS, row % _ROWS
        for group in range(inputs.shape[1]):
            _round_group(inputs[row, group], levels[tile, group, own], steps[tile, group, own:])


@routine
def _multiply_tile(
    out: Lanes, width: Lanes, levels: Lanes, steps: Lanes, weights: Lanes, groups: Lanes, lines: Lanes
) -> None:
    """Write _ROWS x _COLUMNS products, in the weights' steps, to rows that are `width` floats apart."""
    places = [(row, half) for row in range(_ROWS) for half in range(2)]
    ones = out.constant(I16, 1).spread(16).value
    with groups.summing([out.constant(F32, 0).spread(8)] * len(places)) as (group, totals):
        own, theirs = levels + group * (_ROWS * GROUP), weights + group * (_LINES * _COLUMNS * 4)
        with lines.summing([theirs.load(I16, 16 * half, 16) for _, half in places]) as (line, sums):
            for at, (row, half) in enumerate(places):
                quad = own.load(I32, line + row * GROUP // 4).spread(8)
                pair = quad, theirs.load(I32, line * _COLUMNS + (_COLUMNS + 8 * half), 8)
                registers = (_seen_as(each, _I8, 32).value for each in pair)
                sums[at] += out._call("llvm.x86.avx2.pmadd.ub.sw", *registers, result=ones.type)
        for at, (row, _) in enumerate(places):
            wide = out._call("llvm.x86.avx2.pmadd.wd", sums[at].value, ones, result=ir.VectorType(I32, 8))
            totals[at] += wide.to(F32) * steps.load(F32, group * _ROWS + row)
    for total, (row, half) in zip(totals, places, strict=True):
        out.store(total, width * row + 8 * half)


@kernel
def _multiply(levels: NDArray[np.uint8], steps: Floats, weights: NDArray[np.int8], out: Floats) -> None:
    groups, lines = weights.shape[1], weights.shape[2] - 1
    for first in range(0, len(levels), _NEAR):
        for panel in range(len(weights)):
            for tile in range(first, min(first + _NEAR, len(levels))):
                corner = out[tile * _ROWS, panel * _COLUMNS :]
                _multiply_tile(corner, out.shape[1], levels[tile], steps[tile], weights[panel], groups, lines)


@kernel
def _scale(out: Floats, steps: Floats, bias: Floats) -> None:
    for row in range(len(out)):
        for column in range(len(bias)):
            out[row, column] = out[row, column] * steps[column] + bias[column]


@kernel
def gelu(values: Floats) -> None:
    """In place, for a flat array: the form with tanh, which is x / (1 + exp(-2u))."""
    one = np.float32(1)
    for at in range(len(values)):
        x = max(values[at], np.float32(-6))
        near = min(x, np.float32(6))
        small = near * (np.float32(-1.5957691 / 64) + np.float32(-0.0713548 / 64) * near * near)
        power = one + small * (one + small * (np.float32(1 / 2) + small * np.float32(1 / 6)))
        for _ in range(6):  # exp(y) is exp(y / 64) ** 64
            power *= power
        values[at] = x / (one + power)
