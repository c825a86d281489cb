"""Orientations and gradient histograms of keypoints: the descriptor half of SIFT (Lowe, 2004).

Each keypoint is resampled to a patch of fixed size, so a large one costs no more than a small one.
The layout is OpenCV's: 4 x 4 cells of 8 orientations.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from kernels.jit import index, kernel, signed
from kernels.lanes import F32, I16, I32, I64, Lanes, routine
from worker.features.base import Floats
from worker.features.keypoints import LAYER, SCALE, Levels, X, Y

SIDE = 18  # samples across a descriptor's patch, with a rim of one for the gradients
STEP = 0.9  # between samples, in units of the keypoint's scale
CELL = 3.0  # a cell's width, likewise
_ORIENTATION_SIDE = 12
_ORIENTATION_STEP = 0.8
_ORIENTATION_BINS = 36
_SECOND_PEAK = 0.8
_TURN = 360  # steps in which a gradient's direction is told
_LANES = 8
_ROOM = 352  # numbers in each row of a kernel's scratch space: a patch, and the rest of its last vector


def _offsets(side: int, step: float) -> NDArray[np.float64]:
    return (np.arange(side) - (side - 1) / 2) * step


def _cell_weights() -> Floats:
    """(4, SIDE): linear interpolation between the cells, under Lowe's Gaussian window."""
    place = _offsets(SIDE, STEP) / CELL
    weights = np.maximum(1 - abs(place - _offsets(4, 1)[:, None]), 0) * np.exp(-(place**2) / 8)
    weights[:, [0, -1]] = 0
    return weights.astype(np.float32)


def _grid(side: int, step: float) -> Floats:
    """(2, _ROOM): the samples of a patch, row by row, as offsets in x and in y."""
    offsets = np.reshape(np.meshgrid(*[_offsets(side, step)] * 2), (2, -1))
    return np.pad(offsets, ((0, 0), (0, _ROOM - side * side))).astype(np.float32)


def _bin_shares() -> Floats:
    """(_TURN, 8): linear interpolation between a cell's bins, which run anticlockwise as OpenCV's do."""
    apart = (-(np.arange(_TURN)[:, None] + 0.5) * 8 / _TURN - np.arange(8) + 4) % 8 - 4
    return np.maximum(1 - abs(apart), 0).astype(np.float32)


CELL_WEIGHTS = _cell_weights()
_GRID, _ORIENTATION_GRID = _grid(SIDE, STEP), _grid(_ORIENTATION_SIDE, _ORIENTATION_STEP)
_WINDOW = np.exp(-np.square(_ORIENTATION_GRID).sum(axis=0) / (2 * 1.7**2))
_SHARES = _bin_shares()


@routine
def _locate(
    places: Lanes,
    grid: Lanes,
    vectors: Lanes,
    x: Lanes,
    y: Lanes,
    cos: Lanes,
    sin: Lanes,
    height: Lanes,
    width: Lanes,
) -> None:
    """Turn and move a grid into an image. Three rows: each sample's pixel, and its fractions in x and y."""
    with vectors.times() as vector:
        at = vector * _LANES
        u, v = grid.load(F32, at, _LANES), grid.load(F32, at + _ROOM, _LANES)
        whole = []
        for row, (place, size) in enumerate(
            [(x + u * cos - v * sin, width), (y + u * sin + v * cos, height)], 1
        ):
            place = place.maximum(0).minimum(size.to(F32) - 1.01)
            whole.append(place.index(size.to(I32) - 2))
            places.store(place - whole[-1].to(F32), at + row * _ROOM)
        places.store(whole[1] * width.to(I32) + whole[0], at)


@routine
def _sample(patch: Lanes, places: Lanes, vectors: Lanes, image: Lanes, width: Lanes) -> None:
    """Bilinear samples. One 32-bit load takes a pixel and the next."""
    with vectors.times() as vector:
        at = vector * _LANES
        across, down = (places.load(F32, at + row * _ROOM, _LANES) for row in (1, 2))
        pixels = [image + places.load(I32, at + lane).to(I64) * 2 for lane in range(_LANES)]
        rows = []
        for offset in (0, width * 2):
            pairs = Lanes.joined(*((pixel + offset).load(I32) for pixel in pixels))
            left, right = pairs.to(I16).to(F32), (pairs >> 16).to(F32)
            rows.append(left + (right - left) * across)
        patch.store(rows[0] + (rows[1] - rows[0]) * down, at)


@routine
def _gradients(magnitude: Lanes, direction: Lanes, patch: Lanes, side: Lanes) -> None:
    """Each inner sample's gradient: its length, and its direction in steps of a turn, clockwise from +x."""
    with ((side * (side - 2) + (_LANES - 3)) >> 3).times() as vector:
        at = vector * _LANES + side + 1
        gx, gy = (patch.load(F32, at + by, _LANES) - patch.load(F32, at - by, _LANES) for by in (1, side))
        magnitude.store((gx * gx + gy * gy).sqrt(), at)
        ratio = (abs(gy) - abs(gx)) / (abs(gy) + abs(gx) + 1e-12)
        turn = ratio * (ratio * ratio * -0.03046 + 0.15546) + 0.125  # an arctangent, good to 0.3 degrees
        turn = (gx < 0).choose(turn * -1 + 0.5, turn)
        direction.store(((gy < 0).choose(turn * -1 + 1, turn) * _TURN).index(_TURN - 1), at)


@kernel
def _look(stack: Levels, keypoint: Floats, angle: np.float32, grid: Floats, side: int, room: Floats) -> None:
    """The gradients around a keypoint, clamped at the image's edge, into the first two rows of `room`."""
    layers, height, width = stack.shape
    vectors, scale = (side * side + _LANES - 1) // _LANES, keypoint[SCALE]
    _locate(
        room,
        grid,
        vectors,
        keypoint[X],
        keypoint[Y],
        scale * np.cos(angle),
        scale * np.sin(angle),
        height,
        width,
    )
    _sample(room[3], room, vectors, stack[index(keypoint[LAYER], layers - 1)], width)
    _gradients(room[0], room[1], room[3], side)


@kernel
def _orient(
    stack: Levels,
    keypoints: Floats,
    room: Floats,
    directions: NDArray[np.uint32],
    owners: NDArray[np.intp],
    angles: Floats,
) -> int:
    side, bins, width = signed(_ORIENTATION_SIDE), _ORIENTATION_BINS, np.uint32(_TURN // _ORIENTATION_BINS)
    raw, smooth, count = room[4], room[5], 0
    for k in range(len(keypoints)):
        _look(stack, keypoints[k], np.float32(0), _ORIENTATION_GRID, side, room)
        for i in range(bins + 6):
            raw[i] = 0
        for y in range(1, side - 1):
            for x in range(1, side - 1):
                at = np.uint64(y * side + x)
                low, weight = directions[at] // width, room[0, at] * _WINDOW[at]
                share = (
                    weight * (np.float32(directions[at] - low * width) + np.float32(0.5)) / np.float32(width)
                )
                raw[low + np.uint32(3)] += weight - share
                raw[low + np.uint32(4)] += share
        raw[3] += raw[bins + 3]
        for i in range(3):  # the circle goes on at both ends
            raw[i], raw[bins + 3 + i] = raw[bins + i], raw[3 + i]
        highest = np.float32(0)
        for i in range(bins + 2):
            smooth[i] = (
                np.float32(6) * raw[i + 2] + np.float32(4) * (raw[i + 1] + raw[i + 3]) + raw[i] + raw[i + 4]
            )
            highest = max(highest, smooth[i])
        for i in range(bins):
            before, peak, after = smooth[i], smooth[i + 1], smooth[i + 2]
            if peak >= np.float32(_SECOND_PEAK) * highest and peak > before and peak > after:
                owners[count] = k
                angles[count] = (i + 0.5 * (before - after) / (before + after - 2 * peak)) * 2 * np.pi / bins
                count += 1
    return count


def orientations(stack: Levels, keypoints: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The dominant gradient directions, in radians, and the keypoint that each belongs to."""
    most, room = len(keypoints) * _ORIENTATION_BINS // 2, np.zeros((6, _ROOM), np.float32)
    owners, angles = np.empty(most, np.intp), np.empty(most, np.float32)
    count = _orient(stack, keypoints, room, room[1].view(np.uint32), owners, angles)
    return owners[:count], angles[:count]


def _pooled(samples: list[Lanes]) -> list[Lanes]:
    """The four cells' weighted sums of the inner samples along one side of a patch."""
    return [
        reduce(
            Lanes.__add__, (sample * weight for sample, weight in zip(samples, cell, strict=True) if weight)
        )
        for cell in CELL_WEIGHTS[:, 1:-1].tolist()
    ]


@routine
def _accumulate(cells: Lanes, magnitude: Lanes, direction: Lanes, shares: Lanes, lines: Lanes) -> None:
    """Pool along the patch's rows into `lines`, and then down. A vector is the 8 bins of a histogram."""
    with cells.constant(I64, SIDE - 2).times() as y:
        places = (y * SIDE + SIDE + x for x in range(1, SIDE - 1))
        votes = [
            shares.load(F32, direction.load(I32, at).to(I64) * 8, 8) * magnitude.load(F32, at)
            for at in places
        ]
        for column, pooled in enumerate(_pooled(votes)):
            lines.store(pooled, y * 32 + column * 8)
    with cells.constant(I64, 4).times() as x:
        for row, pooled in enumerate(_pooled([lines.load(F32, x * 8 + y * 32, 8) for y in range(SIDE - 2)])):
            cells.store(pooled, x * 8 + row * 32)


@kernel
def _describe(stack: Levels, keypoints: Floats, angles: Floats, room: Floats, result: Floats) -> None:
    for k in range(len(keypoints)):
        cells, energy, mass = result[k], np.float32(0), np.float32(1e-12)
        _look(stack, keypoints[k], angles[k], _GRID, signed(SIDE), room)
        _accumulate(cells, room[0], room[1], _SHARES, room[4])
        for i in range(128):
            energy += cells[i] * cells[i]
        ceiling = np.float32(0.2) * np.sqrt(energy)
        for i in range(128):
            cells[i] = min(cells[i], ceiling)
            mass += cells[i]
        for i in range(128):
            cells[i] = np.sqrt(cells[i] / mass)


def histograms(stack: Levels, keypoints: Floats, angles: Floats) -> Floats:
    """(n, 128) RootSIFT descriptors of unit length (Arandjelovic and Zisserman, 2012)."""
    result = np.empty((len(keypoints), 128), np.float32)
    _describe(stack, keypoints, angles, np.zeros((6, _ROOM), np.float32), result)
    return result
