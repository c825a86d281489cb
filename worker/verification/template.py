"""A region's template: a thumbnail that the catalog keeps, to hold against the place of a hypothesis."""

import io
import json
import threading
from collections.abc import Iterable
from functools import cached_property, lru_cache

import cv2
import numpy as np
from cachetools import LRUCache
from PIL import Image

from index_store.store import Snapshot
from worker.features.base import Floats
from worker.media import Pixels, Rectangle
from worker.media.pictures import crop
from worker.verification import contours
from worker.verification.hypotheses import CORNERS
from worker.verification.photometric import interior, warp

SIDE = 96  # the mean of its width and height, at most. It takes about 3 kB.
_KEPT = 1024  # decoded, of up to 150 kB


def draw(pixels: Pixels, box: Rectangle, outline: Floats | None = None) -> bytes:
    """As a JPEG. An outline, from 0 to 1 over the box, goes into its comment."""
    part = crop(pixels, box)[0]
    zoom = min(SIDE / (box[2] * box[3]) ** 0.5, 4 * SIDE / max(box[2:]), 1)
    size = [max(round(side * zoom), 8) for side in box[2:]]
    small, file = cv2.resize(part, size, interpolation=cv2.INTER_AREA), io.BytesIO()
    comment = b"" if outline is None else json.dumps(outline.astype(float).round(4).tolist()).encode()
    Image.fromarray(small).save(file, "JPEG", quality=85, optimize=True, comment=comment)
    return file.getvalue()


class Template:
    """Decoded, with each size made when it is first needed."""

    def __init__(self, data: bytes) -> None:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        self.pixels = np.array(image.convert("RGBA"))
        self.side = (image.width * image.height) ** 0.5
        comment = image.info.get("comment")
        self.outline: Floats = np.array(json.loads(comment), np.float32) if comment else CORNERS
        self._sizes: dict[tuple[int, bool], tuple[Pixels, Floats]] = {}
        self._depths: dict[int, Floats] = {}

    def at(self, side: int, inverted: bool = False) -> tuple[Pixels, Floats]:
        """RGBA pixels of that mean side at most, and their levelled grey. Both are 0 outside the outline."""
        if (side, inverted) not in self._sizes:
            pixels = self.pixels
            if (zoom := side / self.side) <= 0.95:
                size = [max(round(length * zoom), 6) for length in pixels.shape[1::-1]]
                pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
            levelled = warp.levelled(pixels)
            if self.outline is not CORNERS:
                corners = np.rint(self.outline * pixels.shape[1::-1] - 0.5).astype(np.int32)
                inside = cv2.fillConvexPoly(np.zeros(levelled.shape, np.uint8), corners, 1)
                pixels, levelled = pixels * inside[..., None], levelled * inside
            self._sizes[side, inverted] = pixels, -levelled if inverted else levelled
        return self._sizes[side, inverted]

    def depths(self, side: int) -> Floats:
        """How far inside the thing each pixel of that size lies."""
        if side not in self._depths:
            self._depths[side] = interior.depth(self.at(side)[0])
        return self._depths[side]

    @cached_property
    def silhouettes(self) -> contours.Shapes:
        return contours.of_mark(np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2GRAY), np.uint8))


_decoded = lru_cache(_KEPT)(Template)
_files, _lock = LRUCache[tuple[object, int], bytes | None](4 * _KEPT), threading.Lock()


def read(snapshot: Snapshot, regions: Iterable[int]) -> dict[int, Template]:
    """A region that was deleted since the snapshot may have none."""
    with _lock:
        files = {region: _files.get((snapshot.token, region)) for region in regions}
    if new := [region for region, data in files.items() if data is None]:
        files |= zip(new, snapshot.templates(new), strict=True)
        with _lock:
            _files.update({(snapshot.token, region): files[region] for region in new})
    return {region: _decoded(data) for region, data in files.items() if data}
