"""Orientations and gradient histograms of keypoints: the descriptor half of SIFT (Lowe, 2004).

Each keypoint is resampled to a patch of fixed size, so a large one costs no more than a small one.
The layout is OpenCV's: 4 x 4 cells of 8 orientations.
"""

import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled, index
from worker.features.base import Floats
from worker.features.keypoints import LAYER, SCALE, X, Y

SIDE = 18  # samples across a descriptor's patch, with a rim of one for the gradients
STEP = 0.9  # between samples, in units of the keypoint's scale
CELL = 3.0  # a cell's width, likewise
_ORIENTATION_SIDE = 12
_ORIENTATION_STEP = 0.8
_ORIENTATION_BINS = 36
_SECOND_PEAK = 0.8


def _offsets(side: int, step: float) -> NDArray[np.float64]:
    return (np.arange(side) - (side - 1) / 2) * step


def _cell_weights() -> Floats:
    """(4, SIDE): linear interpolation between the cells, under Lowe's Gaussian window."""
    place = _offsets(SIDE, STEP) / CELL
    weights = np.maximum(1 - abs(place - _offsets(4, 1)[:, None]), 0) * np.exp(-(place**2) / 8)
    weights[:, [0, -1]] = 0
    return weights.astype(np.float32)


def _orientation_window() -> Floats:
    line = np.exp(-(_offsets(_ORIENTATION_SIDE, _ORIENTATION_STEP) ** 2) / (2 * 1.7**2))
    line[[0, -1]] = 0
    return np.outer(line, line).ravel().astype(np.float32)


CELL_WEIGHTS = _cell_weights()
_WINDOW = _orientation_window()


@compiled
def _sample(
    image: Floats, x: float, y: float, step: float, angle: np.float32, side: int, patch: Floats
) -> None:
    """Bilinear samples on a turned square grid, clamped at the image's edge."""
    height, width = image.shape
    pixels = image.ravel()
    cos, sin = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    half, zero = np.float32((side - 1) / 2), np.float32(0)
    right, bottom = np.float32(width - 1.01), np.float32(height - 1.01)
    one, stride = np.uint32(1), np.uint32(width)
    for j in range(side):
        v = np.float32(j) - half
        left, top = np.float32(x) - cos * half - sin * v, np.float32(y) - sin * half + cos * v
        for i in range(side):
            px = min(max(left + cos * np.float32(i), zero), right)
            py = min(max(top + sin * np.float32(i), zero), bottom)
            column, row = index(px, width - 2), index(py, height - 2)
            fx, fy = px - np.float32(column), py - np.float32(row)
            at = row * stride + column
            upper = pixels[at] + fx * (pixels[at + one] - pixels[at])
            lower = pixels[at + stride] + fx * (pixels[at + stride + one] - pixels[at + stride])
            patch[np.uint32(j * side + i)] = upper + fy * (lower - upper)


@compiled
def _gradients(patch: Floats, side: int, magnitude: Floats, turn: Floats) -> None:
    """Each inner sample's gradient: its length, and its direction in turns, clockwise from +x."""
    above, before, after, below = patch[1:], patch[side:], patch[side + 2 :], patch[2 * side + 1 :]
    magnitude, turn = magnitude[side + 1 :], turn[side + 1 :]
    for i in range(side * (side - 2) - 2):
        gx, gy = after[i] - before[i], below[i] - above[i]
        magnitude[i] = np.sqrt(gx * gx + gy * gy)
        # A cubic arctangent, good to 0.3 degrees: the library's does not vectorise.
        ratio = (abs(gy) - abs(gx)) / (abs(gy) + abs(gx) + np.float32(1e-12))
        value = np.float32(0.125) + ratio * (np.float32(0.15546) - np.float32(0.03046) * ratio * ratio)
        value = np.float32(0.5) - value if gx < 0 else value
        turn[i] = np.float32(1) - value if gy < 0 else value


@compiled
def orientations(stack: Floats, keypoints: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The dominant gradient directions, in radians, and the keypoint that each belongs to."""
    side, bins = _ORIENTATION_SIDE, _ORIENTATION_BINS
    patch = np.zeros(side * side, np.float32)
    magnitude, turn = patch.copy(), patch.copy()
    raw, smooth = np.empty(bins + 2, np.float32), np.empty(bins, np.float32)
    owners, angles = (
        np.empty(len(keypoints) * bins // 2, np.intp),
        np.empty(len(keypoints) * bins // 2, np.float32),
    )
    count = 0
    for k in range(len(keypoints)):
        x, y, step = keypoints[k, X], keypoints[k, Y], keypoints[k, SCALE] * _ORIENTATION_STEP
        _sample(stack[index(keypoints[k, LAYER], len(stack) - 1)], x, y, step, np.float32(0), side, patch)
        _gradients(patch, side, magnitude, turn)
        raw[:] = 0
        for i in range(side * side):
            place, weight = turn[i] * np.float32(bins), magnitude[i] * _WINDOW[i]
            low = index(place, bins)
            share = weight * (place - np.float32(low))
            raw[low] += weight - share
            raw[low + np.uint32(1)] += share
        raw[0] += raw[bins]
        highest = np.float32(0)
        for i in range(bins):
            near, far = raw[(i - 1) % bins] + raw[(i + 1) % bins], raw[(i - 2) % bins] + raw[(i + 2) % bins]
            smooth[i] = 6 * raw[i] + 4 * near + far
            highest = max(highest, smooth[i])
        for i in range(bins):
            before, peak, after = smooth[i - 1], smooth[i], smooth[(i + 1) % bins]
            if peak > before and peak > after and peak >= _SECOND_PEAK * highest:
                owners[count] = k
                angles[count] = (i + 0.5 * (before - after) / (before + after - 2 * peak)) * 2 * np.pi / bins
                count += 1
    return owners[:count], angles[:count]


@compiled
def histograms(stack: Floats, keypoints: Floats, angles: Floats) -> Floats:
    """(n, 128) RootSIFT descriptors of unit length (Arandjelovic and Zisserman, 2012)."""
    patch = np.zeros(SIDE * SIDE, np.float32)
    magnitude, turn = patch.copy(), patch.copy()
    line, rows = np.empty(SIDE * 8, np.float32), np.empty((4, SIDE * 8), np.float32)
    result = np.zeros((len(keypoints), 128), np.float32)
    for k in range(len(keypoints)):
        x, y, step = keypoints[k, X], keypoints[k, Y], keypoints[k, SCALE] * STEP
        _sample(stack[index(keypoints[k, LAYER], len(stack) - 1)], x, y, step, angles[k], SIDE, patch)
        _gradients(patch, SIDE, magnitude, turn)
        rows[:] = 0
        for j in range(1, SIDE - 1):
            line[:] = 0
            for i in range(1, SIDE - 1):
                at = np.uint32(j * SIDE + i)
                place = np.float32(16) - turn[at] * np.float32(8)  # OpenCV's bins run anticlockwise
                low = index(place, 16)
                share = magnitude[at] * (place - np.float32(low))
                line[np.uint32(8 * i + (low & 7))] = magnitude[at] - share
                line[np.uint32(8 * i + ((low + 1) & 7))] = share
            for row in range(4):
                weight = CELL_WEIGHTS[row, j]
                if weight > 0:
                    for i in range(SIDE * 8):
                        rows[row, i] += weight * line[i]
        for row in range(4):
            for column in range(4):
                for orientation in range(8):
                    total = np.float32(0)
                    for i in range(1, SIDE - 1):
                        total += CELL_WEIGHTS[column, i] * rows[row, 8 * i + orientation]
                    result[k, 32 * row + 8 * column + orientation] = total
        energy, mass = np.float32(0), np.float32(1e-12)
        for i in range(128):
            energy += result[k, i] * result[k, i]
        ceiling = np.float32(0.2) * np.sqrt(energy)
        for i in range(128):
            result[k, i] = min(result[k, i], ceiling)
            mass += result[k, i]
        for i in range(128):
            result[k, i] = np.sqrt(result[k, i] / mass)
    return result
