"""The verification of one query: which hypotheses are held against their templates, cell by cell."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker import budget
from worker.media import Pixels
from worker.verification import affine, silhouettes, template
from worker.verification.candidates import Candidate, verify
from worker.verification.consistency import Clusters
from worker.verification.grid import Grid
from worker.verification.hypotheses import Hypotheses
from worker.verification.overlap import overlaps
from worker.verification.parameters import PARAMETERS as P
from worker.verification.photometric import warp

_FITS_A_PLACE = 4  # of ample support: several references claim each place
_LEAST_CHANCE, _MOST_CHANCE = 0.3, 3.0


def breadth(descriptors: int) -> float:
    """In a large index chance outranks a faint true place more often, so more places are looked at."""
    return float(np.clip((descriptors / 4e6) ** 0.38, 1, 3.4))


class Verifier:
    """Gathers the candidates of every pass. `complete` turns False if `most_places` cut them short."""

    def __init__(self, snapshot: Snapshot, pixels: Pixels, most_places: int, apart: bool = False) -> None:
        """`apart` gives each reference the room that a label has otherwise."""
        self.candidates: list[Candidate] = []
        self.complete = True
        self._snapshot, self._pyramid, self._most_places = snapshot, warp.pyramid(pixels), most_places
        self._owner = snapshot.regions.reference if apart else snapshot.regions.label_set
        self._height, self._width = pixels.shape[:2]
        self._chance: NDArray[np.float64] = np.ones(1)

    def add(self, clusters: Clusters, wanted: frozenset[int] = frozenset()) -> None:
        """The best places of any label, since rivals count even when not asked for, and of those wanted."""
        effort = breadth(self._snapshot.size("sift"))
        found = self._grow(clusters, effort)
        verified = self._verify(found, P.failures * effort)
        grid = clusters.correspondences.grid
        self._chance = self._measure_chance(found, verified, grid, round(P.chance_sample * effort))
        self._keep(found, verified)
        if wanted:
            own = self._grow(clusters, effort, self._shows(clusters.correspondences.regions, wanted))
            done = {found.transform[i].tobytes() for i in verified}
            fresh = np.array([transform.tobytes() not in done for transform in own.transform], bool)
            self._keep(own, self._verify(own, P.failures * effort, fresh))

    def add_mirrored(self, clusters: Clusters) -> None:
        """Clusters of the flipped features of the last pass."""
        effort = P.mirrored_effort * breadth(self._snapshot.size("sift"))
        found, grid = self._grow(clusters, effort).flipped(self._width), clusters.correspondences.grid
        row, column = np.divmod(found.cell, grid.columns)
        found = replace(found, cell=row * grid.columns + grid.columns - 1 - column)
        self._keep(found, self._verify(found, P.failures * effort))

    def add_silhouettes(self, clusters: Clusters, wanted: frozenset[int], hints: Sequence[int] = ()) -> None:
        """Hold the contours against the plain marks that matched best, and those hinted at."""
        pairs, regions = clusters.correspondences, self._snapshot.regions
        best = np.zeros(len(pairs.regions), np.float32)
        np.maximum.at(best, clusters.group, clusters.score)
        plain = np.flatnonzero(regions.descriptors[pairs.regions] <= P.plain_descriptors)
        ranked = pairs.regions[plain[np.argsort(-best[plain])]]
        if wanted:
            ranked = ranked[np.argsort(~self._shows(ranked, wanted), kind="stable")]
        count = round(P.plain_regions * math.sqrt(pairs.grid.columns * pairs.grid.rows))
        ranked, taught = np.array([*hints, *ranked[:count]], np.intp), np.bincount(self._owner, regions.alive)
        marks = template.read(self._snapshot, ranked[taught[self._owner[ranked]] <= P.few_regions].tolist())
        if found := silhouettes.propose(self._pyramid, pairs.grid, marks, regions.box):
            self._keep(found, self._verify(found, P.silhouettes, allies=1))

    def add_crops(self, clusters: Clusters) -> None:
        """A small picture has few keypoints, but is often a crop of one thing: try regions upright."""
        size = np.array([self._width, self._height])
        if size.prod() > P.crop_side**2:
            return
        pairs = clusters.correspondences
        ranked = pairs.regions[np.argsort(-np.bincount(clusters.group, clusters.score, len(pairs.regions)))]
        sides = self._snapshot.regions.box[ranked, 2:]
        fits = abs(np.log(sides[:, 0] / sides[:, 1] * size[1] / size[0])) < P.crop_aspect
        found = Hypotheses.filling(ranked[fits][: P.plain_regions], sides[fits][: P.plain_regions], size)
        self._keep(found, self._verify(found, len(found), allies=1))

    def _grow(self, clusters: Clusters, effort: float, wanted: NDArray[np.bool_] | None = None) -> Hypotheses:
        budget.check()
        found, complete = affine.grow(
            clusters, self._owner, effort, _FITS_A_PLACE * self._most_places, wanted
        )
        self.complete &= complete
        return found

    def _shows(self, regions: NDArray[np.int32], labels: frozenset[int]) -> NDArray[np.bool_]:
        snapshot = self._snapshot
        _, first, member = np.unique(
            snapshot.regions.label_set[regions], return_index=True, return_inverse=True
        )
        return np.array([not labels.isdisjoint(snapshot.labels_of(id)) for id in regions[first]], bool)[
            member
        ]

    def _verify(
        self,
        found: Hypotheses,
        failures: float,
        eligible: NDArray[np.bool_] | None = None,
        allies: int = P.allies,
    ) -> dict[int, Candidate]:
        """Best first in each cell, until so many have failed: work grows with what is found."""
        pairs, owner = overlaps(found.outlines(), self._width, self._height), self._owner[found.region]
        same = pairs.partners((pairs.union > 0.6) & (owner[pairs.first] == owner[pairs.second]), len(found))
        order, chosen = (
            np.argsort(-(found.support + found.likeness), kind="stable").tolist(),
            [False] * len(found),
        )
        queues: dict[int, list[int]] = {}
        for i in order:
            chosen[i] = sum(chosen[j] for j in same[i]) < allies
            if chosen[i] and (eligible is None or eligible[i]):
                queues.setdefault(int(found.cell[i]), []).append(i)

        def work(queue: list[int]) -> dict[int, Candidate]:
            verified, room, done = {}, failures, 0
            while room > 0 and done < len(queue):
                batch, done = queue[done : done + math.ceil(room)], done + math.ceil(room)
                templates = template.read(self._snapshot, found.region[batch].tolist())
                for i in batch:
                    drawn = templates.get(found.region[i])
                    if drawn and (candidate := verify(self._pyramid, found, i, drawn)):
                        verified[i] = candidate
                    room -= not self._confirmed(found, verified, i)
                budget.check()
            return verified

        return {i: one for part in budget.map(work, queues.values()) for i, one in part.items()}

    @staticmethod
    def _confirmed(found: Hypotheses, verified: dict[int, Candidate], i: int) -> bool:
        return bool(
            found.support[i] > P.ample_support
            or (i in verified and verified[i].appearance.shape > P.confirmed)
        )

    def _measure_chance(
        self, found: Hypotheses, verified: dict[int, Candidate], grid: Grid, sample: int
    ) -> NDArray[np.float64]:
        """The support that chance alone gives in each cell, with this index."""
        chance = np.ones(grid.columns * grid.rows)
        failed = np.ones(len(found), bool)
        failed[[i for i, one in verified.items() if one.appearance.shape > P.confirmed]] = False
        for number in np.unique(found.cell):
            support = found.support[failed & (found.cell == number)][:sample]
            chance[number] = np.median(support) if len(support) else _LEAST_CHANCE
        return np.clip(chance, _LEAST_CHANCE, _MOST_CHANCE)

    def _keep(self, found: Hypotheses, verified: dict[int, Candidate]) -> None:
        chance = self._chance[found.cell].tolist()
        self.candidates += [replace(one, chance=chance[i]) for i, one in verified.items()]
