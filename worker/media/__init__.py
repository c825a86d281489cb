"""Files -> Signal: the pixels of a picture, or the spectrogram of a sound."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from insignia.models import Truncation

Pixels = NDArray[np.uint8]
Rectangle = tuple[float, float, float, float]  # x, y, width, height


@dataclass(frozen=True)
class Signal:
    """What a scheme reads: RGB pixels, or a spectrogram with time across.

    The upload is `width` by `height` pixels, or `width` seconds, and `values` has `scale` columns to each.
    They may show only a part of it, which starts at `origin`. `truncated` says whether the file has
    further frames or pages.
    """

    values: NDArray[Any]
    width: float
    height: float
    scale: float
    media_type: str
    origin: tuple[float, float] = (0, 0)
    truncated: tuple[Truncation, ...] = ()

    def in_upload(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Where points (..., 2) of `values` lie in the upload."""
        return np.asarray(points, np.float64) / self.scale + self.origin
