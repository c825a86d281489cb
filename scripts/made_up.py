"""Pictures made from references, for what no set of references holds: hard views, and look-alikes."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Array = NDArray[np.floating]  # BGR pixels from 0 to 255
Design = Callable[[Array], Array]

_VERBS = ["Open", "Undo", "Copy", "Move", "Edit", "Mark", "Load", "Sort", "Share", "Print"]
_NOUNS = ["file", "page", "list", "order", "note", "all"]


def decode(data: bytes) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), np.float32)


def encode(pixels: Array) -> bytes:
    whole = pixels.clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", whole, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _hills(rng: Generator, cells: int, size: tuple[int, int], channels: int = 1) -> Array:
    hills = cv2.resize(rng.normal(size=(cells, cells, channels)), size, interpolation=cv2.INTER_CUBIC)
    return np.asarray(hills, np.float32)


def sized(pixels: Array, width: int, height: int) -> Array:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def _remap(pixels: Array, x: Array, y: Array, beyond: int = 0) -> Array:
    across, down = x.astype(np.float32), y.astype(np.float32)
    return np.asarray(
        cv2.remap(pixels, across, down, cv2.INTER_LINEAR, borderValue=(beyond,) * 3), np.float32
    )


def glimpse(pixels: Array, rng: Generator) -> Array:
    """A part of a photo, slanted, bent and badly lit."""
    (height, width), size = pixels.shape[:2], (640, 480)
    v, u = np.meshgrid(np.linspace(-0.5, 0.5, 480), np.linspace(-0.5, 0.5, 640), indexing="ij")
    depth, zoom = 1 + rng.uniform(-0.9, 0.9) * u, rng.uniform(0.35, 0.9)
    x = rng.uniform(0.1, 0.9) + zoom * rng.uniform(1.5, 3) * u / depth + 0.025 * _hills(rng, 12, size)
    y = rng.uniform(0.3, 0.7) + zoom * (v + rng.uniform(-0.6, 0.6) * u) / depth
    seen = _remap(pixels, x * width, (y + 0.004 * _hills(rng, 12, size)) * height, 128) / 255
    light = rng.uniform(-1.5, 0) + rng.uniform(0, 0.3) * _hills(rng, 2, size, 3)
    light += 0.4 * _hills(rng, 20, size)[..., None]
    return np.asarray(255 * seen ** rng.uniform(0.8, 1.6) * np.exp(light) + rng.normal(0, 4, (480, 640, 1)))


def printed(artwork: Array, ground: Array, rng: Generator) -> Array:
    """Flat artwork as on cloth: in any colour, turned, slanted and creased, and one time in four flipped."""
    art, (height, width) = artwork.min(axis=2), ground.shape[:2]
    ink = np.clip((255 - art) / (255 - np.quantile(art, 0.05)), 0, 1)
    length = np.exp(rng.uniform(np.log(28), np.log(170)))
    zoom = length / max(ink.shape)
    ink = sized(ink, round(ink.shape[1] * zoom), round(ink.shape[0] * zoom))
    turn, axis = (
        cv2.getRotationMatrix2D((0, 0), by, 1)[:, :2] for by in (rng.normal(0, 30), rng.uniform(0, 180))
    )
    inverse = (
        np.diag([rng.choice([1, 1, 1, -1]), 1]) @ turn @ axis @ np.diag([1, rng.uniform(1, 1.7)]) @ axis.T
    )
    centre = rng.uniform(0.25, 0.75, 2) * (width, height)
    offsets = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) - centre
    creases = rng.uniform(0.005, 0.035) * length * _hills(rng, round(3 * width / length), (width, height), 2)
    x, y = (offsets @ inverse.T + creases + np.array(ink.shape[::-1]) / 2).transpose(2, 0, 1)
    cover = cv2.GaussianBlur(_remap(ink, x, y), (0, 0), rng.uniform(0.4, 1))[..., None]
    cloth = np.clip(
        2.5 - 2.5 * np.linalg.norm(offsets, axis=2, keepdims=True) / length, 0, rng.uniform(0.6, 1)
    )
    light, dark = rng.uniform(130, 255, 3), rng.uniform(0, 130, 3)
    colour, back = (light, dark) if rng.random() < 0.5 else (dark, light)
    seen = (ground * (1 - cloth) + back * cloth) * (1 - cover) + colour * cover
    grain = rng.uniform(0, 10) * _hills(rng, width // 3, (width, height))[..., None]
    return np.asarray(seen * np.exp(0.15 * _hills(rng, 12, (width, height)))[..., None] + grain)


def framed(frame: Array, rng: Generator) -> Design:
    """Cards: each picture in the window of one frame."""
    (left, top), bottom = rng.integers(20, 60, 2), rng.integers(250, 390)

    def design(picture: Array) -> Array:
        card = sized(frame, 320, 440)
        card[top:bottom, left:-left] = sized(picture, 320 - 2 * left, bottom - top)
        return card

    return design


def bannered(banner: Array, rng: Generator) -> Design:
    """Covers: each picture under one banner."""
    strip = sized(banner, 340, int(rng.integers(45, 100)))
    return lambda picture: np.vstack([strip, sized(picture, 340, 380)])


def watermarked(mark: Array, rng: Generator) -> Design:
    """Each picture with one mark in the same place, near its top or its foot."""
    width, height, opacity = int(rng.integers(110, 240)), int(rng.integers(50, 110)), rng.uniform(0.6, 1)
    left, top = rng.integers(480 - width), rng.choice([10, 350 - height])

    def design(picture: Array) -> Array:
        marked = sized(picture, 480, 360)
        under = marked[top : top + height, left : left + width]
        under += opacity * (sized(mark, width, height) - under)
        return marked

    return design


def buttons(rng: Generator, count: int) -> list[Array]:
    """In one style. Every other has the first one's second word."""
    size, dark = (
        (int(rng.integers(220, 340)), int(rng.integers(60, 100))),
        tuple(rng.integers(0, 170, 3).tolist()),
    )
    paper, ink = (dark, (255,) * 3) if rng.random() < 0.6 else ((235,) * 3, dark)
    font, nouns, made = ImageFont.load_default(size[1] * rng.uniform(0.3, 0.45)), rng.permutation(_NOUNS), []
    for n, verb in enumerate(rng.permutation(_VERBS)[:count]):
        draw = ImageDraw.Draw(image := Image.new("RGB", size, "white"))
        draw.rounded_rectangle((4, 4, size[0] - 5, size[1] - 5), size[1] // 5, paper, ink, 3)
        draw.text((size[0] / 2, size[1] / 2), f"{verb} {nouns[n % 2 * n]}", ink, font, "mm")
        made.append(np.asarray(image, np.float32))
    return made


def on_screen(thing: Array, ground: Array, rng: Generator) -> Array:
    zoom, screen = rng.uniform(0.6, 1.05), sized(ground, 640, 500)
    width, height = round(thing.shape[1] * zoom), round(thing.shape[0] * zoom)
    left, top = rng.integers(640 - width), rng.integers(500 - height + 1)
    screen[top : top + height, left : left + width] = sized(thing, width, height)
    return screen


def in_hand(thing: Array, ground: Array, rng: Generator) -> Array:
    """Slanted and blurred. Half of the time each: bent round a bottle, under glare, and behind a hand."""
    (height, width), size = thing.shape[:2], (640, 480)
    offsets = np.dstack(np.meshgrid(np.arange(640), np.arange(480))) - rng.uniform(0.42, 0.58, 2) * size
    turned = offsets @ cv2.getRotationMatrix2D((0, 0), rng.normal(0, 8), 1)[:, :2]
    flat = (
        turned
        / (1 + offsets @ rng.normal(0, 5e-4, 2))[..., None]
        * max(width, height)
        / rng.uniform(220, 440)
    )
    u, v = (flat / (width, height)).transpose(2, 0, 1)
    if rng.random() < 0.5:
        bend = rng.uniform(0.6, 1.2)
        u = np.arcsin(np.clip(2 * u * np.sin(bend), -1, 1)) / (2 * bend)
        v = v + rng.uniform(-0.2, 0.2) * u * u
    inside = ((abs(u) < 0.5) & (abs(v) < 0.5))[..., None]
    seen = np.where(inside, _remap(thing, (u + 0.5) * width, (v + 0.5) * height), sized(ground, *size))

    def blob(x: float, y: float, across: float, down: float) -> Array:
        return np.asarray(np.hypot((u - x) / across, (v - y) / down))[..., None]

    if rng.random() < 0.5:
        glare = np.clip(1.6 - 1.2 * blob(*rng.uniform(-0.3, 0.3, 2), *rng.uniform(0.08, 0.3, 2)), 0, 1)
        seen += (255 - seen) * glare
    if rng.random() < 0.5:
        side, first, reach = rng.choice([-0.55, 0.55]), rng.uniform(-0.3, 0.1), rng.uniform(0.25, 0.5)
        skin = np.array([110, 140, 200]) * rng.uniform(0.4, 1.2) + 6 * _hills(rng, 90, size)[..., None]
        for finger in range(4):
            away = blob(side, first + 0.12 * finger, reach * rng.uniform(0.85, 1), 0.07)
            seen = np.where(away < 1, skin * (1 - 0.4 * np.minimum(away, 1) ** 3), seen)
    lit = seen * np.exp(rng.uniform(-0.6, 0.1) + 0.12 * _hills(rng, 3, size)[..., None])
    return np.asarray(cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.5, 2)) + rng.normal(0, 3, (480, 640, 1)))
