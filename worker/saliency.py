"""Findings -> what a user sees: a saliency map, and a box for each instance (thesis 3.3.3)."""

import base64

import cv2
import numpy as np
from numpy.typing import NDArray

from insignia.models import Box
from worker.findings import Detection, Finding, probability
from worker.media import Signal

_SIDE = 160  # of the map, unless a thing would have less than `_SMALLEST` a side
_SMALLEST, _MOST_PIXELS = 8, 400_000
_FILL = 0.35  # a verified outline is at least this bright: all of it was compared, not only its keypoints
_BLOB = 110  # the level at which a map is cut into boxes, of 255


def _size(signal: Signal, detections: list[Detection]) -> tuple[int, int]:
    """Of the map: small, unless that would lose a small thing."""
    zoom = _SIDE / max(signal.width, signal.height)
    if detections:
        smallest = min(cv2.contourArea(one.outline) for one in detections) ** 0.5 / signal.scale
        zoom = max(
            zoom, min(_SMALLEST / (smallest + 1), (_MOST_PIXELS / (signal.width * signal.height)) ** 0.5)
        )
    zoom = min(zoom, max(signal.scale, 1))
    return max(round(signal.width * zoom), 1), max(round(signal.height * zoom), 1)


def saliency_map(signal: Signal, finding: Finding) -> NDArray[np.uint8]:
    """Each feature's share, spread around it, over the whole upload. The brightest is 255."""
    columns, rows = _size(signal, finding.detections)
    zoom, points = np.array([columns / signal.width, rows / signal.height]), finding.heat()
    x, y = np.clip(signal.in_upload(points[:, :2]) * zoom, 0, (columns - 1, rows - 1)).astype(int).T
    heat = (
        np.bincount(y * columns + x, points[:, 3], rows * columns).reshape(rows, columns).astype(np.float32)
    )
    if finding.detections:
        spread = float(np.median([cv2.contourArea(one.outline) for one in finding.detections])) ** 0.5 / 8
    else:
        spread = max(
            0.3 * float(np.median(points[:, 2])) if len(points) else 0, 0.03 * max(signal.values.shape[:2])
        )
    sigma = float(np.clip(spread / signal.scale * zoom.max(), 0.8, 8))
    heat = np.maximum(cv2.GaussianBlur(heat, (0, 0), sigma), 0)
    heat /= max(float(heat.max()), 1e-12)
    if finding.detections:
        inside = np.zeros_like(heat)
        for one in finding.detections:
            corners = np.clip(signal.in_upload(one.outline) * zoom - 0.5, -1e5, 1e5)
            cv2.fillConvexPoly(inside, np.rint(corners * 16).astype(np.int32), 1, shift=4)
        heat = (1 - _FILL) * np.sqrt(heat) + _FILL * cv2.GaussianBlur(inside, (0, 0), sigma / 2)
        heat /= max(float(heat.max()), 1e-12)
    return np.rint(heat * 255).astype(np.uint8)


def data_url(grey: NDArray[np.uint8]) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", grey)[1].data).decode()


def _box(signal: Signal, corners: NDArray[np.floating], odds: float) -> Box:
    """Around corners in the upload's pixels, up to the image's edge."""
    left, top = np.clip(corners.min(axis=0), 0, (signal.width, signal.height)).tolist()
    right, bottom = np.clip(corners.max(axis=0), 0, (signal.width, signal.height)).tolist()
    return Box(
        x=round(left),
        y=round(top),
        width=round(right) - round(left),
        height=round(bottom) - round(top),
        score=probability(odds),
    )


def outlined_boxes(signal: Signal, finding: Finding, threshold: float) -> list[Box]:
    """The polygon need not end at the image's edge."""
    boxes = []
    for one in finding.detections:
        if probability(one.odds) >= threshold:
            box = _box(signal, corners := signal.in_upload(one.outline), one.odds)
            box.polygon, box.mirrored = (
                [(round(x, 1), round(y, 1)) for x, y in corners.tolist()],
                one.mirrored,
            )
            boxes.append(box)
    return boxes


def salient_boxes(signal: Signal, finding: Finding, grey: NDArray[np.uint8], threshold: float) -> list[Box]:
    """For things with no outline: a box around each bright part of the map, the heaviest first."""
    _, parts, shapes, _ = cv2.connectedComponentsWithStats((grey >= _BLOB).astype(np.uint8))
    masses = np.bincount(parts.ravel(), grey.ravel())[1:]
    zoom = np.array([signal.width, signal.height]) / grey.shape[::-1]
    boxes = []
    for part in np.argsort(-masses):
        if (share := masses[part] / masses.max()) > 0.4:
            x, y, width, height, _ = shapes[part + 1]
            corners = np.array([[x, y], [x + width, y + height]]) * zoom
            boxes.append(_box(signal, corners, finding.odds + float(np.log(share))))
    return [box for box in boxes if box.score >= threshold]
