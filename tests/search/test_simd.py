"""Each vector operation against numpy: for this CPU, and for older ones."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from index_store.ann.segment import BLOCK
from kernels import simd
from kernels.lanes import F32, I16, I32, I64, WIDE, has, routine
from kernels.simd import FAR, GROUP, STRETCH, TILE

CONTEXT = numba.core.registry.cpu_target.target_context
# CPUs, and the features that they bring
OLDER = {"generic": (), "haswell": ("avx2", "fma"), "skylake-avx512": ("avx512f", "avx512bw", "avx512vl")}


def compiled(operation):
    function = numba.njit(lambda *arguments: operation(*arguments))
    return lambda *values: function(*(v.ctypes.data if isinstance(v, np.ndarray) else v for v in values))


def test_scalars():
    words = np.array([1, 2**32 - 1], np.uint32)
    assert compiled(simd.read_u32)(words[1:]) == 2**32 - 1
    assert list(map(compiled(simd.lowest_bit), (1, 0b101000, 2**15))) == [0, 3, 15]


def test_lanes_at_most(rng):
    values, lanes_at_most = rng.standard_normal(16, np.float32), compiled(simd.lanes_at_most)
    for limit in values:
        assert lanes_at_most(values, limit) == (values <= limit) @ 2 ** np.arange(16)


def test_least_lanes(rng):
    values, out = rng.standard_normal((5, 48), np.float32), np.empty(16, np.float32)
    least_lanes = compiled(simd.least_lanes)
    for count in range(6):
        least_lanes(out, values, count, 48)
        assert (out == values[:count, :16].min(axis=0, initial=FAR)).all()


def test_add_looked_up(rng):
    values, table = rng.random(16, np.float32), rng.random(256 + STRETCH, np.float32)
    add_looked_up = compiled(simd.add_looked_up)
    for first, stride in (
        (0, 0),
        (9, 0.5),
        (240, 1),
        (250, 1),
        (9, 1.2),
        (9, 2.1),
        (9, 2.2),
        (9, 37),
        (200, -1),
    ):
        keys = (first + stride * np.arange(16)).astype(int).astype(np.uint8)
        expected = values + table[keys]
        add_looked_up(values, table, keys)
        assert (values == expected).all()


def test_subset_sums():
    terms, out = np.array([100, -7, 127, 90], np.int8), np.empty(16, np.uint8)
    compiled(simd.subset_sums)(out, terms)
    assert (out == (np.arange(16)[:, None] >> np.arange(4) & 1) @ terms % 256).all()


def test_estimate_block(rng):
    out, estimate_block = np.empty(16, np.float32), compiled(simd.estimate_block)
    for lanes in (0xFFFF, 0x0FF8, 1, 0x8000):
        block = rng.integers(0, 256, BLOCK.itemsize, np.uint8).view(BLOCK)
        tables = rng.integers(0, 16, (2, 16, 16), np.uint8)
        estimate_block(out, block, lanes, tables, 300, *np.float32([0.5, 0.01, 0.001]))
        bits, (offset, scale) = block["bits"][0], block["correction"][0]
        agreement = np.take_along_axis(tables, np.stack([bits & 15, bits >> 4]), 2).sum((0, 1), dtype=int)
        expected = 0.5 + 0.01 * offset + 0.001 * scale * (300 - 2 * agreement)
        assert out == pytest.approx(np.where(lanes >> np.arange(16) & 1, expected, FAR), rel=1e-5, abs=1e-4)


def test_multiply_tile(rng):
    levels, weights = (
        rng.integers(0, 256, (GROUP, 128), np.uint8),
        rng.integers(-63, 64, (9, TILE, 4), np.int8),
    )
    sums = np.empty((GROUP, TILE), np.int16)
    compiled(simd.multiply_tile)(sums, 2 * TILE, weights, levels, 9)
    assert (sums == (levels[:, :36].astype(int) @ weights.mT.reshape(36, TILE)).astype(np.int16)).all()


def test_fractions_and_indexes_in_lanes(rng):
    @routine
    def both(shorts, floats):
        shorts.store(shorts.load(I16, 0, 16).times_fraction(shorts.load(I16, 16, 16)))
        floats.store(floats.load(F32, 0, 8).index(9))

    shorts = rng.integers(1 - 2**15, 2**15, (2, 16), np.int16)
    floats = np.float32([0, 3.9, 9.5, 10, -1, np.nan, np.inf, 2**32])
    expected = np.floor(shorts.prod(axis=0) / 2**15 + 0.5)
    numba.njit(lambda *arrays: both(*arrays))(shorts, floats)
    assert (shorts[0] == expected).all()
    assert floats.view(np.uint32)[:4].tolist() == [0, 3, 9, 9] and (floats.view(np.uint32) <= 9).all()


def test_loads_in_pairs_and_below_an_end(rng):
    @routine
    def gather(out, floats, places):
        first, second = floats.load_pairs(F32, places.load(I32, 0, WIDE))
        out.store(first - second)
        out.store(floats.load_below(F32, places.load(I32).to(I64), out.constant(I64, 40)).total(), WIDE)

    out, floats, places = (
        np.empty(17, np.float32),
        rng.random(50, np.float32),
        rng.integers(0, 49, 16, np.int32),
    )
    places[0] = 33
    numba.njit(lambda *arrays: gather(*arrays))(out, floats, places)
    assert out == pytest.approx([*floats[places] - floats[places + 1], floats[33:40].sum()])


@pytest.mark.parametrize("cpu", [cpu for cpu in OLDER if all(has(CONTEXT, each) for each in OLDER[cpu])])
def test_the_same_on_an_older_cpu(cpu):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not older", __file__]
    variables = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ",".join(f"+{each}" for each in OLDER[cpu])}
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
