"""Candidates -> Findings: each label is weighed against its rivals, place by place."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY, Finding, Place, Source
from worker.media import Signal
from worker.scoring import evidence
from worker.scoring.evidence import Array, Contest
from worker.scoring.parameters import PARAMETERS as P
from worker.verification.inspection import Candidate, Clues
from worker.verification.overlap import Overlaps, contains, overlaps


def _overlaps(signal: Signal, outlines: list[Floats]) -> Overlaps:
    height, width = signal.values.shape[:2]
    return overlaps(np.array(outlines), width, height)


def _taught_here(
    snapshot: Snapshot, signal: Signal, candidates: list[Candidate], clues: dict[str, Array]
) -> NDArray[np.bool_]:
    """Flag the regions that were taught from this very place of this very picture."""
    boxes = snapshot.regions.box[[one.region for one in candidates]]
    corners = signal.in_upload(np.array([one.bounds[[0, 2]] for one in candidates]))
    moved = abs(np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]) - boxes).max(axis=1)
    exact = (clues["correlation"] > P.exact) & (clues["hue_distance"] < 0.04)
    return np.asarray(exact & (moved < 2 / signal.scale + 0.03 * boxes[:, 2:].max(axis=1)))


def contest(snapshot: Snapshot, signal: Signal, candidates: list[Candidate]) -> Contest:
    pairs = _overlaps(signal, [one.outline for one in candidates])
    region = np.array([one.region for one in candidates])
    clues = dict(zip(Clues._fields, np.array([one.clues for one in candidates]).T, strict=True))
    clues["correlation"] = correlation = np.array([one.correlation for one in candidates])
    clues["loose_support"] = np.minimum(clues["loose_support"], clues["support"] + P.most_loose)
    clues["flawed"] = np.log(1.02 - clues["central"])
    near = pairs.union > P.contested
    i, j, union = pairs.first[near], pairs.second[near], pairs.union[near]
    # Keypoints and a silhouette that find the same thing speak for each other.
    same = (region[i] == region[j]) & (union > 0.6) & (clues["mirrored"][i] == clues["mirrored"][j])
    for name in ("support", "loose_support", "silhouette"):
        np.maximum.at(clues[name], i[same], clues[name][j[same]])

    _, sample, kind = np.unique(snapshot.regions.label_set[region], return_index=True, return_inverse=True)
    labels = [frozenset(snapshot.labels_of(id)) for id in region[sample]]
    agree = kind[i] == kind[j]
    several = np.array([len(each) > 1 for each in labels])[kind]
    for pair in np.flatnonzero(~agree & (several[i] | several[j])):
        agree[pair] = not labels[kind[i[pair]]].isdisjoint(labels[kind[j[pair]]])
    reference = snapshot.regions.reference[region]

    # A place that was taught from this very picture overrules its look-alikes, and a later teaching of
    # it an earlier one: that is how corrections hold.
    taught, support = _taught_here(snapshot, signal, candidates, clues), clues["support"]

    def overrules(one: NDArray[np.intp], other: NDArray[np.intp]) -> Array:
        later = ~taught[other] | (region[one] > region[other])
        return np.asarray(
            taught[one] & later & (support[one] > support[other] - 0.1) & (union > P.same_place), np.float64
        )

    edge = 40 * (overrules(j, i) - overrules(i, j))
    # A counter-example counts only against the same place, and only if it explains that better.
    better = (correlation[j] > correlation[i]) & (clues["central"][j] > clues["central"][i])
    better = (union > P.same_place) & (support[j] > support[i] - 0.1) & (better | taught[j])
    counts = np.array(list(map(bool, labels)))[kind[j]] | better
    allies, rivals = agree & (reference[i] != reference[j]), ~agree & counts
    # What several labels share says less about whether any of them is there.
    clues["contested"], clues["bounded_support"] = np.zeros(len(region)), np.minimum(support, P.ample_support)
    np.maximum.at(clues["contested"], i, rivals * np.exp(np.minimum(support[j] - support[i], 0)))
    return Contest(clues, i, j, allies, rivals, (region[i] == region[j]) & (union > P.same_place), edge)


def _heat(candidates: list[Candidate]) -> Floats:
    """Each place gets heat by its area, so that a faint copy shows as well as a clear one."""
    heat = [one.points.copy() for one in candidates]
    for points, one in zip(heat, candidates, strict=True):
        points[:, 3] *= cv2.contourArea(one.front) / points[:, 3].sum()
    return np.concatenate(heat)


def _same_copy(candidates: list[Candidate], pairs: Overlaps) -> NDArray[np.bool_]:
    """Whether the second of each pair covers the first, or the middle of its matches."""
    middle = np.array([one.points[:, :2].mean(axis=0) for one in candidates])[pairs.first]
    corners = np.array([one.front for one in candidates])[pairs.second]
    return (pairs.covered > 0.5) | contains(corners, middle)


def gather(
    signal: Signal,
    candidates: list[Candidate],
    odds: Array,
    presence: Array,
    owners: Callable[[int], Iterable[int]],
) -> list[Finding]:
    """A finding for each owner of a region, with the best candidate at each of its places."""
    pairs = _overlaps(signal, [one.front for one in candidates])
    covering, by_owner = (
        pairs.partners(_same_copy(candidates, pairs), len(candidates)),
        dict[int, list[int]](),
    )
    for i in np.argsort(-odds).tolist():
        for owner in owners(candidates[i].region):
            if owner not in by_owner or odds[i] > P.doubtful:
                by_owner.setdefault(owner, []).append(i)
    findings = []
    for owner, rows in by_owner.items():
        apart: dict[int, None] = {}
        for i in rows:
            if not any(j in apart for j in covering[i]):
                apart[i] = None
        shown = [candidates[i] for i in rows if i == rows[0] or odds[i] > 0]
        lead = 1e-3 * min(
            len(shown), 9
        )  # of a region's several labels, the one that others see too comes first
        places = [
            Place(
                candidates[i].front,
                float(odds[i]) + lead,
                float(presence[i]),
                candidates[i].region,
                bool(candidates[i].clues.mirrored),
            )
            for i in apart
        ]
        sources = [Source(one.region, one.points[:, :2], one.places) for one in shown]
        findings.append(Finding(owner, places[0].odds, partial(_heat, shown), places, sources))
    return findings


def vote(snapshot: Snapshot, signal: Signal, candidates: list[Candidate]) -> list[Finding]:
    if not candidates:
        return []
    judged = contest(snapshot, signal, candidates)
    presence = evidence.presence(judged)
    odds = evidence.odds(judged, presence)
    return gather(signal, candidates, odds, presence, lambda region: snapshot.labels_of(region) or (NOBODY,))


def sources(snapshot: Snapshot, signal: Signal, candidates: list[Candidate]) -> list[Finding]:
    """A finding for each reference, by its number. References are neither rivals nor allies."""
    if not candidates:
        return []
    judged = contest(snapshot, signal, candidates)
    alone = replace(
        judged,
        allies=np.zeros_like(judged.allies),
        clues=judged.clues | {"contested": np.zeros(len(candidates))},
    )
    presence = evidence.presence(alone)
    candidates = [replace(one, front=one.outline) for one in candidates]
    return gather(
        signal, candidates, presence, presence, lambda region: [int(snapshot.regions.reference[region])]
    )
