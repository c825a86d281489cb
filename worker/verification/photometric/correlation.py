"""How alike a template and the query laid under it are, in shape and in colour."""

import numpy as np

from kernels.jit import compiled
from worker.features.base import Floats
from worker.media import Pixels

_CELL = 3  # pixels over which colours are averaged, so that a slight misfit does not count
_DARK = 30.0  # grey levels added before dividing by brightness: the hue of black is noise


@compiled
def _products(own: Floats, other: Floats) -> tuple[float, float]:
    """Their correlation, and the first one's energy."""
    both = own_energy = other_energy = np.float32(0)
    for i in range(len(own)):
        both += own[i] * other[i]
        own_energy, other_energy = own_energy + own[i] * own[i], other_energy + other[i] * other[i]
    return both / np.sqrt((own_energy + 1e-2) * (other_energy + 1e-2)), float(own_energy)


@compiled
def _take_out_lines(image: Floats, inside: Floats, width: int) -> None:
    """What whole rows and columns share: any two frames, or lines of text, agree in that."""
    sums = np.zeros((2, width), np.float32)
    totals, counts = sums[0], sums[1]
    for start in range(0, len(image), width):
        row, shown, total, count = image[start:], inside[start:], np.float32(0), np.float32(1)
        for i in range(width):
            total, count = total + row[i], count + shown[i]
        for i in range(width):
            row[i] -= shown[i] * total / count
            totals[i], counts[i] = totals[i] + row[i], counts[i] + shown[i]
    for start in range(0, len(image), width):
        row, shown = image[start:], inside[start:]
        for i in range(width):
            row[i] -= shown[i] * totals[i] / (counts[i] + np.float32(1))


@compiled
def shapes(own: Floats, other: Floats, seen: Pixels) -> tuple[float, float, float, float]:
    """Compare two levelled images, where the alpha of `seen` says that the query reaches.

    Gives their correlation, the same without lines, the template's detail there, and its share of the whole.
    """
    (height, width), whole = own.shape, np.float32(1e-3)
    parts = np.empty((3, height * width), np.float32)
    first, second, inside = parts[0], parts[1], parts[2]
    for j in range(height):
        for i in range(width):
            at, shown = np.uint64(j * width + i), np.float32(seen[j, i, 3])
            first[at], second[at], inside[at] = own[j, i] * shown, other[j, i] * shown, shown
            whole += own[j, i] * own[j, i]
    correlation, energy = _products(first, second)
    _take_out_lines(first, inside, width)
    _take_out_lines(second, inside, width)
    bare, detail = _products(first, second)
    return correlation, bare, detail, energy / float(whole)


@compiled
def _hues(pixels: Pixels) -> Floats:
    """(cells, 2): red against green, and yellow against blue."""
    rows, columns = len(pixels) // _CELL, pixels.shape[1] // _CELL
    hues = np.empty((rows * columns, 2), np.float32)
    for cell in range(len(hues)):
        top, left = cell // columns * _CELL, cell % columns * _CELL
        red = green = blue = 0
        for j in range(top, top + _CELL):
            for i in range(left, left + _CELL):
                red, green, blue = red + pixels[j, i, 0], green + pixels[j, i, 1], blue + pixels[j, i, 2]
        light = (red + green + blue) / 3 + _DARK * _CELL**2
        hues[cell, 0], hues[cell, 1] = (red - green) / light, 0.6 * ((red + green) / 2 - blue) / light
    return hues


@compiled
def colours(template: Pixels, seen: Pixels, detail: Floats) -> tuple[float, float, float]:
    """Compare hues where the template has `detail`, so not on its backdrop. All are 0 if either is grey.

    Gives their correlation, and their distance over all and cell by cell.
    """
    own, other, columns = _hues(template), _hues(seen), seen.shape[1] // _CELL
    weight, mass = np.zeros((1, len(own)))[0], 1e-3
    for cell in range(len(own)):
        top, left = cell // columns * _CELL, cell % columns * _CELL
        for j in range(top, top + _CELL):
            for i in range(left, left + _CELL):
                weight[cell] += abs(detail[j, i]) * seen[j, i, 3]
        mass += weight[cell]
    a0, b0, x0, y0, own_tint, other_tint = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for cell in range(len(own)):
        a, b, x, y, w = own[cell, 0], own[cell, 1], other[cell, 0], other[cell, 1], weight[cell] / mass
        a0, b0, x0, y0 = a0 + w * a, b0 + w * b, x0 + w * x, y0 + w * y
        own_tint, other_tint = own_tint + w * (a * a + b * b), other_tint + w * (x * x + y * y)
    if min(own_tint, other_tint) < 1e-5:
        return 0.0, 0.0, 0.0
    both, own_energy, other_energy, local = 0.0, 1e-3, 1e-3, 0.0
    for cell in range(len(own)):
        a, b, x, y, w = own[cell, 0], own[cell, 1], other[cell, 0], other[cell, 1], weight[cell] / mass
        da, db, dx, dy = a - a0, b - b0, x - x0, y - y0
        both += w * (da * dx + db * dy)
        own_energy, other_energy = (
            own_energy + w * (da * da + db * db),
            other_energy + w * (dx * dx + dy * dy),
        )
        local += w * np.sqrt((da - dx) ** 2 + (db - dy) ** 2)
    overall = np.sqrt((a0 - x0) ** 2 + (b0 - y0) ** 2)
    return both / np.sqrt(own_energy * other_energy), overall, local
