"""Findings -> what a listener sees: a saliency strip over time, and the segments in which a label sounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from insignia.models import Segment
from worker.features.audio import STEP
from worker.features.base import Floats
from worker.findings import Finding, probability
from worker.media import Signal

_MOST_PIXELS = 4096
_BLUR = 1.0  # steps
_SOUNDING = 0.25  # of a passage's strongest evidence
_PAUSE = 7  # steps, or half a second: a shorter one does not end a segment


@dataclass(frozen=True)
class Timeline:
    """For each step of the recording: the evidence from 0 to 1, and the log-odds of its passage."""

    evidence: Floats
    odds: Floats
    seconds: float

    @classmethod
    def of(cls, signal: Signal, passages: list[Finding]) -> Self:
        steps = max(round(signal.width * signal.scale / STEP), 1)
        evidence, odds = np.zeros(steps, np.float32), np.full(steps, -np.inf, np.float32)
        for passage in passages:
            x, _, _, share = passage.heat().T
            step = np.minimum(x * (steps / (signal.width * signal.scale)), steps - 1).astype(np.intp)
            span = slice(max(step.min() - 2, 0), min(step.max() + 3, steps))
            heat = np.bincount(step - span.start, share, span.stop - span.start)
            heat = np.maximum(ndimage.gaussian_filter1d(heat, _BLUR), 0)
            heat /= max(heat.max(), 1e-30)
            evidence[span] = np.maximum(evidence[span], heat)
            odds[span] = np.where(heat >= _SOUNDING, np.maximum(odds[span], passage.odds), odds[span])
        return cls(evidence, odds, signal.width)

    def segments(self) -> list[Segment]:
        """In the order in which they sound."""
        sounding, unit = np.flatnonzero(np.isfinite(self.odds)), self.seconds / len(self.odds)
        return [
            Segment(
                start=round(run[0] * unit, 2),
                end=min(round((run[-1] + 1) * unit, 2), self.seconds),
                score=probability(float(self.odds[run].max())),
            )
            for run in np.split(sounding, np.flatnonzero(np.diff(sounding) > _PAUSE) + 1)
            if len(run)
        ]

    def strip(self) -> NDArray[np.uint8]:
        """One row of pixels. In a long recording each shows the strongest of its steps."""
        starts = np.linspace(0, len(self.evidence), min(len(self.evidence), _MOST_PIXELS), endpoint=False)
        strongest = np.maximum.reduceat(self.evidence, starts.astype(np.intp))
        return np.asarray(np.rint(255 * strongest[None]), np.uint8)
