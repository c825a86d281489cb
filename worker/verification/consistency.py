"""Matches -> Clusters: the sliding check of local consistency (thesis 3.3).

One match already proposes a transform, through its scale, angle and view. A cluster is such a seed
with the matches around it, in the same region, that agree with it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernels.jit import kernel
from kernels.lanes import F32, WIDE, Lanes, routine
from kernels.simd import lowest_bit
from worker import budget
from worker.features.base import Floats
from worker.matching import Matches, portions
from worker.verification import pose as poses
from worker.verification.grid import WHOLE, Grid, spans_near
from worker.verification.parameters import PARAMETERS as P

# Rows of `Correspondences.table`. A..D is the linear map [[A, B], [C, D]] from region to query.
QX, QY, RX, RY, A, B, C, D, LOG_SCALE, COS, SIN, WEIGHT, INVERTED, SIZE = range(14)

REGION_GRID = 64
_QUERY_SITE = 3.0  # pixels
_PORTION = 100_000  # matches that one core takes at a time
_LOW = 2**32 - 1
_ANGLES, _SIZES = (
    poses.unpack(np.arange(0, 32 << 4, 1 << 4, dtype=np.uint32)).angle,
    poses.unpack(np.arange(0, 32 << 9, 1 << 9, dtype=np.uint32)).size,
)
_COS, _SIN, _LOG_SIZES = np.cos(_ANGLES), np.sin(_ANGLES), np.log(_SIZES)
_VIEWS = poses.VIEWS.take(np.arange(8), axis=0, mode="clip")  # for any three bits


@dataclass(frozen=True)
class Correspondences:
    """The matches that count, grouped by region, then by cell, and strongest first within each.

    Group g spans `starts[g]:starts[g + 1]`. Region coordinates are shares of the box's longer side.
    SIFT repeats locations, so sites number the distinct places on each side.
    """

    table: Floats
    match: NDArray[np.intp]  # flat index into the arrays of Matches
    query_site: NDArray[np.int32]
    region_site: NDArray[np.int32]
    cell: NDArray[np.int32]
    starts: NDArray[np.intp]
    regions: NDArray[np.int32]
    extents: Floats  # (groups, 2): the box's width and height
    grid: Grid
    weights: Floats  # as in Matches


@dataclass(frozen=True)
class Clusters:
    """Each cluster's seed, group and score, and for each match the score of its best cluster.

    `consistency` has the shape of the matches. It is delta times g of equation 4.13, so zero for a
    match that no other agrees with.
    """

    correspondences: Correspondences
    seed: NDArray[np.intp]
    group: NDArray[np.intp]
    score: Floats
    consistency: Floats


@kernel
def _tabulate(
    frames: Floats,
    places: NDArray[np.int32],
    feature: NDArray[np.uint32],
    packed: NDArray[np.uint32],
    weight: Floats,
    starts: NDArray[np.intp],
    extents: Floats,
    table: Floats,
    sites: NDArray[np.int32],
) -> None:
    """Fill in the table, and three rows of `sites`: in the query, in the region, and the cell.

    `frames` are x, y, size, log size, and the angle's cosine and sine; `places` a site and a cell.
    The next three arrays begin at the first of `starts`.
    """
    for group in range(len(extents)):
        for i in range(starts[group], starts[group + 1]):
            pose, own = packed[i - starts[0]], feature[i - starts[0]]
            column, row, size, angle = pose >> 23, (pose >> 14) & 511, (pose >> 9) & 31, (pose >> 4) & 31
            frame, view = frames[own], _VIEWS[pose & 7]
            cos = frame[4] * _COS[angle] + frame[5] * _SIN[angle]
            sin = frame[5] * _COS[angle] - frame[4] * _SIN[angle]
            table[QX, i], table[QY, i], table[SIZE, i] = frame[0], frame[1], frame[2]
            table[RX, i] = (column + 0.5) / 512 * extents[group, 0]
            table[RY, i] = (row + 0.5) / 512 * extents[group, 1]
            scale = frame[2] / _SIZES[size]
            for axis in range(2):
                table[A + axis, i] = scale * (cos * view[0, axis] - sin * view[1, axis])
                table[C + axis, i] = scale * (sin * view[0, axis] + cos * view[1, axis])
            table[LOG_SCALE, i], table[COS, i], table[SIN, i] = frame[3] - _LOG_SIZES[size], cos, sin
            table[WEIGHT, i], table[INVERTED, i] = weight[i - starts[0]], (pose >> 3) & 1
            sites[0, i], sites[2, i] = places[own, 0], places[own, 1]
            sites[1, i] = row * REGION_GRID // 512 * REGION_GRID + column * REGION_GRID // 512


def correspond(
    matches: Matches, boxes: NDArray[np.floating], grid: Grid = WHOLE, least: float = 0
) -> Correspondences:
    """Unpack and group the matches heavier than `least`. `boxes` is x, y, width, height by region."""
    x, y, size, angle = matches.frames.T
    near, weights = grid.of(x, y), matches.weight.ravel()
    # Two sorts of packed keys are several times faster than a lexsort.
    rank = near[:, None] << 8 | ((1 - matches.weight) * 255).astype(np.int32)
    flat = np.flatnonzero(weights > least)
    flat = np.sort(rank.take(flat).astype(np.int64) << 32 | flat) & _LOW
    keys = np.sort(matches.region.take(flat).astype(np.int64) << 32 | np.arange(len(flat)))
    flat, region = flat.take(keys & _LOW), (keys >> 32).astype(np.int32)
    starts = np.flatnonzero(np.diff(region, prepend=np.int32(-1), append=np.int32(-2)) != 0)
    regions = region[starts[:-1]]
    sides = boxes[regions, 2:].astype(np.float32)
    extents = sides / np.maximum(sides[:, :1], sides[:, 1:]).clip(np.float32(1e-6))

    frames = np.column_stack([x, y, size, np.log(size), np.cos(angle), np.sin(angle)])
    cells = (x // _QUERY_SITE).astype(np.int64) << 32 | (y // _QUERY_SITE).astype(np.int64) & _LOW
    places = np.column_stack([np.unique(cells, return_inverse=True)[1].astype(np.int32), near])
    table, sites = np.empty((SIZE + 1, len(flat)), np.float32), np.empty((3, len(flat)), np.int32)

    def tabulate(groups: slice) -> None:
        bounds = starts[groups.start : groups.stop + 1]
        own = flat[bounds[0] : bounds[-1]]  # gathered apart, so that many reads of memory overlap
        columns = own.astype(np.uint32) // matches.weight.shape[1], matches.pose.take(own), weights.take(own)
        _tabulate(frames, places, *columns, bounds, extents[groups], table, sites)

    budget.map(tabulate, portions(len(regions), len(flat) // _PORTION + 1))
    return Correspondences(
        table, flat, sites[0], sites[1], sites[2], starts, regions, extents, grid, matches.weight
    )


@routine
def _agree(table: Lanes, count: Lanes, seed: Lanes, start: Lanes, stop: Lanes) -> Lanes:
    """A bit for each match from `start` on that lies near the seed, and that its transform explains."""
    own = [table.load(F32, count * row + seed) for row in range(SIZE)]
    others = [(table + count * (4 * row)).load_below(F32, start, stop) for row in range(SIZE)]
    dx, dy = others[RX] - own[RX], others[RY] - own[RY]
    px, py = dx * own[A] + dy * own[B], dx * own[C] + dy * own[D]
    ex, ey = others[QX] - own[QX] - px, others[QY] - own[QY] - py
    return (
        (ex * ex + ey * ey < (px * px + py * py) * P.drift**2 + 4)
        & (dx * dx + dy * dy < P.reach**2)
        & (abs(others[LOG_SCALE] - own[LOG_SCALE]) < P.log_scale)
        & (others[COS] * own[COS] + others[SIN] * own[SIN] > P.cos)  # which none past `stop` is
        & (abs(others[INVERTED] - own[INVERTED]) < 0.5)
    ).mask()


@kernel
def _slide(
    table: Floats,
    query_site: NDArray[np.int32],
    region_site: NDArray[np.int32],
    cell: NDArray[np.int32],
    grid: Grid,
    starts: NDArray[np.intp],
    room: tuple[NDArray[np.intp], ...],
    spans: NDArray[np.intp],
    seeded: Floats,
    consistency: Floats,
) -> None:
    """Fill in the score of the cluster that each correspondence seeds, and of the best one that it is in."""
    members, query_seen, region_seen = room
    for group in range(len(starts) - 1):
        start, stop, failures = starts[group], starts[group + 1], 0
        for seed in range(start, stop):
            if seed > start and cell[seed] != cell[seed - 1]:
                failures = 0
            if failures >= P.seeds or consistency[seed] > 0:
                continue
            x, y, radius = table[QX, seed], table[QY, seed], P.reach * np.exp(table[LOG_SCALE, seed])
            score, distinct, size = np.float32(0), 0, 0
            for span in range(spans_near(grid, cell, start, stop, x, y, radius, spans)):
                for first in range(spans[span, 0], spans[span, 1], WIDE):
                    lanes = _agree(table, table.shape[1], seed, first, spans[span, 1])
                    while lanes:
                        members[size] = i = first + lowest_bit(lanes)
                        size, lanes = size + 1, lanes & lanes - 1
                        if query_seen[query_site[i]] != seed and region_seen[region_site[i]] != seed:
                            query_seen[query_site[i]] = region_seen[region_site[i]] = seed
                            score += table[WEIGHT, i]
                            distinct += 1
            seeded[seed] = score
            if distinct > 1:
                for member in range(size):
                    consistency[members[member]] = max(consistency[members[member]], score)
            failures += 1 if distinct < P.sound_cluster else -1


def verify(matches: Matches, boxes: NDArray[np.floating], grid: Grid = WHOLE, least: float = 0) -> Clusters:
    """Find the locally consistent clusters. `boxes` is x, y, width and height by region id."""
    pairs = correspond(matches, boxes, grid, least)
    seeded, consistent = np.zeros((2, len(pairs.match)), np.float32)

    def slide(groups: slice) -> None:
        starts = pairs.starts[groups.start : groups.stop + 1]
        room = (
            np.empty(starts[-1] - starts[0], np.intp),
            np.full(len(matches.frames), -1),
            np.full(REGION_GRID**2, -1),
        )
        sites, spans = (pairs.query_site, pairs.region_site), np.empty((grid.rows, 2), np.intp)
        _slide(pairs.table, *sites, pairs.cell, grid, starts, room, spans, seeded, consistent)

    budget.map(slide, portions(len(pairs.regions), len(pairs.match) // _PORTION + 1))
    seed = np.flatnonzero(seeded > 0)
    consistency = np.zeros(matches.weight.shape, np.float32)
    consistency.ravel()[pairs.match] = consistent
    group = np.repeat(np.arange(len(pairs.regions)), np.diff(pairs.starts))[seed]
    return Clusters(pairs, seed, group, seeded[seed], consistency)
