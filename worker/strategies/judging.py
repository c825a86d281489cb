"""The evidence of one picture -> findings: places, advice, the fitted scorer, and corrections last."""

from dataclasses import replace
from functools import partial

import numpy as np

from worker.findings import NOBODY, Detection, Finding, Source, probability
from worker.scoring import corrections, instances, model, places, rows
from worker.scoring.instances import Verdict
from worker.scoring.parameters import PARAMETERS as P
from worker.scoring.votes import Votes
from worker.strategies import advice
from worker.strategies.base import Query
from worker.strategies.passes import Evidence
from worker.verification.candidates import Candidate
from worker.verification.overlap import overlaps


def labels(evidence: Evidence, query: Query) -> list[Finding]:
    """One finding a label."""
    snapshot, request = query.snapshot, query.request
    if request.method == "snn" and len(evidence.observations) == 1:
        return query.classify(evidence.observations[0]) or []
    own = [one for one in evidence.candidates if snapshot.learned(one.region) is None]
    verdicts = _verdicts(evidence, query, own)
    if len(own) < len(evidence.candidates):
        verdicts += _learned(evidence, query, verdicts)
    with query.watch("geometry"):
        taught = corrections.find(snapshot, evidence.signal, query.file, own)
        verdicts = corrections.apply(snapshot, taught, verdicts, evidence.size)
        verdicts = [
            one for one in verdicts if one.label != NOBODY and (not query.wanted or one.label in query.wanted)
        ]
        findings = instances.gather(verdicts, evidence.size, request.threshold)
        if not findings and request.guess_from is not None:
            findings = instances.gather(verdicts, evidence.size, request.guess_from)
        return _limited(query, findings)


def references(evidence: Evidence, query: Query) -> list[Finding]:
    """One finding a reference, by its number. References are no rivals, so each stands alone."""
    snapshot = query.snapshot
    shown = [
        replace(one, front=one.outline)
        for one in evidence.candidates
        if snapshot.learned(one.region) is None
        and (not query.request.labels or query.wanted.intersection(snapshot.labels_of(one.region)))
    ]
    measured = places.measure(snapshot, shown, evidence.size)
    verdicts = [
        Verdict.of(int(snapshot.regions.reference[one.region]), odds, [one])
        for one, odds in zip(
            measured.candidates, model.load().presence(measured.columns).tolist(), strict=True
        )
    ]
    return _limited(query, instances.gather(verdicts, evidence.size, query.request.threshold))


def _verdicts(evidence: Evidence, query: Query, candidates: list[Candidate]) -> list[Verdict]:
    snapshot, scorer, view = query.snapshot, model.load(), evidence.network
    with query.watch("geometry"):
        found = places.group(snapshot, places.measure(snapshot, candidates, evidence.size), scorer.strength)
    trained, heat = advice.classifier(query, evidence.observations, found) if query.model else ({}, {})
    advisers = rows.Advisers(trained)
    if view:
        with query.watch("network"):
            advisers = rows.Advisers(trained, *advice.network(query, view, found))
    with query.watch("geometry"):
        votes = [Votes.of(snapshot, observation) for observation in evidence.observations]
        if not (table := rows.describe(snapshot, found, votes, advisers)):
            return []
        odds = scorer.odds(table.columns, table.rivals)
    if query.request.method == "snn":
        odds = np.where(table.columns["classifier_asked"], table.columns["classifier"], -np.inf)
    verdicts, whole = [], rows.whole_place(found)
    for (place, label, members), value in zip(table.rows, odds.tolist(), strict=True):
        if members:
            backing = [
                found.measured.candidates[i] for i in members if i == members[0] or found.strength[i] > 0
            ]
            verdicts.append(Verdict.of(label, value, backing))
        elif place != whole:
            verdicts.append(Verdict(label, value, Detection(found.leader(place).front, value)))
        elif label in heat:
            verdicts.append(Verdict(label, value, heat=heat[label]))
        elif view and label in (nearest := view.nearest()):
            source = Source(nearest[label], *np.empty((2, 0, 2), np.float32))
            verdicts.append(Verdict(label, value, heat=partial(view.heat, label), sources=[source]))
    return [one for one in verdicts if np.isfinite(one.odds)]


def _learned(evidence: Evidence, query: Query, own: list[Verdict]) -> list[Verdict]:
    """What learned references add. They give way wherever the user's own favour another label."""
    learned = [
        one
        for one in _verdicts(evidence, query, evidence.candidates)
        if one.candidates and query.snapshot.learned(one.candidates[0].region) is not None
    ]
    both = learned + [one for one in own if one.detection and one.odds > P.contradicted]
    pairs = overlaps(np.array([one.outline for one in both], np.float32).reshape(-1, 4, 2), *evidence.size)
    near = pairs.partners((pairs.union > P.same_place) & (pairs.second >= len(learned)), len(learned))
    favoured = [max((both[j] for j in others), key=lambda one: one.odds, default=None) for others in near]
    return [one for one, best in zip(learned, favoured, strict=True) if not best or best.label == one.label]


def _limited(query: Query, findings: list[Finding]) -> list[Finding]:
    """Keep the best `max_places` detections, and each finding's first."""
    further = [detection for one in findings for detection in one.detections[1:]]
    accepted = sum(probability(one.odds) >= query.request.threshold for one in findings)
    if len(further) <= (room := max(query.options.max_places - accepted, 0)):
        return findings
    query.truncated.add("places")
    kept = set(map(id, sorted(further, key=lambda detection: -detection.odds)[:room]))
    return [
        replace(
            one, detections=one.detections[:1] + [each for each in one.detections[1:] if id(each) in kept]
        )
        for one in findings
    ]
