"""A grid over the query, so that a place in a large photo gets the work that it would get in a small one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.jit import index, kernel
from worker.verification.parameters import PARAMETERS


class Grid(NamedTuple):
    """Cells are numbered row by row."""

    columns: int = 1
    rows: int = 1
    per_x: float = 0.0  # cells a pixel
    per_y: float = 0.0

    @classmethod
    def over(cls, width: int, height: int) -> "Grid":
        columns, rows = (max(round(side / PARAMETERS.cell), 1) for side in (width, height))
        return cls(columns, rows, columns / width, rows / height)

    def of(self, x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.int32]:
        column = np.clip(x * self.per_x, 0, self.columns - 1).astype(np.int32)
        return np.clip(y * self.per_y, 0, self.rows - 1).astype(np.int32) * np.int32(self.columns) + column


WHOLE = Grid()


@kernel
def spans_near(
    grid: Grid,
    numbers: NDArray[np.int32],
    start: int,
    stop: int,
    x: float,
    y: float,
    radius: float,
    spans: NDArray[np.intp],
) -> int:
    """Fill in the spans of the ascending numbers[start:stop] that lie near a point; give how many."""
    if grid.columns * grid.rows == 1:
        spans[0, 0], spans[0, 1] = start, stop
        return 1
    left = index(max((x - radius) * grid.per_x, 0.0), grid.columns - 1)
    right = index(max((x + radius) * grid.per_x, 0.0), grid.columns - 1)
    top = index(max((y - radius) * grid.per_y, 0.0), grid.rows - 1)
    bottom = index(max((y + radius) * grid.per_y, 0.0), grid.rows - 1)
    count = 0
    for row in range(top, bottom + 1):
        for end in range(2):
            wanted, high = row * grid.columns + (right + 1 if end else left), stop
            while start < high:
                middle = (start + high) >> 1
                start, high = (middle + 1, high) if numbers[middle] < wanted else (start, middle)
            spans[count, end] = start
        count += 1
    return count
