"""Blobs in a Gaussian scale space: the detector half of SIFT (Lowe, 2004)."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled, exact
from worker.features.base import Floats

LAYERS = 3  # in an octave
SIGMA = 1.25  # of an octave's first layer. Lowe's 1.6 needs 1.6 times the pixels for the same detail.
BORDER = 2
_EDGE_RATIO = 12.0

# Columns of a keypoint array. X, Y and SCALE are in the pixels of its octave.
X, Y, SCALE, LAYER, CONTRAST = range(5)


def _blur(source: Floats, sigma: float, target: Floats) -> None:
    width = 2 * int(2.7 * sigma + 0.5) + 1
    cv2.GaussianBlur(source, (width, width), sigma, dst=target, borderType=cv2.BORDER_REPLICATE)


def octaves(grey: Floats, blur: float) -> Iterator[Floats]:
    """Stacks of ever more blurred layers, each half the size of the last. `blur` is the input's own."""
    sigmas = SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
    steps = np.sqrt(np.diff(sigmas**2))
    stack = np.empty((LAYERS + 3, *grey.shape), np.float32)
    _blur(grey, max(SIGMA**2 - blur**2, 0.2) ** 0.5, stack[0])
    while min(stack.shape[1:]) > 4 * BORDER:
        for layer, step in enumerate(steps):
            _blur(stack[layer], step, stack[layer + 1])
        yield stack
        half = stack[LAYERS, ::2, ::2]
        stack = np.empty((LAYERS + 3, *half.shape), np.float32)
        stack[0] = half


@compiled
def _flag_row(fine: Floats, coarse: Floats, y: int, threshold: float, flags: NDArray[np.bool_]) -> None:
    """Flag the extrema in one layer of the difference of Gaussians. No branches, so that it vectorises."""
    f0, f1, f2, c0, c1, c2 = fine[y - 1], fine[y], fine[y + 1], coarse[y - 1], coarse[y], coarse[y + 1]
    for x in range(len(f1) - 2):
        value = c1[x + 1] - f1[x + 1]
        sign = np.float32(1) if value > 0 else np.float32(-1)
        value *= sign
        flags[x + 1] = (
            (value > np.float32(threshold))
            & (value > sign * (c0[x] - f0[x]))
            & (value > sign * (c0[x + 1] - f0[x + 1]))
            & (value > sign * (c0[x + 2] - f0[x + 2]))
            & (value > sign * (c1[x] - f1[x]))
            & (value >= sign * (c1[x + 2] - f1[x + 2]))
            & (value >= sign * (c2[x] - f2[x]))
            & (value >= sign * (c2[x + 1] - f2[x + 1]))
            & (value >= sign * (c2[x + 2] - f2[x + 2]))
        )


@compiled
def _localise(stack: Floats, layer: int, y: int, x: int, cube: Floats, keypoint: Floats) -> bool:
    """Fill in the keypoint if the place is an extremum across scales too, and no edge."""
    for s in range(3):
        for j in range(3):
            for i in range(3):
                row, column = y + j - 1, x + i - 1
                cube[s, j, i] = stack[layer + s, row, column] - stack[layer + s - 1, row, column]
    value = cube[1, 1, 1]
    # Lowe compares all 18 places above and below. The two nearest keep more corners of plain marks.
    if (value - cube[0, 1, 1]) * value <= 0 or (value - cube[2, 1, 1]) * value < 0:
        return False
    xx, yy = cube[1, 1, 0] + cube[1, 1, 2] - 2 * value, cube[1, 0, 1] + cube[1, 2, 1] - 2 * value
    xy = (cube[1, 2, 2] + cube[1, 0, 0] - cube[1, 0, 2] - cube[1, 2, 0]) / 4
    determinant = xx * yy - xy * xy
    if (xx + yy) ** 2 * _EDGE_RATIO >= (_EDGE_RATIO + 1) ** 2 * determinant:
        return False
    dx, dy = (cube[1, 1, 2] - cube[1, 1, 0]) / 2, (cube[1, 2, 1] - cube[1, 0, 1]) / 2
    ds, ss = (cube[2, 1, 1] - cube[0, 1, 1]) / 2, cube[0, 1, 1] + cube[2, 1, 1] - 2 * value
    keypoint[X] = x + min(max((xy * dy - yy * dx) / determinant, -1.0), 1.0)
    keypoint[Y] = y + min(max((xy * dx - xx * dy) / determinant, -1.0), 1.0)
    keypoint[SCALE] = SIGMA * 2 ** ((layer - ds / ss) / LAYERS)
    keypoint[LAYER] = layer
    keypoint[CONTRAST] = abs(value)
    return True


@exact
def extrema(stack: Floats, threshold: float) -> Floats:
    """One octave's keypoints, (n, 5), whose difference of Gaussians passes `threshold`."""
    _, height, width = stack.shape
    # Extrema cannot touch, which bounds their number. Pages that stay unused cost nothing.
    keypoints = np.empty((LAYERS * (height // 2 + 1) * (width // 2 + 1), 5), np.float32)
    flags, cube, count = np.zeros(width + 8 - width % 8, np.bool_), np.empty((3, 3, 3), np.float32), 0
    words = flags.view(np.uint64)
    for y in range(BORDER, height - BORDER):
        for layer in range(1, LAYERS + 1):
            _flag_row(stack[layer], stack[layer + 1], y, threshold, flags)
            for word in range(len(words)):
                if words[word]:
                    for x in range(max(8 * word, BORDER), min(8 * word + 8, width - BORDER)):
                        if flags[x] and _localise(stack, layer, y, x, cube, keypoints[count]):
                            count += 1
    return keypoints[:count].copy()
