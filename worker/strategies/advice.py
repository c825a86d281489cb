"""What a trained classifier and the network make of each place. Both are features of the scorer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from worker import budget
from worker.features.base import Features, Floats
from worker.findings import NOBODY, Finding
from worker.media import pictures
from worker.network.view import View
from worker.observation import Observation
from worker.scoring import fusion
from worker.scoring.places import Places
from worker.scoring.rows import Advice
from worker.strategies.base import Query

_LIKELY = -4  # the strength from which a place in a large photo is worth a window or a crop
_SETTLED = 3  # and from which it is not worth a crop
_SURROUNDINGS = 2.5  # the classifier's window, over the side of a boxed place
_MOSTLY = 0.3  # of the photo's area: such a window is the photo
_SMALLEST = 400  # pixels a side, as of a small photo
_SUREST = 8  # log-odds of a classifier

Heat = Callable[[], Floats]


def of_findings(findings: list[Finding], silent: frozenset[int] = frozenset()) -> Advice:
    values = {one.label: float(np.clip(one.odds, -_SUREST, _SUREST)) for one in findings}
    return Advice(values, min(values.values(), default=-_SUREST), silent | {NOBODY})


def classifier(
    query: Query, observations: list[Observation], places: Places
) -> tuple[dict[int, Advice], dict[int, Heat]]:
    """Its advice by place, and its heat by label.

    It learnt from photos of one thing, so in a large photo it sees each place through a window. It has no say
    where something that was taught since its training is seen: it would take that for what it knows.
    """
    snapshot, known, (coarse, *fine) = query.snapshot, fusion.known(query.snapshot), observations
    limit, count = snapshot.model.region_limit if snapshot.model else 0, len(places.members)
    labels = {one.region: snapshot.labels_of(one.region) for one in places.measured.candidates}
    silent = frozenset(label for own in labels.values() for label in own) - known
    new = {
        place
        for place in range(count if query.request.method == "auto" else 0)
        if places.strength_of(place) > 0
        and ((region := places.leader(place).region) >= limit or not silent.isdisjoint(labels[region]))
    }
    if (findings := None if new and not fine else query.classify(coarse)) is None:
        return {}, {}
    whole, advice = of_findings(findings, silent), {}
    for place in sorted(set(range(count)) - new):
        if not fine or (window := _window(query, fine[0], places, place)) is fine[0]:
            advice[place] = replace(whole, proposes=False)
        elif window and (seen := query.classify(window)):
            advice[place] = of_findings(seen, silent)
    return advice | ({} if new else {count: whole}), {one.label: one.heat for one in findings}


def _window(query: Query, fine: Observation, places: Places, place: int) -> Observation | None:
    """All of `fine` if the place is most of the photo, and None if it is not worth a look."""
    if places.strength_of(place) < _LIKELY:
        return None
    budget.check()
    leader, pixels = places.leader(place), fine.signal.values
    low, high = leader.front.min(axis=0), leader.front.max(axis=0)
    size = np.maximum(
        (high - low) * (_SURROUNDINGS if query.snapshot.is_boxed(leader.region) else 1), _SMALLEST
    )
    x, y = ((low + high - size) / 2).tolist()
    part, left, top = pictures.crop(pixels, (x, y, *size.tolist()))
    frames = fine.features.frames - np.array([left, top, 0, 0], np.float32)
    rows = np.flatnonzero(((frames[:, :2] >= 0) & (frames[:, :2] < part.shape[1::-1])).all(axis=1))
    if part.size > _MOSTLY * pixels.size or not len(rows):
        return fine
    return Observation(
        replace(fine.signal, values=part),
        Features(frames[rows], {}),
        {name: replace(found.take(rows), frames=frames[rows]) for name, found in fine.matches.items()},
        {name: replace(found, consistency=found.consistency[rows]) for name, found in fine.clusters.items()},
    )


def network(query: Query, view: View, places: Places) -> tuple[dict[int, Advice], dict[int, Advice]]:
    """Its advice by place: of what lies under the outline, and of the photo around it.

    One pass does not see a large photo's small places. Those most in doubt get a pass each, over a crop.
    """
    count, regions = len(places.members), [one.region for one in places.measured.candidates]
    # A region that the job has yet to embed would lose to every rival.
    waiting = [region for region in regions if not view.gallery.holds(region)]
    silent = frozenset(label for region in waiting for label in query.snapshot.labels_of(region) or (NOBODY,))
    outlines = [places.leader(place).front for place in range(count)]
    large = [place for place in range(count) if not view.is_too_small(outlines[place])]
    doubted = [
        place for place in set(range(count)) - set(large) if _LIKELY < places.strength_of(place) < _SETTLED
    ]
    if len(doubted) > (most := query.options.network_crops):
        query.truncated.add("network")
    doubted = sorted(doubted, key=lambda place: abs(places.strength_of(place)))[:most]
    embeddings = [view.pooled([outlines[place] for place in large])]
    embeddings += budget.map(view.cropped, [outlines[place] for place in doubted])
    named = [regions, *([regions[i] for i in places.members[place]] for place in large + doubted)]
    whole, *parts = (
        Advice(values, min(values.values()), silent)
        for values, _ in view.gallery.compare(np.vstack(embeddings), named)
    )
    under = {
        place: replace(part, proposes=place in doubted)
        for place, part in zip(large + doubted, parts, strict=True)
    }
    around = dict.fromkeys(large, whole) | {place: under[place] for place in doubted}
    return under | {count: whole}, around | {count: whole}
