"""Which places of a photo are sure enough to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from index_store.store import Snapshot, Store
from insignia.models import Box, LabelResult, Recognition, RecognizeOptions, Skipped
from worker.media import Pixels
from worker.options import Options
from worker.self_training import crops
from worker.self_training.crops import Crop
from worker.self_training.look_alikes import LookAlikes
from worker.self_training.parameters import PARAMETERS as P
from worker.verification import template

REQUEST = RecognizeOptions(threshold=P.max_rival_score, limit=1000, saliency=False, method="vote")


@dataclass(frozen=True)
class Find:
    """A crop of the thing that the user's own region `parent` shows. `photo` tells its photo from others."""

    crop: Crop
    label: int
    parent: int
    score: float
    tie: float
    photo: str
    filename: str


@dataclass(frozen=True)
class Seen:
    """What one photo or key frame gave. The next lies at `position`, which is `share` of the way."""

    position: float
    share: float
    ends_batch: bool
    finds: list[Find]
    skipped: Skipped | None = None


class Finder:
    """It judges by `snapshot`, which the job moves on after each batch. Any number of threads may use it."""

    def __init__(self, store: Store, options: Options, snapshot: Snapshot) -> None:
        self.options, self.snapshot = options, snapshot
        self.held_back: set[str] = set()  # labels that were found, but have look-alikes
        self._look_alikes = LookAlikes(store, options)

    def sure(self, answer: Recognition) -> list[tuple[LabelResult, Box]]:
        """The boxes that have an outline, a high score, and no rival worth the name."""
        boxes = [
            (found, box, crops.outline_of(box))
            for found in answer.labels
            for box in found.boxes
            if box.polygon
        ]
        return [
            (found, box)
            for found, box, outline in boxes
            if box.score >= max(P.min_score, self.snapshot.threshold)
            and not any(
                rival is not found and crops.overlap(outline, at) > P.rival_overlap for rival, _, at in boxes
            )
        ]

    def find(self, pixels: Pixels, found: LabelResult, box: Box, photo: str, filename: str) -> Find | None:
        """A sure box as a find, if it can be tied to one of the user's references."""
        label = self.snapshot.label_id(found.label)
        if not (label and (crop := crops.cut(pixels, crops.outline_of(box), box.mirrored))):
            return None
        if not (ties := self._ties(crop, self._parents(label, found))):
            return None
        parent = max(ties, key=ties.__getitem__)
        if ties[parent] < P.min_tie:
            return None
        if self._look_alikes.has(self.snapshot, parent):
            self.held_back.add(found.label)
            return None
        return Find(crop, label, parent, box.score, ties[parent], photo, filename)

    def along_track(self, anchor: Find, crop: Crop) -> Find | None:
        """The same thing in another frame, where only the tracker knows it. It is less sure than `anchor`."""
        tie = self._ties(crop, [anchor.parent]).get(anchor.parent, 0)
        score = anchor.score * min(tie / anchor.tie, 1)
        return replace(anchor, crop=crop, score=score, tie=tie) if tie >= P.min_tie else None

    def _parents(self, label: int, found: LabelResult) -> set[int]:
        """The user's regions of this one label that matched, themselves or through what they taught."""
        snapshot = self.snapshot
        numbers = [int(match.reference.partition("-")[2]) for match in found.matches]
        matched = np.flatnonzero(np.isin(snapshot.regions.reference, numbers) & snapshot.regions.alive)
        own = {snapshot.regions.parents.get(region, region) for region in matched.tolist()}
        return {region for region in own if snapshot.labels_of(region) == (label,)}

    def _ties(self, crop: Crop, regions: set[int] | list[int]) -> dict[int, float]:
        return {
            id: crops.tie(crop, each) for id, each in template.read(self.snapshot, sorted(regions)).items()
        }
