"""Matches -> Patches: the sliding local geometry check (thesis 3.3).

One match already proposes a transform, through its scale, angle and view. A patch is such a seed
with the matches around it, in the same region, that agree with it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled, exact
from worker.features.base import Floats
from worker.matching import Matches
from worker.verification import pose as poses

# Rows of `Correspondences.table`. A..D is the linear map [[A, B], [C, D]] from region to query.
QX, QY, RX, RY, A, B, C, D, LOG_SCALE, COS, SIN, WEIGHT, INVERTED, SIZE = range(14)

SEEDS = 24  # tried in a region, strongest first; it keeps the check linear in the matches
MAX_LOG_SCALE = 0.45
MIN_COS = float(np.cos(np.radians(30)))
DRIFT = 0.25  # position error allowed, as a share of the distance from the seed
REACH = 0.4  # of the region's longer side
REGION_GRID = 64
_QUERY_SITE = 3.0  # pixels


@dataclass(frozen=True)
class Correspondences:
    """The matches that count, grouped by region and strongest first within each.

    Group g spans `starts[g]:starts[g + 1]`. Region coordinates are shares of the box's longer side.
    SIFT repeats locations, so sites number the distinct places on each side.
    """

    table: Floats
    match: NDArray[np.intp]  # flat index into the arrays of Matches
    query_site: NDArray[np.int32]
    region_site: NDArray[np.int32]
    starts: NDArray[np.intp]
    regions: NDArray[np.int32]
    extents: Floats  # (groups, 2): the box's width and height


@dataclass(frozen=True)
class Patches:
    """Each patch's seed, group and score, and for each match the score of its best patch.

    `consistency` has the shape of the matches. It is delta times g of equation 4.13, so zero for a
    match that no other agrees with.
    """

    correspondences: Correspondences
    seed: NDArray[np.intp]
    group: NDArray[np.intp]
    score: Floats
    consistency: Floats


def correspond(matches: Matches, boxes: NDArray[np.floating]) -> Correspondences:
    """Unpack and group the matches. `boxes` is x, y, width and height by region id."""
    flat = np.flatnonzero(matches.weight.ravel() > 0)
    # One sort of packed keys is several times faster than a lexsort.
    rank = ((1 - matches.weight.ravel()[flat]) * 255).astype(np.int64)
    keys = np.sort(matches.region.ravel()[flat].astype(np.int64) << 32 | rank << 24 | flat)
    flat, region = keys & 0xFFFFFF, (keys >> 32).astype(np.int32)
    starts = np.append(np.flatnonzero(np.diff(region, prepend=-1)), len(region))
    sides = boxes[region[starts[:-1]], 2:].astype(np.float32)
    extents = sides / sides.max(axis=1, keepdims=True, initial=1e-6)

    feature = flat // matches.region.shape[1]
    x, y, size, angle = np.ascontiguousarray(matches.frames.T)
    pose = poses.unpack(matches.pose.ravel()[flat])
    scale, turn = size[feature] / pose.size, angle[feature] - pose.angle
    cos, sin = np.cos(turn), np.sin(turn)
    a, b, c, d = poses.VIEWS.reshape(-1, 4).T[:, pose.view] * scale
    width, height = np.repeat(extents.T, np.diff(starts), axis=1)
    table = np.array(
        [
            *(x[feature], y[feature], pose.x * width, pose.y * height),
            *(cos * a - sin * c, cos * b - sin * d, sin * a + cos * c, sin * b + cos * d),
            *(np.log(scale), cos, sin, matches.weight.ravel()[flat], pose.inverted, size[feature]),
        ],
        np.float32,
    )
    places = (x // _QUERY_SITE).astype(np.int64) << 20 | (y // _QUERY_SITE).astype(np.int64)
    query_site = np.unique(places, return_inverse=True)[1].astype(np.int32)[feature]
    cell_x, cell_y = ((value * REGION_GRID).astype(np.int32) for value in (pose.x, pose.y))
    region_site = cell_y * REGION_GRID + cell_x
    return Correspondences(table, flat, query_site, region_site, starts, region[starts[:-1]], extents)


@compiled
def _agree(table: Floats, seed: int, start: int, stop: int, agrees: NDArray[np.bool_]) -> None:
    """Flag the matches near the seed that its transform explains. No branches, so that it vectorises."""
    qx, qy, rx, ry = table[QX, seed], table[QY, seed], table[RX, seed], table[RY, seed]
    a, b, c, d = table[A, seed], table[B, seed], table[C, seed], table[D, seed]
    log_scale, cos, sin = table[LOG_SCALE, seed], table[COS, seed], table[SIN, seed]
    inverted = table[INVERTED, seed]
    for offset in range(stop - start):
        i = np.uint64(start + offset)
        dx, dy = table[RX, i] - rx, table[RY, i] - ry
        px, py = a * dx + b * dy, c * dx + d * dy
        ex, ey = table[QX, i] - qx - px, table[QY, i] - qy - py
        agrees[offset] = (
            (ex * ex + ey * ey < np.float32(DRIFT**2) * (px * px + py * py) + np.float32(4))
            & (dx * dx + dy * dy < np.float32(REACH**2))
            & (abs(table[LOG_SCALE, i] - log_scale) < np.float32(MAX_LOG_SCALE))
            & (table[COS, i] * cos + table[SIN, i] * sin > np.float32(MIN_COS))
            & (table[INVERTED, i] == inverted)
        )


@exact
def _slide(
    table: Floats, query_site: NDArray[np.int32], region_site: NDArray[np.int32], starts: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """The score of the patch that each correspondence seeds, and of the best one that it is in."""
    count = table.shape[1]
    seeded, consistency = np.zeros(count, np.float32), np.zeros(count, np.float32)
    agrees, members = np.empty(count, np.bool_), np.empty(count, np.intp)
    query_seen = np.full(query_site.max() + 1 if count else 0, -1)
    region_seen = np.full(REGION_GRID**2, -1)
    for group in range(len(starts) - 1):
        start, stop, tried = starts[group], starts[group + 1], 0
        for seed in range(start, stop):
            if consistency[seed] > 0:
                continue
            _agree(table, seed, start, stop, agrees)
            score, sites, size = np.float32(0), 0, 0
            for i in range(start, stop):
                if agrees[i - start]:
                    members[size] = i
                    size += 1
                    if query_seen[query_site[i]] != seed and region_seen[region_site[i]] != seed:
                        query_seen[query_site[i]] = region_seen[region_site[i]] = seed
                        score += table[WEIGHT, i]
                        sites += 1
            seeded[seed] = score
            if sites > 1:
                for i in members[:size]:
                    consistency[i] = max(consistency[i], score)
            tried += 1
            if tried == SEEDS:
                break
    return seeded, consistency


def verify(matches: Matches, boxes: NDArray[np.floating]) -> Patches:
    """Find the locally consistent patches. `boxes` is x, y, width and height by region id."""
    pairs = correspond(matches, boxes)
    seeded, consistent = _slide(pairs.table, pairs.query_site, pairs.region_site, pairs.starts)
    seed = np.flatnonzero(seeded)
    consistency = np.zeros(matches.weight.shape, np.float32)
    consistency.ravel()[pairs.match] = consistent
    group = np.searchsorted(pairs.starts, seed, side="right") - 1
    return Patches(pairs, seed, group, seeded[seed], consistency)
