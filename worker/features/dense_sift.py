"""RootSIFT on a grid at several scales (thesis 5.1.1), for kinds of things and places.

Neighbouring descriptors share their cells, so the orientation planes are pooled once a scale and
each descriptor is a window of 4 x 4 cells on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kernels.jit import compiled, index
from worker.features.base import Features, Floats
from worker.options import Options

AREA = 75_000  # pixels that every image is brought to
CELL = 4  # pixels, at each scale
ORIENTATIONS = 8
# Added to every bin, in grey levels a pixel: faint patches tend to one descriptor, not to their noise.
FLOOR = 0.05
FLAT = 0.1  # a patch whose mean bin is below this is not worth indexing
_CONTRAST = 0.17  # what its logarithm counts, beside the unit vector
# The grid's stride, in cells, at each scale.
_INDEXED = {0.8: 2, 0.57: 2, 0.4: 2, 0.28: 2}
_DENSE = {1: 2, 0.71: 1, 0.5: 1, 0.35: 1, 0.25: 1}
_TENT = np.array([1, 3, 5, 7, 7, 5, 3, 1], np.float32) / 32


@dataclass(frozen=True)
class Level:
    """The image at one scale, a whole number of cells wide and high, and the grid laid on it."""

    pixels: Floats
    stride: int  # in cells
    frames: Floats

    def windows(self, cells: Floats) -> Floats:
        """(rows, columns, d) cells -> (n, 16 d) descriptors, in the order of `frames`."""
        view = sliding_window_view(cells, (4, 4, cells.shape[2]))[:: self.stride, :: self.stride]
        return view.reshape(len(self.frames), -1)


def levels(pixels: NDArray[np.uint8], dense: bool) -> Iterator[Level]:
    height, width = pixels.shape[:2]
    zoom = (AREA / (height * width)) ** 0.5
    # A sliver is stretched, so that it has a grid and the grid stays small.
    sides = np.clip(np.array([width, height]) * zoom, 72, 1024)
    shrinking = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    base = cv2.resize(pixels, tuple(np.rint(sides).astype(int).tolist()), interpolation=shrinking)
    for scale, stride in (_DENSE if dense else _INDEXED).items():
        # Whole strides, so that the grid is the same on the mirrored image.
        columns, rows = (np.rint(sides * scale / CELL / stride).astype(int) * stride).tolist()
        scaled = cv2.resize(base, (columns * CELL, rows * CELL), interpolation=cv2.INTER_AREA)
        y, x = np.mgrid[2 : rows - 1 : stride, 2 : columns - 1 : stride].reshape(2, -1)
        size = np.full(len(x), 4 * (width / columns * height / rows) ** 0.5)
        frames = np.stack([x * width / columns, y * height / rows, size, np.zeros(len(x))], axis=1)
        yield Level(scaled.astype(np.float32), stride, frames.astype(np.float32))


def pool(planes: Floats) -> Floats:
    """(height, width, d) planes -> their mean around each cell, with SIFT's bilinear weights."""
    smooth = cv2.sepFilter2D(planes, -1, _TENT, _TENT, borderType=cv2.BORDER_REFLECT)
    return np.asarray(smooth[CELL // 2 :: CELL, CELL // 2 :: CELL], np.float32)


def orientation_cells(plane: Floats) -> Floats:
    """(height, width) values -> a histogram of gradient orientations for each cell."""
    dx, dy = (cv2.Sobel(plane, cv2.CV_32F, x, 1 - x, ksize=1, scale=1 / 2) for x in (1, 0))
    return _histograms(*cv2.cartToPolar(dx, dy))


@compiled
def _histograms(magnitude: Any, angle: Any) -> Floats:
    """`pool` of the orientation planes, without making them: a pixel is in only two of the eight."""
    rows, columns = magnitude.shape[0] // CELL, magnitude.shape[1] // CELL
    cells = np.zeros((rows, columns * ORIENTATIONS), np.float32)
    line = np.empty((columns + 2) * ORIENTATIONS, np.float32)  # with a cell beyond each end
    for y in range(rows * CELL):
        line[:] = 0
        for x in range(columns * CELL):
            position = angle[y, x] * np.float32(ORIENTATIONS / (2 * np.pi))
            lower = np.int64(index(position, ORIENTATIONS))
            part = magnitude[y, x] * (position - np.float32(lower))
            first, step = (x + CELL // 2) // CELL * ORIENTATIONS, (x + CELL // 2) % CELL
            for orientation, value in ((lower, magnitude[y, x] - part), (lower + 1, part)):
                at = np.uint64(first + orientation % ORIENTATIONS)
                line[at] += value * _TENT[CELL + step]
                line[at + np.uint64(ORIENTATIONS)] += value * _TENT[step]
        for i in range(ORIENTATIONS):
            line[ORIENTATIONS + i] += line[i]
            line[columns * ORIENTATIONS + i] += line[(columns + 1) * ORIENTATIONS + i]
        below, step = divmod(y + CELL // 2, CELL)
        for row, weight in ((max(below - 1, 0), _TENT[CELL + step]), (min(below, rows - 1), _TENT[step])):
            for i in range(columns * ORIENTATIONS):
                cells[row, i] += weight * line[ORIENTATIONS + i]
    return cells.reshape(rows, columns, ORIENTATIONS)


def unit(vectors: Floats) -> tuple[Floats, Floats]:
    """The rows at unit length, and their squared lengths before."""
    energy = np.einsum("ij,ij->i", vectors, vectors)
    return vectors * (np.maximum(energy, 1e-12) ** -0.5)[:, None], energy


def root_sift(level: Level, cells: Floats) -> tuple[Floats, Floats]:
    """The level's descriptors, and the contrast of each: its mean bin."""
    descriptors, energy = unit(level.windows(np.sqrt(cells + np.float32(FLOOR))))
    return descriptors, energy / np.float32(descriptors.shape[1]) - np.float32(FLOOR)


def shape(level: Level, grey: Floats) -> tuple[Floats, Floats]:
    """The `dense-sift` channel and its contrast: RootSIFT, then the contrast that unit length took away."""
    descriptors, contrast = root_sift(level, orientation_cells(grey))
    strength = np.float32(_CONTRAST) * np.log(contrast + np.float32(FLAT))
    return np.column_stack([descriptors, strength]), contrast


def gather(parts: list[Features], contrast: list[Floats], dense: bool) -> Features:
    """Join the levels. Flat patches help a codebook to see sky or wall, but would only fill an index."""
    features = Features(
        np.concatenate([part.frames for part in parts]),
        {name: np.concatenate([part.descriptors[name] for part in parts]) for name in parts[0].descriptors},
    )
    textured = np.concatenate(contrast) > FLAT
    return features if dense and textured.any() else features.take(textured)


class GridScheme:
    """A scheme that has a finer sampling to offer under `dense`."""

    purpose: Literal["kinds"] = "kinds"


class DenseSift(GridScheme):
    channels = ("dense-sift",)

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        parts, contrasts = [], []
        for level in levels(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), dense):
            descriptors, contrast = shape(level, level.pixels)
            parts.append(Features(level.frames, {"dense-sift": descriptors}))
            contrasts.append(contrast)
        return gather(parts, contrasts, dense)


def create(options: Options) -> DenseSift:
    return DenseSift()
