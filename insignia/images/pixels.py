"""Pixels of any depth and mode -> 8 bits, fewer of them, and no transparency."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_STRIP = 2**20  # pixels that are converted at a time
_OVERSHOOT = 1.5  # resampling and sharpening take floats a little past 1, which is white all the same
_BRIGHTEST = 32  # floats that stay below this are light, on a scale without a top; others are grey levels


def reduce(image: Image.Image, factor: int) -> Image.Image:
    """As L, LA, RGB, RGBA or CMYK. Other modes are converted in strips, so no second full copy is made."""
    if image.mode in ("L", "RGB", "CMYK") and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    if factor == 1 and image.mode in ("LA", "RGBA"):
        return image
    deep, clear = image.mode.startswith(("I", "F")), image.has_transparency_data
    mode = ("L" if deep or image.mode in ("1", "L", "LA") else "RGB") + "A" * clear
    white = white_of(np.asarray(strip) for _, strip in _strips(image, 1)) if deep else 255
    reduced = Image.new(mode, (-(-image.width // factor), -(-image.height // factor)))
    for top, strip in _strips(image, factor):
        if deep:
            values = np.asarray(strip)
            strip = to_8_bits(values, white)
            if clear:
                strip.putalpha(Image.fromarray(values != image.info["transparency"]))
        reduced.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return reduced


def flatten(image: Image.Image) -> Image.Image:
    """An image of any mode as 8-bit RGB, on a ground against which its outline stays visible."""
    image = reduce(image, 1)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    flat = Image.new("RGB", image.size, (_ground(image),) * 3)
    flat.paste(image if image.mode == "RGBA" else image.convert("RGBA"), mask=image)
    return flat


def white_of(parts: Iterable[NDArray[Any]]) -> float:
    """The value of white in deep samples. Sensors often fill only the low 10 to 14 of 16 bits."""
    top, floats = 0.0, []
    for part in parts:
        top = max(top, float(part.max(where=np.isfinite(part), initial=0)))
        if part.dtype.kind == "f":
            sample = part.flat[:: part.size // 10_000 + 1]
            floats.append(sample[np.isfinite(sample) & (sample > 0)])
    if floats:  # a few highlights may be many times brighter than white
        bright = float(np.percentile(lit, 99)) if len(lit := np.concatenate(floats)) else top
        if bright < _BRIGHTEST:
            return 1 if bright <= _OVERSHOOT else bright
        top /= 1.1
    bits = max(8, int(top).bit_length())
    return float(2 ** (16 if bits == 15 else bits) - 1)


def to_8_bits(values: NDArray[Any], white: float) -> Image.Image:
    """One channel, scaled. Pillow would clip it."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.nan_to_num(np.multiply(values, 255 / white, dtype=np.float32), copy=False, posinf=0)
    return Image.fromarray(scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8))


def _strips(image: Image.Image, multiple: int) -> Iterator[tuple[int, Image.Image]]:
    rows = multiple * max(_STRIP // (image.width * multiple), 1)
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _ground(image: Image.Image) -> int:
    """White, unless that hides part of the outline; then black, unless that does too; then grey."""
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() == 255:
        return 255
    solid = np.pad(alpha > alpha.max() // 2, 1, mode="edge")
    inner = solid[:-2, 1:-1] & solid[2:, 1:-1] & solid[1:-1, :-2] & solid[1:-1, 2:]
    grey = np.asarray(image.convert("L"))
    outline, body = grey[solid[1:-1, 1:-1] & ~inner], grey[solid[1:-1, 1:-1]]
    if np.count_nonzero(outline > 205) <= 0.15 * len(outline):
        return 255
    # The body counts too: a dark mark cut out of a white page keeps a white fringe.
    return 128 if max(np.mean(outline < 50), np.mean(body < 50)) > 0.15 else 0
