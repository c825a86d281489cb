"""`sift`: RootSIFT at blobs, to find the same rigid thing again."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.features import histograms, keypoints
from worker.features.base import Features, Floats
from worker.options import Options

_MIN_CONTRAST = 1.0  # grey levels. Low, for night and haze: the budget drops the faint ones elsewhere.
_SIZE_BONUS = 0.25  # large blobs survive a change of view better than small ones


def negative(features: Features) -> Features:
    """The features of the inverted image: the same cells in reverse order, turned by half a turn."""
    cells = features.descriptors["sift"].reshape(-1, 16, 8)
    return Features(
        features.frames + np.array([0, 0, 0, np.pi], np.float32), {"sift": cells[:, ::-1].reshape(-1, 128)}
    )


def detect(grey: Floats, blur: float, budget: int) -> Features:
    """Describe the `budget` strongest keypoints of an image whose own blur is `blur` pixels."""
    stacks = list(keypoints.octaves(grey, blur))
    found = [keypoints.extrema(stack, _MIN_CONTRAST) for stack in stacks]
    strengths = [
        points[:, keypoints.CONTRAST] * (points[:, keypoints.SCALE] * 2**o) ** _SIZE_BONUS
        for o, points in enumerate(found)
    ]
    ranked = np.sort(np.concatenate([*strengths, np.zeros(budget + 1, np.float32)]))
    frames, descriptors = [np.empty((0, 4), np.float32)], [np.empty((0, 128), np.float32)]
    for octave, (stack, points, strength) in enumerate(zip(stacks, found, strengths, strict=True)):
        points = points[strength > ranked[-budget - 1]]
        owners, angles = histograms.orientations(stack, points)
        points = points[owners]
        descriptors.append(histograms.histograms(stack, points, angles))
        frames.append(np.column_stack([points[:, :3] * np.array([1, 1, 2], np.float32) * 2**octave, angles]))
    features = Features(np.concatenate(frames), {"sift": np.concatenate(descriptors)})
    features.frames[:, :2] += 0.5  # from pixel centres to the image's corner
    return features


@dataclass(frozen=True)
class Sift:
    channels: tuple[str, ...] = ("sift",)
    purpose: Literal["instances", "kinds"] = "instances"
    max_zoom: float = 1.7
    max_pixels: float = 1.8e6
    pixels_a_keypoint: float = 400

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        height, width = pixels.shape[:2]
        zoom = min(self.max_zoom, (self.max_pixels / (width * height)) ** 0.5)
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        resized = cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
        budget = int(np.clip(size[0] * size[1] / self.pixels_a_keypoint, 1000, 3000))
        features = detect(np.asarray(resized, np.float32), 0.5 * max(zoom, 1), budget)
        features.frames[:, :3] *= (width / size[0], height / size[1], 1 / zoom)
        return features


def create(options: Options) -> Sift:
    return Sift()
