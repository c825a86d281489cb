"""The compiled hash: a point's nearest centres, and the 128 signs that decode closest to its residual."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index_store.ann.codes import BITS, CENTRE_AXES, LANES, Floats
from index_store.ann.jit import kernel
from index_store.ann.matmul import Bytes, Matrix, Operand, aligned, load, multiply
from index_store.ann.simd import address, lanes_at_most, lowest_bit
from index_store.ann.top_k import place_of_least

_PASSES = 4  # nearly every code has settled by then
_TARGET_LENGTH = 0.75  # the signs are fitted to the residual's direction at this length; measured on SIFT


class Hash(NamedTuple):
    """A codebook in the form that the kernels take."""

    cells: Floats
    subs: Floats
    cross_terms: Floats  # (cells, sub-buckets): |cell + sub|^2 - |cell|^2
    gram: Floats  # decoder @ weighted
    diagonal: Floats  # of `gram`
    to_cells: Matrix  # q -> |q - cell|^2 - |q|^2
    along_subs: Matrix  # q -> -2 <q, sub>
    to_signs: Matrix  # q -> q @ decoder.T
    rotation: Matrix
    weighted: Matrix
    rounded_gram: Matrix
    decoder: Matrix

    @classmethod
    def of(cls, cells: Floats, subs: Floats, rotation: Floats, decoder: Floats, weighted: Floats) -> "Hash":
        cells, subs = np.array(cells, order="C"), np.array(subs, order="C")
        gram = decoder @ weighted
        return cls(
            cells,
            subs,
            2 * cells @ subs.T + np.vecdot(subs, subs),
            gram,
            gram.diagonal().copy(),
            Matrix.of(-2 * cells.T, np.vecdot(cells, cells)),
            Matrix.of(-2 * subs.T),
            Matrix.of(decoder.T),
            *map(Matrix.of, (rotation, weighted, gram, decoder)),
        )

    def apply(self, points: Floats) -> tuple[NDArray[np.uint32], Bytes, Floats, Floats, Floats]:
        """Bucket, bits, the offset without its term in scale, that term's factor, and the scale."""
        bucket, bits = np.empty(len(points), np.uint32), np.empty((len(points), BITS // LANES), np.uint16)
        factors = np.empty((3, len(points)), np.float32)
        width = max(len(self.cells), len(self.subs), BITS)
        rows = aligned(4 * width, np.float32).reshape(4, width)
        _hash(points, self, Operand.room(width), rows, bucket, bits, factors)
        return bucket, bits.view(np.uint8), factors[0], factors[1], factors[2]


@kernel
def refine(signs: Floats, pull: Floats, gram: Floats, diagonal: Floats, cost: Floats) -> None:
    """Flip, in place, each of the signs s whose flip lowers `s @ gram @ s - 2 s @ target`.

    `pull` comes in as `target - signs @ gram`, and is kept so. `cost` is room for what each flip would add.
    """
    for i in range(BITS):
        cost[i] = signs[i] * pull[i] + diagonal[i]
    for _ in range(_PASSES):
        settled = True
        for first in range(0, BITS, LANES):
            ahead = -1
            while True:
                lanes = lanes_at_most(address(cost) + 4 * first, np.float32(-1e-30)) & ahead
                if not lanes:
                    break
                lane = lowest_bit(lanes)
                change, row, ahead = np.float32(2) * signs[first + lane], gram[first + lane], -2 << lane
                signs[first + lane], settled = -signs[first + lane], False
                for i in range(BITS):
                    pull[i] += change * row[i]
                    cost[i] = signs[i] * pull[i] + diagonal[i]
        if settled:
            break


@kernel
def _hash(
    points: Floats,
    hash_: Hash,
    operand: Operand,
    rows: Floats,
    bucket: NDArray[np.uint32],
    bits: NDArray[np.uint16],
    factors: Floats,
) -> None:
    residual, signs, pull, work = rows[0, :BITS], rows[1, :BITS], rows[2], rows[3]
    cells, subs, cross_terms = hash_.cells, hash_.subs, hash_.cross_terms
    for row in range(len(points)):
        point = points[row]
        step = load(point[:CENTRE_AXES], operand)
        multiply(operand, step, hash_.to_cells, work)
        cell = place_of_least(work[: len(cells)], pull)
        multiply(operand, step, hash_.along_subs, work)
        for i in range(len(subs)):
            work[i] += cross_terms[cell, i]
        sub = place_of_least(work[: len(subs)], pull)
        bucket[row] = cell * len(subs) + sub

        norm = np.float32(0)
        for i in range(BITS):
            residual[i] = point[i]
        for i in range(CENTRE_AXES):
            residual[i] -= cells[cell, i] + subs[sub, i]
        for i in range(BITS):
            norm += residual[i] * residual[i]

        step = load(residual, operand)
        multiply(operand, step, hash_.rotation, work)
        multiply(operand, step, hash_.weighted, pull)
        for i in range(BITS):
            signs[i] = 1 if work[i] > 0 else -1
        multiply(operand, load(signs, operand), hash_.rounded_gram, work)
        gain = np.float32(_TARGET_LENGTH) / np.sqrt(norm + np.float32(1e-12))
        for i in range(BITS):
            pull[i] = pull[i] * gain - work[i]
        refine(signs, pull, hash_.gram, hash_.diagonal, work)
        for word in range(BITS // LANES):
            bits[row, word] = ~lanes_at_most(address(signs) + 4 * LANES * word, np.float32(0))

        multiply(operand, load(signs, operand), hash_.decoder, work)
        with_residual = with_point = np.float32(0)
        for i in range(BITS):
            with_residual += work[i] * residual[i]
            with_point += work[i] * point[i]
        factors[0, row] = norm + cross_terms[cell, sub]
        factors[1, row] = with_point - with_residual
        factors[2, row] = norm / max(with_residual, np.float32(1e-12))
