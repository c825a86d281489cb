"""Which labels have look-alikes, such as the cartons of one range. Nothing is learned for those.

A photo of one carton is more like a photo of the next than like its own artwork. So a learned view would
draw the photos of its siblings, and above all of those that were never taught, which no rival speaks for.
"""

import statistics
import threading
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot, Store
from insignia.errors import FILE_REFUSALS, NotFound
from insignia.models import RecognizeOptions
from worker import pipeline
from worker.learning.examples import for_originals
from worker.media import pictures
from worker.options import Options
from worker.self_training.parameters import PARAMETERS as P

_REQUEST = RecognizeOptions(threshold=0, limit=2, saliency=False, method="vote")
_SIDE = 480  # the mean side, in pixels, at which a reference is asked about


class LookAlikes:
    """It judges by the user's own references alone. Any number of threads may use it."""

    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, for_originals(options)
        self._known: dict[int, bool] = {}
        self._is_range: bool | None = None
        self._lock = threading.Lock()

    def has(self, snapshot: Snapshot, region: int) -> bool:
        if region not in self._known:
            own = _own(snapshot)
            with self._lock:
                if self._is_range is None:
                    self._is_range = self._typical_confusion(snapshot, own) >= P.range_score
            self._known[region] = (
                self._is_range or self._confusion(snapshot, region, own) >= P.look_alike_score
            )
        return self._known[region]

    def _typical_confusion(self, snapshot: Snapshot, own: NDArray[np.intp]) -> float:
        """Among a sample of labels. If it is high, even one that looks unique may have untaught kin."""
        first = own[np.unique(snapshot.regions.label_set[own], return_index=True)[1]]
        sample = first[np.unique(np.linspace(0, len(first) - 1, P.range_sample).astype(np.intp))]
        asked = sample[:: 1 + len(sample) // P.range_questions].tolist()
        return statistics.fmean(self._confusion(snapshot, region, sample) for region in asked)

    def _confusion(self, snapshot: Snapshot, region: int, among: NDArray[np.intp]) -> float:
        """The best score that a region's thing gets from the other labels of these regions."""
        regions, alive = snapshot.regions, np.zeros(len(snapshot.regions), bool)
        alive[among] = regions.label_set[among] != regions.label_set[region]
        if not alive.any():
            return 0
        try:
            id = snapshot.reference_id(regions.reference[region])
            signal = pictures.decode(
                self._store.references.original(snapshot.name, id), self._options.max_pixels
            )
        except (NotFound, *FILE_REFUSALS):  # it was deleted meanwhile, or can no longer be read
            return 1
        x, y, width, height = regions.box[region].tolist()
        margin = P.margin * (width * height) ** 0.5
        area = x - margin, y - margin, width + 2 * margin, height + 2 * margin
        others = replace(snapshot, regions=replace(regions, alive=alive, dead=~alive))
        pixels = pictures.searched(signal, area, _SIDE**2).values
        found = pipeline.recognize_picture(others, pixels, _REQUEST, self._options).labels
        names = set(map(snapshot.label_name, snapshot.labels_of(region)))
        return max((each.score for each in found if each.label not in names), default=0)


def _own(snapshot: Snapshot) -> NDArray[np.intp]:
    """The user's live regions that have a label."""
    live = np.setdiff1d(np.flatnonzero(snapshot.regions.alive), list(snapshot.regions.parents))
    _, first, kind = np.unique(snapshot.regions.label_set[live], return_index=True, return_inverse=True)
    return np.asarray(
        live[np.array([bool(snapshot.labels_of(id)) for id in live[first]], bool)[kind]], np.intp
    )
