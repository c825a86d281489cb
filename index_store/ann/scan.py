"""The compiled search: probe the buckets nearest a query, scan their codes, keep the nearest alive.

Each step finishes before the next begins. Probing makes a flat list of blocks, so the scan has no
branch to mispredict and can prefetch far ahead; the owners of codes are read only for the winners.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index_store.ann.hashing import Probe
from index_store.ann.matmul import Bytes, Operand, load, multiply
from index_store.ann.segment import BLOCK
from index_store.ann.top_k import roughly_smallest, smallest
from kernels.codes import BITS, CENTRE_AXES, CODE_BYTES, LANES, Floats
from kernels.jit import kernel, signed
from kernels.simd import (
    GROUP,
    add_looked_up,
    address,
    estimate_block,
    prefetch,
    read_u32,
    subset_sums,
)

Index = int | np.int64  # a literal 0 would have numba compile a kernel once more
Addresses = NDArray[np.int64]  # (segments, 4): where each one's sections start
DIRECTORY, BLOCKS, SUBS, OWNERS = range(4)

# A block to scan: where it, its rows' sub-buckets (or 0) and their owners lie; which lanes belong
# to the probed bucket; and the part of the distance that they share.
VISIT = np.dtype([("block", "i8"), ("subs", "i8"), ("owners", "i8"), ("lanes", "u4"), ("base", "f4")])

_BLOCK_BYTES = BLOCK.itemsize
_AHEAD = 48  # blocks between a prefetch and its use


class Effort(NamedTuple):
    """How far to probe one class of segments: nearest first, until `rows` codes are listed."""

    rows: int
    cells: int
    buckets: int


class Scratch(NamedTuple):
    visits: NDArray[np.void]
    values: Floats
    order: NDArray[np.uint32]
    spare: NDArray[np.uint32]


class Query(NamedTuple):
    """Room for what is worked out once for each query. The three arrays of floats hold a GROUP."""

    operand: Operand
    to_cells: Floats  # |q - cell|^2 - |q|^2
    to_subs: Floats  # -2 <q, sub>
    decoded: Floats
    nearest: NDArray[np.uint32]  # cells
    weights: NDArray[np.int8]
    tables: Bytes


@kernel
def tabulate(query: Floats, weights: NDArray[np.int8], tables: Bytes) -> tuple[Index, np.float32]:
    """Round a query to step * `weights`, and fill the scan's tables. Returns sum(|weights|) and the step.

    A code's `agreement` is the sum of |weight| over the bits that have their weight's sign. The step
    is as fine as lets the agreement of the even bytes, and that of the odd ones, fit in a byte.
    """
    first = second = energy = np.float32(1e-20)
    for i in range(BITS):
        first += abs(query[i]) if i & 8 == 0 else np.float32(0)
        second += abs(query[i]) if i & 8 else np.float32(0)
        energy += query[i] * query[i]
    gain, limit = np.float32(250) / max(first, second), np.float32(127)
    while True:
        total = odd = negative = odd_negative = np.int32(0)
        product = np.float32(1e-20)
        for i in range(BITS):
            weight = np.int32(np.rint(min(max(query[i] * gain, -limit), limit)))
            weights[i] = weight
            product += np.float32(weight) * query[i]
            size, below = np.int32(abs(weight)), np.int32(-weight if weight < 0 else 0)
            total, negative = np.int32(total + size), np.int32(negative + below)
            odd = np.int32(odd + (size if i & 8 else 0))
            odd_negative = np.int32(odd_negative + (below if i & 8 else 0))
        if max(odd, total - odd) <= 255:
            break
        gain *= np.float32(0.95)
    for byte in range(CODE_BYTES):
        for high in range(2):
            subset_sums(
                address(tables) + LANES * (high * CODE_BYTES + byte), address(weights) + 8 * byte + 4 * high
            )
    for key in range(LANES):
        tables[0, 0, key] += negative - odd_negative
        tables[0, 1, key] += odd_negative
    return np.int64(total), energy / product  # the step that leaves products with like vectors unbiased


@kernel
def _prefetch_block(block: int, subs: int) -> None:
    for line in range(0, _BLOCK_BYTES, 64):
        prefetch(block + line)
    if subs:
        prefetch(subs)


@kernel
def _list_rows(
    segments: Addresses, s: int, place: Index, base: np.float32, visits: NDArray[np.void], count: Index
) -> tuple[Index, int]:
    """Add the blocks at one place of a segment's directory. Returns the visits so far, and its rows."""
    start = read_u32(segments[s, DIRECTORY] + 4 * place)
    stop = read_u32(segments[s, DIRECTORY] + 4 * place + 4)
    blocks, subs, owners = segments[s, BLOCKS], segments[s, SUBS], segments[s, OWNERS]
    first = start & -LANES
    listed = min((stop - first + LANES - 1 >> 4) * (start < stop), len(visits) - count)
    block, lanes = blocks + (first >> 4) * _BLOCK_BYTES, 0xFFFF << (start - first) & 0xFFFF
    for i in range(listed):
        visit, row = visits[np.uint64(count + i)], first + LANES * i
        visit["block"], visit["owners"] = block + i * _BLOCK_BYTES, owners + 8 * row
        visit["subs"], visit["base"] = subs + row if subs else 0, base
        visit["lanes"], lanes = lanes & (1 << min(stop - row, LANES)) - 1, 0xFFFF
        if count + i < _AHEAD:  # these arrive while the list is made
            _prefetch_block(visit["block"], visit["subs"])
    return count + listed, stop - start


@kernel
def _probe_cells(
    segments: Addresses, effort: Effort, cells: NDArray[np.uint32], to_cells: Floats, visits: NDArray[np.void]
) -> Index:
    """List whole cells of the small segments."""
    count: Index = np.int64(0)
    rows = 0
    for cell in cells:
        for s in range(len(segments)):
            count, listed = _list_rows(segments, s, np.int64(cell), to_cells[cell], visits, count)
            rows += listed
        if rows >= effort.rows:
            break
    return count


@kernel
def _probe_sub_buckets(
    segments: Addresses,
    effort: Effort,
    cells: NDArray[np.uint32],
    to_cells: Floats,
    to_subs: Floats,
    cross_terms: Floats,
    scratch: Scratch,
    count: Index,
) -> Index:
    """List the nearest sub-buckets, among those of the nearest cells, of the large segments."""
    visits, values, order, spare = scratch
    width = len(to_subs)
    per_sub = np.float32(1 / width)
    for rank in range(len(cells)):
        if rank + 2 < len(cells):  # the table is larger than the second cache
            for line in range(0, 4 * width, 64):
                prefetch(address(cross_terms[cells[rank + 2]]) + line)
        distances, cross, shared = values[rank * width :], cross_terms[cells[rank]], to_cells[cells[rank]]
        for sub in range(width):
            distances[sub] = shared + to_subs[sub] + cross[sub]
    found = min(roughly_smallest(values, len(cells) * width, effort.buckets, order, spare), effort.buckets)
    for i in range(found):
        row = np.uint32((np.float32(order[i]) + np.float32(0.5)) * per_sub)  # a division is slow
        cell, sub = cells[row], signed(order[i]) - signed(row) * width
        spare[i], values[i] = cell * width + sub, to_cells[cell] + to_subs[sub]
        for s in range(len(segments)):
            prefetch(segments[s, DIRECTORY] + 4 * np.int64(spare[i]))
    rows = 0
    for i in range(found):
        for s in range(len(segments)):
            count, listed = _list_rows(segments, s, np.int64(spare[i]), values[i], visits, count)
            rows += listed
        if rows >= effort.rows:
            break
    return count


@kernel
def _scan(
    visits: NDArray[np.void],
    tables: Bytes,
    even: Index,
    to_subs: Floats,
    offset_step: np.float32,
    slope: np.float32,
    values: Floats,
) -> None:
    for i in range(len(visits)):
        if i + _AHEAD < len(visits):
            ahead = visits[np.uint64(i + _AHEAD)]
            _prefetch_block(ahead["block"], ahead["subs"])
        visit, out = visits[i], address(values) + 4 * LANES * i
        estimate_block(
            out, visit["block"], visit["lanes"], address(tables), even, visit["base"], offset_step, slope
        )
        if visit["subs"]:
            add_looked_up(out, address(to_subs), visit["subs"])


@kernel
def _is_among(ascending: NDArray[np.int64], value: int) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low < len(ascending) and ascending[low] == value


@kernel
def _keep_nearest(
    scratch: Scratch,
    count: Index,
    shared: np.float32,
    dead: NDArray[np.bool_],
    exclude: NDArray[np.int64],
    distance: Floats,
    region: NDArray[np.int32],
    pose: NDArray[np.uint32],
) -> None:
    """Fill one query's answer from the scanned codes, looking further while too many are dead."""
    visits, values, order, spare = scratch
    wanted = len(distance)
    while True:
        found = smallest(values, int(count) * LANES, wanted, order, spare)
        for i in range(found):
            prefetch(visits[order[i] >> 4]["owners"] + 8 * (order[i] & 15))
        kept = 0
        for i in range(found):
            owner = visits[order[i] >> 4]["owners"] + 8 * (order[i] & 15)
            candidate = read_u32(owner)
            if (candidate < len(dead) and dead[candidate]) or _is_among(exclude, candidate):
                continue
            distance[kept] = max(values[order[i]] + shared, np.float32(0))
            region[kept], pose[kept] = candidate, read_u32(owner + 4)
            kept += 1
            if kept == len(distance):
                return
        if found < wanted:
            return
        wanted = 2 * found


@kernel
def nearest_neighbours(
    points: Floats,
    probe: Probe,
    steps: Floats,
    small: Addresses,
    small_effort: Effort,
    large: Addresses,
    large_effort: Effort,
    dead: NDArray[np.bool_],
    exclude: NDArray[np.int64],
    query: Query,
    scratch: Scratch,
    distance: Floats,
    region: NDArray[np.int32],
    pose: NDArray[np.uint32],
) -> None:
    """Search for each of `points`, the projected queries."""
    operand, all_cells, all_subs, decoded, nearest, weights, tables = query
    for q in range(len(points)):
        if not q % GROUP:
            load(points[q : q + GROUP], signed(CENTRE_AXES), operand)
            multiply(operand, probe.to_cells, all_cells)
            multiply(operand, probe.along_subs, all_subs)
            load(points[q : q + GROUP], signed(BITS), operand)
            multiply(operand, probe.to_signs, decoded)
        point, to_cells, to_subs = (
            points[q],
            all_cells[q % GROUP],
            all_subs[q % GROUP, : probe.cross_terms.shape[1]],
        )
        wanted = max(small_effort.cells, large_effort.cells)
        cells = nearest[: smallest(to_cells, len(to_cells), wanted, nearest, scratch.spare)]
        count = _probe_cells(small, small_effort, cells[: small_effort.cells], to_cells, scratch.visits)
        if len(large):
            ranked = cells[: large_effort.cells]
            count = _probe_sub_buckets(
                large, large_effort, ranked, to_cells, to_subs, probe.cross_terms, scratch, count
            )
        even, step = tabulate(decoded[q % GROUP], weights, tables)
        slope = np.float32(2) * steps[2] * step
        _scan(scratch.visits[:count], tables, even, to_subs, steps[1], slope, scratch.values)
        shared = steps[0]
        for axis in range(BITS):
            shared += point[axis] * point[axis]
        _keep_nearest(scratch, count, shared, dead, exclude, distance[q], region[q], pose[q])
