"""A classifier's prediction as findings, and how those join the votes for categories."""

from dataclasses import replace
from functools import partial

import numpy as np

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import Finding, Prediction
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
