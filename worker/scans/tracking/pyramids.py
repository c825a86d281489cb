"""A frame in grey at several sizes: all that cuts and tracks are read from."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from insignia.video.frames import Frame, Pixels

_LARGEST, _SMALLEST = 2048, 200  # longest sides, between which the levels lie
_COMPARED = 640  # a mark of 12 pixels in a frame of 1920 still fills one of these
_NOISE = 12  # grey levels


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Each level halves the one before. The first is the frame halved `skipped` times."""

    time: float
    end: float
    size: tuple[int, int]
    levels: list[Pixels]
    skipped: int

    @classmethod
    def of(cls, frame: Frame) -> Self:
        levels = [frame.grey()]
        while max(levels[-1].shape) > _SMALLEST and min(levels[-1].shape) > 1:
            rows, columns = (side // 2 for side in levels[-1].shape)
            even = levels[-1][: 2 * rows, : 2 * columns]
            levels.append(np.asarray(cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)))
        skipped = sum(max(level.shape) > _LARGEST for level in levels[:-1])
        return cls(frame.time, frame.end, frame.size, levels[skipped:], skipped)

    @property
    def bytes(self) -> int:
        return sum(level.nbytes for level in self.levels)

    def reduced(self) -> Self:
        """Without its largest level, if the frame is larger than HD."""
        return replace(self, levels=self.levels[1:], skipped=self.skipped + 1) if self.skipped else self

    def within(self, side: int) -> Pixels:
        """The largest level that is no longer than `side`."""
        return next((level for level in self.levels if max(level.shape) <= side), self.levels[-1])

    def sharpness(self) -> float:
        return cv2.norm(cv2.Laplacian(self.within(_COMPARED), cv2.CV_16S), cv2.NORM_L1)

    def repeats(self, other: Self) -> bool:
        """Whether no part of the picture has changed."""
        side = min(_COMPARED, max(self.size) // 2)  # single pixels flicker as a codec renews them
        return cv2.norm(self.within(side), other.within(side), cv2.NORM_INF) <= _NOISE
