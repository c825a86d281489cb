"""A picture and its annotation -> the regions to learn."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from insignia.errors import Invalid
from insignia.images.bounds import inside
from insignia.models import Annotation, LabelledBox
from worker.features.base import Floats
from worker.media import Rectangle, Signal
from worker.verification.hypotheses import CORNERS

_PLAIN = 12  # grey levels by which a plain backdrop may vary
_FARTHEST, _LEAST_OUTLINED = 10, 0.02  # of a box's sides, and of its area
_FRIEZE, _LONG = 5, 2400  # times as long as it is wide, and pixels
_PART, _MOST_PARTS = 3, 16  # a part's length, over its width


class Region(NamedTuple):
    labels: tuple[str, ...]
    outline: Floats | None  # within its box, if it does not fill that


def subject(signal: Signal) -> Rectangle:
    """The whole image, less the plain backdrop around a studio shot or a mark."""
    pixels = signal.values
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    backdrop = np.median(corners, axis=0)
    plain = (
        np.abs(corners - backdrop).max() <= _PLAIN
        and (np.abs(rim - backdrop).max(axis=1) <= _PLAIN).mean() > 0.5
    )
    if plain:
        behind = cv2.inRange(pixels, backdrop - _PLAIN, backdrop + _PLAIN)
        x, y, width, height = cv2.boundingRect(cv2.bitwise_not(behind))
        if min(width, height) > 8:
            return x / signal.scale, y / signal.scale, width / signal.scale, height / signal.scale
    return 0, 0, signal.width, signal.height


def is_frieze(width: float, height: float) -> bool:
    """Whether a picture is so long that, described in one piece, little would be left of each part."""
    return max(width, height) > max(_FRIEZE * min(width, height), _LONG)


def parts(place: Rectangle, labels: tuple[str, ...]) -> dict[Rectangle, Region]:
    """Of a frieze, each overlapping the next by half. Each has the whole's outline, and stands for it."""
    start, sides = np.array(place[:2], float), np.array(place[2:], float)
    size = np.minimum(sides, max(_PART * sides.min(), 2 * sides.max() / _MOST_PARTS))
    starts = np.linspace(start, start + sides - size, math.ceil(2 * (sides / size).max()) - 1)
    return {
        (*corner.tolist(), *size.tolist()): Region(
            labels, ((start + CORNERS * sides - corner) / size).astype(np.float32)
        )
        for corner in starts
    }


def _outline(box: LabelledBox, place: Rectangle) -> Floats | None:
    """The box's polygon, from 0 to 1 over the part of the box that lies in the image."""
    if box.polygon is None:
        return None
    outline: Floats = (
        ((np.array(box.polygon) - place[:2]) / place[2:]).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    )
    if not cv2.isContourConvex(outline) or cv2.intersectConvexConvex(outline, CORNERS)[0] < _LEAST_OUTLINED:
        raise Invalid(
            f"The polygon of the box at x={box.x:g}, y={box.y:g} is no convex outline within that box. "
            "Give its four corners in order, in the same pixels as the box, or leave it out."
        )
    return outline


def divide(
    signal: Signal, annotation: Annotation, whole: Callable[[Signal], Rectangle]
) -> dict[Rectangle, Region]:
    """A label with boxes is learnt only from them, and the others from `whole`."""
    regions: dict[Rectangle, Region] = {}

    def add(place: Rectangle, labels: Iterable[str], outline: Floats | None = None) -> None:
        before = regions.get(place, Region((), outline))
        regions[place] = before._replace(labels=tuple(dict.fromkeys([*before.labels, *labels])))

    for box in annotation.boxes:
        add(
            place := inside(box, signal.width, signal.height), filter(None, [box.label]), _outline(box, place)
        )
    boxed = {box.label for box in annotation.boxes}
    unboxed = tuple(label for label in annotation.labels if label not in boxed)
    if unboxed or not regions:
        add(whole(signal), unboxed)
    return regions
