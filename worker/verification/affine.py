"""Clusters -> Hypotheses: the best clusters, grown by guided matching into transforms of whole regions."""

import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled, exact
from worker.features.base import Floats
from worker.verification import support
from worker.verification.consistency import (
    COS,
    INVERTED,
    LOG_SCALE,
    QX,
    QY,
    REGION_GRID,
    RX,
    RY,
    SIN,
    SIZE,
    WEIGHT,
    A,
    B,
    C,
    Clusters,
    D,
)
from worker.verification.grid import Grid, spans_near
from worker.verification.hypotheses import Hypotheses
from worker.verification.parameters import PARAMETERS as P


@compiled
def _fit(table: Floats, inliers: NDArray[np.intp], model: Floats) -> None:
    """Least squares, pulled towards the matches' own linear maps so that one or two matches suffice.

    `model` receives a, b, c, d, the centres in region and query, and the inverse scatter xx, xy, yy.
    """
    count = len(inliers)
    a = b = c = d = rx = ry = qx = qy = 0.0
    for i in inliers:
        a, b, c, d = a + table[A, i], b + table[B, i], c + table[C, i], d + table[D, i]
        rx, ry, qx, qy = rx + table[RX, i], ry + table[RY, i], qx + table[QX, i], qy + table[QY, i]
    rx, ry, qx, qy, prior = rx / count, ry / count, qx / count, qy / count, P.prior / count
    a, b, c, d, xx, xy, yy = a * prior, b * prior, c * prior, d * prior, P.prior, 0.0, P.prior
    for i in inliers:
        x, y, u, v = table[RX, i] - rx, table[RY, i] - ry, table[QX, i] - qx, table[QY, i] - qy
        a, b, c, d = a + u * x, b + u * y, c + v * x, d + v * y
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    determinant = xx * yy - xy * xy
    xx, xy, yy = yy / determinant, -xy / determinant, xx / determinant
    model[0], model[1] = a * xx + b * xy, a * xy + b * yy
    model[2], model[3] = c * xx + d * xy, c * xy + d * yy
    model[4], model[5], model[6], model[7] = rx, ry, qx, qy
    model[8], model[9], model[10] = xx, xy, yy


@compiled
def _explain(
    table: Floats,
    model: Floats,
    inverted: float,
    tolerance: float,
    start: int,
    stop: int,
    fits: NDArray[np.bool_],
) -> None:
    """Flag the matches that the model explains. It is trusted less the farther it extrapolates."""
    a, b, c, d, rx, ry, qx, qy, xx, xy, yy = model
    area = max(a * d - b * c, np.float32(1e-3))
    length = np.sqrt((a + d) ** 2 + (c - b) ** 2) + np.float32(1e-6)
    log_scale, cos, sin = np.float32(0.5) * np.log(area), (a + d) / length, (c - b) / length
    slack = np.float32(tolerance**2) * area
    for offset in range(stop - start):
        i = np.uint64(start + offset)
        x, y = table[RX, i] - rx, table[RY, i] - ry
        ex, ey = table[QX, i] - qx - a * x - b * y, table[QY, i] - qy - c * x - d * y
        leverage = np.float32(1) + xx * x * x + np.float32(2) * xy * x * y + yy * y * y
        blob = np.float32(0.2) * table[SIZE, i]
        fits[offset] = (
            (ex * ex + ey * ey < slack * leverage + blob * blob + np.float32(2))
            & (abs(table[LOG_SCALE, i] - log_scale) < np.float32(P.log_scale + 0.05))
            & (table[COS, i] * cos + table[SIN, i] * sin > np.float32(P.cos))
            & (table[INVERTED, i] == inverted)
        )


@compiled
def _covers(model: Floats, extent: Floats, x: float, y: float) -> bool:
    a, b, c, d, rx, ry, qx, qy = model[:8]
    u = rx + (d * (x - qx) - b * (y - qy)) / (a * d - b * c)
    v = ry + (a * (y - qy) - c * (x - qx)) / (a * d - b * c)
    return bool(0 < u < extent[0] and 0 < v < extent[1])


@exact
def _grow(
    table: Floats,
    query_site: NDArray[np.int32],
    region_site: NDArray[np.int32],
    cell: NDArray[np.int32],
    grid: Grid,
    sites: int,
    seeds: NDArray[np.intp],
    groups: NDArray[np.intp],
    starts: NDArray[np.intp],
    extents: Floats,
    owners: NDArray[np.intp],
    weak: int,
    most: int,
) -> tuple[NDArray[np.intp], Floats, Floats, NDArray[np.intp], NDArray[np.intp]]:
    """The seeds that were grown, their models and loose support, and their inliers with each run's end.

    A cell takes fits until `weak` of them had little support. `owners` numbers the groups' labels.
    """
    count, spans = table.shape[1], np.empty((grid.rows, 2), np.intp)
    taken, fits = np.zeros(count, np.bool_), np.empty(count, np.bool_)
    query_seen, region_seen, stamp = np.full(sites, -1), np.full(REGION_GRID**2, -1), 0
    grown, ends, models = np.empty(most, np.intp), np.empty(most, np.intp), np.empty((most, 11), np.float32)
    latest, earlier = np.full(len(owners), -1), np.empty(most, np.intp)  # each label's fits, as a linked list
    loose = np.zeros(most, np.float32)
    room, left = np.full(grid.columns * grid.rows, weak), weak * grid.columns * grid.rows
    inliers, found, end = np.empty(count + 1, np.intp), 0, 0
    for cluster in range(len(seeds)):
        seed, group = seeds[cluster], groups[cluster]
        if taken[seed] or not room[cell[seed]]:
            continue
        x, y, crowd, i = table[QX, seed], table[QY, seed], 0, latest[owners[group]]
        while i >= 0 and crowd < P.crowd:
            crowd += _covers(models[i], extents[groups[grown[i]]], x, y)
            i = earlier[i]
        if crowd >= P.crowd:
            continue
        radius = 1.2 * np.exp(table[LOG_SCALE, seed])
        near = spans_near(grid, cell, starts[group], starts[group + 1], x, y, radius, spans)
        inliers[end], size, weight = seed, 1, 0.0
        for _ in range(P.rounds):
            _fit(table, inliers[end : end + size], models[found])
            before, size, weight, stamp = size, 0, 0.0, stamp + 1
            for span in range(near):
                first, last = spans[span, 0], spans[span, 1]
                _explain(table, models[found], table[INVERTED, seed], P.tolerance, first, last, fits[first:])
                for i in range(first, last):
                    if not fits[i] or taken[i]:
                        continue
                    if query_seen[query_site[i]] != stamp and region_seen[region_site[i]] != stamp:
                        query_seen[query_site[i]] = region_seen[region_site[i]] = stamp
                        inliers[end + size] = i
                        size, weight = size + 1, weight + table[WEIGHT, i]
            if size == before or size == 0:
                break
        if size:
            _fit(table, inliers[end : end + size], models[found])
            stamp += 1
            for span in range(near):
                first, last = spans[span, 0], spans[span, 1]
                for i in range(first, last):
                    taken[i] |= fits[i]
                _explain(
                    table, models[found], table[INVERTED, seed], P.loose_tolerance, first, last, fits[first:]
                )
                for i in range(first, last):
                    if (
                        fits[i]
                        and query_seen[query_site[i]] != stamp
                        and region_seen[region_site[i]] != stamp
                    ):
                        query_seen[query_site[i]] = region_seen[region_site[i]] = stamp
                        loose[found] += table[WEIGHT, i]
            end += size
            grown[found], ends[found] = cluster, end
            earlier[found], latest[owners[group]] = latest[owners[group]], found
            room[cell[seed]] -= weight < P.ample_support
            found, left = found + 1, left - (weight < P.ample_support)
            if found == most or not left:
                break
    return grown[:found], models[:found], loose[:found], inliers[:end], ends[:found]


def grow(
    clusters: Clusters,
    label_set: NDArray[np.int32],
    effort: float = 1,
    ample: int = 2000,
    wanted: NDArray[np.bool_] | None = None,
) -> tuple[Hypotheses, bool]:
    """Fit the strongest clusters, and say whether there was room for all that `effort` asks for.

    There is room for `ample` fits of ample support. `label_set` is by region id, and `wanted` by group.
    """
    pairs, grid = clusters.correspondences, clusters.correspondences.grid
    # Positive floats are ordered as their bits are, and sorting packed keys is several times quicker.
    order = (
        np.sort(-clusters.score.view(np.int32).astype(np.int64) << 32 | np.arange(len(clusters.score)))
        & 2**32 - 1
    )
    order = order if wanted is None else order[wanted[clusters.group[order]]]
    seeds, groups, weak = clusters.seed.take(order), clusters.group.take(order), round(P.fits * effort)
    owners, most = (
        np.unique(label_set[pairs.regions], return_inverse=True)[1],
        ample + weak * grid.columns * grid.rows,
    )
    grown, models, loose, inliers, ends = _grow(
        *(
            pairs.table,
            pairs.query_site,
            pairs.region_site,
            pairs.cell,
            grid,
            len(clusters.consistency),
        ),
        seeds,
        groups,
        pairs.starts,
        pairs.extents,
        owners,
        weak,
        most,
    )
    linear = models[:, :4].reshape(-1, 2, 2)
    shift = models[:, 6:8, None] - linear @ models[:, 4:6, None]
    rows = np.ascontiguousarray(pairs.table[:, inliers][[RX, RY, QX, QY, SIZE, WEIGHT]].T)
    sides = np.sqrt(abs(models[:, 0] * models[:, 3] - models[:, 1] * models[:, 2]))
    found = Hypotheses(
        region=pairs.regions[groups[grown]],
        extent=pairs.extents[groups[grown]],
        transform=np.concatenate([linear, shift], axis=2),
        inverted=pairs.table[INVERTED, seeds[grown]] > 0,
        cell=pairs.cell[seeds[grown]],
        support=np.diff(np.cumsum(rows[:, 5], dtype=np.float64)[ends - 1], prepend=0).astype(np.float32),
        measures=support.measure(pairs, groups[grown], inliers, ends, loose, sides),
        inliers=rows,
        ends=ends,
    )
    return found, len(found) < most
