"""Uploaded bytes -> the Signal that a feature scheme reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from insignia import images
from worker.features.base import Scheme
from worker.options import Options

_LONGEST_SIDE = {"instances": 1500, "kinds": 600}  # beyond these, schemes shrink the image anyway


@dataclass(frozen=True)
class Signal:
    """`values` are RGB pixels, `scale` of them to a pixel of the upload, which is `width` by `height`."""

    values: NDArray[Any]
    width: float
    height: float
    scale: float
    media_type: str


def decode(scheme: Scheme, data: bytes, options: Options, *, whole: bool = False) -> Signal:
    """`whole` keeps every pixel, for when only a part of the image will be described."""
    picture = images.decode(data, options.max_pixels, None if whole else _LONGEST_SIDE[scheme.purpose])
    scale = max(picture.image.size) / max(picture.width, picture.height)
    return Signal(np.asarray(picture.image), picture.width, picture.height, scale, picture.media_type)
