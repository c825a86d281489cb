"""What the network sees of a query: one pass over the photo, and crops of a large photo's small places."""

from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from typing import TYPE_CHECKING

import cv2
import numpy as np

from worker.features.base import Floats
from worker.findings import NOBODY
from worker.media import Pixels
from worker.media.pictures import crop
from worker.network.gallery import Gallery, Similarities

if TYPE_CHECKING:
    from worker.network.model import Model

_HINTS = 3  # labels that geometry looks for again
_LARGE = 1.5e6  # pixels of a photo, from which one pass no longer sees its small things
_SMALL = 0.1  # of such a photo's area: a place with less is cropped
_MARGIN = 0.05  # around a crop, of its sides
_FINER = 4  # pixels to a token's side, when an outline is drawn as a mask
_BLANK = 15  # grey levels of contrast, at which a patch gets half of its heat
_WINDOW = 5  # tokens a side, of the windows that show where a label lies


@dataclass
class View:
    model: "Model"
    gallery: Gallery
    pixels: Pixels

    @cached_property
    def _tokens(self) -> Floats:
        return self.model.tokens(self.pixels)

    @cached_property
    def _whole(self) -> Similarities:
        return self.gallery.compare(self.pooled([]), [[]])[0]

    def nearest(self) -> dict[int, int]:
        """The labels that are most like the whole picture, each with its nearest region."""
        values, regions = self._whole
        return {
            label: regions[label] for label in nlargest(_HINTS, values, values.__getitem__) if label != NOBODY
        }

    def pooled(self, outlines: list[Floats]) -> Floats:
        """The embedding of the whole picture, and then those of the tokens under each outline."""
        grid, (height, width) = self.model.grid, self.pixels.shape[:2]
        masks, side = [np.ones((grid, grid), np.float32)], grid * _FINER
        for outline in outlines:
            corners = np.clip(outline * (side / width, side / height) - 0.5, -1e4, 1e4)
            mask = np.zeros((side, side), np.float32)
            cv2.fillConvexPoly(mask, np.rint(corners).astype(np.int32), 1)
            masks.append(mask.reshape(grid, _FINER, grid, _FINER).mean(axis=(1, 3)) + 1e-9)
        return self.model.pool(self._tokens, np.reshape(masks, (len(masks), -1)))

    def is_too_small(self, outline: Floats) -> bool:
        area = self.pixels.shape[0] * self.pixels.shape[1]
        return bool(area > _LARGE and cv2.contourArea(outline) < _SMALL * area)

    def cropped(self, outline: Floats) -> Floats:
        """The embedding of a place, from a pass of its own."""
        low, size = outline.min(axis=0), np.ptp(outline, axis=0)
        x, y, width, height = np.concatenate([low - _MARGIN * size, (1 + 2 * _MARGIN) * size]).tolist()
        return self.model.pool(self.model.tokens(crop(self.pixels, (x, y, width, height))[0]))

    @cached_property
    def _windows(self) -> tuple[Floats, Floats]:
        """Masks (n, tokens) of overlapping windows, and their embeddings."""
        steps = np.arange(self.model.grid)
        spans = abs(steps - np.linspace(1, steps[-2], len(steps) // 2)[:, None]) <= _WINDOW / 2
        masks = np.einsum("ij,kl->ikjl", spans, spans).reshape(len(spans) ** 2, -1).astype(np.float32)
        return masks, self.model.pool(self._tokens, masks)

    def heat(self, label: int) -> Floats:
        """As a finding's: each token's place, and how far the windows over it lean towards the label."""
        (masks, embeddings), grid = self._windows, self.model.grid
        leaning = (embeddings @ self.gallery.direction(self._whole[1][label])) @ masks / masks.sum(axis=0)
        # The network keeps what it knows of the whole picture in the tokens of blank patches.
        grey = cv2.resize(
            cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), (8 * grid,) * 2, interpolation=cv2.INTER_AREA
        )
        contrast = np.asarray(grey).reshape(grid, 8, grid, 8).std(axis=(1, 3)).ravel()
        share = np.maximum(leaning - np.median(leaning), 0) * contrast / (contrast + _BLANK) + 1e-9
        (height, width), (row, column) = self.pixels.shape[:2], np.divmod(np.arange(grid**2), grid)
        size = np.full(grid**2, 2 * max(width, height) / grid)
        heat = np.column_stack([(column + 0.5) * width / grid, (row + 0.5) * height / grid, size, share])
        return heat.astype(np.float32)
