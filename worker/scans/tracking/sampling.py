"""Which frames are recognised: one in each short window of a shot, the sharpest near its middle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from insignia.video.frames import Frame
from worker.scans.tracking.pyramids import Pyramid
from worker.scans.tracking.shots import Shown

SECONDS = 0.6  # of a window. A shot's last one is half to one and a half times as long
_MOST_FRAMES = 36


@dataclass(frozen=True)
class Window:
    """`key` indexes `pyramids`. There is no `frame` to recognise if it repeats the last that was."""

    pyramids: list[Pyramid]
    after_cut: bool
    key: int
    frame: Frame | None


def windows(frames: Iterable[Shown]) -> Iterator[Window]:
    asked: Pyramid | None = None
    for run in _runs(frames):
        middle = len(run) // 2
        near = sorted({middle + step * (len(run) // 6) for step in (-1, 0, 1)})
        key = max(near, key=lambda at: run[at].pyramid.sharpness())
        is_new = run[0].after_cut or not (asked and run[key].pyramid.repeats(asked))
        asked = run[key].pyramid if is_new else asked
        yield Window(
            [each.pyramid for each in run], run[0].after_cut, key, run[key].frame if is_new else None
        )


def _runs(frames: Iterable[Shown]) -> Iterator[list[Shown]]:
    run: list[Shown] = []
    for shown in frames:
        if run and shown.after_cut:
            yield run
            run = []
        while run and (
            shown.frame.time - run[0].frame.time >= 1.5 * SECONDS or len(run) >= 1.5 * _MOST_FRAMES
        ):
            ends = run[0].frame.time + SECONDS - 1e-3
            count = sum(each.frame.time < ends for each in run[:_MOST_FRAMES])
            yield run[:count]
            run = run[count:]
        run.append(shown)
    if run:
        yield run
