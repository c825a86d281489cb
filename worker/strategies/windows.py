"""A trained model in a large photo. It learnt from photos of one thing, so it sees each place as one."""

from dataclasses import replace

import numpy as np

from worker import budget
from worker.features.base import Features
from worker.findings import Finding, Place
from worker.media import pictures
from worker.observation import Observation
from worker.scoring import contests, fusion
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


def judge_each(query: Query, coarse: Observation, fine: Observation, votes: list[Finding]) -> list[Finding]:
    """One finding a label, with the odds of each of its places from the window around that."""
    voted, parts = {vote.label: vote for vote in votes}, []
    for contest in contests.by_place(votes, P.unvoted):
        budget.check()
        leader, own = contest[0].places[0], {vote.label: vote.places[0] for vote in contest}
        for finding in judge(query, _window(query, coarse, fine, leader), contest):
            if finding.label in own or finding.odds > P.unvoted:
                place = replace(own.get(finding.label, leader), odds=finding.odds)
                vote = voted.get(finding.label) or contests.unvoted(finding.label, place)
                parts.append(replace(vote, odds=finding.odds, places=[place]))
    return contests.by_label(parts)
