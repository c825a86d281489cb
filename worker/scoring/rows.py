"""Places -> Rows: one row of features for each label that claims a place."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.findings import NOBODY
from worker.scoring.model import Array, Pairs
from worker.scoring.parameters import PARAMETERS as P
from worker.scoring.places import Places
from worker.scoring.votes import Votes
from worker.verification.hypotheses import CORNERS

UNMATCHED = -1  # in place of a candidate, for a label that only advice names
# Of these, a row also has its lead over the strongest rival: that is what tells look-alikes apart.
COMPARED = ("support", "central", "worst_part", "hue_gap", "faithful", "turn", "mirrored")


@dataclass(frozen=True)
class Advice:
    """A classifier's log-odds, or the network's similarities, for some labels in a picture or window."""

    values: Mapping[int, float]
    least: float  # the value of a label that is not among them
    silent: frozenset[int] = frozenset()  # labels that it knows nothing of
    proposes: bool = True  # its best labels get rows even where no match found them

    @cached_property
    def ranked(self) -> list[int]:
        return nlargest(P.proposals, self.values, self.values.__getitem__)

    def of(self, label: int) -> tuple[float, float, float]:
        """Whether it has a say, the label's value, and its lead over the best other."""
        if label in self.silent:
            return 0, 0, 0
        own = self.values.get(label, self.least)
        return 1, own, own - next((self.values[other] for other in self.ranked if other != label), own)


@dataclass(frozen=True)
class Advisers:
    """Advice by the number of a place. The number after the last stands for the whole photo."""

    classifier: Mapping[int, Advice] = field(default_factory=dict)
    network: Mapping[int, Advice] = field(default_factory=dict)  # of what lies under the place's outline
    network_around: Mapping[int, Advice] = field(default_factory=dict)  # and of the photo or crop around it


class Row(NamedTuple):
    place: int
    label: int
    candidates: list[int]  # the label's at that place, the strongest first; none if only advice names it


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    columns: dict[str, Array]
    rivals: Pairs  # of rows that cannot both be right, in both orders


def _rows(snapshot: Snapshot, places: Places, advisers: Advisers, whole: int) -> list[Row]:
    claims: dict[tuple[int, int], list[int]] = {}
    for place, members in enumerate(places.members):
        for member in members:
            for label in snapshot.labels_of(places.measured.candidates[member].region) or (NOBODY,):
                claims.setdefault((place, label), []).append(member)
    for adviser in (advisers.classifier, advisers.network):
        for place, advice in adviser.items():
            for label in advice.ranked if advice.proposes else ():
                claims.setdefault((whole if place == len(places.members) else place, label), [])
    return [Row(place, label, members) for (place, label), members in sorted(claims.items())]


def _rivals(snapshot: Snapshot, places: Places, rows: list[Row]) -> Pairs:
    """Labels that one region bears are no rivals of each other."""
    place = np.array([row.place for row in rows])
    starts, stops = place.searchsorted(place), place.searchsorted(place, "right")
    first = np.repeat(np.arange(len(rows)), stops - starts)
    second = np.arange(len(first)) - np.repeat(np.cumsum(stops - starts) - stops, stops - starts)
    apart, candidates = first != second, places.measured.candidates
    for at, row in enumerate(rows):
        if row.candidates and len(own := snapshot.labels_of(candidates[row.candidates[0]].region)) > 1:
            others = [other for other in range(starts[at], stops[at]) if rows[other].label in own]
            apart &= ~((first == at) & np.isin(second, others) | (second == at) & np.isin(first, others))
    return first[apart], second[apart]


def _greatest(count: int, first: NDArray[np.intp], values: Array) -> Array:
    greatest = np.full(count, P.hopeless)
    np.maximum.at(greatest, first, values)
    return greatest


def _contest(own: dict[str, Array], rivals: Pairs) -> dict[str, Array]:
    """How each row stands against its strongest rival, which counts as far as it is likely there at all."""
    (first, second), strength = rivals, own["strength"]
    rival, order = np.arange(len(strength)), np.argsort(strength[second], kind="stable")
    rival[first[order]] = second[order]
    greatest = _greatest(len(strength), first, strength[second])
    belief = expit(greatest / 2 + 1) * (1 - own["unmatched"])
    columns = {f"{name}_lead": belief * (own[name] - own[name][rival]) for name in COMPARED}
    upright = _greatest(len(strength), first, np.where(own["mirrored"][second], P.hopeless, strength[second]))
    return columns | {
        "rival": greatest,
        "upright_rival": own["mirrored"] * expit((upright - strength) / 2 + 2) * expit(upright / 2 + 2),
    }


def _prominence(places: Places, rows: list[Row], best: NDArray[np.intp], strength: Array) -> dict[str, Array]:
    """How large and central each row is, and by how much another label's likely place is more so."""
    corners = np.append(places.measured.outlines / places.measured.size, CORNERS[None], axis=0)[best].clip(
        0, 1
    )
    low, high, label = corners.min(axis=1), corners.max(axis=1), np.array([row.label for row in rows])
    # Only what is large counts, so that a small thing scores the same anywhere, in a photo of any size.
    share = np.maximum(np.sqrt((high - low).prod(axis=1)) - P.prominent, 0)
    prominence = share * np.maximum(1 - 2 * np.square(low + high - 1).sum(axis=1), 0) * (best != UNMATCHED)
    likely = prominence * expit(strength)
    top, middle = likely.argmax(), (low + high) / 2
    other = np.where(label != label[top], likely[top], likely.max(where=label != label[top], initial=0))
    # A mark on a package is not outshone by it.
    other *= ~(((middle > low[top]) & (middle < high[top])).all(axis=1) & (share < share[top] / 2))
    return {"share": share, "prominence": prominence, "outshone": np.maximum(other - prominence, 0)}


def _votes(snapshot: Snapshot, places: Places, rows: list[Row], votes: list[Votes]) -> dict[str, Array]:
    table, by_place = np.zeros((len(rows), 4), np.float32), dict[int, dict[int, int]]()
    for at, row in enumerate(rows):
        if row.candidates:
            region = places.measured.candidates[row.candidates[0]].region
            by_place.setdefault(row.place, {})[at] = snapshot.regions.label_set[region]
    for place, sets in by_place.items():
        table[list(sets)] = np.max(
            [one.within(places.leader(place).outline, list(sets.values())) for one in votes], axis=0
        )
    own, agreed, others, others_agreed = np.log(table.T + 0.2)
    return {"votes": own, "votes_lead": own - others, "agreed": agreed, "agreed_lead": agreed - others_agreed}


def _allies(snapshot: Snapshot, places: Places, rows: list[Row]) -> dict[str, Array]:
    """The label's other references that see it in the same place."""
    belief, reference = expit(places.strength / 2 + 1).tolist(), snapshot.regions.reference
    allies = np.zeros(len(rows))
    for at, row in enumerate(rows):
        if len(row.candidates) > 1:
            each = {reference[places.measured.candidates[i].region]: belief[i] for i in row.candidates[::-1]}
            allies[at] = sum(each.values()) - belief[row.candidates[0]]
    return {"allies": allies}


def _advice(rows: list[Row], advisers: Advisers) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for name, adviser in vars(advisers).items():
        table = np.zeros((len(rows), 3))
        for at, row in enumerate(rows if adviser else ()):
            if advice := adviser.get(row.place):
                table[at] = advice.of(row.label)
        asked, value, lead = table.T
        columns |= {f"{name}_asked": asked, name: value}
        columns |= {f"{name}_ahead": np.maximum(lead, 0), f"{name}_behind": np.minimum(lead, 0)}
    return columns


def _unboxed(snapshot: Snapshot, places: Places) -> float:
    """From 0 to 1: how far the classifier knows better than templates that are mostly backdrop.

    That takes many labels and references. With few, a stranger's matches have nowhere else to fall.
    """
    model, regions = snapshot.model, (places.leader(place).region for place in range(len(places.members)))
    learnt = next((region for region in regions if model and region < model.region_limit), None)
    if not model or learnt is None or snapshot.is_boxed(learnt):
        return 0
    return float(np.expm1(-len(model.labels) / P.few_labels) * np.expm1(-model.region_limit / P.few_regions))


def whole_place(places: Places) -> int:
    """The strongest place that is most of the photo, or else the number after the last."""
    leaders = [members[0] for members in places.members]
    corners: Floats = (places.measured.outlines[leaders] / places.measured.size).clip(0, 1)
    large = np.flatnonzero(np.ptp(corners, axis=1).prod(axis=1) > P.same_place)
    return int(large[0]) if len(large) else len(leaders)


def describe(snapshot: Snapshot, places: Places, votes: list[Votes], advisers: Advisers) -> Rows | None:
    """None if no label claims anything."""
    if not (rows := _rows(snapshot, places, advisers, whole_place(places))):
        return None
    best = np.array([row.candidates[0] if row.candidates else UNMATCHED for row in rows])
    # A row with no candidate takes the zeros that follow the last one.
    table = np.pad(np.array(list(places.measured.columns.values())), ((0, 0), (0, 1)))[:, best]
    own = dict(zip(places.measured.columns, table, strict=True))
    own["strength"] = np.maximum(np.append(places.strength, P.hopeless)[best], P.hopeless - 4)
    own["unmatched"] = (best == UNMATCHED).astype(float)
    own["labels"] = np.full(len(rows), np.log1p(snapshot.label_count))
    rivals = _rivals(snapshot, places, rows)
    columns = own | _contest(own, rivals) | _prominence(places, rows, best, own["strength"])
    columns |= (
        _votes(snapshot, places, rows, votes) | _allies(snapshot, places, rows) | _advice(rows, advisers)
    )
    unboxed = _unboxed(snapshot, places) if advisers.classifier else 0
    columns |= {
        f"unboxed_{name}": unboxed * columns[name] for name in list(columns) if name.startswith("classifier")
    }
    return Rows(rows, columns, rivals)
