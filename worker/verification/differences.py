"""What plainly differs between a template and the query laid under it, block by block.

Each block may shift a little, so that a curved or bent thing still agrees. Glare, blur and a hand hide
detail, where a look-alike shows other detail: only a block that has detail on both sides can differ.
"""

import numpy as np
from numpy.typing import NDArray

from index_store.ann.jit import compiled
from worker.features.base import Floats
from worker.media import Pixels

BLOCK, SHIFT = 8, 2  # pixels
_DETAILED = 0.3  # mean square of a levelled block
_AGREES, _DIFFERS = 0.78, 0.62  # correlation
_SAME_INK = 28.0  # grey levels between the mean colours of two blocks, and between their contrasts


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
    inks[:] = 0
    for j in range(top, top + BLOCK):
        for i in range(left, left + BLOCK):
            for channel in range(3):
                inks[channel] += pixels[j, i, channel] / BLOCK**2
            inks[3] += (np.float32(pixels[j, i, 1]) / BLOCK) ** 2
    inks[3] = np.sqrt(max(inks[3] - inks[1] ** 2, 0.0))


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
def compare(
    template: Pixels, own: Floats, seen: Pixels, other: Floats
) -> tuple[float, float, float, float, float, float]:
    """Over the template's detailed blocks that lie in the query. `seen` and `other` have the margin."""
    best, own_energy, other_energy = correlations(own, other)
    top, left = own.shape[0] % BLOCK // 2, own.shape[1] % BLOCK // 2
    agrees, differs = np.zeros(best.shape, np.bool_), np.zeros(best.shape, np.bool_)
    count = agreeing = differing = 0
    total = crisp = 0.0
    for row in range(best.shape[0]):
        for column in range(best.shape[1]):
            y, x = top + row * BLOCK + SHIFT, left + column * BLOCK + SHIFT
            if (
                own_energy[row, column] > _DETAILED
                and seen[y, x, 3]
                and seen[y + BLOCK - 1, x + BLOCK - 1, 3]
            ):
                value = best[row, column]
                agrees[row, column] = value > _AGREES
                differs[row, column] = value < _DIFFERS and other_energy[row, column] > _DETAILED
                count, total = count + 1, total + max(value - 0.5, 0.0)
                agreeing, differing = agreeing + agrees[row, column], differing + differs[row, column]
                crisp += max(value - 0.9, 0.0) * 10
    enclosed = reprinted = 0
    mine, theirs = np.empty(4, np.float32), np.empty(4, np.float32)
    for row in range(best.shape[0]):
        for column in range(best.shape[1]):
            if differs[row, column] and _enclosed(agrees, row, column):
                y, x, apart = top + row * BLOCK, left + column * BLOCK, 0.0
                _inks(template, y, x, mine)
                _inks(seen, y + SHIFT, x + SHIFT, theirs)
                for ink in range(4):
                    apart = max(apart, abs(mine[ink] - theirs[ink]))
                enclosed, reprinted = enclosed + 1, reprinted + (apart < _SAME_INK)
    whole = count + 3.0
    return (
        2 * total / whole,
        crisp / (agreeing + 2.0),
        agreeing / whole,
        differing / whole,
        enclosed / whole,
        float(reprinted),
    )
