"""The logos of two made-up brands, on transparency. They are drawn at twice their size, for smooth edges."""

import math

from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]

_NAVY, _SKY, _RED = "#14284b", "#4f9bd9", "#d1342f"
_BROWN, _CREAM, _ORANGE, _YELLOW = "#33201a", "#f7ecd7", "#ee6c23", "#ffc53d"


def northwind() -> Image.Image:
    """A compass rose over the name."""
    image = Image.new("RGBA", (800, 760))
    pen, centre = ImageDraw.Draw(image), (400, 270)
    pen.circle(centre, 190, outline=_NAVY, width=20)
    for degrees, reach in [*((d, 165) for d in range(45, 360, 90)), *((d, 262) for d in range(0, 360, 90))]:
        tip = _polar(centre, reach, degrees)
        for side, colour in (-45, _NAVY), (45, _RED if degrees == 0 else _SKY):
            pen.polygon([centre, tip, _polar(centre, 66, degrees + side)], colour)
    _write(pen, (400, 600), "NORTHWIND", 124, _NAVY)
    _write(pen, (400, 712), "F R E I G H T", 76, _RED)
    for left in 20, 660:
        pen.rectangle((left, 704, left + 120, 720), _NAVY)
    return image.reduce(2)


def ember() -> Image.Image:
    """A round badge: a flame that rises from a cup."""
    image = Image.new("RGBA", (800, 800))
    pen, centre = ImageDraw.Draw(image), (400, 400)
    pen.circle(centre, 398, _BROWN)
    pen.circle(centre, 372, outline=_CREAM, width=9)
    for size, colour in (1.0, _ORANGE), (0.55, _YELLOW):
        turns = (step * math.tau / 80 for step in range(80))
        drop = [(math.sin(t) * math.sin(t / 2) ** 1.4, 1 + math.cos(t)) for t in turns]
        pen.polygon([(400 + size * (92 * x + 9 * y**2), 285 - size * 105 * y) for x, y in drop], colour)
    pen.circle((548, 350), 46, outline=_CREAM, width=17)
    pen.pieslice((270, 170, 530, 440), 0, 180, _CREAM)
    pen.rounded_rectangle((250, 448, 550, 466), 9, _CREAM)
    _write(pen, (400, 560), "EMBER", 160, _CREAM)
    _write(pen, (400, 678), "COFFEE", 72, _YELLOW)
    for star in (150, 380), (650, 380), (215, 225), (585, 225):
        pen.polygon([_polar(star, 17 if point % 2 else 40, 36 * point) for point in range(10)], _YELLOW)
    return image.reduce(2)


def _polar(centre: Point, radius: float, degrees: float) -> Point:
    """Clockwise from the top."""
    angle = math.radians(degrees)
    return centre[0] + radius * math.sin(angle), centre[1] - radius * math.cos(angle)


def _write(pen: ImageDraw.ImageDraw, centre: Point, text: str, size: int, colour: str) -> None:
    pen.text(centre, text, colour, ImageFont.load_default(size), "mm", stroke_width=size // 28)
