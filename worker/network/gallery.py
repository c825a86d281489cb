"""The embeddings of a snapshot's regions, and how like each label a picture is."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker import budget
from worker.features.base import Floats
from worker.findings import NOBODY
from worker.matching import Excluded

_SAMPLE = 1024  # regions that the centre is taken from
_BLOCK = 512  # rows that are floats at once, so that they stay in the cache
_NEAREST = 128  # regions whose labels are considered, besides those that geometry found
_CENTRING = 0.8  # of the references' mean embedding, which is taken off before comparing
_AVERAGED = 3  # regions of a label

# By label: the cosine after the centre is taken off both, and the nearest region.
Similarities = tuple[dict[int, float], dict[int, int]]


def _unit(rows: NDArray[np.int8] | Floats) -> Floats:
    values = rows.astype(np.float32)
    result: Floats = values / np.linalg.norm(values, axis=-1, keepdims=True)
    return result


class Gallery:
    """Only live regions take part, so a filtered snapshot is like a collection of what it keeps."""

    def __init__(self, snapshot: Snapshot, model: str, exclude: Excluded = None) -> None:
        stored, regions = snapshot.embeddings.at(snapshot.version, model), snapshot.regions
        rows = np.flatnonzero(stored.region < len(regions))
        self._snapshot, self._data = snapshot, stored.data
        self._rows = rows[regions.alive[stored.region[rows]]]
        self.complete = len(self._rows) == int(regions.alive.sum())
        if exclude is not None:
            self._rows = self._rows[~np.isin(stored.region[self._rows], exclude)]
        self._region = stored.region[self._rows]
        self._at = np.full(len(regions), -1, np.int32)
        self._at[self._region] = np.arange(len(self._region))
        if len(self._rows):
            # What all references share, such as a studio's backdrop. Of few labels, the mean is the labels.
            sample = slice(None, None, len(self._rows) // _SAMPLE + 1)
            self.choice = 1 - 1 / len(np.unique(regions.label_set[self._region[sample]]))
            self.centre: Floats = _CENTRING * self.choice * self._vectors(sample).mean(axis=0)

    def __len__(self) -> int:
        return len(self._rows)

    def holds(self, region: int) -> bool:
        return bool(self._at[region] >= 0)

    def _vectors(self, which: slice | int) -> Floats:
        return _unit(self._data[self._rows[which]])

    def direction(self, region: int) -> Floats:
        """In which a region differs from the centre."""
        return _unit(self._vectors(int(self._at[region])) - self.centre)

    def _scan(self, embeddings: Floats) -> Floats:
        """Similarities, (embeddings, regions)."""
        probes = np.vstack([embeddings, self.centre])
        products = np.empty((len(probes), len(self)), np.float32)
        for start in range(0, len(self), _BLOCK):
            block = self._data[self._rows[start : start + _BLOCK]].astype(np.float32)
            products[:, start : start + _BLOCK] = probes @ block.T / np.sqrt(np.vecdot(block, block))
        cosines, theirs = products[:-1], products[-1]
        ours, square = (embeddings @ self.centre)[:, None], self.centre @ self.centre
        lengths = np.sqrt(1 - 2 * ours + square) * np.sqrt(1 - 2 * theirs + square)
        return np.asarray((cosines - ours - theirs + square) / lengths)

    def compare(self, embeddings: Floats, named: Iterable[list[int]]) -> list[Similarities]:
        """For each embedding, the labels of the nearest regions, and of those that are named."""
        answers = []
        for similarities, regions in zip(self._scan(embeddings), named, strict=True):
            budget.check()
            rows = np.argpartition(-similarities, min(_NEAREST, len(self) - 1))[:_NEAREST]
            rows = np.union1d(rows, self._at[[region for region in regions if self.holds(region)]])
            rows = rows[np.argsort(-similarities[rows])]
            values, nearest = dict[int, list[float]](), dict[int, int]()
            for region, value in zip(self._region[rows].tolist(), similarities[rows].tolist(), strict=True):
                for label in self._snapshot.labels_of(region) or (NOBODY,):
                    nearest.setdefault(label, region)
                    values.setdefault(label, []).append(value)
            # The nearest region counts most, so that a new design of an old label is found.
            answers.append(
                ({label: (own[0] + fmean(own[:_AVERAGED])) / 2 for label, own in values.items()}, nearest)
            )
        return answers
