"""What plainly differs between a template and the query laid under it, block by block.

Each block may shift a little, so that a curved or bent thing still agrees. Glare, blur and a hand hide
detail, where a look-alike shows other detail: only a block that has detail on both sides can differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled
from worker.features.base import Floats
from worker.media import Pixels

BLOCK, SHIFT = 8, 2  # pixels
_DETAILED = 0.3  # mean square of a levelled block
_EXACT, _AGREES, _DIFFERS = 0.95, 0.78, 0.62  # correlation
_UNJUDGED = 0.04  # what a plain block adds to the core, and a hidden one takes from it
_SAME_COLOUR, _OTHER_COLOUR, _DARK = 0.15, 0.3, 40.0  # logs of ratios, after adding grey levels
_SAME_INK = 28.0  # grey levels between the mean colours of two blocks, and between their contrasts


class Differences(NamedTuple):
    detail: float = 0.0  # the mean correlation above chance
    crisp: float = 0.0  # how nearly perfect the blocks that agree are
    exact: float = 0.0
    agreeing: float = 0.0  # shares of the blocks
    differing: float = 0.0
    enclosed: float = 0.0  # that differ, among blocks that agree
    reprinted: float = 0.0  # log of the number of those that are in the same ink
    flawed: float = 0.0
    core: float = 0.0  # log of the correlation that the core sums
    core_mean: float = 0.0
    foreign: float = 0.0  # share of the blocks that differ outside the core
    layout: float = 0.0  # correlation of the blocks' mean colours
    recoloured: float = 0.0  # share of all blocks that show other detail in another colour
    faithful: float = 0.0  # and of those that have the colour which the blocks that agree predict


@compiled
def correlations(own: Floats, other: Floats) -> tuple[Floats, Floats, Floats]:
    """Each block's best correlation, and its mean square in both. `other` has a margin of `SHIFT`."""
    rows, columns = own.shape[0] // BLOCK, own.shape[1] // BLOCK
    top, left, width = own.shape[0] % BLOCK // 2, own.shape[1] % BLOCK // 2, columns * BLOCK
    best = np.full((rows, columns), -1, np.float32)
    own_energy, other_energy = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.float32)
    both, squares = np.empty(width, np.float32), np.empty(width + 2 * SHIFT, np.float32)
    for row in range(rows):
        first = top + row * BLOCK
        for j in range(BLOCK):
            for i in range(width):
                own_energy[row, i // BLOCK] += own[first + j, left + i] ** 2
        for dy in range(2 * SHIFT + 1):
            squares[:] = 0
            for j in range(BLOCK):
                theirs = other[first + j + dy, left:]
                for i in range(len(squares)):
                    squares[i] += theirs[i] * theirs[i]
            for dx in range(2 * SHIFT + 1):
                both[:] = 0
                for j in range(BLOCK):
                    mine, theirs = own[first + j, left:], other[first + j + dy, left + dx :]
                    for i in range(width):
                        both[i] += mine[i] * theirs[i]
                for column in range(columns):
                    product, energy = np.float32(0), np.float32(0)
                    for i in range(BLOCK):
                        product += both[column * BLOCK + i]
                        energy += squares[column * BLOCK + i + dx]
                    correlation = product / np.sqrt(energy * own_energy[row, column] + np.float32(1))
                    best[row, column] = max(best[row, column], correlation)
                    if dx == dy == SHIFT:
                        other_energy[row, column] = energy
    return best, own_energy / np.float32(BLOCK**2), other_energy / np.float32(BLOCK**2)


@compiled
def _inks(pixels: Pixels, top: int, left: int, inks: Floats) -> None:
    """A block's mean red, green and blue, and the spread of its green."""
    red = green = blue = squares = 0
    for j in range(top, top + BLOCK):
        for i in range(left, left + BLOCK):
            red, green, blue = red + pixels[j, i, 0], green + pixels[j, i, 1], blue + pixels[j, i, 2]
            squares += np.int64(pixels[j, i, 1]) ** 2
    inks[0], inks[1], inks[2] = red / BLOCK**2, green / BLOCK**2, blue / BLOCK**2
    inks[3] = np.sqrt(squares * BLOCK**2 - green**2) / BLOCK**2


@compiled
def _enclosed(agrees: NDArray[np.bool_], row: int, column: int) -> bool:
    """Whether blocks agree on both sides along one axis and on a side along the other: no hand got there."""
    left = right = above = below = False
    for i in range(agrees.shape[1]):
        left, right = left | (agrees[row, i] & (i < column)), right | (agrees[row, i] & (i > column))
    for j in range(agrees.shape[0]):
        above, below = above | (agrees[j, column] & (j < row)), below | (agrees[j, column] & (j > row))
    return left & right & above & below


@compiled
def _recolouring(
    mine: Floats, theirs: Floats, shown: NDArray[np.bool_], agrees: NDArray[np.bool_], errors: Floats
) -> float:
    """Fill in how far each block's colour is off, in the light of those that agree. Gives the correlation."""
    both = own_energy = other_energy = 1e-3
    errors[:] = 0
    for channel in range(3):
        count = own_mean = other_mean = 0.0
        lit = unlit = 1e-3
        for row, column in np.ndindex(shown.shape):
            if shown[row, column]:
                a, b, weight = (
                    mine[row, column, channel],
                    theirs[row, column, channel],
                    agrees[row, column] + 0.01,
                )
                count, own_mean, other_mean = count + 1, own_mean + a, other_mean + b
                unlit, lit = unlit + weight * (a + _DARK), lit + weight * (b + _DARK)
        for row, column in np.ndindex(shown.shape):
            if shown[row, column]:
                a, b = mine[row, column, channel], theirs[row, column, channel]
                errors[row, column] = max(
                    errors[row, column], abs(np.log((b + _DARK) * unlit / ((a + _DARK) * lit)))
                )
                a, b = a - own_mean / count, b - other_mean / count
                both, own_energy, other_energy = both + a * b, own_energy + a * a, other_energy + b * b
    return float(both / np.sqrt(own_energy * other_energy))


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
def compare(template: Pixels, own: Floats, seen: Pixels, other: Floats) -> tuple[Differences, Floats]:
    """Over the template's detailed blocks that lie in the query. `seen` and `other` have the margin.

    Also gives the core, the part that agrees on the whole: left, top, right and bottom from 0 to 1.
    """
    best, own_energy, other_energy = correlations(own, other)
    (rows, columns), top, left = best.shape, own.shape[0] % BLOCK // 2, own.shape[1] % BLOCK // 2
    judged, gains = np.zeros(best.shape, np.bool_), np.full(best.shape, _UNJUDGED, np.float32)
    shown, agrees, differs = judged.copy(), judged.copy(), judged.copy()
    mine, theirs = np.empty((2, rows, columns, 4), np.float32)
    count = agreeing = differing = 0
    total = crisp = exact = 0.0
    for row in range(rows):
        for column in range(columns):
            y, x = top + row * BLOCK + SHIFT, left + column * BLOCK + SHIFT
            shown[row, column] = seen[y, x, 3] and seen[y + BLOCK - 1, x + BLOCK - 1, 3]
            _inks(template, y - SHIFT, x - SHIFT, mine[row, column])
            _inks(seen, y, x, theirs[row, column])
            if shown[row, column] and own_energy[row, column] > _DETAILED:
                value, hidden = best[row, column], other_energy[row, column] <= _DETAILED
                judged[row, column], agrees[row, column] = True, value > _AGREES
                differs[row, column] = value < _DIFFERS and not hidden
                gains[row, column] = max(value - _DIFFERS, -_UNJUDGED if hidden else -1)
                count, total = count + 1, total + max(value - 0.5, 0.0)
                agreeing, differing = agreeing + agrees[row, column], differing + differs[row, column]
                crisp, exact = crisp + max(value - 0.9, 0.0) * 10, exact + (value > _EXACT)
    x0, y0, x1, y1 = core(gains)
    enclosed = reprinted = within = foreign = recoloured = faithful = blocks = 0
    errors, gain, flawed = np.empty_like(gains), 0.0, 0.0
    layout = _recolouring(mine, theirs, shown, agrees, errors)
    for row in range(rows):
        for column in range(columns):
            enclosed += differs[row, column] and _enclosed(agrees, row, column)
            if x0 <= column < x1 and y0 <= row < y1:
                within, gain = within + judged[row, column], gain + judged[row, column] * gains[row, column]
                apart = 0.0
                for ink in range(4):
                    apart = max(apart, abs(mine[row, column, ink] - theirs[row, column, ink]))
                if judged[row, column] and apart < _SAME_INK and other_energy[row, column] > _DETAILED:
                    reprinted, flawed = reprinted + differs[row, column], flawed + max(0.85 - best[row, column], 0)
            else:
                foreign += differs[row, column]
            if shown[row, column]:
                unlike = other_energy[row, column] > _DETAILED and best[row, column] < _DIFFERS
                recoloured += unlike and errors[row, column] > _OTHER_COLOUR
                faithful, blocks = faithful + (errors[row, column] < _SAME_COLOUR), blocks + 1
    whole, bounds = count + 3.0, np.empty(4, np.float32)
    bounds[0], bounds[2] = x0 / max(columns, 1), 1 - (columns - x1) / max(columns, 1)
    bounds[1], bounds[3] = y0 / max(rows, 1), 1 - (rows - y1) / max(rows, 1)
    found = Differences(
        2 * total / whole,
        crisp / (agreeing + 2.0),
        exact / (agreeing + 2.0),
        agreeing / whole,
        differing / whole,
        enclosed / whole,
        np.log1p(reprinted),
        np.log1p(3 * flawed),
        np.log1p(max(gain, 0.0)),
        gain / (within + 2.0),
        foreign / whole,
        layout,
        recoloured / (blocks + 3.0),
        faithful / (blocks + 3.0),
    )
    return found, bounds
