"""The demo's clip: a camera moves over its photos, with cuts between them. It needs the extra `video`."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image

from insignia.video.drawing import Writer
from service.demo import photos

_SIZE, _RATE = (640, 360), 25
# A photo, its seconds, and the left, top and width of the view at the start and at the end.
_SHOTS = (
    (photos.garage, 2.4, (0, 0, 700), (280, 230, 700)),
    (photos.launch, 1.0, (100, 150, 800), (160, 190, 680)),
    (photos.table, 2.0, (0, 40, 1000), (400, 320, 600)),
    (photos.wall, 2.2, (0, 60, 560), (300, 250, 700)),
)


@cache
def clip() -> bytes:
    """As WebM with VP9, which every browser plays."""
    encoded, count = io.BytesIO(), 0
    with av.open(encoded, "w", "webm") as output:
        writer = Writer(output, ".webm", _SIZE, Fraction(_RATE))
        for scene, seconds, first, last in _SHOTS:
            photo = scene()
            for left, top, width in np.linspace(first, last, round(seconds * _RATE)).tolist():
                view = left, top, left + width, top + width * _SIZE[1] / _SIZE[0]
                writer.write(photo.resize(_SIZE, Image.Resampling.BILINEAR, view), count / _RATE)
                count += 1
        writer.close()
    return encoded.getvalue()
