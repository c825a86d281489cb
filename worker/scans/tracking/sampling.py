"""Which frames are recognised: one in each 0.6 seconds, and more where something comes and goes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from insignia.video.frames import Frame
from worker.scans.tracking.changes import ChangeDetector
from worker.scans.tracking.pyramids import Pyramid
from worker.scans.tracking.shots import ShotFrame

SECONDS = 0.6  # of a period of the clock. A shot's last one is half to one and a half times as long.
_CANDIDATE_SECONDS = 0.099  # between the frames that may become key frames, and so keep their colours
_MOST_FRAMES = 36  # of a period
_MOST_BYTES = 160 * 2**20  # of the colours that a period and a half keeps


@dataclass(frozen=True)
class Window:
    """The frames that lie nearest to one key frame, which `key` indexes.

    There is no `frame` to recognise if it repeats the last that was recognised whole.
    """

    pyramids: list[Pyramid]
    after_cut: bool
    key: int
    frame: Frame | None


@dataclass(eq=False)
class _Entry:
    pyramid: Pyramid
    after_cut: bool
    frame: Frame | None
    is_key: bool = False

    @property
    def seconds(self) -> float:
        return self.pyramid.end - self.pyramid.time


def windows(frames: Iterable[ShotFrame]) -> Iterator[Window]:
    asked: Pyramid | None = None
    for run in _around_keys(_keys_by_change(_keys_by_clock(frames))):
        at, key = next((at, each) for at, each in enumerate(run) if each.is_key)
        asked = None if run[0].after_cut else asked
        is_new = not (asked and key.pyramid.repeats(asked))
        frame, key.frame = key.frame, None
        if frame and not frame.focus:
            asked, frame = (key.pyramid, frame) if is_new else (asked, None)
        yield Window([each.pyramid for each in run], run[0].after_cut, at, frame)


def _keys_by_clock(frames: Iterable[ShotFrame]) -> Iterator[_Entry]:
    """A period's key frame is the sharpest of the three candidates that lie nearest to its middle."""
    for period in _periods(frames):
        middle = (period[0].pyramid.time + period[-1].pyramid.end) / 2
        near = sorted(
            (e for e in period if e.frame), key=lambda e: abs(e.pyramid.time + e.seconds / 2 - middle)
        )
        max(near[:3], key=lambda each: each.pyramid.sharpness()).is_key = True
        yield from period


def _periods(frames: Iterable[ShotFrame]) -> Iterator[list[_Entry]]:
    """Each has a candidate. A frame that is held for a whole period, as a slide is, is one by itself."""
    run: list[_Entry] = []
    for shown in frames:
        entry = _Entry(shown.pyramid, shown.after_cut, shown.frame)
        if run and (shown.after_cut or max(entry.seconds, run[-1].seconds) >= SECONDS):
            yield run
            run = []
        candidates = [at for at, each in enumerate(run) if each.frame]
        if run and entry.seconds < _CANDIDATE_SECONDS and len(run) - candidates[-1] < _MOST_FRAMES // 6:
            since = shown.pyramid.time - run[candidates[-1]].pyramid.time
            entry.frame = shown.frame if since >= _CANDIDATE_SECONDS else None
        if entry.frame:
            entry.frame = entry.frame.compact()
        else:  # What is too small to follow in it is bridged from one candidate to the next.
            entry.pyramid = entry.pyramid.reduced()
        run.append(entry)
        kept = sum(each.frame.bytes for each in run if each.frame)
        is_long = shown.pyramid.time - run[0].pyramid.time >= 1.5 * SECONDS or len(run) >= 1.5 * _MOST_FRAMES
        if len(candidates) > 1 and (is_long or kept > _MOST_BYTES):
            ends = run[0].pyramid.time + SECONDS - 1e-3
            later = (at for at in candidates[1:] if at >= _MOST_FRAMES or run[at].pyramid.time >= ends)
            count = next(later, candidates[-1])
            yield run[:count]
            run = run[count:]
    if run:
        yield run


def _keys_by_change(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """Makes a key frame of each candidate that shows what the key frames on its two sides do not."""
    detector, waiting = ChangeDetector(), list[_Entry]()
    last: Pyramid | None = None

    def examined(following: Pyramid | None) -> Iterator[_Entry]:
        nonlocal last
        pyramids = [last, *(each.pyramid for each in waiting), following]
        for at, entry in enumerate(waiting):
            keys = [each for each in (last, following) if each]
            if entry.frame and not any(entry.pyramid.repeats(key) for key in keys):
                sides = [_near(entry, each) for each in (pyramids[: at + 1][::-1], pyramids[at + 2 :])]
                if part := detector.new_part(entry.pyramid, keys, sides):
                    # Footage of people sets this off often, and a small part costs little to recognise.
                    entry.is_key, entry.frame = True, replace(entry.frame, focus=part if any(sides) else None)
            last, entry.frame = (entry.pyramid, entry.frame) if entry.is_key else (last, None)
            yield entry
        waiting.clear()
        last = following

    for entry in entries:
        if entry.after_cut:
            yield from examined(None)
        if entry.is_key:
            yield from examined(entry.pyramid)
            yield entry
        else:
            waiting.append(entry)
    yield from examined(None)


def _near(entry: _Entry, side: list[Pyramid | None]) -> list[Pyramid]:
    """The frames up to the next candidate. There are none for a frame that is held as long itself."""
    count = math.ceil(_CANDIDATE_SECONDS / entry.seconds) if entry.seconds < _CANDIDATE_SECONDS else 0
    return list(filter(None, side[:count]))


def _around_keys(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    """Runs with one key frame each. The frames between two are shared out, but a held one takes none."""
    run: list[_Entry] = []
    for entry in entries:
        if run and entry.after_cut:
            yield run
            run = []
        key = next((at for at, each in enumerate(run) if each.is_key), None) if entry.is_key else None
        if key is not None:
            halfway = len(run) if entry.seconds >= SECONDS else (key + len(run)) // 2 + 1
            count = key + 1 if run[key].seconds >= SECONDS else halfway
            yield run[:count]
            run = run[count:]
        run.append(entry)
    if run:
        yield run
