"""A recording is judged passage by passage, and a label stands on its best one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from index_store.store import Snapshot
from worker.features.audio import CHANNEL, Passages
from worker.features.base import Floats
from worker.findings import Finding, Source
from worker.matching import Matches
from worker.observation import Observation
from worker.strategies.sounds import stretches
from worker.strategies.sounds.weighting import by_label

_SOURCES = 5
_FEWEST = 5  # frames, for a part of a passage to be judged by itself
_TURN = 0.6  # by how much two labels' shares of the votes must change places there
_PART_DOUBT = 0.5  # log-odds


@dataclass(frozen=True)
class SoundFinding(Finding):
    """`passages` are those in which the label is likely, or else its best one."""

    passages: list[Finding] = field(default_factory=list)


def survey(
    snapshot: Snapshot, observation: Observation, judge: Callable[[Observation], list[Finding]]
) -> list[Finding]:
    best: dict[int, tuple[Finding, Matches]] = {}
    likely: dict[int, list[Finding]] = {}
    for part, doubt in _parts(snapshot, observation):
        for judged in judge(part):
            finding = Finding(judged.label, judged.odds - doubt, judged.heat)
            if finding.label not in best or finding.odds > best[finding.label][0].odds:
                best[finding.label] = finding, part.matches[CHANNEL]
            if finding.odds >= 0:
                likely.setdefault(finding.label, []).append(finding)
    findings: list[Finding] = []
    for label, (finding, matches) in best.items():
        passages = likely.get(label, [finding])
        sources = list(_sources(snapshot, matches, label))
        findings.append(SoundFinding(label, finding.odds, partial(_heat, passages), [], sources, passages))
    return findings


def _heat(passages: list[Finding]) -> Floats:
    return np.concatenate([passage.heat() for passage in passages])


def _take(observation: Observation, rows: slice) -> Observation:
    matches = observation.matches[CHANNEL].take(rows)
    return Observation(observation.signal, observation.features.take(rows), {CHANNEL: matches}, {})


def _parts(snapshot: Snapshot, observation: Observation) -> Iterator[tuple[Observation, float]]:
    """Each passage, and its two sides if one sound follows another: together, each would get half a score."""
    for start, stop in pairwise(cast(Passages, observation.features).bounds):
        whole = _take(observation, slice(start, stop))
        yield whole, 0
        if turn := _turn(snapshot, whole.matches[CHANNEL]):
            yield _take(whole, slice(turn)), _PART_DOUBT
            yield _take(whole, slice(turn, None)), _PART_DOUBT


def _turn(snapshot: Snapshot, matches: Matches) -> int | None:
    """The frame at which the votes pass from one label to another, if they do."""
    labels, votes = by_label(snapshot, matches, matches.weight)
    count = len(matches.frames)
    if len(labels) < 2 or count < 2 * _FEWEST:
        return None
    cuts = np.arange(_FEWEST, count - _FEWEST + 1)
    running, mass = votes.toarray().cumsum(axis=0), matches.weight.sum(axis=1, keepdims=True).cumsum(axis=0)
    before = running[cuts - 1] / (mass[cuts - 1] + 1e-9)
    after = (running[-1] - running[cuts - 1]) / (mass[-1] - mass[cuts - 1] + 1e-9)
    change = np.minimum((before - after).max(axis=1), (after - before).max(axis=1))
    clearest = np.argmax(change * np.sqrt(cuts * (count - cuts)))
    return int(cuts[clearest]) if change[clearest] > _TURN else None


def _sources(snapshot: Snapshot, matches: Matches, label: int) -> Iterator[Source]:
    """The label's stretches that drew the most weight, with each frame's nearest match in them."""
    found = matches.region >= 0
    regions, owner = np.unique(matches.region[found], return_inverse=True)
    ranked = regions[np.argsort(-np.bincount(owner, matches.weight[found]))].tolist()
    for region in [each for each in ranked if label in snapshot.labels_of(each)][:_SOURCES]:
        frame = np.flatnonzero((matches.region == region).any(axis=1))
        rank = (matches.region[frame] == region).argmax(axis=1)
        along = stretches.seconds(matches.pose[frame, rank]) / snapshot.regions.box[region, 2]
        zero = np.zeros_like(along)
        yield Source(
            region, np.column_stack([matches.frames[frame, 0], zero]), np.column_stack([along, zero])
        )
