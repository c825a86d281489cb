"""The answer that needs no training: each label's share of a passage's weighted matches."""

from functools import partial

import numpy as np

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import Finding
from worker.matching import Matches
from worker.sounds.weighting import NOBODY, by_label

_MOST_LABELS = 32
_SUPPORT, _SHARE, _BIAS = 1.5, 3.0, 2.5


def vote(snapshot: Snapshot, matches: Matches, wanted: frozenset[int]) -> list[Finding]:
    """A label needs both near matches and most of them: with one label taught, it has all of any sound's."""
    labels, votes = by_label(snapshot, matches, matches.weight)
    totals = votes.sum(axis=0) + 1e-9
    support, share = totals / max(len(matches.frames), 1), totals / (matches.weight.sum() + 1e-6)
    odds = _SUPPORT * np.log(support) + _SHARE * np.log(share) + _BIAS

    def heat(column: int) -> Floats:
        own = votes[:, [column]].toarray()[:, 0]
        return np.column_stack([matches.frames[:, :3], own * own / (matches.weight.sum(axis=1) + 1e-9)])

    return [
        Finding(label, float(odds[column]), partial(heat, column))
        for rank, column in enumerate(np.argsort(-odds).tolist())
        if (label := int(labels[column])) != NOBODY and (rank < _MOST_LABELS or label in wanted)
    ]
