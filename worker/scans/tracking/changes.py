"""Whether a part of a frame shows something that the key frames around it do not.

Only such a thing needs a key frame of its own. What is still there in the next key frame is found in that,
and followed back.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from insignia.video.frames import Pixels
from worker.features.base import Floats
from worker.media import Rectangle
from worker.scans.tracking.pyramids import Pyramid

_SIDE = 480  # the longest at which frames are compared
_CELL = 8  # Frames are compared in squares of two by two cells, which overlap.
_MARGIN = 3  # cells
_RICH = 5.0  # grey levels of detail, below which a square holds nothing to recognise
_UNLIKE = 0.35  # the correlation below which a square shows something else
_STEADY = 0.85  # the correlation with the next frame of something rigid, unlike limbs, water or sparks
_GONE = 0.3  # the correlation with a frame that no longer shows it
_CALM = 0.05  # of the thing's energy, by which the ground may differ before and after

Squares = NDArray[np.bool_]


@dataclass(frozen=True)
class _Detail:
    """A small copy of a frame, its band-passed levels, and their energy in each square."""

    grey: Pixels
    levels: Floats
    energy: Floats

    @classmethod
    def of(cls, pyramid: Pyramid) -> Self:
        small = pyramid.within(_SIDE)
        size = [max(side // _CELL, 4) * _CELL for side in small.shape[::-1]]
        grey = np.asarray(cv2.resize(small, size), np.uint8)
        fine, coarse = (cv2.boxFilter(grey, cv2.CV_32F, (side, side)) for side in (3, 9))
        levels = np.asarray(fine - coarse, np.float32)
        return cls(grey, levels, _pooled(levels * levels))


class ChangeDetector:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._detail = lru_cache(12)(_Detail.of)  # A frame is compared several times.

    def new_part(
        self, pyramid: Pyramid, key_frames: list[Pyramid], sides: list[list[Pyramid]]
    ) -> Rectangle | None:
        """The part that is new, if any is.

        `sides` are the few frames before it and those after it, nearest first. A held frame needs none.

        A body that turns also shows what no key frame does, all the time. So the thing must be rigid, and
        either come or go from one frame to the next, or pass over ground that is the same before and after.
        """
        frame, keys = self._detail(pyramid), list(map(self._detail, key_frames))
        new: Squares = frame.energy > _RICH**2
        for key in keys:
            new &= _correlation(frame, key.levels) < _UNLIKE
        grounds, covered = [], np.zeros_like(new)  # A pan brings in what a key frame could not show.
        for key in keys:
            if not new.any():
                return None
            moved, inside = self._aligned(key, frame)
            new &= (_correlation(frame, moved) < _UNLIKE) | ~inside
            covered |= inside
            grounds.append(moved)
        new &= covered
        if not (new.any() and any(sides)):
            return _around(new, pyramid.size)
        steady, sudden = np.zeros_like(new), np.zeros_like(new)
        for first, second in [grounds, [key.levels for key in keys]] if len(keys) == 2 else []:
            sudden |= _pooled(np.square(first - second)) < _CALM * frame.energy
        for side in filter(None, sides):
            likeness = self._likeness(frame, side[0])
            steady |= likeness > _STEADY
            sudden |= likeness < _GONE
            if len(side) > 1 and (new & ((last := self._likeness(frame, side[-1])) < _GONE)).any():
                for following in [*(self._likeness(frame, each) for each in side[1:-1]), last]:
                    sudden |= (likeness > _STEADY) & (following < _GONE)
                    likeness = following
        return _around(new & steady & sudden, pyramid.size)

    def _likeness(self, frame: _Detail, pyramid: Pyramid) -> Floats:
        other = self._detail(pyramid)
        return np.maximum(
            _correlation(frame, self._aligned(other, frame)[0]), _correlation(frame, other.levels)
        )

    def _aligned(self, other: _Detail, frame: _Detail) -> tuple[Floats, Squares]:
        """The other's levels, moved to where the frame shows them, and the squares that it has."""
        place = self._flow.calc(frame.grey, other.grey, None)  # type: ignore[call-overload]
        height, width = frame.grey.shape
        place[..., 0] += np.arange(width, dtype=np.float32)
        place[..., 1] += np.arange(height, dtype=np.float32)[:, None]
        centres = place[_CELL::_CELL, _CELL::_CELL]
        inside = ((centres >= _CELL - 1) & (centres <= (width - _CELL + 1, height - _CELL + 1))).all(axis=2)
        return np.asarray(cv2.remap(other.levels, place, None, cv2.INTER_LINEAR), np.float32), inside


def _around(squares: Squares, size: tuple[int, int]) -> Rectangle | None:
    """In the frame's pixels, with a margin for the parts of the thing that were not marked."""
    # The squares overlap, so anything of a size to be recognised marks several.
    squares = squares & (cv2.boxFilter(squares.astype(np.uint8), -1, (3, 3), normalize=False) >= 3)
    if not squares.any():
        return None
    cells = np.argwhere(squares)[:, ::-1]
    low, high, counts = cells.min(axis=0), cells.max(axis=0) + 2, np.add(squares.shape[::-1], 1)
    (left, top), (right, bottom) = (np.clip([low - _MARGIN, high + _MARGIN] / counts, 0, 1) * size).tolist()
    return left, top, right - left, bottom - top


def _correlation(frame: _Detail, levels: Floats) -> Floats:
    both = _pooled(frame.levels * levels)
    return np.asarray(both / np.sqrt(frame.energy * _pooled(levels * levels) + 1), np.float32)


def _pooled(values: Floats) -> Floats:
    cells = cv2.resize(values, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    return np.asarray((cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / 4, np.float32)
