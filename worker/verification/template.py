"""A region's sketch: a thumbnail that the catalog keeps, to hold against the place that matches propose."""

import cv2
import numpy as np

from worker.media import Pixels, Rectangle
from worker.media.pictures import crop

SIDE = 40  # the mean of its width and height, at most. It takes about 1 kB.


def draw(pixels: Pixels, box: Rectangle) -> bytes:
    part = crop(pixels, box)[0]
    zoom = min(SIDE / (box[2] * box[3]) ** 0.5, 4 * SIDE / max(box[2:]), 1)
    size = [max(round(side * zoom), 8) for side in box[2:]]
    small = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
    settings = [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), settings)[1].tobytes()


def read(data: bytes) -> Pixels:
    """As RGBA."""
    pixels = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGBA), np.uint8)
