"""How alike a sketch and the query laid under it are, in shape, in fine detail and in colour."""

import numpy as np
from numba import njit

from worker.features.base import Floats
from worker.views import Pixels

_BINS = 8
_FAINT = 4.0  # grey levels across two pixels: a cell with weaker edges counts as flat


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _edges(pixels: Pixels, sign: float) -> Floats:
    """(2, height, width): the grey level's gradient, zero on the rim."""
    height, width = pixels.shape[:2]
    grey, edges = np.empty((height, width), np.float32), np.zeros((2, height, width), np.float32)
    for j in range(height):
        for i in range(width):
            grey[j, i] = sign * (0.3 * pixels[j, i, 0] + 0.59 * pixels[j, i, 1] + 0.11 * pixels[j, i, 2])
    for j in range(1, height - 1):
        above, here, below, across, down = grey[j - 1], grey[j], grey[j + 1], edges[0, j], edges[1, j]
        for i in range(width - 2):
            falling, rising = below[i + 2] - above[i], above[i + 2] - below[i]
            across[i + 1] = np.float32(0.25) * (falling + rising) + np.float32(0.5) * (here[i + 2] - here[i])
            down[i + 1] = np.float32(0.25) * (falling - rising) + np.float32(0.5) * (
                below[i + 1] - above[i + 1]
            )
    return edges


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _cells(edges: Floats, rows: int, columns: int) -> tuple[Floats, Floats]:
    """Each cell's histogram of edge directions about its mean, and its contrast from 0 to 1."""
    _, height, width = edges.shape
    cells, line = (
        np.zeros((rows + 2, (columns + 2) * _BINS), np.float32),
        np.empty((columns + 2) * _BINS, np.float32),
    )
    votes = np.empty(_BINS, np.float32)
    for j in range(1, height - 1):
        line[:] = 0
        for i in range(1, width - 1):
            gx, gy = edges[0, j, i], edges[1, j, i]
            # The gradient as a sum of its two nearest compass directions.
            straight, diagonal = abs(abs(gx) - abs(gy)), np.float32(1.414) * min(abs(gx), abs(gy))
            axis = (0 if gx > 0 else 4) if abs(gx) > abs(gy) else (2 if gy > 0 else 6)
            corner = (1 if gx > 0 else 3) if gy > 0 else (7 if gx > 0 else 5)
            place = np.float32((i + 0.5) * columns / width + 0.5)
            left = np.uint32(place)
            share, at = place - np.float32(left), left * _BINS
            line[np.uint32(at + axis)] += straight - straight * share
            line[np.uint32(at + corner)] += diagonal - diagonal * share
            line[np.uint32(at + _BINS + axis)] += straight * share
            line[np.uint32(at + _BINS + corner)] += diagonal * share
        place = np.float32((j + 0.5) * rows / height + 0.5)
        top = int(place)
        share = place - np.float32(top)
        for i in range(len(line)):
            cells[top, i] += line[i] - line[i] * share
            cells[top + 1, i] += line[i] * share
    result, contrast = np.empty((rows, columns, _BINS), np.float32), np.empty((rows, columns), np.float32)
    floor = _FAINT * height * width / (rows * columns) * 0.5 + 0.25 * cells.sum() / (rows * columns)
    for row in range(rows):
        for column in range(columns):
            mass = mean = np.float32(0)
            for b in range(_BINS):
                votes[b] = cells[row + 1, (column + 1) * _BINS + b]
                mass += votes[b]
            for b in range(_BINS):
                votes[b] = np.sqrt(max(votes[b], 0) / (mass + floor))
                mean += votes[b] / _BINS
            for b in range(_BINS):
                result[row, column, b] = votes[b] - mean
            contrast[row, column] = mass / (mass + floor)
    return result, contrast


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _whiten(cells: Floats, weight: Floats) -> None:
    """Take out what whole rows and columns share: any two frames, or lines of text, agree in that."""
    rows, columns, _ = cells.shape
    for b in range(_BINS):
        for row in range(rows):
            total, mass = 0.0, 1.5
            for column in range(columns):
                total, mass = total + weight[row, column] * cells[row, column, b], mass + weight[row, column]
            for column in range(columns):
                cells[row, column, b] -= total / mass
        for column in range(columns):
            total, mass = 0.0, 1.5
            for row in range(rows):
                total, mass = total + weight[row, column] * cells[row, column, b], mass + weight[row, column]
            for row in range(rows):
                cells[row, column, b] -= total / mass


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _correlate(own: Floats, other: Floats, weight: Floats) -> float:
    both, own_energy, other_energy = 0.0, 1e-3, 1e-3
    for row in range(own.shape[0]):
        for column in range(own.shape[1]):
            for b in range(own.shape[2]):
                x, y, w = own[row, column, b], other[row, column, b], weight[row, column]
                both, own_energy, other_energy = (
                    both + w * x * y,
                    own_energy + w * x * x,
                    other_energy + w * y * y,
                )
    return float(both / np.sqrt(own_energy * other_energy))


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _mean_colours(pixels: Pixels, rows: int, columns: int) -> Floats:
    height, width, channels = pixels.shape
    colours = np.zeros((rows, columns, channels), np.float32)
    for row in range(rows):
        top, bottom = row * height // rows, (row + 1) * height // rows
        for column in range(columns):
            left, right = column * width // columns, (column + 1) * width // columns
            for c in range(channels):
                total = 0
                for j in range(top, bottom):
                    for i in range(left, right):
                        total += pixels[j, i, c]
                colours[row, column, c] = total / max((bottom - top) * (right - left), 1)
    return colours


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _colour_differences(own: Floats, other: Floats, weight: Floats) -> tuple[float, float, float]:
    """Differences of hue over all cells and cell by cell, and the correlation of the cells' hues."""
    rows, columns = weight.shape
    hues, mass = np.zeros((2, rows, columns, 2), np.float32), weight.sum() + 1e-3
    means = np.zeros((2, 2))
    for side in range(2):
        colours = own if side == 0 else other
        for row in range(rows):
            for column in range(columns):
                red, green, blue = colours[row, column, 0], colours[row, column, 1], colours[row, column, 2]
                light = (red + green + blue) / 3 + 30
                hues[side, row, column, 0] = (red - green) / light
                hues[side, row, column, 1] = 0.6 * ((red + green) / 2 - blue) / light
                for b in range(2):
                    means[side, b] += weight[row, column] * hues[side, row, column, b] / mass
    local, both, own_energy, other_energy = 0.0, 0.0, 1e-3 * mass, 1e-3 * mass
    for row in range(rows):
        for column in range(columns):
            squared, w = 0.0, weight[row, column]
            for b in range(2):
                x, y = hues[0, row, column, b] - means[0, b], hues[1, row, column, b] - means[1, b]
                squared, both = squared + (x - y) ** 2, both + w * x * y
                own_energy, other_energy = own_energy + w * x * x, other_energy + w * y * y
            local += w * np.sqrt(squared) / mass
    overall = np.sqrt((means[0, 0] - means[1, 0]) ** 2 + (means[0, 1] - means[1, 1]) ** 2)
    return overall, local, both / np.sqrt(own_energy * other_energy)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def compare(sketch: Pixels, seen: Pixels, inverted: bool, rows: int, columns: int) -> Floats:
    own_edges, other_edges = _edges(sketch, -1.0 if inverted else 1.0), _edges(seen, 1.0)
    own, weight = _cells(own_edges, rows, columns)
    other, other_weight = _cells(other_edges, rows, columns)
    own_colours, other_colours = _mean_colours(sketch, rows, columns), _mean_colours(seen, rows, columns)
    inside = other_colours[:, :, 3]
    whole = weight.sum() + 1e-3
    weight = weight * inside
    result = np.zeros(10, np.float32)
    result[0] = weight.sum() / whole
    result[1] = weight.sum()
    result[2] = _correlate(own, other, weight)
    result[9] = _correlate(own, other, inside.copy())
    _whiten(own, weight)
    _whiten(other, weight)
    result[3] = _correlate(own, other, weight)
    result[4] = (own * own).sum()
    both, own_energy, other_energy = 0.0, 1e-3, 1e-3
    height, width = sketch.shape[:2]
    for j in range(height):
        for i in range(width):
            if seen[j, i, 3]:
                a, b, c, d = (
                    own_edges[0, j, i],
                    own_edges[1, j, i],
                    other_edges[0, j, i],
                    other_edges[1, j, i],
                )
                first, second = a * a + b * b, c * c + d * d
                x, y = first / (first + 200), second / (second + 200)
                both += x * (a * c + b * d) / np.sqrt((first + 200) * (second + 200))
                own_energy, other_energy = own_energy + x * x, other_energy + x * y
    result[5] = both / np.sqrt(own_energy * other_energy)
    result[6], result[7], result[8] = _colour_differences(own_colours, other_colours, weight)
    return result
