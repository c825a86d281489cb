"""The patches of a label's references that its classifier leans on most, as pictures (thesis 6.3.5)."""

import base64
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from index_store.store import Snapshot, Store
from insignia.errors import Conflict, NotFound
from insignia.models import Atom
from worker import features, strategies
from worker.encodings.pooling import PYRAMID, SIDE
from worker.features.base import Scheme
from worker.learning import classifier
from worker.learning.classifier import Classifier
from worker.learning.examples import for_originals
from worker.media import Pixels, Rectangle
from worker.options import Options

_WINDOW = 2  # squares a side: a quarter of a region is the least that people can make out
_LONGEST_SIDE = 192  # pixels


def strongest(store: Store, options: Options, collection: str, label_id: str, limit: int) -> list[Atom]:
    """The strongest patch of each of the label's strongest regions, best first."""
    label = int(store.labels.get(collection, label_id).id)
    snapshot = store.snapshot(collection)
    if snapshot.encoding != "snn":
        raise Conflict(
            f"The {snapshot.encoding} encoding keeps no patches of the references. "
            "Only a collection with the snn encoding has atoms."
        )
    scheme = features.scheme(snapshot.features, options)
    if (model := classifier.load(snapshot, scheme)) is None:
        raise Conflict("Atoms come from the trained model, and there is none. Train the collection first.")
    options = for_originals(options)
    atoms: list[Atom] = []
    for region, box, weight in _patches(snapshot, scheme, model, label):
        reference = snapshot.reference_id(int(snapshot.regions.reference[region]))
        with suppress(NotFound):  # deleted since the snapshot
            patch = strategies.of(scheme).cut(store.references.original(collection, reference), options, box)
            x, y, width, height = (round(side, 2) for side in box)
            image = _data_url(strategies.of(scheme).depict(patch))
            atoms.append(
                Atom(reference=reference, x=x, y=y, width=width, height=height, weight=weight, image=image)
            )
        if len(atoms) == limit:
            break
    return atoms


def _patches(
    snapshot: Snapshot, scheme: Scheme, model: Classifier, label: int
) -> Iterator[tuple[int, Rectangle, float]]:
    """Each region's best window, as a box and a weight."""
    weights = model.weights
    rows = np.flatnonzero((model.label_ids == label)[weights.labels])
    regions, owner = np.unique(weights.keys[rows], return_inverse=True)  # merged labels each have a row
    count = strategies.of(scheme).traits.blocks[0].cells
    cells = np.zeros((len(regions), count))
    np.add.at(cells, owner, weights.values[rows].reshape(-1, weights.values.shape[1] // count, count).sum(1))
    windows, side = (_windows(cells), _WINDOW) if count > 1 else (cells[:, None], SIDE)
    best = windows.max(axis=(1, 2))
    for row in np.argsort(-best)[: np.count_nonzero(best > 0)]:
        region = int(regions[row])
        if snapshot.regions.alive[region] and label in snapshot.labels_of(region):
            top, left = divmod(int(windows[row].argmax()), windows.shape[2])
            x, y, width, height = snapshot.regions.box[region].tolist()
            across, down = width / SIDE, height / SIDE
            yield region, (x + left * across, y + top * down, side * across, side * down), best[row]


def _windows(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weight of each window of each region. A pyramid cell's weight is spread over its squares."""
    squares = (cells / PYRAMID.sum(axis=1) @ PYRAMID).reshape(-1, SIDE, SIDE)
    return np.asarray(sliding_window_view(squares, (_WINDOW, _WINDOW), axis=(1, 2)).sum(axis=(3, 4)))


def _data_url(pixels: Pixels) -> str:
    zoom = min(_LONGEST_SIDE / max(pixels.shape[:2]), 1)
    size = [max(round(side * zoom), 1) for side in pixels.shape[1::-1]]
    small = cv2.cvtColor(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", small)[1].data).decode()
