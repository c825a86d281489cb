"""Dense SIFT with colour, in channels that are matched apart and fused late (thesis 5.2.1).

`rgb-sift` is SIFT on each of the three planes, normalised together. Gradients say little about the
colour of an even surface, so `color` describes the same patch by the colours of its cells.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.features.base import Features, Floats
from worker.features.dense_sift import (
    GridScheme,
    Level,
    gather,
    levels,
    orientation_cells,
    pool,
    root_sift,
    shape,
    unit,
)
from worker.options import Options

# RGB to red-green, yellow-blue and a lightness that counts for less, since it follows the lighting.
_OPPONENT = np.array([[0.71, -0.71, 0], [0.41, 0.41, -0.82], [0.2, 0.2, 0.2]], np.float32)


def _colours(level: Level) -> Floats:
    """The mean and deviation of the opponent colours in each cell."""
    opponent = np.sqrt(level.pixels / 255) @ _OPPONENT.T
    mean = pool(opponent)
    deviation = np.sqrt(np.maximum(pool(opponent * opponent) - mean * mean, 0))
    # A constant keeps the strength of a colour in the direction of the unit vector.
    constant = np.full((*mean.shape[:2], 1), 0.3, np.float32)
    return unit(level.windows(np.concatenate([mean, 2 * deviation, constant], axis=2)))[0]


class ColorSift(GridScheme):
    channels = ("dense-sift", "rgb-sift", "color")

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        parts, contrasts = [], []
        for level in levels(pixels, dense):
            grey = np.asarray(cv2.cvtColor(level.pixels, cv2.COLOR_RGB2GRAY), np.float32)
            planes = [orientation_cells(np.ascontiguousarray(level.pixels[..., i])) for i in range(3)]
            rgb, contrast = root_sift(level, np.concatenate(planes, axis=2))
            descriptors = {"dense-sift": shape(level, grey)[0], "rgb-sift": rgb, "color": _colours(level)}
            parts.append(Features(level.frames, descriptors))
            contrasts.append(contrast)
        return gather(parts, contrasts, dense)


def create(options: Options) -> ColorSift:
    return ColorSift()
