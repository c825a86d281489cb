"""Following one outline from frame to frame, by aligning the patch in which it was recognised.

The patch is never renewed from a followed frame, so it cannot drift onto whatever passes in front.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats
from worker.scans.tracking import outlines
from worker.scans.tracking.pyramids import Pyramid

Homography = NDArray[np.float64]  # from the patch's pixels, counted from its centre, to the frame's

_SIDE, _LONGEST_RATIO = 36, 6  # the patch has the area of a square of this side
_STEPS, _SETTLED = 6, 0.15  # Gauss-Newton steps, and the move in the patch's pixels that ends them
_STIFFNESS = 0.02  # against changes of shape that the patch says little about
_SURE = 0.85  # a likeness that needs no search
_REACH, _MOST_REACH = 0.05, 48  # of a search: a part of the frame's side, and at most these patch pixels
_VISIBLE = 0.4  # of the patch, below which it has left the frame
_MOST_GROWTH, _MOST_SQUEEZE = 1.35, 2.5  # of the side in one frame, and of the shape since it was recognised


class Follower:
    """It goes forwards or backwards in time, as the pyramids are given."""

    def __init__(self, pyramid: Pyramid, outline: Floats) -> None:
        sides = np.linalg.norm(outline - np.roll(outline, -1, axis=0), axis=1) + 1e-3
        ratio = np.clip((sides[0] + sides[2]) / (sides[1] + sides[3]), 1 / _LONGEST_RATIO, _LONGEST_RATIO)
        self._size = width, height = round(_SIDE * ratio**0.5), round(_SIDE / ratio**0.5)
        self._corners = outlines.rectangle(-width / 2, -height / 2, width, height)
        self._first: Homography = np.asarray(cv2.getPerspectiveTransform(self._corners, outline), np.float64)
        self._pose, self._velocity, self._missed = self._first, np.zeros(2), 0
        x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
        self._points = np.column_stack([x.ravel(), y.ravel()]).astype(np.float32)
        self._known = self._inside(pyramid, self._pose)
        patch = self._sample(pyramid, self._pose)
        self._patch = _normalised(patch.ravel(), self._known).reshape(patch.shape)
        down, across = (slope.ravel() for slope in np.gradient(self._patch))
        u, v = self._points.T / (_SIDE / 2)
        self._jacobian = np.array([across * u, across * v, across, down * u, down * v, down], np.float32)
        strength = float(np.square(self._jacobian[[2, 5]]).sum()) + 1
        self._damping = np.diag([1, 1, 0.01, 1, 1, 0.01]) * _STIFFNESS * strength

    def moving_like(self, other: "Follower") -> None:
        self._velocity = other._velocity

    def step(self, pyramid: Pyramid, least: float) -> tuple[Floats, float] | None:
        """The outline in the next pyramid and its likeness up to 1, unless that is below `least`."""
        expected = _moved(self._pose, self._velocity * (self._missed + 1))
        pose, likeness = self._align(pyramid, expected)
        if likeness < _SURE:
            pose, likeness = max(
                (pose, likeness), self._align(pyramid, self._search(pyramid, expected)), key=_last
            )
        if likeness < least or not self._is_plausible(pose):
            self._missed += 1
            return None
        self._velocity = (_centre(pose) - _centre(self._pose)) / (self._missed + 1)
        self._pose, self._missed = pose, 0
        return self._outline(pose), likeness

    def _outline(self, pose: Homography) -> Floats:
        return np.asarray(cv2.perspectiveTransform(self._corners[None], pose)[0], np.float32)

    def _is_plausible(self, pose: Homography) -> bool:
        (a, b, _), (c, d, _), _ = np.linalg.solve(self._first, pose).tolist()
        turning, shearing = math.hypot(a + d, b - c), math.hypot(a - d, b + c)
        growth = abs(math.log(self._pitch(pose) / self._pitch(self._pose)))
        keeps_shape = turning + shearing < _MOST_SQUEEZE * (turning - shearing)
        return keeps_shape and growth < math.log(_MOST_GROWTH) * math.sqrt(self._missed + 1)

    def _pitch(self, pose: Homography) -> float:
        """Frame pixels to one of the patch."""
        return max(math.sqrt(outlines.area(self._outline(pose))) / _SIDE, 1e-3)

    def _sample(self, pyramid: Pyramid, pose: Homography, margin: int = 0) -> Floats:
        """Band-passed, so that neither noise nor shading counts."""
        level = min(max(round(math.log2(self._pitch(pose))) - pyramid.skipped, 0), len(pyramid.levels) - 1)
        shrink = 0.5 ** (level + pyramid.skipped)
        width, height = (side + 2 * margin for side in self._size)
        to_level = np.array([[shrink, 0, -0.5], [0, shrink, -0.5], [0, 0, 1]])
        from_patch = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, 1]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warp = to_level @ pose @ from_patch
        patch = cv2.warpPerspective(
            pyramid.levels[level], warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        ).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(patch, (5, 5), 1) - cv2.blur(patch, (13, 13)), np.float32)

    def _inside(self, pyramid: Pyramid, pose: Homography) -> Floats:
        """1 for each of the patch's pixels that lies in the frame."""
        outline = self._outline(pose)
        if outline.min() >= 0 and (outline <= pyramid.size).all():
            return np.ones(len(self._points), np.float32)
        points = cv2.perspectiveTransform(self._points[None], pose)[0]
        return np.asarray(((points >= 0) & (points <= pyramid.size)).all(axis=1), np.float32)

    def _search(self, pyramid: Pyramid, pose: Homography) -> Homography:
        """The best shift, of which the nearer is preferred: the next copy in a row looks the same."""
        reach = _REACH * max(pyramid.size) * math.sqrt(self._missed + 1) / self._pitch(pose)
        margin = min(max(round(reach), _SIDE // 3), _MOST_REACH)
        fit = cv2.matchTemplate(self._sample(pyramid, pose, margin), self._patch, cv2.TM_CCOEFF_NORMED)
        away = np.square(np.linspace(-1, 1, 2 * margin + 1, dtype=np.float32))
        x, y = cv2.minMaxLoc(fit - 0.15 * (away[:, None] + away))[3]
        return np.asarray(pose @ [[1, 0, x - margin], [0, 1, y - margin], [0, 0, 1.0]])

    def _align(self, pyramid: Pyramid, pose: Homography) -> tuple[Homography, float]:
        """Inverse-compositional Lucas-Kanade (Baker and Matthews, 2004), affine, with Cauchy weights."""
        visible = self._known * self._inside(pyramid, pose)
        if visible.mean() < _VISIBLE * self._known.mean() or not visible.any():
            return pose, 0
        model, best = _normalised(self._patch.ravel(), visible), (pose, -1.0)
        for _ in range(_STEPS):
            seen = _normalised(self._sample(pyramid, pose).ravel(), visible)
            best = max(best, (pose, float(seen @ model / visible.sum())), key=_last)
            error = seen - model
            weighted = self._jacobian * (visible / (1 + 2 * error**2))
            change = np.linalg.solve(weighted @ self._jacobian.T + self._damping, weighted @ error)
            if (size := np.abs(change).max()) > _SIDE / 4:
                break
            update = np.eye(3)
            update[:2] += change.reshape(2, 3) / (_SIDE / 2, _SIDE / 2, 1)
            pose = pose @ np.linalg.inv(update)
            if size < _SETTLED:
                return pose, best[1]
        return best


def _normalised(values: Floats, visible: Floats) -> Floats:
    """To a mean of 0 and a deviation of 1, and 0 where not visible. What is nearly flat stays small."""
    count = max(float(visible.sum()), 1)
    centred = (values - float(values @ visible) / count) * visible
    return np.asarray(centred / math.sqrt(float(centred @ centred) / count + 0.25), np.float32)


def _centre(pose: Homography) -> NDArray[np.float64]:
    return np.asarray(pose[:2, 2] / pose[2, 2])


def _moved(pose: Homography, shift: NDArray[np.float64]) -> Homography:
    return np.asarray([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]] @ pose)


def _last(pair: tuple[Any, float]) -> float:
    return pair[1]
