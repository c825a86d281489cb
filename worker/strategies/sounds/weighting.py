"""How much each match of a sound counts: by its rank, its distance, and weak semantic weighting."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY
from worker.matching import Matches

_FAR = 0.115  # the squared distance at which a match counts half
_VOTERS = 12  # neighbours
_HASH_ERROR = 0.01


def by_label(
    snapshot: Snapshot, matches: Matches, values: Floats, doubt: bool = False
) -> tuple[NDArray[np.int64], sparse.csr_array]:
    """The labels that the matches reach, and (features, labels) sums of a value of each match.

    With `doubt`, a match counts less in a recording of several labels: it may be the sound of another.
    """
    feature, rank = np.nonzero(matches.region >= 0)
    region = matches.region[feature, rank]
    _, first, member = np.unique(snapshot.regions.label_set[region], return_index=True, return_inverse=True)
    sets = [snapshot.labels_of(one) or (NOBODY,) for one in region[first].tolist()]
    labels, column = np.unique(np.array([id for ids in sets for id in ids], np.int64), return_inverse=True)
    sizes = np.array([len(each) for each in sets], np.intp)
    holds = np.repeat(sizes ** (-0.5 * doubt), sizes).astype(np.float32), column, np.cumsum([0, *sizes])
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
    return np.asarray(rank / rank.sum() * _nearness(matches.distance), np.float32)


def ballots(matches: Matches) -> Floats:
    """What each match counts in a vote, summing to at most 1 for a frame.

    A neighbour far nearer than the others takes all, so that a correction shows in the next answer.
    """
    distance = np.clip(matches.distance, 0, 4) + _HASH_ERROR
    rank = np.maximum(_VOTERS - np.arange(distance.shape[1]), 0)
    claim = rank * (distance[:, :1] / distance) ** 3
    return np.asarray(claim / claim.sum(axis=1, keepdims=True) * _nearness(matches.distance), np.float32)


def _nearness(distance: Floats) -> Floats:
    return np.asarray(1 / (1 + (np.maximum(distance, 0) / _FAR) ** 4), np.float32)
