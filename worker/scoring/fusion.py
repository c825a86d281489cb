"""Votes and a classifier's prediction, as one list of findings on one scale."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY, Finding, Place, Prediction
from worker.scoring.parameters import PARAMETERS as P


def classified(snapshot: Snapshot, prediction: Prediction, wanted: frozenset[int]) -> list[Finding]:
    """The classifier's best labels that still exist, and those of `wanted`."""
    score = np.clip(prediction.score.astype(np.float64), 1e-12, 1 - 1e-7)
    odds = np.log(score / (1 - score))

    def heat(i: int) -> Floats:
        frames, share = prediction.contributions(i)
        return np.column_stack([frames[:, :3], share])

    findings: dict[int, Finding] = {}
    for i in np.argsort(-prediction.margin, kind="stable"):
        label = int(prediction.label_ids[i])
        if (
            (len(findings) < P.labels or label in wanted)
            and label not in findings
            and snapshot.label_name(label)
        ):
            findings[label] = Finding(label, float(odds[i]), partial(heat, i))
    return list(findings.values())


def known(snapshot: Snapshot) -> frozenset[int]:
    """The labels that the model has learnt. The others keep their votes."""
    return snapshot.model.labels if snapshot.model else frozenset()


def fuse_categories(snapshot: Snapshot, votes: list[Finding], trained: list[Finding]) -> list[Finding]:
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
    return float(np.expm1(-labels / P.few_labels) * np.expm1(-regions / P.few_regions))


def outdated(snapshot: Snapshot, votes: list[Finding]) -> bool:
    """Whether the votes see what the model would mistake: a new label, design or correction."""
    limit, learnt = snapshot.model.region_limit if snapshot.model else 0, known(snapshot) | {NOBODY}
    return any(
        vote.odds > 0 and (vote.label not in learnt or vote.places[0].region >= limit) for vote in votes
    )


def _refuted(place: Place, counter_examples: list[Place]) -> bool:
    """Whether the place is there, but lost to a counter-example that lies on it."""
    centre = place.outline.mean(axis=0).tolist()
    lost = place.odds < min(place.presence - 1, 0)
    return lost and any(cv2.pointPolygonTest(other.outline, centre, False) > 0 for other in counter_examples)


def fuse_instances(snapshot: Snapshot, votes: list[Finding], trained: list[Finding]) -> list[Finding]:
    if not (snapshot.model and votes):
        return []
    best = max(votes, key=lambda vote: vote.odds)
    boxed = snapshot.is_boxed(best.places[0].region)
    trust = P.boxed_trust if boxed else P.whole_trust
    trust *= _experience(len(known(snapshot)), snapshot.model.region_limit)
    doubt = P.doubt * np.clip(best.odds, -5, 0)
    fused = {vote.label: vote for vote in votes}
    counter_examples = [place for place in fused[NOBODY].places if place.odds > 0] if NOBODY in fused else []
    for finding in trained:
        vote = fused.get(finding.label)
        if vote and _refuted(vote.places[0], counter_examples):
            continue
        voted = max(vote.odds, P.unvoted) if vote else P.unvoted
        odds = float(max((1 - trust) * voted + trust * finding.odds + doubt, voted - P.most_overruled))
        if vote and (boxed or vote.odds > 0):
            # The classifier says which label it is, and nothing of a further copy that the votes doubt.
            shift = odds - vote.odds
            rest = [
                replace(p, odds=p.odds + (shift if p.odds > 0 else min(shift, 0))) for p in vote.places[1:]
            ]
            fused[finding.label] = replace(
                vote, odds=odds, places=[replace(vote.places[0], odds=odds), *rest]
            )
        else:  # the classifier's weights show the thing better than a whole photo's outline
            fused[finding.label] = replace(finding, odds=odds, sources=vote.sources if vote else [])
    return list(fused.values())
