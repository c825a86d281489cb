"""Patches -> Instances: the best patches, grown by guided matching into transforms of whole regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled, exact
from worker.features.base import Floats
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
    D,
    Patches,
)

_MOST = 48  # instances fitted in a request, at a breadth of 1
_TRIED = 2000  # patches looked at, since most of the best ones lie in the same few instances
_CROWD = 5  # instances of one label at one place: more would leave no room for the rest of the photo
_ROUNDS = 5
_TOLERANCE = 0.025  # of the region's longer side
_PRIOR = 0.01  # what the matches' own scales and angles count for, against their positions
_MAX_LOG_SCALE = 0.5
_MIN_COS = float(np.cos(np.radians(30)))


@dataclass(frozen=True)
class Instances:
    """Places where a region may appear in the query.

    `transform` is (n, 2, 3), from the region (in shares of its longer side, up to `extent`) to the
    query's pixels. `inliers[i]` are columns of the correspondences' table, and `support` their weight.
    """

    region: NDArray[np.int32]
    extent: Floats
    transform: Floats
    inverted: NDArray[np.bool_]
    support: Floats
    inliers: list[NDArray[np.intp]]

    def __len__(self) -> int:
        return len(self.region)

    def outlines(self) -> Floats:
        """(n, 4, 2): the regions' corners in the query, clockwise from the top left."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * self.extent[:, None]
        linear, shift = self.transform[:, :, :2], self.transform[:, None, :, 2]
        return np.ascontiguousarray(corners @ linear.transpose(0, 2, 1) + shift, np.float32)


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
    rx, ry, qx, qy, prior = rx / count, ry / count, qx / count, qy / count, _PRIOR / count
    a, b, c, d, xx, xy, yy = a * prior, b * prior, c * prior, d * prior, _PRIOR, 0.0, _PRIOR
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
    table: Floats, model: Floats, inverted: float, start: int, stop: int, fits: NDArray[np.bool_]
) -> None:
    """Flag the matches that the model explains. It is trusted less the farther it extrapolates."""
    a, b, c, d, rx, ry, qx, qy, xx, xy, yy = model
    area = max(a * d - b * c, np.float32(1e-3))
    length = np.sqrt((a + d) ** 2 + (c - b) ** 2) + np.float32(1e-6)
    log_scale, cos, sin = np.float32(0.5) * np.log(area), (a + d) / length, (c - b) / length
    slack = np.float32(_TOLERANCE**2) * area
    for offset in range(stop - start):
        i = np.uint64(start + offset)
        x, y = table[RX, i] - rx, table[RY, i] - ry
        ex, ey = table[QX, i] - qx - a * x - b * y, table[QY, i] - qy - c * x - d * y
        leverage = np.float32(1) + xx * x * x + np.float32(2) * xy * x * y + yy * y * y
        blob = np.float32(0.2) * table[SIZE, i]
        fits[offset] = (
            (ex * ex + ey * ey < slack * leverage + blob * blob + np.float32(2))
            & (abs(table[LOG_SCALE, i] - log_scale) < np.float32(_MAX_LOG_SCALE))
            & (table[COS, i] * cos + table[SIN, i] * sin > np.float32(_MIN_COS))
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
    seeds: NDArray[np.intp],
    spans: NDArray[np.intp],
    extents: Floats,
    owners: NDArray[np.int32],
    most: int,
) -> tuple[NDArray[np.intp], Floats, NDArray[np.intp], NDArray[np.intp]]:
    """The seeds that were grown, their models, and their inliers with the end of each one's run."""
    count = table.shape[1]
    taken, fits = np.zeros(count, np.bool_), np.empty(count, np.bool_)
    query_seen, region_seen, stamp = np.full(query_site.max() + 1, -1), np.full(REGION_GRID**2, -1), 0
    grown, ends, models = np.empty(most, np.intp), np.empty(most, np.intp), np.empty((most, 11), np.float32)
    inliers, found, end = np.empty(count + 1, np.intp), 0, 0
    for patch in range(len(seeds)):
        seed, start, stop = seeds[patch], spans[patch, 0], spans[patch, 1]
        if taken[seed]:
            continue
        crowd = 0
        for i in range(found):
            if owners[grown[i]] == owners[patch]:
                crowd += _covers(models[i], extents[grown[i]], table[QX, seed], table[QY, seed])
        if crowd >= _CROWD:
            continue
        inliers[end], size = seed, 1
        for _ in range(_ROUNDS):
            _fit(table, inliers[end : end + size], models[found])
            _explain(table, models[found], table[INVERTED, seed], start, stop, fits)
            before, size, stamp = size, 0, stamp + 1
            for i in range(start, stop):
                if not fits[i - start] or taken[i]:
                    continue
                if query_seen[query_site[i]] != stamp and region_seen[region_site[i]] != stamp:
                    query_seen[query_site[i]] = region_seen[region_site[i]] = stamp
                    inliers[end + size] = i
                    size += 1
            if size == before or size == 0:
                break
        if size:
            _fit(table, inliers[end : end + size], models[found])
            for i in range(start, stop):
                taken[i] |= fits[i - start]
            end += size
            grown[found], ends[found] = patch, end
            found += 1
            if found == most:
                break
    return grown[:found], models[:found], inliers[:end], ends[:found]


def grow(
    patches: Patches,
    label_set: NDArray[np.int32],
    breadth: float = 1,
    wanted: NDArray[np.bool_] | None = None,
) -> Instances:
    """Fit the strongest patches; with `wanted`, only those that it flags. `label_set` is by region id."""
    pairs = patches.correspondences
    order = np.argsort(-patches.score)
    order = (order if wanted is None else order[wanted[order]])[:_TRIED]
    seeds, groups = patches.seed[order], patches.group[order]
    spans = np.column_stack([pairs.starts[groups], pairs.starts[groups + 1]])
    sites = np.append(pairs.query_site, np.int32(0))  # never empty
    extents, owners = pairs.extents[groups], label_set[pairs.regions[groups]]
    grown, models, inliers, ends = _grow(
        pairs.table, sites, pairs.region_site, seeds, spans, extents, owners, round(_MOST * breadth)
    )
    linear = models[:, :4].reshape(-1, 2, 2)
    shift = models[:, 6:8, None] - linear @ models[:, 4:6, None]
    runs = np.split(inliers, ends)[:-1]
    return Instances(
        pairs.regions[groups[grown]],
        extents[grown],
        np.concatenate([linear, shift], axis=2),
        pairs.table[INVERTED, seeds[grown]] > 0,
        np.array([pairs.table[WEIGHT, run].sum() for run in runs], np.float32),
        runs,
    )
