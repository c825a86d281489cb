"""SIFT over a picture of any size: each octave is worked in tiles, and keypoints are budgeted by area."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np
from numpy.typing import NDArray

from worker import budget
from worker.features import keypoints, sift
from worker.features.base import Floats
from worker.features.sift import RankedFeatures

Grey = NDArray[np.uint8]

_TILE, _MARGIN = 720, 24  # pixels of an octave
# Each block has its own budget. The small ones leave a share to a faint icon among bold text.
_BLOCKS = 240, 60
_PIXELS_A_KEYPOINT = (900, 330, 200)  # from the finest octave on, as one pass spends them on a small photo
_BOLD = 20  # the strength of crisp print, which a camera seldom gives in the finest octave
_SHARP = 16  # Laplacian, in grey levels: a tile with no more holds nothing that the next octave lacks
_SHARP_OCTAVES = 2


@dataclass(frozen=True)
class _Tile:
    image: Grey
    octave: int
    zoom: float  # from `image` to the octave: only the first is enlarged
    columns: tuple[int, int]
    rows: tuple[int, int]


def _tiles(grey: Grey, zoom: float) -> Iterator[_Tile]:
    height, width = grey.shape
    for octave in range(32):
        image, own = grey, zoom
        if octave:
            size = round(width * zoom / 2**octave), round(height * zoom / 2**octave)
            if min(size) <= 4 * keypoints.BORDER:
                return
            image, own = (grey := sift.shrunk(grey, size)), 1.0
        across, down = (
            np.linspace(0, side, math.ceil(side * own / _TILE) + 1).round().astype(int).tolist()
            for side in image.shape[::-1]
        )
        yield from (_Tile(image, octave, own, *spans) for spans in product(pairwise(across), pairwise(down)))


def _ranks(
    points: Floats, width: float, height: float, pixels_a_keypoint: float, side: int
) -> NDArray[np.float64]:
    """Each keypoint's place among those of its block, as a share of the block's budget."""
    columns, rows = max(round(width / side), 1), max(round(height / side), 1)
    block = (points[:, 1] * (rows / height)).astype(int) * columns + (
        points[:, 0] * (columns / width)
    ).astype(int)
    order = np.lexsort([-points[:, 2], block])
    place = np.empty(len(points))
    place[order] = np.arange(len(points)) - np.searchsorted(block[order], block[order])
    return place / (width * height / (columns * rows) / pixels_a_keypoint)


def _describe(tile: _Tile, shape: tuple[int, ...], open_: Grey) -> RankedFeatures | None:
    (left, right), (top, bottom), margin = tile.columns, tile.rows, round(_MARGIN / tile.zoom)
    to_mask = np.array(open_.shape[::-1]) / tile.image.shape[::-1]
    (x0, y0), (x1, y1) = (to_mask * (left, top)).astype(int), np.ceil(to_mask * (right, bottom)).astype(int)
    if not open_[y0:y1, x0:x1].any():
        return None
    corner = max(left - margin, 0), max(top - margin, 0)
    part = tile.image[corner[1] : bottom + margin, corner[0] : right + margin]
    if tile.octave < _SHARP_OCTAVES and cv2.norm(cv2.Laplacian(part, cv2.CV_16S), cv2.NORM_INF) <= _SHARP:
        return None
    grey = part.astype(np.float32)
    if tile.zoom > 1:
        grey = np.asarray(
            cv2.resize(grey, None, fx=tile.zoom, fy=tile.zoom, interpolation=cv2.INTER_CUBIC), np.float32
        )
    if (stack := next(keypoints.octaves(grey, 0.5 * tile.zoom), None)) is None:
        return None
    points = keypoints.extrema(stack, sift.MIN_CONTRAST)
    at = (points[:, :2] + 0.5) / tile.zoom + corner
    x, y = np.minimum(at * to_mask, np.array(open_.shape[::-1]) - 1).astype(int).T
    own = ((at >= (left, top)) & (at < (right, bottom))).all(axis=1) & (open_[y, x] > 0)
    points, density = points[own], _PIXELS_A_KEYPOINT[min(tile.octave, len(_PIXELS_A_KEYPOINT) - 1)]
    table = np.column_stack([(at[own] - (left, top)) * tile.zoom, sift.strength(points)])
    width, height = (right - left) * tile.zoom, (bottom - top) * tile.zoom
    if tile.octave == 0 and np.count_nonzero(table[:, 2] > _BOLD) * density > width * height:
        density = _PIXELS_A_KEYPOINT[1]  # or print would take the whole budget
    rank = np.minimum(*(_ranks(table, width, height, density, side) for side in _BLOCKS))
    found = sift.describe(stack, points[rank < 1], rank[rank < 1])
    stretch = np.array(shape[1::-1]) / tile.image.shape[::-1]
    found.frames[:, :2] = (found.frames[:, :2] / tile.zoom + corner) * stretch
    found.frames[:, 2] *= stretch.max() / tile.zoom
    return found


def extract(pixels: NDArray[np.uint8], zoom: float, open_: Grey) -> RankedFeatures:
    """Describe RGB pixels, enlarged by `zoom`, wherever the smaller mask `open_` is not 0."""
    tiles = _tiles(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), zoom)
    parts = budget.map(lambda tile: _describe(tile, pixels.shape, open_), tiles)
    return RankedFeatures.join([part for part in parts if part is not None])
