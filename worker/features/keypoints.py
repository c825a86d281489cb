"""Blobs in a Gaussian scale space: the detector half of SIFT (Lowe, 2004).

The scale space is held in 16 bits, so a vector takes twice the pixels that it would in floats.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from kernels.jit import kernel
from kernels.lanes import I16, I64, Lanes, routine
from kernels.simd import lowest_bit
from worker.features.base import Floats

Levels = NDArray[np.int16]

LAYERS = 3  # in an octave
SIGMA = 1.25  # of an octave's first layer. Lowe's 1.6 needs 1.6 times the pixels for the same detail.
BORDER = 2
UNIT = (
    64  # of a scale space, in a grey level. Mid-grey is 0, so two pixels add up in 16 bits even if overshot.
)
_EDGE_RATIO = 12.0
_LANES = 16
_RUN = 4 * _LANES  # pixels blurred in one step. A row's last step runs on into the next row.
_REACH = 8  # pixels to each side that a blur can take in

# Columns of a keypoint array. X, Y and SCALE are in the pixels of its octave.
X, Y, SCALE, LAYER, CONTRAST = range(5)


@lru_cache(64)
def _weights(sigma: float) -> Levels:
    """A Gaussian from its middle outwards, in 15 bits. The middle is halved, since it is taken twice."""
    bell = np.exp(-0.5 * (np.arange(min(int(2.7 * sigma + 0.5), _REACH) + 1) / sigma) ** 2)
    weights = np.rint(2**15 * bell / (2 * bell.sum() - 1)).astype(np.int16)
    weights[0] = 2**14 - weights[1:].sum()
    return np.asarray(weights)


_STEPS = [_weights(step) for step in np.sqrt(np.diff(SIGMA**2 * 4 ** (np.arange(LAYERS + 3) / LAYERS)))]


@routine
def _add_pairs(target: Lanes, source: Lanes, starts: Lanes, weights: Lanes, taps: Lanes, runs: Lanes) -> None:
    """target[x] = the sum over the taps of weight * (source[start + x] + source[other start + x])."""
    with runs.times() as run:
        first = run * _RUN
        zero = run.constant(I16, 0).spread(_LANES)
        with taps.summing([zero] * (_RUN // _LANES)) as (tap, totals):
            weight = weights.load(I16, tap)
            one, other = (source + (starts.load(I64, tap * 2 + side) + first) * 2 for side in (0, 1))
            for part, x in enumerate(range(0, _RUN, _LANES)):
                pair = one.load(I16, x, _LANES) + other.load(I16, x, _LANES)
                totals[part] += pair.times_fraction(weight)
        for part, total in enumerate(totals):
            target.store(total, first + part * _LANES)


@kernel
def _blur(source: Levels, weights: Levels, target: Levels, line: Levels, starts: NDArray[np.int64]) -> None:
    """Edges are repeated. Both images need `_RUN` pixels of room behind them. `line` is room for a row."""
    height, width = source.shape
    runs = (width + _RUN - 1) // _RUN
    for tap in range(len(weights)):
        starts[1, tap, 0], starts[1, tap, 1] = _REACH - tap, _REACH + tap
    for y in range(height):
        for tap in range(len(weights)):
            starts[0, tap, 0], starts[0, tap, 1] = max(y - tap, 0) * width, min(y + tap, height - 1) * width
        _add_pairs(line[_REACH:], source, starts[0], weights, len(weights), runs)
        for x in range(_REACH):
            line[x], line[_REACH + width + x] = line[_REACH], line[_REACH + width - 1]
        _add_pairs(target[y], line, starts[1], weights, len(weights), runs)


def _new_stack(height: int, width: int) -> Levels:
    return np.empty((LAYERS + 3) * height * width + _RUN, np.int16)[:-_RUN].reshape(-1, height, width)


def octaves(grey: Floats, blur: float) -> Iterator[Levels]:
    """Stacks of ever more blurred layers, each half the size of the last. `blur` is the input's own."""
    room = np.empty(grey.shape[1] + _RUN + 2 * _REACH, np.int16), np.empty((2, _REACH + 1, 2), np.int64)
    stack = _new_stack(*grey.shape)
    cv2.addWeighted(grey, UNIT, grey, 0, -127.5 * UNIT, stack[-1], cv2.CV_16S)
    _blur(stack[-1], _weights(max(SIGMA**2 - blur**2, 0.2) ** 0.5), stack[0], *room)
    while min(stack.shape[1:]) > 4 * BORDER:
        for layer, weights in enumerate(_STEPS):
            _blur(stack[layer], weights, stack[layer + 1], *room)
        yield stack
        half = stack[LAYERS, ::2, ::2]
        stack = _new_stack(*half.shape)
        stack[0] = half


@routine
def _peaks(stack: Lanes, at: Lanes, row: Lanes, layer: Lanes, threshold: Lanes) -> Lanes:
    """A bit for each of 16 pixels that is an extremum of the difference of Gaussians. Ties go to the first.

    Lowe compares all 18 places above and below. The two nearest keep more corners of plain marks.
    """

    def difference(offset: Lanes | int) -> Lanes:
        return stack.load(I16, at + offset + layer, _LANES) - stack.load(I16, at + offset, _LANES)

    offsets = [row - 1, row, row + 1, row.constant(I64, 1), layer]
    value, limit = difference(0), threshold.to(I16)
    before, after = ([difference(offset * sign) for offset in offsets] for sign in (-1, 1))
    highest = reduce(Lanes.maximum, before).maximum(reduce(Lanes.maximum, after) - 1).maximum(limit)
    lowest = reduce(Lanes.minimum, before).minimum(reduce(Lanes.minimum, after) + 1).minimum(limit * -1)
    return ((value > highest) | (value < lowest)).mask()


@kernel
def _localise(pixels: Levels, at: int, row: int, layer: int, keypoint: Floats) -> bool:
    """Put the extremum's offsets in x, y and layers, and its contrast, in `keypoint`, if it is no edge."""

    def difference(offset: int) -> float:
        return np.float64(pixels[np.uint64(at + offset + layer)] - pixels[np.uint64(at + offset)])

    value, left, right, up, down = (
        difference(0),
        difference(-1),
        difference(1),
        difference(-row),
        difference(row),
    )
    xx, yy = left + right - 2 * value, up + down - 2 * value
    xy = (difference(row + 1) + difference(-row - 1) - difference(1 - row) - difference(row - 1)) / 4
    determinant = xx * yy - xy * xy
    if (xx + yy) * (xx + yy) * _EDGE_RATIO >= (_EDGE_RATIO + 1) * (_EDGE_RATIO + 1) * determinant:
        return False
    dx, dy, finer, coarser = (right - left) / 2, (down - up) / 2, difference(-layer), difference(layer)
    keypoint[X] = min(max((xy * dy - yy * dx) / determinant, -1.0), 1.0)
    keypoint[Y] = min(max((xy * dx - xx * dy) / determinant, -1.0), 1.0)
    keypoint[SCALE] = (finer - coarser) / 2 / (finer + coarser - 2 * value)
    keypoint[CONTRAST] = abs(value) / UNIT
    return True


@kernel
def _extrema(pixels: Levels, height: int, width: int, threshold: int, keypoints: Floats) -> int:
    count, area = 0, height * width
    for y in range(BORDER, height - BORDER):
        for layer in range(1, LAYERS + 1):
            start = layer * area + y * width
            for first in range(BORDER, width - BORDER, _LANES):
                lanes = _peaks(pixels, start + first, width, area, threshold)
                while lanes:
                    x = first + lowest_bit(lanes)
                    lanes &= lanes - 1
                    if x < width - BORDER and _localise(pixels, start + x, width, area, keypoints[count]):
                        keypoints[count, X] += x
                        keypoints[count, Y] += y
                        keypoints[count, LAYER] = layer
                        count = min(count + 1, len(keypoints) - 1)
    return count


def extrema(stack: Levels, threshold: float) -> Floats:
    """The keypoints, (n, 5), of one of `octaves`, whose difference of Gaussians passes `threshold`."""
    _, height, width = stack.shape
    room = np.empty((height * width // 4 + 1, 5), np.float32)  # many times what a blurred image can hold
    found = room[: _extrema(stack.ravel(), height, width, int(threshold * UNIT), room)].copy()
    found[:, SCALE] = SIGMA * np.exp2((found[:, LAYER] + found[:, SCALE]) / LAYERS)
    return found
