"""The answer that needs no training: each label's share of a passage's weighted matches."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY, Finding
from worker.matching import Matches
from worker.strategies.sounds.weighting import ballots, by_label

_MOST_LABELS = 32
_SUPPORT, _SHARE, _VETO, _BIAS = 1.5, 1.5, 5.0, 0.7
_UNVOTED = -12.0  # log-odds: the least that a vote counts against a trained label
_TRUST = 4.0  # and the most that the classifier counts: it has not heard the latest corrections


def vote(snapshot: Snapshot, matches: Matches, wanted: frozenset[int]) -> list[Finding]:
    """A label needs both near matches and most of them: with one label taught, it has all of any sound's."""
    weight = ballots(matches)
    labels, votes = by_label(snapshot, matches, weight)
    share = (votes.sum(axis=0) + 1e-9) / (weight.sum() + 1e-6)
    support = (by_label(snapshot, matches, weight, doubt=True)[1].sum(axis=0) + 1e-9) / max(len(weight), 1)
    odds = _SUPPORT * np.log(support / (1.02 - support)) + _SHARE * np.log(share) + _BIAS
    odds += _VETO * np.log(_unopposed(labels, votes, weight))

    def heat(column: int) -> Floats:
        own = votes[:, [column]].toarray()[:, 0]
        return np.column_stack([matches.frames[:, :3], own * own / (weight.sum(axis=1) + 1e-9)])

    return [
        Finding(label, float(odds[column]), partial(heat, column))
        for rank, column in enumerate(np.argsort(-odds).tolist())
        if (label := int(labels[column])) != NOBODY and (rank < _MOST_LABELS or label in wanted)
    ]


def _unopposed(labels: NDArray[np.int64], votes: sparse.csr_array, weight: Floats) -> Floats:
    """The share of each label's votes that lie outside the frames which counter-examples win."""
    opposed = votes @ (labels == NOBODY) > weight.sum(axis=1) / 2
    return np.asarray((~opposed @ votes + 1e-9) / (votes.sum(axis=0) + 1e-9), np.float32)


def fuse(votes: list[Finding], trained: list[Finding], known: frozenset[int]) -> list[Finding]:
    """The mean of both log-odds. Labels outside `known`, which the model has not learnt, keep their votes."""
    voted = {finding.label: max(finding.odds, _UNVOTED) for finding in votes}
    fused = [
        replace(each, odds=(_TRUST * math.tanh(each.odds / _TRUST) + voted.get(each.label, _UNVOTED)) / 2)
        for each in trained
    ]
    return fused + [finding for finding in votes if finding.label not in known]
