"""The hand-set numbers of verification. Lengths in a region are shares of its longer side."""

import math
from typing import NamedTuple


class Parameters(NamedTuple):
    # Cells
    cell: int = 560  # pixels a side. Each has its own budgets and its own level of chance.

    # Local consistency
    faint: float = 0.06  # the weight up to which a fine pass drops matches: they are over 40% of its memory
    faint_share: float = 0.6  # of the mean weight, if that is less, as in a large index
    seeds: int = 24  # that may fail in one region and cell; it keeps the check linear in the matches
    sound_cluster: int = 4  # sites from which a cluster is no failure
    log_scale: float = 0.45  # by which two matches may differ
    cos: float = math.cos(math.radians(30))  # likewise
    drift: float = 0.25  # position error allowed, as a share of the distance from the seed
    reach: float = 0.4  # of a cluster

    # Affine fit
    rounds: int = 5
    tolerance: float = 0.025  # position error of an inlier
    loose_tolerance: float = 0.09  # and of a match that counts as loose support
    prior: float = 0.01  # what the matches' own scales and angles count for, against their positions
    fits: int = 64  # of little support, in a cell
    crowd: int = 5  # fits of one label at one place: more would leave no room for the rest
    ample_support: float = 6.0  # a hypothesis with more is always fitted and verified

    # Photometric verification
    failures: int = 18  # hypotheses that may fail in a cell
    promise: tuple[float, float] = 0.25, 0.46  # correlation, plus the first times log support, must pass
    confirmed: float = 0.6  # correlation from which a hypothesis is no failure
    allies: int = 3  # references of a label verified at one place
    chance_sample: int = 48  # failed hypotheses whose median support is the level of chance
    smallest: float = 8  # mean side in pixels, below which nothing can be compared
    ample_side: float = 550  # a larger thing is no surer
    ample_detail: float = 100.0  # a comparison of less counts only in part

    # Mirrored things
    mirrored_keypoints: float = 0.25  # the strongest share is searched for again, flipped
    mirrored_effort: float = 0.3  # of the budgets above

    # Silhouettes
    plain_descriptors: int = 2500  # a region with more is no plain mark
    few_regions: int = 10  # a label with more has enough looks for keypoints, and contours add nothing
    plain_regions: int = 48  # that are compared with a picture's contours
    silhouettes: int = 8  # verified in a cell, beyond those that are confirmed

    # Crops
    crop_side: int = 256  # the mean side in pixels up to which a picture may be just the thing
    crop_aspect: float = 0.35  # the log of the ratio by which a region's proportions may differ from it


PARAMETERS = Parameters()
