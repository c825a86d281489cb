"""What plainly differs between a template and the query laid under it, block by block.

Each block may shift a little, so that a curved or bent thing still agrees. Glare, blur and a hand hide
detail, where a look-alike shows other detail: only a block that has detail on both sides can differ.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from kernels.jit import compiled, index
from kernels.lanes import F32, I32, I64, Lanes, routine
from worker.features.base import Floats
from worker.media import Pixels

BLOCK, SHIFT = 8, 2  # pixels
_DETAILED = 0.3  # mean square of a levelled block
_AGREES, _DIFFERS = 0.78, 0.62  # correlation
_UNJUDGED = 0.04  # what a plain block adds to the core, and a hidden one takes from it
_SAME_COLOUR, _DARK = 1.16, 40.0  # a ratio, after adding grey levels
_CALMEST, _GRAIN = 0.2, 3.0  # the quantile of the blocks' differences, and grey levels that any picture has
_MIDDLE = 2.8  # the middle fades out at 1 over this from the centre
_SIDE, _FOREIGN, _SOUND = (0.2, 0.7), 0.55, 0.18  # a side's share; how much of it differs; the core's mean

Mask = NDArray[np.bool_]
_each = cast(Callable[..., Iterable[Any]], np.ndindex)


class Differences(NamedTuple):
    detail: float  # the blocks' mean correlation above chance
    central: float  # the same in the middle, where a frame, a banner or a watermark does not reach
    crisp: float  # how nearly perfect the blocks that agree are
    plain: float  # share of the template's blocks that have no detail
    enclosed: float  # of the others that differ, among blocks that agree
    faithful: float  # and of those that have the colour which the blocks that agree predict
    residual: float  # log of the difference in colour where that is least: a screenshot has none


def _product(first: list[Lanes], second: list[Lanes]) -> Lanes:
    return reduce(Lanes.__add__, map(Lanes.__mul__, first, second)).total()


@routine
def _correlate(result: Lanes, own: Lanes, other: Lanes, x: Lanes, y: Lanes, width: Lanes) -> None:
    """The block at x and y of an image that wide: its three numbers of `correlations`."""

    def under(shift: Lanes | int) -> list[Lanes]:
        return [
            other.load(F32, (y + j) * (width + 2 * SHIFT) + x + shift, BLOCK)
            for j in range(BLOCK + 2 * SHIFT)
        ]

    block = [own.load(F32, (y + j) * width + x, BLOCK) for j in range(BLOCK)]
    energy, best = _product(block, block), [x.constant(F32, -1)]
    with x.constant(I64, 2 * SHIFT + 1).summing(best) as (dx, best):
        rows = under(dx)
        for part in (rows[dy : dy + BLOCK] for dy in range(2 * SHIFT + 1)):
            best[0] = (_product(block, part) / (_product(part, part) * energy + 1).sqrt()).maximum(best[0])
    middle = under(SHIFT)[SHIFT:-SHIFT]
    for place, value in enumerate((best[0], energy / BLOCK**2, _product(middle, middle) / BLOCK**2)):
        result.store(value, place)


@compiled
def correlations(own: Floats, other: Floats) -> Floats:
    """(rows, columns, 3): each block's best correlation, and its mean square in both.

    `other` has a margin of `SHIFT`.
    """
    height, width = own.shape
    result = np.empty((height // BLOCK, width // BLOCK, 3), np.float32)
    for row in range(height // BLOCK):
        for column in range(width // BLOCK):
            x, y = width % BLOCK // 2 + column * BLOCK, height % BLOCK // 2 + row * BLOCK
            _correlate(result[row, column], own, other, x, y, width)
    return result


@compiled
def _enclosed(agrees: Mask, row: int, column: int) -> bool:
    """Whether blocks agree on all four sides, so that no hand got there."""
    left = right = above = below = False
    for i in range(agrees.shape[1]):
        left, right = left | (agrees[row, i] & (i < column)), right | (agrees[row, i] & (i > column))
    for j in range(agrees.shape[0]):
        above, below = above | (agrees[j, column] & (j < row)), below | (agrees[j, column] & (j > row))
    return left & right & above & below


@routine
def _average(means: Lanes, pixels: Lanes, x: Lanes, y: Lanes, width: Lanes) -> None:
    half = BLOCK // 2
    for quarter in range(4):
        corner = (y + quarter // 2 * half) * width + x + quarter % 2 * half
        rows = [pixels.load(I32, corner + width * j, half) for j in range(half)]
        for channel in range(3):
            total = reduce(Lanes.__add__, (row >> 8 * channel & 255 for row in rows)).total()
            means.store(total.to(F32) / half**2, 4 * channel + quarter)


@compiled
def _quarters(pixels: Pixels, top: int, left: int, rows: int, columns: int) -> Floats:
    """The mean colour of each quarter of each block: (rows, columns, 3, 4)."""
    means = np.empty((rows, columns, 3, 4), np.float32)
    for row in range(rows):
        for column in range(columns):
            _average(means[row, column], pixels, left + column * BLOCK, top + row * BLOCK, pixels.shape[1])
    return means


@compiled
def colours(template: Pixels, seen: Pixels, shown: Mask, agrees: Mask) -> tuple[float, float]:
    """`faithful` and `residual`, in the light of the blocks that agree."""
    (rows, columns), top, left = shown.shape, len(template) % BLOCK // 2, template.shape[1] % BLOCK // 2
    own, other = (
        _quarters(template, top, left, rows, columns),
        _quarters(seen, top + SHIFT, left + SHIFT, rows, columns),
    )
    light = np.zeros((3, 2))
    for row, column, channel, quarter in _each(rows, columns, 3, 4):
        weight = shown[row, column] * (agrees[row, column] + 0.01) + 1e-6
        light[channel, 0] += weight * (own[row, column, channel, quarter] + _DARK)
        light[channel, 1] += weight * (other[row, column, channel, quarter] + _DARK)
    errors, levels, count, faithful = np.empty(4), np.zeros(256), 0, 0
    for row, column in _each(rows, columns):
        errors[:], same = 0, shown[row, column]
        for channel in range(3):
            gain, mine, theirs = light[channel, 1] / light[channel, 0], _DARK, _DARK
            for quarter in range(4):
                a, b = own[row, column, channel, quarter], other[row, column, channel, quarter]
                mine, theirs, errors[quarter] = (
                    mine + a / 4,
                    theirs + b / 4,
                    max(errors[quarter], abs(gain * a - b)),
                )
            same &= 1 / _SAME_COLOUR < theirs / (gain * mine) < _SAME_COLOUR
        levels[index((errors[0] + errors[1] + errors[2] + errors[3]) / 4 + 0.5, 255)] += shown[row, column]
        count, faithful = count + shown[row, column], faithful + same
    residual, passed = 0, levels[0]
    while passed < _CALMEST * count:
        residual += 1
        passed += levels[residual]
    return faithful / (count + 3.0), np.log(residual + _GRAIN)


@compiled
def core(gains: Floats) -> tuple[int, int, int, int]:
    """The rectangle of blocks with the greatest sum: left, top, right and bottom."""
    rows, columns = gains.shape
    greatest, rectangle, sums = -np.inf, (0, 0, columns, rows), np.empty(columns, np.float32)
    for top in range(rows):
        sums[:] = 0
        for bottom in range(top, rows):
            total, left = 0.0, 0
            for column in range(columns):
                sums[column] += gains[bottom, column]
                if total < 0:
                    total, left = 0.0, column
                total += sums[column]
                if total > greatest:
                    greatest, rectangle = total, (left, top, column + 1, bottom + 1)
    return rectangle


@compiled
def _front(gains: Floats, judged: Mask, differs: Mask) -> Floats:
    """All of the template, less a whole side that plainly differs: a studio shot shows two faces."""
    (rows, columns), (x0, y0, x1, y1) = gains.shape, core(gains)
    count, within, foreign, gain = 3.0, 2.0, 0, 0.0
    for row, column in _each(rows, columns):
        inside = x0 <= column < x1 and y0 <= row < y1
        count, foreign = count + judged[row, column], foreign + (differs[row, column] and not inside)
        if inside and judged[row, column]:
            within, gain = within + 1, gain + gains[row, column]
    bounds, widest, share = np.zeros(4, np.float32), 0, 0.0
    bounds[2:] = 1
    for side, (cut, length) in enumerate(
        ((x0, columns), (y0, rows), (columns - x1, columns), (rows - y1, rows))
    ):
        if cut > share * length:
            widest, share = side, cut / length
    if _SIDE[0] < share < _SIDE[1] and foreign > _FOREIGN * share * count and gain > _SOUND * within:
        share -= 0.5 / (rows if widest % 2 else columns)  # the edge lies somewhere in a block that differs
        bounds[widest] = share if widest < 2 else 1 - share
    return bounds


@compiled
def compare(template: Pixels, own: Floats, seen: Pixels, other: Floats) -> tuple[Differences, Floats]:
    """Over the template's detailed blocks that lie in the query. `seen` and `other` have the margin.

    Also gives the part of the template that is the thing's front: left, top, right and bottom from 0 to 1.
    """
    blocks = correlations(own, other)
    (rows, columns, _), top, left = blocks.shape, own.shape[0] % BLOCK // 2, own.shape[1] % BLOCK // 2
    gains = np.empty((rows, columns), np.float32)
    shown, judged, agrees, differs = np.zeros((4, rows, columns), np.bool_)
    count = agreeing = enclosed = plain = 0
    total, crisp, central, middle = 0.0, 0.0, 0.7, 1.0  # a plain middle is no sign of a look-alike
    for row, column in _each(rows, columns):
        y, x, last = top + row * BLOCK + SHIFT, left + column * BLOCK + SHIFT, BLOCK - 1
        taught = template[y - SHIFT + BLOCK // 2, x - SHIFT + BLOCK // 2, 3]
        shown[row, column] = taught and seen[y, x, 3] and seen[y + last, x + last, 3]
        value, own_energy, other_energy = blocks[row, column]
        plain, gains[row, column] = plain + (own_energy <= _DETAILED), _UNJUDGED
        if shown[row, column] and own_energy > _DETAILED:
            hidden = other_energy <= _DETAILED
            judged[row, column], agrees[row, column] = True, value > _AGREES
            differs[row, column] = value < _DIFFERS and not hidden
            gains[row, column] = max(value - _DIFFERS, -_UNJUDGED if hidden else -1)
            above = 2 * max(value - 0.5, 0.0)
            count, total, agreeing = count + 1, total + above, agreeing + agrees[row, column]
            crisp += max(value - 0.9, 0.0) * 10
            u, v = _MIDDLE * ((column + 0.5) / columns - 0.5), _MIDDLE * ((row + 0.5) / rows - 0.5)
            weight = max(1 - u * u, 0.0) * max(1 - v * v, 0.0)
            central, middle = central + weight * (max(above, 0.4) if hidden else above), middle + weight
    for row, column in _each(rows, columns):
        enclosed += differs[row, column] and _enclosed(agrees, row, column)
    faithful, residual = colours(template, seen, shown, agrees)
    found = Differences(
        total / (count + 3.0),
        central / middle,
        crisp / (agreeing + 2.0),
        plain / (rows * columns + 2.0),
        enclosed / (count + 3.0),
        faithful,
        residual,
    )
    return found, _front(gains, judged, differs)
