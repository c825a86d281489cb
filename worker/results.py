"""Findings -> the labels of a reply, in the upload's coordinates and under users' names."""

import numpy as np

from index_store.store import Snapshot
from insignia.models import LabelResult, Match, RecognizeOptions
from worker.findings import Finding, Source, probability
from worker.media import Medium, Signal

_MOST_MATCHES = 5
_MOST_PAIRS = 200


def _matches(snapshot: Snapshot, signal: Signal, sources: list[Source], explain: bool) -> list[Match]:
    """The best region of each reference."""
    matches: dict[int, Match] = {}
    for source in sources:
        number = int(snapshot.regions.reference[source.region])
        if number not in matches and len(matches) < _MOST_MATCHES:
            match = matches[number] = Match(
                reference=snapshot.reference_id(number), inliers=len(source.points)
            )
            if explain:
                box = snapshot.regions.box[source.region]
                pairs = np.hstack([source.points / signal.scale, box[:2] + source.places * box[2:]])
                match.pairs = list(map(tuple, pairs[:_MOST_PAIRS].astype(float).round(1).tolist()))
    return list(matches.values())


def label_results(
    snapshot: Snapshot, medium: Medium, signal: Signal, findings: list[Finding], request: RecognizeOptions
) -> list[LabelResult]:
    results: list[LabelResult] = []
    for finding in sorted(findings, key=lambda finding: -finding.odds):
        name, score = snapshot.label_name(finding.label), probability(finding.odds)
        if score < request.threshold or len(results) == request.limit:
            break
        if name is None or (request.labels and name not in request.labels):
            continue
        matches = _matches(snapshot, signal, finding.sources, request.explain)
        result = LabelResult(label=name, score=score, matches=matches)
        medium.locate(signal, finding, result, request.saliency)
        results.append(result)
    return results
