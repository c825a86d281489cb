"""Patches -> Findings: look at the likeliest places, and weigh each label against its rivals there."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY, Finding, Place, Source
from worker.media import Signal
from worker.observation import Observation
from worker.scoring import evidence
from worker.scoring.evidence import Contest
from worker.verification import affine, inspection, overlap, template, warp
from worker.verification.affine import Instances
from worker.verification.consistency import Patches
from worker.verification.inspection import Clues, Sighting

_MOST = 28  # instances inspected, beyond those that are plainly real
_PLAINLY_REAL = 6.0  # support
_ALLIES = 3  # references of a label inspected at one place
_EXACT = 0.9  # correlation of a picture with itself


def _breadth(descriptors: int) -> float:
    """In a large index chance outranks a faint true place more often, so more places are looked at."""
    return float(np.clip((descriptors / 4e6) ** 0.38, 1, 3.4))


def _worth_a_look(snapshot: Snapshot, found: Instances, most: float, width: int, height: int) -> list[int]:
    same = overlap.overlaps(found.outlines(), width, height)[0] > 0.6
    label_set = snapshot.regions.label_set[found.region]
    same &= label_set[:, None] == label_set
    chosen: list[int] = []
    for i in np.argsort(-found.support).tolist():
        if (len(chosen) < most or found.support[i] > _PLAINLY_REAL) and same[i, chosen].sum() < _ALLIES:
            chosen.append(i)
    return chosen


def _passed_over(snapshot: Snapshot, patches: Patches, wanted: frozenset[int]) -> NDArray[np.bool_]:
    """Flag the patches of the wanted labels."""
    regions = patches.correspondences.regions
    _, first, member = np.unique(snapshot.regions.label_set[regions], return_index=True, return_inverse=True)
    holds = np.array([not wanted.isdisjoint(snapshot.labels_of(region)) for region in regions[first]], bool)
    return holds[member][patches.group]


def look(
    snapshot: Snapshot, observation: Observation, wanted: frozenset[int] = frozenset()
) -> list[Sighting]:
    """The best places of any label, since rivals count even when not asked for, and of each wanted one."""
    ((channel, patches),) = observation.patches.items()
    label_set, breadth = snapshot.regions.label_set, _breadth(snapshot.size(channel))
    height, width = observation.signal.values.shape[:2]
    query, seen = warp.pyramid(observation.signal.values), list[Sighting]()
    strongest = affine.grow(patches, label_set, breadth)
    clutter = inspection.clutter(strongest)

    def inspect(found: Instances) -> None:
        chosen = _worth_a_look(snapshot, found, _MOST * breadth, width, height)
        for i, drawn in zip(chosen, snapshot.sketches(found.region[chosen].tolist()), strict=True):
            # A region deleted since the snapshot has no sketch.
            if drawn and (one := inspection.inspect(query, patches, found, i, template.read(drawn), clutter)):
                seen.append(one)

    inspect(strongest)
    if missing := wanted.difference(*(snapshot.labels_of(one.region) for one in seen)):
        inspect(affine.grow(patches, label_set, breadth, _passed_over(snapshot, patches, missing)))
    return seen


def _precedence(boxes: Floats, seen: list[Sighting]) -> Floats:
    """What sighting i concedes to j. A place of this very picture that was taught overrules its look-alikes,
    and a later teaching of it an earlier one: that is how corrections hold.

    `boxes` are the regions' own, in the signal's pixels.
    """
    corners = np.array([one.outline[[0, 2]] for one in seen])
    moved = abs(np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]) - boxes).max(axis=1)
    rows = [(one.region, one.correlation, one.clues.support, one.clues.hue_distance) for one in seen]
    region, correlation, support, hue_distance = np.array(rows).T
    taught = (moved < 2 + 0.03 * boxes[:, 2:].max(axis=1)) & (correlation > _EXACT) & (hue_distance < 0.04)
    overrules = taught & (~taught[:, None] | (region > region[:, None])) & (support > support[:, None] - 0.1)
    nearness = 8 * np.maximum(np.log(0.15 / (1.01 - correlation)), 0)  # as a copy nears perfection
    edge: Floats = nearness - nearness[:, None] + 40 * (overrules.astype(np.float32) - overrules.T)
    return edge


def contest(snapshot: Snapshot, signal: Signal, seen: list[Sighting]) -> Contest:
    region = np.array([one.region for one in seen])
    labels = [set(snapshot.labels_of(one.region)) for one in seen]
    agree = np.array(
        [[mine == theirs or not mine.isdisjoint(theirs) for theirs in labels] for mine in labels]
    )
    reference = snapshot.regions.reference[region]
    together = np.clip((_overlaps(signal, seen)[0] - 0.1) / 0.25, 0, 1)
    return Contest(
        dict(zip(Clues._fields, np.array([one.clues for one in seen]).T, strict=True)),
        allies=together * (agree & (reference[:, None] != reference)),
        rivals=together * ~agree,
        edge=_precedence(snapshot.regions.box[region] * np.float32(signal.scale), seen),
    )


def _overlaps(signal: Signal, seen: list[Sighting]) -> tuple[Floats, Floats]:
    height, width = signal.values.shape[:2]
    return overlap.overlaps(np.array([one.outline for one in seen]), width, height)


def vote(snapshot: Snapshot, observation: Observation, wanted: frozenset[int]) -> list[Finding]:
    if not (seen := look(snapshot, observation, wanted)):
        return []
    odds = evidence.odds(contest(snapshot, observation.signal, seen)).tolist()
    covered = _overlaps(observation.signal, seen)[1]
    by_label: dict[int, list[int]] = {}
    for i in np.argsort(odds)[::-1].tolist():
        for label in snapshot.labels_of(seen[i].region) or (NOBODY,):
            if label not in by_label or odds[i] > 0:
                by_label.setdefault(label, []).append(i)
    findings = []
    for label, rows in by_label.items():
        apart: list[int] = []
        for i in rows:
            if not (covered[i, apart] > 0.5).any():
                apart.append(i)
        lead = 1e-3 * len(rows)  # of a region's several labels, the one that others see too comes first
        places = [Place(seen[i].outline, odds[i] + lead) for i in apart]
        sources = [Source(seen[i].region, seen[i].points[:, :2], seen[i].places) for i in rows]
        heat = partial(np.concatenate, [seen[i].points for i in rows])
        findings.append(Finding(label, places[0].odds, heat, places, sources))
    return findings
