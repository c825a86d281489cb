"""What is proposed for inspection: a region, and the transform that would put it into the query."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


@dataclass(frozen=True)
class Hypotheses:
    """Likeliest first. `transform` is (n, 2, 3), from the region to the query's pixels.

    A region's coordinates are shares of its longer side, up to `extent`. Hypothesis i rests on
    `inliers[ends[i - 1] : ends[i]]`: rows of x and y in the region, x, y and size in the query, and weight.
    """

    region: NDArray[np.int32]
    extent: Floats
    transform: Floats
    inverted: NDArray[np.bool_]
    neighbourhood: NDArray[np.int32]
    support: Floats  # the weight of the matches that agree
    loose_support: Floats  # and of those that roughly do
    likeness: Floats  # of the silhouette that proposed it; 0 if matches did
    inliers: Floats
    ends: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.region)

    def inliers_of(self, i: int) -> Floats:
        return self.inliers[self.ends[i - 1] if i else 0 : self.ends[i]]

    def outlines(self) -> Floats:
        """(n, 4, 2): the regions' corners in the query, from the top left over the top right."""
        linear, shift = self.transform[:, :, :2], self.transform[:, None, :, 2]
        return np.ascontiguousarray((CORNERS * self.extent[:, None]) @ linear.mT + shift, np.float32)

    def flipped(self, width: float) -> "Hypotheses":
        """The same, seen in a mirror that maps x to `width - x`."""
        transform, inliers = self.transform.copy(), self.inliers.copy()
        transform[:, 0] = np.array([0, 0, width]) - transform[:, 0]
        inliers[:, 2] = width - inliers[:, 2]
        return replace(self, transform=transform, inliers=inliers)
