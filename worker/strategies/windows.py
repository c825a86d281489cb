"""A trained model in a large photo. It learnt from photos of one thing, so it sees each place as one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from worker import budget
from worker.features.base import Features, Floats
from worker.findings import Finding, Place
from worker.media import pictures
from worker.observation import Observation
from worker.scoring import fusion
from worker.scoring.parameters import PARAMETERS as P
from worker.strategies.base import Query

_MOSTLY = 0.3  # of the photo's area: such a window is the photo
_SMALLEST = 400  # pixels a side, as of a small photo


def judge(query: Query, observation: Observation, votes: list[Finding]) -> list[Finding]:
    """The answer for one picture or window, by the request's method."""
    if query.request.method == "auto" and fusion.outdated(query.snapshot, votes):
        return votes
    if (trained := query.classify(observation)) is None:
        return votes
    return trained if query.request.method == "snn" else fusion.fuse_instances(query.snapshot, votes, trained)


def _contests(votes: list[Finding]) -> Iterator[list[Finding]]:
    """The votes by place, best first: each label's best place whose centre lies in the leader's outline."""
    places = sorted(
        ((place, vote) for vote in votes for place in vote.places), key=lambda pair: -pair[0].odds
    )
    centres = np.array([place.outline.mean(axis=0) for place, _ in places])
    free = np.ones(len(places), bool)
    for leader, (place, _) in enumerate(places):
        if free[leader] and (place.odds > P.unvoted or not leader):
            near = free & (
                (centres >= place.outline.min(axis=0)) & (centres <= place.outline.max(axis=0))
            ).all(axis=1)
            contest: dict[int, Finding] = {}
            for i in np.flatnonzero(near):
                own, vote = places[i]
                rival = (
                    vote.label not in contest
                    and cv2.contourArea(own.outline) > cv2.contourArea(place.outline) / 4
                )
                if i == leader or rival:
                    contest[vote.label], free[i] = replace(vote, odds=own.odds, places=[own]), False
            yield list(contest.values())


def _window(query: Query, coarse: Observation, fine: Observation, place: Place) -> Observation:
    pixels, (low, high) = fine.signal.values, (place.outline.min(axis=0), place.outline.max(axis=0))
    size = np.maximum(
        (high - low) * (P.surroundings if query.snapshot.is_boxed(place.region) else 1), _SMALLEST
    )
    x, y = ((low + high - size) / 2).tolist()
    part, left, top = pictures.crop(pixels, (x, y, *size.tolist()))
    frames = fine.features.frames - np.array([left, top, 0, 0], np.float32)
    rows = np.flatnonzero(((frames[:, :2] >= 0) & (frames[:, :2] < part.shape[1::-1])).all(axis=1))
    if part.size > _MOSTLY * pixels.size or not len(rows):
        return coarse
    return Observation(
        replace(fine.signal, values=part),
        Features(frames[rows], {}),
        {name: replace(found.take(rows), frames=frames[rows]) for name, found in fine.matches.items()},
        {name: replace(found, consistency=found.consistency[rows]) for name, found in fine.patches.items()},
    )


def _corners(place: Place) -> Floats:
    """Heat for a place that only the classifier gave to a label."""
    return np.array([[*place.outline.mean(axis=0), np.ptp(place.outline, axis=0).min(), 1]], np.float32)


def judge_each(query: Query, coarse: Observation, fine: Observation, votes: list[Finding]) -> list[Finding]:
    """One finding a label, with the odds of each of its places from the window around that."""
    by_label, judged = {vote.label: vote for vote in votes}, dict[int, list[Finding]]()
    for contest in _contests(votes):
        budget.check()
        leader, own = contest[0].places[0], {vote.label: vote.places[0] for vote in contest}
        for finding in judge(query, _window(query, coarse, fine, leader), contest):
            if finding.label in own or finding.odds > P.unvoted:
                place = replace(own.get(finding.label, leader), odds=finding.odds)
                vote = by_label.get(finding.label) or Finding(finding.label, 0, partial(_corners, leader))
                judged.setdefault(finding.label, []).append(replace(vote, odds=finding.odds, places=[place]))
    ranked = [sorted(parts, key=lambda part: -part.odds) for parts in judged.values()]
    return [replace(parts[0], places=[part.places[0] for part in parts]) for parts in ranked]
