"""Seeded pictures for tests: marks to teach, and clutter to hide them in."""

import io
import math
import random
import string

from PIL import Image, ImageDraw, ImageFilter, ImageFont


def logo(seed, size=(240, 240)):
    """An RGB mark, rich in corners, that shares no detail with another seed's."""
    rng = random.Random(f"logo {seed}")
    width, height = 2 * size[0], 2 * size[1]
    unit = min(width, height)
    image = Image.new("RGB", (width, height), _colour(rng, 215, 255))
    draw = ImageDraw.Draw(image)
    for step in range(70):
        radius = unit * (0.2 - 0.16 * (step / 70) ** 0.5)
        x, y = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
        angles = sorted(rng.uniform(0, math.tau) for _ in range(rng.randint(4, 8)))
        reaches = [radius * rng.uniform(0.5, 1.2) for _ in angles]
        points = [(x + r * math.cos(a), y + r * math.sin(a)) for a, r in zip(angles, reaches, strict=True)]
        draw.polygon(points, _colour(rng, 170, 255) if step % 3 == 2 else _colour(rng, 0, 130))
    word = "".join(rng.sample(string.ascii_uppercase, 3))
    place = (width * rng.uniform(0.35, 0.65), height * rng.uniform(0.2, 0.8))
    draw.text(place, word, _colour(rng, 0, 60), ImageFont.load_default(unit / 6), "mm")
    return image.reduce(2)


def clutter(seed, size=(640, 480)):
    """An RGB scene of overlapping shapes that shows no logo."""
    rng = random.Random(f"clutter {seed}")
    image = Image.new("RGB", size, _colour(rng, 90, 170))
    draw = ImageDraw.Draw(image)
    unit = max(size)
    for _ in range(120):
        x, y = rng.uniform(-0.05, 1) * size[0], rng.uniform(-0.05, 1) * size[1]
        corners = (x, y, x + unit * rng.uniform(0.01, 0.16), y + unit * rng.uniform(0.01, 0.16))
        rng.choice([draw.ellipse, draw.rectangle])(corners, _colour(rng, 30, 225))
    return image.filter(ImageFilter.GaussianBlur(0.8))


def paste(scene, logo, centre, scale=1.0, angle=0.0):
    """Draw `logo` onto `scene`, turned anticlockwise by `angle` degrees. Gives its (x, y, width, height)."""
    size = (round(logo.width * scale), round(logo.height * scale))
    mark = logo.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
    mark = mark.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    x, y = round(centre[0] - mark.width / 2), round(centre[1] - mark.height / 2)
    scene.paste(mark, (x, y), mark)
    return x, y, mark.width, mark.height


def encode(image, format="PNG", **options):
    if format.upper() == "JPEG":
        options.setdefault("quality", 92)
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def _colour(rng, low, high):
    return tuple(rng.randint(low, high) for _ in range(3))
