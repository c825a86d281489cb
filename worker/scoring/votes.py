"""What the query's features say of labels with no geometry: each votes for its nearest neighbour's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.observation import Observation


@dataclass(frozen=True)
class Votes:
    """By ascending x. A vote weighs the lead of its label over the feature's next, as in local NBNN.

    `weights` is (2, n): of all votes, and of those that agree with the matches around them.
    """

    x: Floats
    y: Floats
    owner: NDArray[np.intp]  # an index into `label_sets`
    weights: Floats
    label_sets: NDArray[np.int32]

    @classmethod
    def of(cls, snapshot: Snapshot, observation: Observation) -> Self:
        matches = observation.matches["sift"]
        rows = np.flatnonzero(matches.weight[:, 0] > 0)
        rows = rows[np.argsort(matches.frames[rows, 0])]
        sets = snapshot.regions.label_set.take(matches.region[rows])
        runner_up = (sets != sets[:, :1]).argmax(axis=1)
        lead = matches.weight[rows, 0] - matches.weight[rows, runner_up] * (runner_up > 0)
        consistent = observation.clusters["sift"].consistency[rows, 0] > 0
        label_sets, owner = np.unique(sets[:, 0], return_inverse=True)
        x, y = np.ascontiguousarray(matches.frames[rows, :2].T)
        return cls(x, y, owner, np.array([lead, lead * consistent]), label_sets)

    def within(self, outline: Floats, label_sets: list[int]) -> Floats:
        """For each label set, in the outline's box: both sums of its votes, and of the best other's."""
        (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
        span = slice(*self.x.searchsorted((left, right)))
        weights = self.weights[:, span] * ((self.y[span] > top) & (self.y[span] < bottom))
        sums = np.array([np.bincount(self.owner[span], each, len(self.label_sets) + 2) for each in weights])
        at = self.label_sets.searchsorted(label_sets)
        own = sums[:, at] * (np.append(self.label_sets, -1)[at] == label_sets)
        second, best = np.partition(sums, -2, axis=1)[:, -2:].T[:, :, None]
        return np.vstack([own, np.where(own < best, best, second)]).T.astype(np.float32)
