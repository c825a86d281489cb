"""Cuts: where most of a picture's detail does not carry over to the next frame, however it is moved."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import cv2
import numpy as np

from insignia.video.frames import Frame, Pixels
from worker.features.base import Floats
from worker.scans.tracking.pyramids import Pyramid

_SIZE, _CELL = (160, 96), 16
_REACH = 3  # frames on each side. A flash that is shorter is no cut
_FLAT, _RICH = 1.5, 5.0  # grey levels of detail: a cell has no say below the one, and a full say at the other
_ALIKE = 0.6  # the correlation from which a cell has carried over
_KEPT = 0.5  # of the detail, below which there may be a cut. Captions and a station's mark stay through one
_DROP = 0.25  # below the frames around it: rain and confetti never carry over


@dataclass(frozen=True)
class ShotFrame:
    frame: Frame
    pyramid: Pyramid
    after_cut: bool


@dataclass
class _Entry:
    frame: Frame | None  # until it is passed on, since its colours are large
    pyramid: Pyramid
    small: Pixels
    detail: Floats
    kept: float = 1.0  # from the frame before


def with_cuts(frames: Iterable[Frame]) -> Iterator[ShotFrame]:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    around: deque[_Entry | None] = deque([None] * (2 * _REACH + 1), 2 * _REACH + 1)
    for frame in chain(frames, repeat(None, _REACH)):
        entry = _entry(frame) if frame else None
        if entry and (previous := around[-1]):
            entry.kept = _kept(flow, previous, entry)
        around.append(entry)
        if (middle := around[_REACH]) and (shown := middle.frame):
            middle.frame = None
            known = list(around)
            before, after = list(filter(None, known[:_REACH])), list(filter(None, known[_REACH + 1 :]))
            yield ShotFrame(shown, middle.pyramid, _is_cut(flow, before, middle, after))


def _is_cut(flow: cv2.DISOpticalFlow, before: list[_Entry], middle: _Entry, after: list[_Entry]) -> bool:
    if middle.kept >= _KEPT:
        return False
    # The calmer side decides, by its worst frame: repeated frames say nothing of how wild a shot is.
    usual = max((min(each.kept for each in side) for side in (before, after) if side), default=1)
    across = [(before[-1], later) for later in after[-1:]] + [(before[0], middle)]
    return middle.kept < usual - _DROP and all(_kept(flow, *pair) < _KEPT for pair in across)


def _entry(frame: Frame) -> _Entry:
    pyramid = Pyramid.of(frame)
    small = np.asarray(cv2.resize(pyramid.levels[-1], _SIZE), np.uint8)
    grey = small.astype(np.float32)
    detail = cv2.blur(grey, (2, 2)) - cv2.blur(grey, (8, 8))
    return _Entry(frame, pyramid, small, np.asarray(detail, np.float32))


def _kept(flow: cv2.DISOpticalFlow, earlier: _Entry, later: _Entry) -> float:
    """The share of their detail that two frames have in common."""
    in_place = _agreement(earlier.detail, later.detail)
    if in_place >= _KEPT + _DROP:
        return in_place
    motion = flow.calc(later.small, earlier.small, None)  # type: ignore[call-overload]
    moved = cv2.remap(earlier.detail, motion + _GRID, None, cv2.INTER_LINEAR)
    return max(in_place, _agreement(np.asarray(moved, np.float32), later.detail))


def _agreement(one: Floats, other: Floats) -> float:
    cells = _SIZE[0] // _CELL, _SIZE[1] // _CELL
    first, second, both = (
        cv2.resize(product, cells, interpolation=cv2.INTER_AREA)
        for product in (one**2, other**2, one * other)
    )
    say = np.clip(np.sqrt(np.maximum(first, second)), _FLAT, _RICH) - _FLAT
    alike = both > _ALIKE * np.sqrt(first * second) + 0.01
    benefit = 2 * (_RICH - _FLAT)  # of the doubt, for frames that are nearly blank
    return float((say[alike].sum() + benefit) / (say.sum() + benefit))


_GRID = np.dstack(np.meshgrid(*map(range, _SIZE))).astype(np.float32)
