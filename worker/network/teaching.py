"""A reference's regions -> their embeddings, as the store keeps them."""

from dataclasses import replace

import cv2
import numpy as np

from index_store.records import NewRegion
from worker import budget
from worker.media import Pixels, Rectangle, Signal
from worker.media.pictures import crop
from worker.network import model
from worker.options import Options

_PLAIN = 12  # grey levels by which a plain backdrop may vary
_MARGIN = 0.1  # of each side, around a thing on a plain backdrop
_LARGEST = 672  # pixels a side, before the backdrop is added


def _framed(pixels: Pixels, box: Rectangle) -> Pixels:
    """A part of a photo as it is. Artwork or a studio shot gets room around it, and is stretched less."""
    part = crop(pixels, box, 2)[0]
    rim = np.concatenate([part[0], part[-1], part[:, 0], part[:, -1]])
    backdrop = np.median(rim, axis=0)
    if (abs(rim - backdrop).max(axis=1) <= _PLAIN).mean() < 0.75:
        return crop(pixels, box)[0]
    if (zoom := _LARGEST / max(part.shape)) < 1:
        size = max(round(part.shape[1] * zoom), 1), max(round(part.shape[0] * zoom), 1)
        part = np.asarray(cv2.resize(part, size, interpolation=cv2.INTER_AREA), np.uint8)
    sides = np.array(part.shape[:2])
    down, across = ((np.sqrt(sides * sides.max()) * (1 + 2 * _MARGIN) - sides) // 2).astype(int).tolist()
    padded = cv2.copyMakeBorder(
        part, down, down, across, across, cv2.BORDER_CONSTANT, value=backdrop.tolist()
    )
    return np.asarray(padded, np.uint8)


def embedding(network: model.Model, signal: Signal, box: Rectangle) -> bytes:
    """Of a box in the upload's pixels: a signed byte a value. Only its direction matters."""
    budget.check()
    x, y, width, height = (side * signal.scale for side in box)
    (vector,) = network.pool(network.tokens(_framed(signal.values, (x, y, width, height))))
    return bytes(np.rint(vector * 127 / abs(vector).max()).astype(np.int8))


def embedded(signal: Signal, regions: list[NewRegion], options: Options) -> list[NewRegion]:
    """As they are, if the model is not ready: see `backlog`."""
    if not (network := model.ready(options)):
        return regions

    def embed(region: NewRegion) -> NewRegion:
        return replace(region, embedding=embedding(network, signal, region.box), embedding_model=network.id)

    return budget.map(embed, regions)
