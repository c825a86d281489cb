"""What every feature scheme gives the pipeline."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    """Local features of one image or recording.

    `frames` is (n, 4): x, y, size and angle in radians, in the units of the input (pixels, or
    seconds along x). `descriptors` holds an (n, d) array for each channel, of about unit length.
    """

    frames: Floats
    descriptors: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Features":
        return Features(self.frames[rows], {name: d[rows] for name, d in self.descriptors.items()})


class Scheme(Protocol):
    """A way to describe an image. Implementations are thread-safe and deterministic."""

    @property
    def channels(self) -> tuple[str, ...]:
        """Names of the descriptor kinds; each has a codebook file and an index of its own."""

    @property
    def purpose(self) -> Literal["instances", "kinds", "sounds"]:
        """Whether it finds the same rigid object again, things of the same kind, or sounds."""

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        """Describe (height, width, 3) RGB pixels, resizing inside as the scheme needs.

        `dense` asks for the finer sampling that codebook encodings want and an index could not hold.
        """
