"""What each hypothesis's inliers say, beyond their number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled
from worker.features.base import Floats
from worker.verification.consistency import REGION_GRID, RX, RY, SIZE, WEIGHT, Correspondences


class Support(NamedTuple):
    """Sums are given as logarithms."""

    support: float  # the inliers' weight
    loose_support: float  # with the matches that only roughly agree, as on a bottle or a building
    unrepeated: float  # with each burst counted once (Jégou, Douze and Schmid, 2009)
    inliers: float
    firsts: float  # inliers that are their feature's nearest neighbour in all the index
    spread: float  # the inliers' standard deviation over the region, along the axis where it is least
    grain: float  # their mean size, as a share of the region's longer side
    explained: float  # their share of all that matches the region nearby
    silhouette: float = 0  # how like the mark's a contour is, for a hypothesis that no match proposed


@compiled
def _bursts(
    weight: Floats,
    query_site: NDArray[np.int32],
    region_site: NDArray[np.int32],
    cell: NDArray[np.int32],
    starts: NDArray[np.intp],
    groups: NDArray[np.intp],
    sites: int,
) -> Floats:
    """For each match of the groups: how often its two sites repeat in its cell, and all the weight there."""
    result = np.empty((len(weight), 2), np.float32)
    query, region = np.zeros(sites, np.float32), np.zeros(REGION_GRID**2, np.float32)
    for group in groups:
        first = starts[group]
        while first < starts[group + 1]:
            last, total = first, 0.0
            while last < starts[group + 1] and cell[last] == cell[first]:
                query[query_site[last]] += weight[last]
                region[region_site[last]] += weight[last]
                last, total = last + 1, total + weight[last]
            for i in range(first, last):
                result[i, 0] = query[query_site[i]] * region[region_site[i]] / weight[i] ** 2
                result[i, 1] = total
            for i in range(first, last):
                query[query_site[i]] = region[region_site[i]] = 0
            first = last
    return result


def measure(
    pairs: Correspondences,
    groups: NDArray[np.intp],
    inliers: NDArray[np.intp],
    ends: NDArray[np.intp],
    loose: Floats,
    sides: Floats,
) -> Floats:
    """A row of `Support` for each run of `inliers`. `sides` are the regions' longer ones in the query."""
    if not len(ends):
        return np.empty((0, len(Support._fields)), np.float32)
    sites, counts = (pairs.query_site, pairs.region_site, pairs.cell), np.diff(ends, prepend=0)
    bursts = _bursts(
        pairs.table[WEIGHT], *sites, pairs.starts, np.unique(groups), pairs.query_site.max() + 1
    )[inliers]
    match, (x, y, size, weight) = pairs.match[inliers], pairs.table[:, inliers][[RX, RY, SIZE, WEIGHT]]
    # By weight and not by rank, so that a match which stands for many near copies is a first too.
    first = weight >= pairs.weights[match // pairs.weights.shape[1], 0]
    parts = [weight, weight / np.sqrt(bursts[:, 0]), first]
    parts += [size, bursts[:, 1], x, y, x * x, x * y, y * y]
    sums = np.add.reduceat(np.array(parts, np.float64), ends - counts, axis=1)
    size, around, x, y, xx, xy, yy = sums[3:] / counts
    across, down = pairs.extents[groups].T
    xx, xy, yy = (xx - x * x) / across**2, (xy - x * y) / (across * down), (yy - y * y) / down**2
    least = np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0))
    logs = np.log(np.array([sums[0] + 0.5, loose + 0.5, sums[1] + 0.2, counts + 1, sums[2] + 1]))
    rest = [least, np.minimum(size / (sides + 1), 0.5), np.minimum(sums[0] / around, 1), 0 * size]
    return np.vstack([logs, rest]).T.astype(np.float32)


def of_silhouettes(likeness: Floats) -> Floats:
    """The rows of hypotheses that have no inliers."""
    nothing = Support(np.log(0.5), np.log(0.5), np.log(0.2), 0, 0, 0, 0, 0)
    rows = np.tile(np.array(nothing, np.float32), (len(likeness), 1))
    rows[:, -1] = likeness
    return rows
