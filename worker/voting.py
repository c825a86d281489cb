"""Sightings -> Findings: how sure each label is, given its rivals for the same place."""

from functools import partial

import cv2
import numpy as np

from index_store.store import Snapshot
from worker import instances, sightings
from worker.features.base import Floats
from worker.findings import Finding, Place, Source
from worker.observation import Observation
from worker.sightings import Sighting


def look(snapshot: Snapshot, observation: Observation) -> list[Sighting]:
    (patches,) = observation.patches.values()
    found = instances.grow(patches)
    sketches = snapshot.sketches(found.region.tolist())
    return sightings.inspect(observation.signal.values, patches.correspondences, found, sketches)


def overlap(first: Floats, second: Floats) -> float:
    """The share of the smaller outline that the other covers."""
    shared = cv2.intersectConvexConvex(first, second)[0]
    return float(shared / max(min(cv2.contourArea(first), cv2.contourArea(second)), 1e-6))


def vote(snapshot: Snapshot, observation: Observation, wanted: frozenset[int]) -> list[Finding]:
    seen = look(snapshot, observation)
    evidence = [float(2 * np.log(s.clues[0] + 0.5) + 10 * s.clues[10] - 7) for s in seen]
    ranked = np.argsort(evidence)[::-1]
    best = list(evidence)
    for i in ranked:
        for j in ranked:
            if (
                best[j] > best[i] - 1
                and not set(snapshot.labels_of(seen[i].region)) & set(snapshot.labels_of(seen[j].region))
                and overlap(seen[i].outline, seen[j].outline) > 0.6
            ):
                evidence[i] = min(
                    best[i], 2 * (best[i] - best[j]) + (-1 if seen[j].region > seen[i].region else 1)
                )
                break
    by_label: dict[int, list[int]] = {}
    for i in np.argsort(evidence)[::-1]:
        for label in snapshot.labels_of(seen[i].region):
            by_label.setdefault(label, []).append(int(i))
    findings = []
    for label, rows in by_label.items():
        places: list[Place] = []
        for i in rows:
            if (not places or evidence[i] > 0) and all(
                overlap(seen[i].outline, p.outline) < 0.5 for p in places
            ):
                places.append(Place(seen[i].outline, evidence[i]))
        good = [seen[i] for i in rows if i == rows[0] or evidence[i] > 0]
        sources = [Source(s.region, s.points[:, :2], s.places) for s in good]
        findings.append(
            Finding(label, places[0].odds, partial(np.concatenate, [s.points for s in good]), places, sources)
        )
    return findings
