"""Votes and a classifier's prediction, as one list of findings on one scale."""

from dataclasses import replace
from functools import partial

import numpy as np

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import Finding, Prediction

_MOST_LABELS = 32
# The classifier's share of the log-odds. A whole photo's sketch shows its backdrop, so its vote says less.
_FRAMED, _UNFRAMED = 0.55, 0.92
_FEW_LABELS, _FEW_REGIONS = 3, 60
_UNVOTED = -4.0
_DOUBT = 0.12  # when no label at all has a good vote, the query is likely a stranger
_MOST_OVERRULED = 3.0  # a reference that resembles no other gets little weight in training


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


def known(snapshot: Snapshot) -> frozenset[int]:
    """The labels that the model has learnt. The others keep their votes."""
    return snapshot.model.labels if snapshot.model else frozenset()


def fuse_kinds(snapshot: Snapshot, votes: list[Finding], trained: list[Finding]) -> list[Finding]:
    sources = {finding.label: finding.sources for finding in votes}
    fused = [finding for finding in votes if finding.label not in known(snapshot)]
    # A model forces a new kind into the nearest one that it knows. Only the votes can say otherwise.
    newcomer = max((finding.odds for finding in fused), default=0)
    for finding in trained:
        odds = min(finding.odds, -newcomer) if newcomer > 0 else finding.odds
        fused.append(replace(finding, odds=odds, sources=sources.get(finding.label, [])))
    return fused


def _experience(labels: int, regions: int) -> float:
    """From 0 to 1. With few labels or references, a stranger's matches also fall on one label."""
    return float(np.expm1(-labels / _FEW_LABELS) * np.expm1(-regions / _FEW_REGIONS))


def fuse_rigid(snapshot: Snapshot, votes: list[Finding], trained: list[Finding]) -> list[Finding]:
    if not (snapshot.model and votes):
        return []
    learnt, limit = known(snapshot), snapshot.model.region_limit
    # The model would mistake what it has never seen: a new label, a new design, or a correction.
    if any(vote.odds > 0 and (vote.label not in learnt or vote.sources[0].region >= limit) for vote in votes):
        return votes
    best = max(votes, key=lambda vote: vote.odds)
    framed = snapshot.regions.box[best.sources[0].region, :2].any()
    trust = (_FRAMED if framed else _UNFRAMED) * _experience(len(learnt), limit)
    doubt = _DOUBT * np.clip(best.odds, -5, 0)
    fused = {vote.label: vote for vote in votes}
    for finding in trained:
        vote = fused.get(finding.label)
        voted = max(vote.odds, _UNVOTED) if vote else _UNVOTED
        odds = float(max((1 - trust) * voted + trust * finding.odds + doubt, voted - _MOST_OVERRULED))
        if vote and (framed or vote.odds > 0):
            places = [replace(place, odds=place.odds + odds - vote.odds) for place in vote.places]
            fused[finding.label] = replace(vote, odds=odds, places=places)
        else:  # the classifier's weights show the thing better than a whole photo's outline
            fused[finding.label] = replace(finding, odds=odds, sources=vote.sources if vote else [])
    return list(fused.values())
