"""Pixels -> the tokens that a vision transformer starts from: one for each square patch, row by row."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.transformers import Floats


@dataclass(frozen=True)
class PatchEmbedding:
    """`kernel` is (width, 3, side, side), and `positions` (n * n, width) for the grid of the training."""

    kernel: Floats
    bias: Floats
    positions: Floats

    @property
    def side(self) -> int:
        return int(self.kernel.shape[-1])

    @property
    def grid(self) -> int:
        return int(np.sqrt(len(self.positions)))

    def fit(self, pixels: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.uint8]:
        """Stretch a picture to a grid of patches."""
        size = columns * self.side, rows * self.side
        interpolation = cv2.INTER_AREA if pixels.shape[1] > size[0] else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(pixels, size, interpolation=interpolation), np.uint8)

    def __call__(self, values: Floats) -> Floats:
        """For normalised values (rows * side, columns * side, 3)."""
        rows, columns = len(values) // self.side, values.shape[1] // self.side
        patches = values.reshape(rows, self.side, columns, self.side, 3).transpose(0, 2, 4, 1, 3)
        tokens = patches.reshape(rows * columns, -1) @ self.kernel.reshape(len(self.kernel), -1).T
        down = self._resampling(rows) @ self.positions.reshape(self.grid, -1)
        positions = self._resampling(columns) @ down.reshape(rows, self.grid, -1)
        result: Floats = tokens + self.bias + positions.reshape(tokens.shape)
        return result

    def _resampling(self, count: int) -> Floats:
        """Bicubic interpolation along one axis of the grid, as a matrix."""
        identity = np.eye(self.grid, dtype=np.float32)
        return np.asarray(cv2.resize(identity, (self.grid, count), interpolation=cv2.INTER_CUBIC), np.float32)
