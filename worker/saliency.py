"""Findings -> what a user sees: a saliency map, and a box for each instance (thesis 3.3.3)."""

import base64

import cv2
import numpy as np
from numpy.typing import NDArray

from insignia.models import Box
from worker.features.base import Floats
from worker.findings import Finding, probability
from worker.media import Signal

_SIDE = 160  # of the map, at most
_FILL = 0.35  # a verified outline is at least this bright: all of it was compared, not only its keypoints
_BLOB = 110  # the level at which a map is cut into boxes, of 255


def saliency_map(signal: Signal, finding: Finding) -> NDArray[np.uint8]:
    """Each feature's share, spread over its neighbourhood. The brightest place is 255."""
    height, width = signal.values.shape[:2]
    zoom = min(_SIDE / max(width, height), 1)
    columns, rows = max(round(width * zoom), 1), max(round(height * zoom), 1)
    x, y, size, share = finding.heat().T
    cells = np.clip(y * rows / height, 0, rows - 1).astype(int) * columns
    cells += np.clip(x * columns / width, 0, columns - 1).astype(int)
    heat = np.bincount(cells, share, rows * columns).reshape(rows, columns).astype(np.float32)
    if finding.places:
        spread = cv2.contourArea(finding.places[0].outline) ** 0.5 / 8
    else:
        spread = max(0.3 * float(np.median(size)) if len(size) else 0, 0.03 * max(width, height))
    sigma = float(np.clip(spread * zoom, 0.8, 8))
    heat = np.maximum(cv2.GaussianBlur(heat, (0, 0), sigma), 0)
    heat /= max(float(heat.max()), 1e-12)
    if finding.places:
        inside = np.zeros_like(heat)
        for place in finding.places:
            corners = np.clip(place.outline * (columns / width, rows / height) - 0.5, -1e4, 1e4)
            cv2.fillConvexPoly(inside, np.rint(corners * 16).astype(np.int32), 1, shift=4)
        heat = (1 - _FILL) * np.sqrt(heat) + _FILL * cv2.GaussianBlur(inside, (0, 0), sigma / 2)
        heat /= max(float(heat.max()), 1e-12)
    return np.rint(heat * 255).astype(np.uint8)


def data_url(grey: NDArray[np.uint8]) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", grey)[1].data).decode()


def _box(signal: Signal, outline: Floats, score: float, tilted: bool) -> Box:
    """In the upload's pixels. The box ends at the image's edge, and the polygon need not."""
    corners = signal.in_upload(outline)
    left, top = np.clip(corners.min(axis=0), 0, (signal.width, signal.height)).tolist()
    right, bottom = np.clip(corners.max(axis=0), 0, (signal.width, signal.height)).tolist()
    return Box(
        x=round(left),
        y=round(top),
        width=round(right) - round(left),
        height=round(bottom) - round(top),
        score=score,
        polygon=[(round(x, 1), round(y, 1)) for x, y in corners.tolist()] if tilted else None,
    )


def outlined_boxes(signal: Signal, finding: Finding, threshold: float) -> list[Box]:
    return [_box(signal, place.outline, probability(place.odds), True) for place in finding.places]


def salient_boxes(signal: Signal, finding: Finding, grey: NDArray[np.uint8]) -> list[Box]:
    """For things with no outline: a box around each bright part of the map, the heaviest first."""
    _, parts, shapes, _ = cv2.connectedComponentsWithStats((grey >= _BLOB).astype(np.uint8))
    masses = np.bincount(parts.ravel(), grey.ravel())[1:]
    zoom = np.array(signal.values.shape[1::-1]) / grey.shape[::-1]
    boxes = []
    for part in np.argsort(-masses):
        if (share := masses[part] / masses.max()) > 0.4:
            x, y, width, height, _ = shapes[part + 1]
            corners = np.array([[x, y], [x + width, y + height]]) * zoom
            boxes.append(_box(signal, corners, probability(finding.odds + float(np.log(share))), False))
    return boxes
