"""Rows and their odds -> Findings: each label's detections, with what speaks for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from worker.features.base import Floats
from worker.findings import Detection, Finding, Source, probability
from worker.scoring.parameters import PARAMETERS as P
from worker.verification.candidates import Candidate
from worker.verification.overlap import contains, overlaps


@dataclass(frozen=True)
class Verdict:
    """The odds of a label at one place, or with no `detection` in the photo as a whole."""

    label: int
    odds: float
    detection: Detection | None = None
    candidates: Sequence[Candidate] = ()  # that found it there, the strongest first
    heat: Callable[[], Floats] | None = None  # of advice that named it with no place
    sources: Sequence[Source] = ()  # likewise

    @classmethod
    def of(cls, label: int, odds: float, candidates: Sequence[Candidate]) -> "Verdict":
        best = candidates[0]
        return cls(
            label, odds, Detection(best.front, odds, best.region, bool(best.appearance.mirrored)), candidates
        )

    @property
    def outline(self) -> Floats:
        assert self.detection
        return self.detection.outline

    @property
    def points(self) -> Floats:
        """As a finding's heat. With no candidate, that is one point in the middle."""
        if self.candidates:
            return self.candidates[0].points
        return np.array([[*self.outline.mean(axis=0), np.ptp(self.outline, axis=0).min(), 1]], np.float32)


def _heat(verdicts: list[Verdict]) -> Floats:
    """Each detection gets heat by its area, so that a faint copy shows as well as a clear one."""
    heat = [one.points.copy() for one in verdicts]
    for points, one in zip(heat, verdicts, strict=True):
        points[:, 3] *= cv2.contourArea(one.outline) / points[:, 3].sum()
    return np.concatenate(heat)


def _apart(verdicts: list[Verdict], size: tuple[int, int]) -> list[Verdict]:
    """Drop each that a better one of its label covers, or has the middle of its matches in."""
    if len({one.label for one in verdicts}) == len(verdicts):
        return verdicts
    outlines, label = np.array([one.outline for one in verdicts]), np.array([one.label for one in verdicts])
    pairs, middle = overlaps(outlines, *size), np.array([one.points[:, :2].mean(axis=0) for one in verdicts])
    same = (pairs.covered > P.same_thing) | contains(outlines[pairs.second], middle[pairs.first])
    covering = pairs.partners(same & (label[pairs.first] == label[pairs.second]), len(verdicts))
    kept: set[int] = set()
    for at, others in enumerate(covering):
        if kept.isdisjoint(others):
            kept.add(at)
    return [verdicts[at] for at in sorted(kept)]


def gather(verdicts: list[Verdict], size: tuple[int, int], threshold: float) -> list[Finding]:
    """A finding for each label that reaches the threshold. Nothing below it is shown."""
    ranked = sorted(verdicts, key=lambda one: -one.odds)
    best = {one.label: one for one in reversed(ranked)}
    accepted = [
        one
        for one in ranked
        if one.detection
        and (one.odds > P.hopeless or one is best[one.label])
        and probability(one.odds) >= threshold
    ]
    located: dict[int, list[Verdict]] = {}
    for one in _apart(accepted, size):
        located.setdefault(one.label, []).append(one)
    findings = [
        Finding(label, one.odds, one.heat, sources=list(one.sources))
        for label, one in best.items()
        if one.heat and label not in located and probability(one.odds) >= threshold
    ]
    for label, own in located.items():
        shown = [one for one in own if one is own[0] or one.odds > 0]
        sources = [
            Source(each.region, each.points[:, :2], each.places) for one in shown for each in one.candidates
        ]
        detections = [one.detection for one in own if one.detection]
        findings.append(Finding(label, best[label].odds, partial(_heat, shown), detections, sources))
    return findings
