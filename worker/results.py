"""Findings -> a reply, in the upload's coordinates and under users' names."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from index_store.store import Snapshot
from insignia.errors import NotFound
from insignia.models import FoundReference, LabelResult, Match, Recognition, RecognizeOptions, SearchResult
from worker import budget, saliency, strategies
from worker.findings import Finding, Source, probability
from worker.media import Signal, pictures
from worker.strategies.base import Query
from worker.verification.photometric import copies

_MOST_MATCHES = 5
_MOST_PAIRS = 200
_COMPARED_SIDE = 640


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
                pairs = np.hstack([signal.in_upload(source.points), box[:2] + source.places * box[2:]])
                match.pairs = list(map(tuple, pairs[:_MOST_PAIRS].astype(float).round(1).tolist()))
    return list(matches.values())


def _labels(query: Query, signal: Signal, findings: list[Finding]) -> list[LabelResult]:
    snapshot, request = query.snapshot, query.request
    results: list[LabelResult] = []
    for finding in _accepted(findings, request):
        name = snapshot.label_name(finding.label)
        if name is None or (request.labels and finding.label not in query.wanted):
            continue
        if len(results) == request.limit:
            query.truncated.add("labels")
            break
        matches = _matches(snapshot, signal, finding.sources, request.explain)
        result = LabelResult(label=name, score=probability(finding.odds), matches=matches)
        strategies.of(query.scheme).locate(signal, finding, result, request)
        results.append(result)
    return results


def _accepted(findings: list[Finding], request: RecognizeOptions) -> list[Finding]:
    accepted = [finding for finding in findings if probability(finding.odds) >= request.threshold]
    return sorted(accepted, key=lambda finding: -finding.odds)


def recognition(query: Query, signal: Signal, findings: list[Finding]) -> Recognition:
    with query.watch("saliency"):
        labels = _labels(query, signal, findings)
    reply = Recognition(
        method=query.method,
        labels=labels,
        truncated=sorted(query.truncated),
        timings_ms=query.watch.milliseconds(),
    )
    if not labels and (lowest := query.request.guess_from) is not None:
        lenient = query.request.model_copy(update={"threshold": lowest, "limit": 1, "saliency": False})
        guesses = _labels(replace(query, request=lenient, truncated=set()), signal, findings)
        reply.guess = guesses[0] if guesses else None
    strategies.of(query.scheme).measure(signal, reply)
    return reply


def _is_copy(query: Query, signal: Signal, finding: Finding, original: Callable[[str], bytes]) -> bool:
    budget.check()
    source = finding.sources[0]
    try:
        other = pictures.decode(
            original(query.snapshot.reference_id(finding.label)), sys.maxsize, _COMPARED_SIDE
        )
    except NotFound:  # deleted meanwhile
        return False
    box = query.snapshot.regions.box[source.region] * other.scale
    points = np.ascontiguousarray(source.points), (box[:2] + source.places * box[2:]).astype(np.float32)
    return copies.is_copy(signal.values, other.values, *points)


def references(
    query: Query, signal: Signal, findings: list[Finding], original: Callable[[str], bytes]
) -> SearchResult:
    """`findings` are by the references' numbers."""
    accepted, request = _accepted(findings, query.request), query.request
    if len(accepted) > request.limit:
        query.truncated.add("references")
    found = [
        FoundReference(
            id=query.snapshot.reference_id(finding.label),
            score=probability(finding.odds),
            boxes=saliency.outlined_boxes(signal, finding, request.threshold),
            is_copy=_is_copy(query, signal, finding, original) if request.copies else None,
        )
        for finding in accepted[: request.limit]
    ]
    return SearchResult(
        width=round(signal.width),
        height=round(signal.height),
        references=found,
        truncated=sorted(query.truncated),
        timings_ms=query.watch.milliseconds(),
    )
