"""What geometry proposes: a region, and the transform that would put it into the query."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats
from worker.verification import support

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_FILLED, _LIKENESS = 0.86, 0.7  # of a crop's sides; and as a silhouette's, a faint one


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
    cell: NDArray[np.int32]
    support: Floats  # the weight of the matches that agree
    measures: Floats  # a row of `Support` for each
    inliers: Floats
    ends: NDArray[np.intp]

    @classmethod
    def filling(cls, region: NDArray[np.int32], sides: Floats, size: NDArray[np.integer]) -> "Hypotheses":
        """Each region upright in the middle of a picture of that width and height, with a narrow margin."""
        count, extent = len(region), sides / sides.max(axis=1, keepdims=True, initial=1e-6)
        transform, middle = np.zeros((count, 2, 3), np.float32), [*size / 2, size.min(), 0.5]
        transform[:, (0, 1), (0, 1)], transform[:, :, 2] = _FILLED * size / extent, (1 - _FILLED) * size / 2
        inliers = np.column_stack([extent / 2, np.tile(middle, (count, 1))]).astype(np.float32)
        nothing, measures = (
            np.zeros(count, np.float32),
            support.of_silhouettes(np.full(count, _LIKENESS, np.float32)),
        )
        inverted, cell, ends = nothing > 0, nothing.astype(np.int32), np.arange(1, count + 1)
        return cls(
            region, extent.astype(np.float32), transform, inverted, cell, nothing, measures, inliers, ends
        )

    def __len__(self) -> int:
        return len(self.region)

    @property
    def likeness(self) -> Floats:
        """Of the silhouette that proposed each; 0 if matches did."""
        return self.measures[:, -1]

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
