"""The compiled hash: a point's nearest centres, and the 128 signs that decode closest to its residual."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index_store.ann.matmul import Bytes, Matrix, Operand, load, multiply, rows
from index_store.ann.top_k import place_of_least
from kernels.codes import BITS, CENTRE_AXES, LANES, Floats
from kernels.jit import kernel, signed
from kernels.simd import GROUP, address, lanes_at_most, lowest_bit

_PASSES = 4  # nearly every code has settled by then
_TARGET_LENGTH = 0.75  # the signs are fitted to the residual's direction at this length; measured on SIFT


class Probe(NamedTuple):
    """What a search needs of a codebook."""

    cross_terms: Floats  # (cells, sub-buckets): |cell + sub|^2 - |cell|^2
    to_cells: Matrix  # q -> |q - cell|^2 - |q|^2
    along_subs: Matrix  # q -> -2 <q, sub>
    to_signs: Matrix  # q -> q @ decoder.T


class Hash(NamedTuple):
    """A codebook in the form that the kernels take."""

    cells: Floats
    subs: Floats
    probe: Probe
    gram: Floats  # decoder @ weighted
    diagonal: Floats  # of `gram`
    rotation: Matrix
    weighted: Matrix
    rounded_gram: Matrix
    decoder: Matrix

    @classmethod
    def of(cls, cells: Floats, subs: Floats, rotation: Floats, decoder: Floats, weighted: Floats) -> "Hash":
        cells, subs = np.array(cells, order="C"), np.array(subs, order="C")
        gram = decoder @ weighted
        probe = Probe(
            2 * cells @ subs.T + np.vecdot(subs, subs),
            Matrix.of(-2 * cells.T, np.vecdot(cells, cells)),
            Matrix.of(-2 * subs.T),
            Matrix.of(decoder.T),
        )
        matrices = map(Matrix.of, (rotation, weighted, gram, decoder))
        return cls(cells, subs, probe, gram, gram.diagonal().copy(), *matrices)

    def apply(self, points: Floats) -> tuple[NDArray[np.uint32], Bytes, Floats, Floats, Floats]:
        """Bucket, bits, the offset without its term in scale, that term's factor, and the scale."""
        bucket, bits = np.empty(len(points), np.uint32), np.empty((len(points), BITS // LANES), np.uint16)
        factors = np.empty((3, len(points)), np.float32)
        width = max(len(self.cells), len(self.subs), BITS)
        room = rows(BITS), rows(BITS), rows(BITS), rows(width)
        _hash(points, self, Operand.room(width), room, bucket, bits, factors)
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
def _assign(
    points: Floats,
    cells: Floats,
    subs: Floats,
    probe: Probe,
    operand: Operand,
    work: Floats,
    bucket: NDArray[np.uint32],
    residuals: Floats,
) -> None:
    """A group's buckets, and what is left of each point beyond its bucket's centre."""
    load(points, signed(CENTRE_AXES), operand)
    multiply(operand, probe.to_cells, work)
    for row in range(len(points)):
        bucket[row] = place_of_least(work[row, : len(cells)], residuals[row])
    multiply(operand, probe.along_subs, work)
    for row in range(len(points)):
        cell, distances, residual = bucket[row], work[row, : len(subs)], residuals[row]
        for i in range(len(subs)):
            distances[i] += probe.cross_terms[cell, i]
        sub = place_of_least(distances, residual)
        bucket[row] = cell * len(subs) + sub
        for i in range(BITS):
            residual[i] = points[row, i]
        for i in range(CENTRE_AXES):
            residual[i] -= cells[cell, i] + subs[sub, i]


@kernel
def _hash(
    points: Floats,
    hash_: Hash,
    operand: Operand,
    room: tuple[Floats, Floats, Floats, Floats],
    bucket: NDArray[np.uint32],
    bits: NDArray[np.uint16],
    factors: Floats,
) -> None:
    (residuals, signs, pulls, work), axes = room, signed(BITS)
    for first in range(0, len(points), GROUP):
        count = min(len(points) - first, GROUP)
        _assign(
            points[first : first + count],
            hash_.cells,
            hash_.subs,
            hash_.probe,
            operand,
            work,
            bucket[first:],
            residuals,
        )
        load(residuals[:count], axes, operand)
        multiply(operand, hash_.rotation, signs)
        multiply(operand, hash_.weighted, pulls)
        for row in range(count):
            for i in range(BITS):
                signs[row, i] = 1 if signs[row, i] > 0 else -1
        load(signs[:count], axes, operand)
        multiply(operand, hash_.rounded_gram, work)
        for row in range(count):
            norm = np.float32(0)
            for i in range(BITS):
                norm += residuals[row, i] * residuals[row, i]
            factors[0, first + row], gain = (
                norm,
                np.float32(_TARGET_LENGTH) / np.sqrt(norm + np.float32(1e-12)),
            )
            for i in range(BITS):
                pulls[row, i] = pulls[row, i] * gain - work[row, i]
            refine(signs[row], pulls[row], hash_.gram, hash_.diagonal, work[row])
            for word in range(BITS // LANES):
                bits[first + row, word] = ~lanes_at_most(
                    address(signs[row]) + 4 * LANES * word, np.float32(0)
                )
        load(signs[:count], axes, operand)
        multiply(operand, hash_.decoder, work)
        for row in range(count):
            at, with_residual, with_point = first + row, np.float32(0), np.float32(0)
            for i in range(BITS):
                with_residual += work[row, i] * residuals[row, i]
                with_point += work[row, i] * points[at, i]
            factors[2, at] = factors[0, at] / max(with_residual, np.float32(1e-12))
            factors[1, at] = with_point - with_residual
            factors[0, at] += hash_.probe.cross_terms[divmod(bucket[at], len(hash_.subs))]
