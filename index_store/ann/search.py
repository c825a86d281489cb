"""Approximate k nearest neighbours over any number of segments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index_store.ann.codebook import Codebook
from index_store.ann.matmul import Operand, aligned, rows
from index_store.ann.scan import SUBS, VISIT, Addresses, Effort, Query, Scratch, nearest_neighbours
from index_store.ann.segment import Segment
from kernels.codes import BITS, CODE_BYTES, LANES, Floats
from kernels.simd import STRETCH

# The codes scanned for a query at quality 1: so many at a million descriptors, times their number to a
# power. Sub-buckets are chosen more finely than whole cells, so fewer of their codes find as much.
_IN_CELLS = 4000, 0.25
_IN_SUB_BUCKETS = 1200, 0.65
_KNEE, _GROWTH_BEYOND = 8e6, 0.3  # in a larger index, more effort finds nearer neighbours but no more things
_BUCKETS = 2**18  # for which that holds; a coarser codebook needs more codes scanned
_MOST_SHARE = 0.1  # of a tiny index, whose cells hold a code or two and cost a block each
_WIDER = (1, 8, 64)  # multiples of the effort, for queries that found too few neighbours alive


@dataclass(frozen=True)
class Neighbours:
    """(n, k) arrays, nearest first. Where there are fewer than k, distance is inf and region -1."""

    distance: Floats  # estimated squared Euclidean distance, comparable across segments
    region: NDArray[np.int32]
    pose: NDArray[np.uint32]


def search(
    codebook: Codebook,
    segments: Sequence[Segment],
    vectors: Floats,
    k: int,
    quality: float = 1.0,
    dead: NDArray[Any] | None = None,
    exclude: Sequence[int] | NDArray[np.integer[Any]] | None = None,
) -> Neighbours:
    """The `k` nearest entries to each of the (n, d) `vectors`. Releases the GIL.

    `quality` multiplies the number of codes scanned. `dead` is a flag for each region id (regions
    past its end are alive), and `exclude` lists more regions to pass over in this call.
    """
    if k < 1 or not quality > 0:
        raise ValueError("k and quality must be positive")
    for segment in segments:
        if segment.codebook_id != codebook.id:
            raise ValueError(f"segment {segment.name} was written with another codebook")
        segment.touch(wait=False)  # one that a merge has made since the start
    points = codebook.project(vectors)
    flags = np.empty(0, np.bool_) if dead is None else np.ascontiguousarray(dead, np.bool_).view()
    flags.flags.writeable = False  # one compiled kernel, whichever kind of array came
    skipped = np.sort(np.asarray(() if exclude is None else exclude, np.int64))
    small = [segment for segment in segments if len(segment) and not segment.layout.split]
    large = [segment for segment in segments if segment.layout.split]

    def attempt(points: Floats, quality: float) -> Neighbours:
        shape = len(points), k
        found = Neighbours(
            np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32), np.zeros(shape, np.uint32)
        )
        efforts = _effort(codebook, small, k, quality), _effort(codebook, large, k, quality)
        nearest_neighbours(
            points,
            codebook.compiled.probe,
            codebook.steps,
            _addresses(small),
            efforts[0],
            _addresses(large),
            efforts[1],
            flags,
            skipped,
            _query(codebook),
            _scratch(codebook, efforts[0], len(small), efforts[1], len(large)),
            found.distance,
            found.region,
            found.pose,
        )
        return found

    found = attempt(points, quality)
    for done, wider in pairwise(_WIDER):
        short = np.flatnonzero(found.region[:, -1] < 0)
        scanned = sum(_effort(codebook, part, k, quality * done).rows for part in (small, large))
        if not len(short) or scanned >= sum(map(len, segments)):
            break
        again = attempt(points[short], quality * wider)
        found.distance[short], found.region[short], found.pose[short] = (
            again.distance,
            again.region,
            again.pose,
        )
    return found


def _effort(codebook: Codebook, segments: Sequence[Segment], k: int, quality: float) -> Effort:
    """The effort for segments that are all small or all large."""
    total = sum(map(len, segments))
    if not total:
        return Effort(0, 0, 0)
    cells, subs = len(codebook.cells), len(codebook.subs)
    split = segments[0].layout.split
    at_a_million, growth = _IN_SUB_BUCKETS if split else _IN_CELLS
    if split:
        at_a_million *= (_BUCKETS / (cells * subs)) ** 0.4
    knee = min(total, _KNEE)
    usual = min(at_a_million * (knee / 1e6) ** growth * (total / knee) ** _GROWTH_BEYOND, _MOST_SHARE * total)
    codes = math.ceil(min(quality * max(usual, 16 * k), total))
    share = codes / total
    if not split:
        return Effort(codes, min(math.ceil(1.5 * share * cells) + 2, cells), 0)
    buckets = min(math.ceil(share * cells * subs) + 4, cells * subs)
    return Effort(codes, min(math.ceil(max(1.05 * math.sqrt(buckets), 4 * buckets / subs)), cells), buckets)


def _addresses(segments: Sequence[Segment]) -> Addresses:
    table = np.array([segment.addresses for segment in segments], np.int64).reshape(-1, 4)
    table[[segment.layout.split for segment in segments], SUBS] = 0
    return table


def _query(codebook: Codebook) -> Query:
    cells = len(codebook.cells)
    return Query(
        Operand.room(max(cells, len(codebook.subs), BITS)),
        rows(cells),
        rows(len(codebook.subs) + STRETCH),
        rows(BITS),
        np.empty(cells, np.uint32),
        np.empty(BITS, np.int8),
        aligned(2 * CODE_BYTES * LANES, np.uint8).reshape(2, CODE_BYTES, LANES),
    )


def _scratch(codebook: Codebook, small: Effort, small_count: int, large: Effort, large_count: int) -> Scratch:
    """Room for the last bucket to overshoot the effort several times; a larger one is cut short."""
    partial_blocks = 2 * (small.cells * small_count + large.buckets * large_count)
    blocks = 4 * (small.rows + large.rows) // LANES + partial_blocks + 1024
    size = max(blocks * LANES, len(codebook.cells), large.cells * len(codebook.subs))
    return Scratch(
        np.empty(blocks, VISIT),
        aligned(size, np.float32),
        np.empty(size, np.uint32),
        np.empty(2 * size, np.uint32),
    )
