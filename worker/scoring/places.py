"""Candidates -> Places: each gets a strength, and those that claim one thing in the photo are grouped."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.scoring.model import Array, Perceptron
from worker.scoring.parameters import PARAMETERS as P
from worker.verification.candidates import FEATURES, Candidate
from worker.verification.overlap import Overlaps, overlaps
from worker.verification.support import Support


@dataclass(frozen=True)
class Measured:
    """The candidates of a picture of `size`, width first, with their features by name."""

    candidates: list[Candidate]
    size: tuple[int, int]
    columns: dict[str, Array]
    pairs: Overlaps

    @cached_property
    def outlines(self) -> Floats:
        return _outlines(self.candidates)


@dataclass(frozen=True)
class Places:
    """`members` lists each place's candidates, the strongest first. So are the places themselves ordered."""

    measured: Measured
    strength: Array
    members: list[list[int]]

    def leader(self, place: int) -> Candidate:
        return self.measured.candidates[self.members[place][0]]

    def strength_of(self, place: int) -> float:
        return float(self.strength[self.members[place][0]])


def _outlines(candidates: list[Candidate]) -> Floats:
    return np.array([one.outline for one in candidates], np.float32).reshape(-1, 4, 2)


def _refined(candidates: list[Candidate], alike: list[list[int]]) -> list[Candidate]:
    """Of the fits of one region to one thing, each shows the outline that fits best, and the most inliers."""
    refined = list(candidates)
    for at, others in enumerate(alike):
        if others:
            fits = [candidates[each] for each in (at, *others)]
            aligned = max(fits, key=lambda fit: fit.appearance.correlation)
            richest = max(fits, key=lambda fit: len(fit.points))
            refined[at] = replace(
                candidates[at], front=aligned.front, points=richest.points, places=richest.places
            )
    return refined


def measure(snapshot: Snapshot, candidates: list[Candidate], size: tuple[int, int]) -> Measured:
    table = np.array([one.features for one in candidates]).reshape(-1, len(FEATURES))
    region, pairs = (
        np.array([one.region for one in candidates], np.intp),
        overlaps(_outlines(candidates), *size),
    )
    # Keypoints and a silhouette that find the same thing speak for each other.
    i, j, mirrored = pairs.first, pairs.second, table[:, FEATURES.index("mirrored")]
    same = (region[i] == region[j]) & (mirrored[i] == mirrored[j]) & (pairs.union > P.same_thing)
    support = table[:, : len(Support._fields)]
    np.maximum.at(support, i[same], support[j[same]])
    candidates = _refined(candidates, pairs.partners(same, len(candidates)))
    columns = dict(zip(FEATURES, table.T, strict=True))
    columns["chance"] = np.log([one.chance for one in candidates])
    columns["descriptors"] = np.log1p(snapshot.regions.descriptors[region])
    columns["library"] = np.full(len(region), np.log1p(snapshot.size("sift")))
    return Measured(candidates, size, columns, pairs)


def group(snapshot: Snapshot, measured: Measured, strength_of: Perceptron) -> Places:
    """The strongest candidate that is left leads a place, and takes in those that overlap it.

    A counter-example leads none, and joins only one that it explains better. Else a photo of an empty shelf
    would speak against whatever is put in front of it.
    """
    strength, pairs = strength_of(measured.columns), measured.pairs
    labelled: NDArray[np.bool_] = np.array(
        [bool(snapshot.labels_of(one.region)) for one in measured.candidates], bool
    )
    central, i, j = measured.columns["central"], pairs.first, pairs.second
    refutes = (pairs.union > P.same_thing) & (central[j] > central[i])
    near = pairs.partners(np.where(labelled[j], pairs.union > P.same_place, refutes), len(strength))
    free, values, members = labelled.tolist(), strength.tolist(), list[list[int]]()
    for leader in np.argsort(-strength, kind="stable").tolist():
        if free[leader] and (values[leader] > P.hopeless or not members):
            joined = [other for other in near[leader] if free[other] or not labelled[other]]
            members.append([leader, *sorted(joined, key=lambda other: -values[other])])
            for member in members[-1]:
                free[member] = False
    return Places(measured, strength, members)
