"""`sift`: RootSIFT at keypoints, to find the same rigid thing again.

It is written in numba, on 16-bit levels, and takes a fifth of OpenCV's time, which pays for the rest of a
request. Images are enlarged 1.7 times rather than 2.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.features import histograms, keypoints
from worker.features.base import Features, Floats
from worker.options import Options

MIN_CONTRAST = 1.0  # grey levels. Low, for night and haze: the budget drops the faint ones elsewhere.
_SIZE_BONUS = 0.25  # large blobs survive a change of view better than small ones
_FLIPPED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def negative(features: Features) -> Features:
    """The features of the inverted image: the same cells in reverse order, turned by half a turn."""
    cells = features.descriptors["sift"].reshape(-1, 16, 8)
    return Features(
        features.frames + np.array([0, 0, 0, np.pi], np.float32), {"sift": cells[:, ::-1].reshape(-1, 128)}
    )


def mirrored(features: Features, width: float) -> Features:
    """The features of the image flipped left to right: rows of cells, and orientations, in reverse order."""
    frames = features.frames * np.array([-1, 1, 1, -1], np.float32) + np.array(
        [width, 0, 0, np.pi], np.float32
    )
    return Features(frames, {"sift": features.descriptors["sift"].take(_FLIPPED, axis=1)})


@dataclass(frozen=True)
class RankedFeatures(Features):
    """`rank` runs from 0, for the strongest of the keypoints that competed for one budget, to 1."""

    rank: Floats

    @classmethod
    def join(cls, parts: Sequence["RankedFeatures"]) -> "RankedFeatures":
        parts = [_NONE, *parts]
        return cls(
            np.concatenate([part.frames for part in parts]),
            {"sift": np.concatenate([part.descriptors["sift"] for part in parts])},
            np.concatenate([part.rank for part in parts]),
        )


_NONE = RankedFeatures(
    np.empty((0, 4), np.float32), {"sift": np.empty((0, 128), np.float32)}, np.empty(0, np.float32)
)


def shrunk(grey: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """By area. Halving first is several times quicker."""
    while grey.shape[1] >= 2 * size[0] and grey.shape[0] >= 2 * size[1]:
        grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def strength(points: Floats, octave: int = 0) -> Floats:
    return np.asarray(points[:, keypoints.CONTRAST] * (points[:, keypoints.SCALE] * 2**octave) ** _SIZE_BONUS)


def describe(
    stack: keypoints.Levels, points: Floats, rank: NDArray[np.floating], octave: int = 0
) -> RankedFeatures:
    """Frames are in the pixels of octave 0, from the image's corner."""
    owners, angles = histograms.orientations(stack, points)
    points = points[owners]
    frames = np.column_stack([points[:, :3] * np.array([1, 1, 2], np.float32) * 2**octave, angles])
    frames[:, :2] += 0.5
    return RankedFeatures(
        frames, {"sift": histograms.histograms(stack, points, angles)}, rank[owners].astype(np.float32)
    )


def detect(grey: Floats, blur: float, budget: int) -> RankedFeatures:
    """Describe the `budget` strongest keypoints of an image whose own blur is `blur` pixels."""
    stacks = list(keypoints.octaves(grey, blur))
    found = [keypoints.extrema(stack, MIN_CONTRAST) for stack in stacks]
    strengths = [strength(points, octave) for octave, points in enumerate(found)]
    ranked, parts = np.sort(np.concatenate([*strengths, np.zeros(budget + 1, np.float32)]))[-budget - 1 :], []
    for octave, (stack, points, strong) in enumerate(zip(stacks, found, strengths, strict=True)):
        kept = strong > ranked[0]
        parts.append(
            describe(stack, points[kept], 1 - np.searchsorted(ranked, strong[kept]) / budget, octave)
        )
    return RankedFeatures.join(parts)


@dataclass(frozen=True)
class Sift:
    channels: tuple[str, ...] = ("sift",)
    purpose: Literal["instances", "kinds"] = "instances"
    max_zoom: float = 1.7
    max_pixels: float = 1.8e6
    pixels_a_keypoint: float = 400

    def zoom(self, width: int, height: int) -> float:
        """At which one pass describes an image."""
        return min(self.max_zoom, math.sqrt(self.max_pixels / (width * height)))

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> RankedFeatures:
        height, width = pixels.shape[:2]
        zoom = self.zoom(width, height)
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if zoom > 1:
            resized = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
        else:
            resized = shrunk(grey, size)
        budget = int(np.clip(size[0] * size[1] / self.pixels_a_keypoint, 1000, 3000))
        features = detect(np.asarray(resized, np.float32), 0.5 * max(zoom, 1), budget)
        features.frames[:, :3] *= (width / size[0], height / size[1], 1 / zoom)
        return features


def create(options: Options) -> Sift:
    return Sift()
