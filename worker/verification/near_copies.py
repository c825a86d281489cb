"""Pooling the matches of references that are near copies of each other.

Thousands of them fill a feature's K neighbours: none leads the last, and no one region gets enough matches.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from worker.matching import Matches
from worker.verification.pose import position

_FEWEST_NEIGHBOURS, _FEWEST_FEATURES = 8, 3
_FILLED = 0.85  # of the neighbours, which have the first one's labels
_ALIKE = 0.6  # and which lie at its place in their regions
_SAME_PLACE = 0.06


def pooled(matches: Matches, label_set: NDArray[np.int32]) -> Matches:
    """Give each such feature a match in one region that stands for the copies, in place of its last.

    Its lead is over the distance at which the query's other features find their K-th neighbours.
    """
    region = matches.region
    if region.shape[1] < _FEWEST_NEIGHBOURS or not len(region):
        return matches
    # Most features fail on their first few neighbours already.
    spare = int((1 - _FILLED) * region.shape[1] + 1e-6)
    first = label_set[region[:, : spare + 2].T]
    rows = np.flatnonzero((first[1:] == first[0]).any(axis=0) & (region[:, -1] >= 0))
    labels = label_set[region[rows]]
    agree = labels == labels[:, :1]
    filled = agree.mean(axis=1) >= _FILLED
    rows, agree = rows[filled], agree[filled]
    x, y = position(matches.pose[rows])
    alike = (np.hypot(x - x[:, :1], y - y[:, :1]) < _SAME_PLACE) & agree
    filled = alike.mean(axis=1) >= _ALIKE
    rows, alike = rows[filled], alike[filled]
    if len(rows) < _FEWEST_FEATURES:
        return matches
    # Copies of one design are joined by the features that they share.
    regions, member = np.unique(np.where(alike, region[rows], region[rows, :1]), return_inverse=True)
    links = np.ones(member.size), (np.repeat(member[:, 0], member.shape[1]), member.ravel())
    design = connected_components(sparse.coo_array(links, shape=(len(regions),) * 2), directed=False)[1]
    order = np.argsort(np.bincount(member.ravel()), kind="stable")
    standing = np.empty(design.max() + 1, np.int32)
    standing[design[order]] = regions[order]  # the last, which has the most matches

    last = matches.distance[:, -1]
    usual = np.maximum(np.quantile(last[np.isfinite(last)], 0.75), last[rows])
    region, pose, weight = region.copy(), matches.pose.copy(), matches.weight.copy()
    region[rows, -1], pose[rows, -1] = standing[design[member[:, 0]]], pose[rows, 0]
    weight[rows, -1] = 1 - (matches.distance[rows, 0] + 0.02) / (usual + 0.02)
    return replace(matches, region=region, pose=pose, weight=weight)
