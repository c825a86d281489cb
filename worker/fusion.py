"""Votes and a classifier's prediction, as one list of findings on one scale."""

from dataclasses import replace
from functools import partial

import numpy as np

from index_store.store import Snapshot
from worker.classifier import Prediction
from worker.features.base import Floats
from worker.findings import Finding

_MOST_LABELS = 32


def classified(snapshot: Snapshot, prediction: Prediction, wanted: frozenset[int]) -> list[Finding]:
    """The classifier's best labels that still exist, and those of `wanted`."""
    score = np.clip(prediction.score.astype(np.float64), 1e-12, 1 - 1e-7)
    odds = np.log(score / (1 - score))

    def heat(i: int) -> Floats:
        frames, share = prediction.contributions(i)
        return np.column_stack([frames[:, :3], share])

    findings: dict[int, Finding] = {}
    for rank, i in enumerate(np.argsort(-prediction.margin, kind="stable")):
        label = int(prediction.label_ids[i])
        if (rank < _MOST_LABELS or label in wanted) and label not in findings and snapshot.label_name(label):
            findings[label] = Finding(label, float(odds[i]), partial(heat, i))
    return list(findings.values())


def fuse(votes: list[Finding], trained: list[Finding], known: frozenset[int], rigid: bool) -> list[Finding]:
    """Labels outside `known`, which the model has not learnt, keep their votes."""
    voted = {finding.label: finding for finding in votes}
    fused = [finding for finding in votes if finding.label not in known]
    # A model forces a new kind into the nearest one that it knows. Only the votes can say otherwise.
    newcomer = 0 if rigid else max((finding.odds for finding in fused), default=0)
    for finding in trained:
        vote = voted.get(finding.label)
        if rigid and vote:
            fused.append(replace(vote, odds=(vote.odds + finding.odds) / 2))
        else:
            odds = min(finding.odds, -newcomer) if newcomer > 0 else finding.odds
            fused.append(replace(finding, odds=odds, sources=vote.sources if vote else []))
    return fused
