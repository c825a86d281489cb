"""How much each match of a sound counts: by its rank, its distance, and weak semantic weighting."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.matching import Matches

NOBODY = 0  # stands for the counter-examples: label ids start at 1
_FAR = 0.2  # the squared distance at which a match counts half


def by_label(
    snapshot: Snapshot, matches: Matches, values: Floats
) -> tuple[NDArray[np.int64], sparse.csr_array]:
    """The labels that the matches reach, and (features, labels) sums of a value of each match."""
    feature, rank = np.nonzero(matches.region >= 0)
    region = matches.region[feature, rank]
    _, first, member = np.unique(snapshot.regions.label_set[region], return_index=True, return_inverse=True)
    sets = [snapshot.labels_of(one) or (NOBODY,) for one in region[first].tolist()]
    labels, column = np.unique(np.array([id for ids in sets for id in ids], np.int64), return_inverse=True)
    holds = np.ones(len(column), np.float32), column, np.cumsum([0, *map(len, sets)])
    sums = sparse.csr_array((values[feature, rank], (feature, member)), (len(values), len(sets)))
    return labels, sums @ sparse.csr_array(holds, (len(sets), len(labels)))


def coherence(snapshot: Snapshot, matches: Matches) -> Floats:
    """f(x) of equation 5.4: the share of a frame's neighbours that have their most common label.

    Wind and traffic are in the recordings of every label, so their frames count for little.
    """
    labels, counts = by_label(snapshot, matches, np.ones_like(matches.distance))
    if not len(labels):
        return np.zeros(len(matches.frames), np.float32)
    found = np.count_nonzero(matches.region >= 0, axis=1)
    return np.asarray(counts.max(axis=1).toarray() / np.maximum(found, 1), np.float32)


def activation(matches: Matches) -> Floats:
    """Equation 4.3, scaled so that a frame's matches sum to at most 1.

    Ranks alone would make any sound as good as a known one, so far neighbours fade.
    """
    rank = np.arange(matches.distance.shape[1], 0, -1, dtype=np.float32)
    return np.asarray(rank / rank.sum() / (1 + (np.maximum(matches.distance, 0) / _FAR) ** 4), np.float32)
