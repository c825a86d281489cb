"""Each compiled step of hashing and search against numpy."""

import numpy as np
import pytest

from index_store.ann.hashing import refine
from index_store.ann.matmul import Matrix, Operand, load, multiply, rows
from index_store.ann.scan import tabulate
from index_store.ann.top_k import place_of_least, smallest
from kernels.codes import BITS
from kernels.simd import FAR
from tests.search import plain

SPREADS = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "equal": lambda _, size: np.ones(size),
    "ties": lambda rng, size: rng.integers(0, 5, size),
    "ascending": lambda _, size: np.arange(size),
    "one far out": lambda rng, size: np.append(rng.random(size), -1e6)[1:],
    "equal and huge": lambda _, size: np.full(size, 1e25),
    "huge and tiny": lambda rng, size: rng.choice([-1e29, -1e-40, 0, 1e-40, 1e29], size),
    "mostly missing": lambda rng, size: np.where(rng.random(size) < 0.9, FAR, rng.random(size)),
    "missing": lambda _, size: np.full(size, FAR),
}
VECTORS = {
    "normal": lambda rng: rng.standard_normal(BITS),
    "flat": lambda _: np.ones(BITS),
    "one axis": lambda _: -1000 * np.eye(BITS)[3],
    "tiny": lambda rng: 1e-4 * rng.standard_normal(BITS),
    "zero": lambda _: np.zeros(BITS),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_smallest(rng, spread):
    for size, wanted in ((0, 1), (16, 1), (16, 40), (48, 5), (1024, 24), (4000, 100), (4000, 3999)):
        values = SPREADS[spread](rng, size).astype(np.float32)
        order, spare = np.empty(size, np.uint32), np.empty(2 * size, np.uint32)
        found = smallest(values, size, wanted, order, spare)
        expected = np.sort(values[values < FAR / 2])
        assert found >= min(wanted, len(expected)) and len(set(order[:found])) == found
        assert (values[order[:found]] == expected[:found]).all()


def test_smallest_names_only_places_that_exist_among_values_that_are_not_finite(rng):
    for values in rng.choice(np.float32([np.nan, np.inf, -np.inf, -3e38, 0, 40]), (50, 64)):
        order = np.empty(64, np.uint32)
        found = smallest(values, 64, 5, order, np.empty(128, np.uint32))
        assert len(set(order[:found])) == found and (order[:found] < 64).all()
        assert 0 <= place_of_least(values, np.empty(16, np.float32)) < 64


def test_place_of_least(rng):
    for values in rng.standard_normal((20, 64), np.float32):
        assert place_of_least(values, np.empty(16, np.float32)) == values.argmin()


@pytest.mark.parametrize("kind", VECTORS)
def test_a_product_in_bytes_is_near_that_in_floats(rng, kind):
    vector, bias = VECTORS[kind](rng).astype(np.float32), rng.random(80, np.float32)
    matrix = rng.standard_normal((BITS, 80), np.float32)
    matrix[:, :3] = np.transpose([vector, -vector, np.eye(BITS)[3]])  # the largest sums there can be
    vectors, operand, out = np.array([vector, -vector, vector / 9]), Operand.room(80), rows(80)
    load(vectors, BITS, operand)
    multiply(operand, Matrix.of(matrix, bias), out)
    lengths = np.outer(np.linalg.norm(vectors, axis=1), np.linalg.norm(matrix, axis=0))
    assert (abs(out[:3] - (vectors @ matrix + bias)) <= 0.03 * lengths + 1e-6).all()


@pytest.mark.parametrize("kind", VECTORS)
def test_the_tables_give_a_codes_product_with_the_rounded_query(rng, kind):
    query = VECTORS[kind](rng).astype(np.float32)
    weights, tables = np.empty(BITS, np.int8), np.empty((2, 16, 16), np.uint8)
    total, step = tabulate(query, weights, tables)
    assert np.linalg.norm(step * weights - query) <= 0.1 * np.linalg.norm(query)
    for bits in (query > 0, query <= 0, *(rng.random((20, BITS)) < 0.5)):
        code = np.packbits(bits, bitorder="little")
        found = tables[0, range(16), code & 15] + tables[1, range(16), code >> 4]
        agreement = found.reshape(8, 2).sum(axis=0, dtype=np.uint8).sum(dtype=int)
        assert 2 * agreement - total == (2 * bits - 1) @ weights


def test_refine_flips_each_sign_that_lowers_the_loss(rng, shipped):
    gram = shipped.compiled.gram
    target = (rng.standard_normal(BITS) / BITS**0.5 @ shipped.weighted).astype(np.float32)
    signs = rng.choice(np.float32([-1, 1]), BITS)
    expected = signs.astype(float)
    for bit in list(range(BITS)) * 4:
        flipped = expected * (1 - 2 * np.eye(BITS)[bit])
        expected = min(expected, flipped, key=lambda s: s @ gram @ s - 2 * s @ target)
    refine(signs, target - signs @ gram, gram, gram.diagonal().copy(), np.empty(BITS, np.float32))
    assert (signs == expected).all()


def test_a_descriptor_goes_to_its_nearest_centres(codebook, descriptors):
    vectors = descriptors[1]
    points, (cell, sub) = (
        codebook.project(vectors),
        plain.centres(codebook, plain.numbered(codebook, vectors)),
    )
    for rest, chosen, centres in ((points, cell, codebook.cells), (points - cell, sub, codebook.subs)):
        least = plain.distances(rest, plain.padded(centres)).min(axis=1)
        excess = np.square(rest - chosen).sum(axis=1) - least
        assert excess.max() < 0.01 and (excess < 1e-5).mean() > 0.9


def test_the_estimate_is_near_the_true_distance(codebook, descriptors):
    base, queries = descriptors[0][::10], descriptors[1]
    error = plain.estimates(codebook, plain.numbered(codebook, base), queries) - plain.distances(
        queries, base
    )
    assert abs(error.mean()) < 0.02 and error.std() < 0.04
