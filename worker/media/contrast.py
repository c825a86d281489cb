"""Contrast that grey levels would lose. Keypoints and templates are of grey levels alone."""

import cv2
import numpy as np

from worker.media import Pixels

_SURVEYED = 256  # pixels a side, about, at which a picture is looked over
_BRIGHT, _MOST_GAIN = 150, 5
_COLOURED = 45  # levels of chroma across an edge that matters
_FLAT = 0.15  # of that: an edge with less change of brightness is lost in grey
_FEWEST = 0.001  # of the picture's pixels, which such edges must fill
_SQUARE = np.ones((3, 3), np.uint8)


def restored(pixels: Pixels) -> Pixels:
    """Brighter if all of it is dark, and shaded where two colours of equal brightness meet.

    Most pictures need neither, and come back as they are.
    """
    step = max(round((pixels.shape[0] * pixels.shape[1]) ** 0.5 / _SURVEYED), 1)
    size = max(pixels.shape[1] // step, 1), max(pixels.shape[0] // step, 1)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST)
    planes = cv2.split(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb))
    grey, red, blue = (cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _SQUARE) for plane in planes)
    colour = cv2.max(red, blue)
    if cv2.countNonZero(edges := cv2.compare(colour, _COLOURED, cv2.CMP_GT)):  # type: ignore[call-overload]
        lost = (edges > 0) & (cv2.dilate(grey, _SQUARE) < _FLAT * colour)
        # Where most coloured edges nearby show in grey too, the few that do not are no loss.
        window = (max(size) // 16 | 1,) * 2
        lost &= cv2.blur(lost.astype(np.float32), window) > cv2.blur(edges.astype(np.float32), window) / 510
        if lost.mean() > _FEWEST:
            return _shaded(pixels, np.dstack(planes[1:]), lost.astype(np.uint8))
    counts = np.cumsum(cv2.calcHist([planes[0]], [0], None, [256], [0, 256]))
    brightest = max(int(np.searchsorted(counts, 0.98 * counts[-1])), _BRIGHT // _MOST_GAIN)
    if brightest > 0.75 * _BRIGHT:
        return pixels
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=_BRIGHT / brightest), np.uint8)


def _shaded(pixels: Pixels, chroma: Pixels, lost: Pixels) -> Pixels:
    """Around the lost edges, brightness follows the axis along which their colours differ most."""
    colours = chroma[cv2.dilate(lost, _SQUARE) > 0].astype(np.float32)
    middle, axis = colours.mean(axis=0), np.linalg.eigh(np.cov(colours.T))[1][:, -1]
    axis *= np.copysign(1, axis.sum())
    reach = max(lost.shape) // 8 | 1
    near = cv2.blur(cv2.dilate(lost, np.ones((reach, reach), np.uint8)) * np.uint8(255), (reach // 2,) * 2)
    matrix = np.array([[1, *axis, -middle @ axis], [0, 1, 0, 0], [0, 0, 1, 0]])
    shaded = cv2.cvtColor(
        cv2.transform(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), matrix), cv2.COLOR_YCrCb2RGB
    )
    share = cv2.resize(near, pixels.shape[1::-1]).astype(np.float32) / 255
    return np.asarray(cv2.blendLinear(shaded, pixels, share, 1 - share), np.uint8)
