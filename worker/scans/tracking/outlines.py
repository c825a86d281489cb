"""An outline is four corners (4, 2) in the frame's pixels, in order around it."""

import cv2
import numpy as np

from insignia.models import Box
from worker.features.base import Floats


def of_box(box: Box) -> Floats:
    if box.polygon and len(box.polygon) == 4:
        return of_points(box.polygon)
    return rectangle(box.x, box.y, box.width, box.height)


def of_points(corners: list[tuple[float, float]]) -> Floats:
    return np.array(corners, np.float32)


def rectangle(x: float, y: float, width: float, height: float) -> Floats:
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], np.float32)


def area(outline: Floats) -> float:
    return cv2.contourArea(outline)


def common(one: Floats, other: Floats) -> float:
    """The area that both cover."""
    return min(max(cv2.intersectConvexConvex(one, other)[0], 0), area(one), area(other))


def overlap(one: Floats, other: Floats) -> float:
    """Intersection over union."""
    both = common(one, other)
    return both / max(area(one) + area(other) - both, 1e-6)


def distance(one: Floats, other: Floats) -> float:
    """Between their centres, in units of their size."""
    apart = float(np.linalg.norm(one.mean(axis=0) - other.mean(axis=0)))
    return apart / max(float(np.sqrt(max(area(one), area(other)))), 1)


def ordered_like(outline: Floats, model: Floats) -> Floats:
    """The same corners, each in the place of the model's nearest: references differ in where they start."""
    orders = [np.roll(way, shift, axis=0) for way in (outline, outline[::-1]) for shift in range(4)]
    return min(orders, key=lambda corners: float(np.square(corners - model).sum()))
