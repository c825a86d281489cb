"""Voting for categories: each query feature gives every label its best match's weight."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY, Finding, Source
from worker.observation import Observation
from worker.scoring.parameters import PARAMETERS as P
from worker.verification import pose

_SOURCES = 3


@dataclass(frozen=True)
class Votes:
    """`votes` is (labels, features), for the labels with the most."""

    labels: list[int]
    votes: Floats
    label_sets: list[list[int]]  # that hold each label


def _count(snapshot: Snapshot, observation: Observation, wanted: frozenset[int] = frozenset()) -> Votes:
    """Labels in `wanted` are counted however few votes they have."""
    matches = list(observation.matches.values())
    region, weight = np.hstack([m.region for m in matches]), np.hstack([m.weight for m in matches])
    sets, first, member = np.unique(
        snapshot.regions.label_set[region], return_index=True, return_inverse=True
    )
    mass = np.bincount(member.ravel(), weight.ravel())
    holders: dict[int, list[int]] = {}
    for rank, number in enumerate(np.argsort(-mass)[: 8 * P.labels if wanted else P.labels]):
        for label in snapshot.labels_of(int(region.flat[first[number]])) or (NOBODY,):
            if mass[number] > 0 and (rank < P.labels or label in wanted):
                holders.setdefault(label, []).append(int(number))
    votes = np.zeros((len(holders), len(region)), np.float32)
    for row, numbers in zip(votes, holders.values(), strict=True):
        holds = np.zeros(len(sets), np.float32)
        holds[numbers] = 1
        row[:] = (holds[member] * weight).reshape(len(region), len(matches), -1).max(axis=2).mean(axis=1)
    return Votes(list(holders), votes, [sets[numbers].tolist() for numbers in holders.values()])


def _sources(snapshot: Snapshot, observation: Observation, label_sets: list[int]) -> list[Source]:
    """The label's regions with the most matches that agree with their neighbours."""
    channel = next(iter(observation.matches))
    matches, consistency = observation.matches[channel], observation.clusters[channel].consistency
    feature, rank = np.nonzero(consistency * np.isin(snapshot.regions.label_set[matches.region], label_sets))
    region: NDArray[np.int32] = matches.region[feature, rank]
    regions, counts = np.unique(region, return_counts=True)
    sources = []
    for best in regions[np.argsort(-counts)[:_SOURCES]]:
        rows, columns = feature[region == best], rank[region == best]
        places = np.column_stack(pose.position(matches.pose[rows, columns]))
        sources.append(Source(int(best), matches.frames[rows, :2], places))
    return sources


def vote(snapshot: Snapshot, observation: Observation, wanted: frozenset[int]) -> list[Finding]:
    """Kinds of things have no outline to verify, so a label stands on its lead in the votes alone."""
    if not (len(snapshot.regions.alive) and (counted := _count(snapshot, observation, wanted)).labels):
        return []
    totals = counted.votes.mean(axis=1)
    enough = P.enough_of_a_network if "deep" in observation.matches else P.enough_on_a_grid
    ranked = np.append(np.sort(totals)[::-1], [0, 0])

    def heat(row: int) -> Floats:
        usual = (counted.votes.sum(axis=0) - counted.votes[row]) / max(len(totals) - 1, 1)
        return np.column_stack([observation.features.frames[:, :3], counted.votes[row] - usual])

    findings = []
    for row, label in enumerate(counted.labels):
        if label != NOBODY:
            rival = ranked[1] if totals[row] >= ranked[0] else ranked[0]
            odds = P.lead * np.log((totals[row] + 0.02) / (rival + 0.02) * (totals[row] / enough + 1e-6))
            findings.append(Finding(label, float(odds), partial(heat, row)))
    findings.sort(key=lambda finding: -finding.odds)
    for finding in findings[:_SOURCES]:
        finding.sources.extend(
            _sources(snapshot, observation, counted.label_sets[counted.labels.index(finding.label)])
        )
    return findings
