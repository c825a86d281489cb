"""The network's second opinion: it moves the odds of each place, and proposes labels that have no vote.

It says which label a thing is far better than whether any is there. So it counts only by a label's lead
over the next. `scripts/fit_network.py` fits the weights on reference images.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from worker import budget
from worker.features.base import Floats
from worker.findings import NOBODY, Finding, Source
from worker.media import Signal
from worker.network import model
from worker.network.gallery import Gallery, Likeness
from worker.network.looks import Look
from worker.network.parameters import PARAMETERS as P
from worker.scoring import contests
from worker.strategies.base import Query

Likenesses = dict[int, Likeness]


class Clues(NamedTuple):
    sure: float  # the odds before, above 0
    unsure: float  # and below
    choice: float  # from 0 with one label to 1 with many. With few, a stranger too has a clear nearest.
    ahead: float  # the label's lead in the picture
    behind: float
    ahead_here: float  # and under its outline
    unvoted: float


WEIGHTS = Clues(sure=0.74, unsure=0.95, choice=-0.47, ahead=10.22, behind=2.39, ahead_here=8.75, unvoted=1.61)

SILENT = Clues(1, 1, 0, 0, 0, 0, 0)  # the weights that leave the odds as they are


class Claim(NamedTuple):
    """A label, at one place or none. With no clues, the network has no say."""

    part: Finding
    clues: Clues | None = None
    say: float = 1  # the network's, from 0 to 1


def _lead(label: int, likenesses: Likenesses) -> float:
    own = likenesses[label].similarity if label in likenesses else 0
    return own - max((each.similarity for other, each in likenesses.items() if other != label), default=own)


class Opinion:
    def __init__(self, query: Query, signal: Signal) -> None:
        network = model.load(query.options)
        self._query, self._look = query, Look(network, signal.values)
        self._gallery = Gallery(query.snapshot, network.id, query.exclude)
        if not self._gallery.complete:
            query.truncated.add("network")

    def claims(self, findings: list[Finding]) -> list[Claim]:
        if not len(self._gallery):
            return list(map(Claim, findings))
        look, large, small = self._look, list[list[Finding]](), list[list[Finding]]()
        for contest in contests.by_place(findings, -np.inf):
            (small if look.is_too_small(contest[0].places[0].outline) else large).append(contest)
        voted = [{part.label: part.places[0].region for part in contest} for contest in large]
        anywhere = {one.label: one.places[0].region for one in findings if one.places}
        embeddings = look.pooled([contest[0].places[0].outline for contest in large])
        whole, *parts = self._gallery.compare(embeddings, [anywhere, *voted])
        claims = [self._claim(one, whole, whole) for one in findings if not one.places]
        best = {one.label: one.odds for one in findings}
        for contest, here in zip(large, parts, strict=True):
            # Every token has seen the whole picture, so they say nothing of a further copy in doubt.
            claims += [
                Claim(part) if part.odds < min(best[part.label], 0) else self._claim(part, whole, here)
                for part in contest
            ]
        overruled = {one.label for one in findings if any(p.odds < P.overruled for p in one.places)}
        for label in self._proposed(whole, overruled):
            region, nowhere = whole[label].region, np.empty((0, 2), np.float32)
            part = Finding(
                label, P.unvoted, partial(self._heat, region), [], [Source(region, nowhere, nowhere)]
            )
            claims.append(self._claim(part, whole, whole, unvoted=True))
        return claims + self._of_crops(small)

    def _heat(self, region: int) -> Floats:
        return self._look.heat(self._gallery.direction(region))

    @staticmethod
    def _proposed(likenesses: Likenesses, but: set[int]) -> list[int]:
        nearest = sorted(likenesses, key=lambda label: -likenesses[label].similarity)[: P.proposals]
        return [label for label in nearest if label != NOBODY and label not in but]

    def _claim(self, part: Finding, whole: Likenesses, here: Likenesses, unvoted: bool = False) -> Claim:
        # A correction stands. So does a vote for a region that the job has yet to embed.
        if part.odds < P.overruled or not all(self._gallery.holds(place.region) for place in part.places):
            return Claim(part)
        odds, choice = max(part.odds, P.unvoted), self._gallery.choice
        lead, lead_here = _lead(part.label, whole), _lead(part.label, here)
        ahead, ahead_here = choice * max(lead, 0), choice * max(lead_here, 0)
        nearest = max(whole.values(), key=lambda each: each.similarity).region
        modest = self._query.method != "vote" and not self._query.snapshot.is_boxed(nearest)
        return Claim(
            part,
            Clues(max(odds, 0), min(odds, 0), choice, ahead, min(lead, 0), ahead_here, unvoted),
            P.beside_a_model if modest else 1,
        )

    def _of_crops(self, small: list[list[Finding]]) -> list[Claim]:
        """The places that are most in doubt get a pass each, and the others stay as they are."""
        most = self._query.options.network_crops
        doubted = [each for each in small if P.hopeless < each[0].odds < P.settled]
        if len(doubted) > most:
            self._query.truncated.add("network")
        doubted = sorted(doubted, key=lambda contest: abs(contest[0].odds - P.most_doubted))[:most]
        chosen = set(map(id, doubted))
        claims = [Claim(part) for contest in small if id(contest) not in chosen for part in contest]
        if not doubted:
            return claims
        embeddings = np.vstack(
            budget.map(self._look.cropped, [each[0].places[0].outline for each in doubted])
        )
        voted = [{part.label: part.places[0].region for part in contest} for contest in doubted]
        for contest, seen, own in zip(doubted, self._gallery.compare(embeddings, voted), voted, strict=True):
            place = replace(contest[0].places[0], odds=P.unvoted)
            claims += [self._claim(part, seen, seen) for part in contest]
            for label in self._proposed(seen, set(own)):
                claims.append(self._claim(contests.unvoted(label, place), seen, seen, unvoted=True))
        return claims


def weighed(claims: list[Claim]) -> list[Finding]:
    parts = []
    for part, clues, say in claims:
        if clues:
            odds = float(say * np.dot(clues, WEIGHTS) + (1 - say) * np.dot(clues, SILENT))
            part = replace(part, odds=odds, places=[replace(place, odds=odds) for place in part.places])
        parts.append(part)
    return contests.by_label(parts)
