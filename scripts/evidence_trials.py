"""What `fit_evidence` teaches and asks: references, and pictures made from them. No query is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from insignia import datasets
from insignia.models import Annotation

Photo = tuple[bytes, Annotation]
Array = NDArray[np.floating]
_NOTHING = Annotation(background=True)
_ALSO_MARKS = {"Adidas", "Nike", "Puma"}  # logos that are no strangers to the marks


@dataclass(frozen=True)
class Trial:
    source: str  # the set whose references are taught
    taught: list[Photo]
    asked: list[Photo]
    weight: float = 1


def photos(listing: Path) -> list[Photo]:
    with datasets.read(listing) as dataset:
        return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def shown(photo: Photo) -> set[str]:
    return set(photo[1].all_labels)


def _pixels(photo: Photo) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(photo[0], np.uint8), cv2.IMREAD_COLOR), np.float32)


def _photo(pixels: Array, annotation: Annotation) -> Photo:
    return cv2.imencode(".jpg", pixels.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 85])[
        1
    ].tobytes(), annotation


def _hills(rng: np.random.Generator, cells: int, size: tuple[int, int], channels: int = 1) -> Array:
    hills = cv2.resize(rng.normal(size=(cells, cells, channels)), size, interpolation=cv2.INTER_CUBIC)
    return np.asarray(hills, np.float32)


def glimpse(photo: Photo, rng: np.random.Generator) -> Photo:
    """A part of a photo, slanted, bent and badly lit. No set has references that are hard in those ways."""
    pixels, size = _pixels(photo), (640, 480)
    height, width = pixels.shape[:2]
    v, u = np.meshgrid(np.linspace(-0.5, 0.5, 480), np.linspace(-0.5, 0.5, 640), indexing="ij")
    depth, zoom = 1 + rng.uniform(-0.9, 0.9) * u, rng.uniform(0.35, 0.9)
    x = rng.uniform(0.1, 0.9) + zoom * rng.uniform(1.5, 3) * u / depth + 0.025 * _hills(rng, 12, size)
    y = (
        rng.uniform(0.3, 0.7)
        + zoom * (v + rng.uniform(-0.6, 0.6) * u) / depth
        + 0.004 * _hills(rng, 12, size)
    )
    across, down = (x * width).astype(np.float32), (y * height).astype(np.float32)
    seen = (
        cv2.remap(
            pixels, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT, borderValue=(128,) * 3
        )
        / 255
    )
    light = (
        rng.uniform(-1.5, 0)
        + rng.uniform(0, 0.3) * _hills(rng, 2, size, 3)
        + 0.4 * _hills(rng, 20, size)[..., None]
    )
    return _photo(
        255 * seen ** rng.uniform(0.8, 1.6) * np.exp(light) + rng.normal(0, 4, (480, 640, 1)), photo[1]
    )


def printed(mark: Photo, scene: Photo, rng: np.random.Generator) -> Photo:
    """Flat artwork as on cloth: in any colour, turned, slanted and creased, and one time in four flipped."""
    ground, art = _pixels(scene), _pixels(mark).min(axis=2)
    ink = np.clip((255 - art) / (255 - np.quantile(art, 0.05)), 0, 1)
    height, width = ground.shape[:2]
    length = np.exp(rng.uniform(np.log(28), np.log(170)))
    ink = np.asarray(
        cv2.resize(ink, None, fx=(zoom := length / max(ink.shape)), fy=zoom, interpolation=cv2.INTER_AREA)
    )
    turn, axis = (
        cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
        for degrees in (rng.normal(0, 30), rng.uniform(0, 180))
    )
    inverse = (
        np.diag([rng.choice([1, 1, 1, -1]), 1]) @ turn @ axis @ np.diag([1, rng.uniform(1, 1.7)]) @ axis.T
    )
    centre = rng.uniform(0.25, 0.75, 2) * (width, height)
    offsets = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) - centre
    creases = rng.uniform(0.005, 0.035) * length * _hills(rng, round(3 * width / length), (width, height), 2)
    across, down = (
        (offsets @ inverse.T + creases + np.array(ink.shape[::-1]) / 2).astype(np.float32).transpose(2, 0, 1)
    )
    cover = cv2.GaussianBlur(
        cv2.remap(ink, across.copy(), down.copy(), cv2.INTER_LINEAR), (0, 0), rng.uniform(0.4, 1)
    )[..., None]
    cloth = np.clip(
        2.5 - 2.5 * np.linalg.norm(offsets, axis=2, keepdims=True) / length, 0, rng.uniform(0.6, 1)
    )
    light, dark = rng.uniform(130, 255, 3), rng.uniform(0, 130, 3)
    colour, back = (light, dark) if rng.random() < 0.5 else (dark, light)
    seen = (ground * (1 - cloth) + back * cloth) * (1 - cover) + colour * cover
    grain = rng.uniform(0, 10) * _hills(rng, width // 3, (width, height))[..., None]
    return _photo(seen * np.exp(0.15 * _hills(rng, 12, (width, height)))[..., None] + grain, mark[1])


def trials(data: Path) -> Iterator[Trial]:
    """Many references a label, one, and a collection's very first."""
    logos, cartons, buildings, marks, packs, scenes, flowers = (
        photos(data / name / "reference.csv")
        for name in ("logos", "products", "buildings", "marks", "shelves", "scenes", "flowers")
    )
    catalogue, rng = photos(data / "products" / "catalogue.csv"), np.random.default_rng(0)
    lone = list({min(shown(photo)): photo for photo in logos}.values())
    others = [photo for photo in logos if not shown(photo) & _ALSO_MARKS]
    yield Trial("logos", logos, logos[::2] + scenes[::30] + buildings)
    yield Trial("logos", lone, [photo for photo in logos[1::3] if photo not in lone])
    yield Trial("products", catalogue, cartons[::3] + logos[::15])
    yield Trial(
        "buildings",
        buildings,
        scenes[3::15] + flowers[::30] + [glimpse(photo, rng) for photo in buildings * 4],
    )
    yield Trial(
        "marks",
        marks,
        [printed(mark, scene, rng) for mark, scene in zip(marks * 16, others[::3], strict=False)]
        + others[1::4],
    )
    yield Trial("shelves", packs, packs[::2], weight=0.3)  # look-alikes that were never taught
    for source, first in [
        *(("logos", photo) for photo in lone[::2]),
        *(("products", photo) for photo in catalogue[::4]),
    ]:
        same = [photo for photo in logos + cartons if shown(photo) == shown(first) and photo != first]
        strangers = [logos[i] for i in rng.choice(len(logos), 4)] + [
            scenes[i] for i in rng.choice(len(scenes), 1)
        ]
        yield Trial(source, [first], same[:3] + [photo for photo in strangers if photo != first])
