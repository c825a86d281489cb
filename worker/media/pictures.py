"""An image file, or a part of one, at no more pixels than will be used."""

import math
from dataclasses import replace

import cv2
import numpy as np

from insignia import images
from insignia.errors import Invalid
from worker.media import Pixels, Rectangle, Signal


def decode(data: bytes, max_pixels: int, longest_side: int | None = None) -> Signal:
    """Reduced where that is cheap, but never to less than `longest_side`."""
    picture = images.decode(data, max_pixels, longest_side)
    scale = max(picture.image.size) / max(picture.width, picture.height)
    size = picture.width, picture.height
    return Signal(np.asarray(picture.image), *size, scale, picture.media_type, truncated=picture.truncated)


def of_pixels(pixels: Pixels) -> Signal:
    return Signal(pixels, pixels.shape[1], pixels.shape[0], 1.0, "")


def crop(pixels: Pixels, box: Rectangle, margin: float = 0) -> tuple[Pixels, int, int]:
    """The whole pixels that cover a box and its margin, and their left and top."""
    x, y, width, height = box
    left = int(np.clip(x - margin, 0, pixels.shape[1] - 1))
    top = int(np.clip(y - margin, 0, pixels.shape[0] - 1))
    right, bottom = int(np.ceil(x + width + margin)), int(np.ceil(y + height + margin))
    return pixels[top : max(bottom, top + 1), left : max(right, left + 1)], left, top


def _narrowed(signal: Signal, area: Rectangle) -> Signal:
    """The part of a whole picture that lies in `area`, which is in the upload's pixels."""
    x, y, width, height = area
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, signal.width), min(y + height, signal.height)
    if right <= left or bottom <= top:
        raise Invalid(
            f"The region at x={x:g}, y={y:g} lies outside the image, which is {signal.width:g} x "
            f"{signal.height:g}. Give x, y, width and height in pixels of the upright image."
        )
    zoom = signal.scale
    part, column, row = crop(
        signal.values, (left * zoom, top * zoom, (right - left) * zoom, (bottom - top) * zoom)
    )
    return replace(signal, values=np.ascontiguousarray(part), origin=(column / zoom, row / zoom))


def searched(signal: Signal, area: Rectangle | None, most_pixels: float) -> Signal:
    """What a request searches of a whole picture: its `area`, reduced to `most_pixels`."""
    signal = _narrowed(signal, area) if area else signal
    height, width = signal.values.shape[:2]
    if (zoom := math.sqrt(most_pixels / (width * height))) >= 1:
        return signal
    size = max(int(width * zoom), 1), max(int(height * zoom), 1)
    values = cv2.resize(signal.values, size, interpolation=cv2.INTER_AREA)
    return replace(signal, values=values, scale=signal.scale * max(size) / max(width, height))
