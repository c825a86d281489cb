"""A painted sign that wears away. The artwork finds it while it is fresh, and learning finds it later."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from service.demo import marks

_SIZE = 720, 540


def mural(wear: float, turn: float = 0) -> Image.Image:
    """`wear` is the share of the paint that has flaked off, and `turn` the camera's tilt in degrees."""
    wall = _bricks()
    paint = ImageOps.contain(marks.northwind(), (300, 300))
    noise = np.random.default_rng(3).integers(0, 256, (22, 22), np.uint8)
    flakes = np.asarray(Image.fromarray(noise).resize(paint.size, Image.Resampling.BICUBIC))
    left = np.asarray(paint.getchannel("A")) * (flakes > np.quantile(flakes, wear))
    wall.paste(paint, (300, 310), Image.fromarray(left).filter(ImageFilter.GaussianBlur(0.7)))
    seen = wall.rotate(turn, Image.Resampling.BICUBIC)
    return seen.crop((90, 180, 90 + _SIZE[0], 180 + _SIZE[1]))


def worn() -> Image.Image:
    return mural(0.85, 4)


def over_the_years() -> list[Image.Image]:
    return [mural(wear / 100, (-1) ** step * 6) for step, wear in enumerate(range(24, 81, 8))]


def _bricks() -> Image.Image:
    wall, rng = Image.new("RGB", (900, 900), "#e6dccb"), np.random.default_rng(1)
    pen = ImageDraw.Draw(wall)
    for row, top in enumerate(range(0, 900, 36)):
        for left in range(-45 * (row % 2), 900, 90):
            colour = np.array([214, 178, 148]) + rng.integers(-18, 19)
            pen.rectangle((left + 2, top + 2, left + 87, top + 33), tuple(colour.tolist()))
    return wall.filter(ImageFilter.GaussianBlur(1))
