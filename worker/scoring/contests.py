"""Findings by place: the labels that claim one thing in the photo."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from worker.features.base import Floats
from worker.findings import Finding, Place


def by_place(findings: list[Finding], least: float) -> Iterator[list[Finding]]:
    """Best first: each label's best place whose centre lies in the leader's outline.

    Only the first leader may have odds of `least` or less.
    """
    places = sorted(
        ((place, one) for one in findings for place in one.places), key=lambda pair: -pair[0].odds
    )
    centres = np.array([place.outline.mean(axis=0) for place, _ in places])
    areas, free = [cv2.contourArea(place.outline) for place, _ in places], np.ones(len(places), bool)
    for leader, (place, _) in enumerate(places):
        if free[leader] and (place.odds > least or not leader):
            inside = (centres >= place.outline.min(axis=0)) & (centres <= place.outline.max(axis=0))
            contest: dict[int, Finding] = {}
            for i in np.flatnonzero(free & inside.all(axis=1)):
                own, one = places[i]
                if i == leader or (one.label not in contest and areas[i] > areas[leader] / 4):
                    contest[one.label], free[i] = replace(one, odds=own.odds, places=[own]), False
            yield list(contest.values())


def _middle(place: Place) -> Floats:
    return np.array([[*place.outline.mean(axis=0), np.ptp(place.outline, axis=0).min(), 1]], np.float32)


def unvoted(label: int, place: Place) -> Finding:
    """A label at a place that other labels' votes found."""
    return Finding(label, place.odds, partial(_middle, place), [place])


def by_label(parts: list[Finding]) -> list[Finding]:
    """One finding a label, from any number with one place or none."""
    gathered: dict[int, list[Finding]] = {}
    for part in sorted(parts, key=lambda part: -part.odds):
        gathered.setdefault(part.label, []).append(part)
    return [
        replace(own[0], places=[place for part in own for place in part.places]) for own in gathered.values()
    ]
