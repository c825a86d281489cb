"""A video by its frames: decode, cut into shots, recognise the key frames, follow, and keep the ledger."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from insignia.models import Recognition, RecognizeOptions
from insignia.models.scans import VideoTotals, clock
from insignia.video import frames
from insignia.video.frames import Frame
from worker.scans.asking import Asker, in_order
from worker.scans.ledger import Ledger, State
from worker.scans.progress import Progress
from worker.scans.tracking import sampling, shots, tracker
from worker.scans.tracking.moments import Appearance, Moment
from worker.scans.tracking.sampling import Window

_RUN_UP_SECONDS = 3  # before a checkpoint, in which a resumed scan takes up its tracks again

Answered = tuple[Window, Recognition]


def scan(file: BinaryIO, asker: Asker, progress: Progress, cores: int, follow: bool) -> dict[str, Any]:
    """`follow` is for things with outlines. A kind is there for the whole of its key frame's window."""
    request, options, ledger = asker.request, asker.options, Ledger(State.model_validate(progress.state))
    floor = tracker.faintest(request.threshold) if follow else request.threshold
    brief = {"threshold": floor, "saliency": False, "explain": False, "metadata": False}
    asker = replace(asker, request=request.model_copy(update=brief))
    resumed = ledger.state.done
    with frames.opened(file, options.max_video_seconds, options.max_video_pixels, min(cores, 8)) as video:
        shown = video.frames(max(resumed - _RUN_UP_SECONDS, 0))
        first = next(shown)

        def noted(answered: Answered) -> Answered:
            window, answer = answered
            # Only labels below the threshold may have been left out.
            complete = bool(answer.labels) and answer.labels[-1].score < request.threshold
            ledger.note([each for each in answer.truncated if not (each == "labels" and complete)])
            ledger.metadata |= {each.label: each.metadata for each in answer.labels}
            length, reached = video.container.declared, window.stills[-1].end
            done = reached / length if length and reached <= length + 1 else video.container.progress
            progress.show(0.99 * done, f"{clock(reached)} of {clock(length)}" if length else clock(reached))
            return answered

        with closing(
            key_frames(chain([first], shown), lambda each: asker.picture(each.rgb()), cores)
        ) as keys:
            for moment in (followed if follow else held)(map(noted, keys), request):
                if moment.time >= resumed:
                    ledger.enter(moment, first.size)
                    if progress.is_due:
                        rows = ledger.take_rows()
                        progress.save(ledger.state, rows)
        totals = VideoTotals(
            duration=round(ledger.state.done, 3),
            width=first.size[0],
            height=first.size[1],
            warnings=video.container.warnings(),
            truncated=ledger.state.truncated,
            labels=ledger.close(),
        )
    return progress.finish(totals, ledger.take_rows())


def key_frames(
    video: Iterable[Frame], recognize: Callable[[Frame], Recognition], cores: int
) -> Generator[Answered, None, None]:
    """Each window with the answer for its key frame."""
    windows, last = sampling.windows(shots.with_cuts(video)), None
    with closing(in_order(lambda each: each.frame and recognize(each.frame), windows, cores)) as answers:
        for window, answer in answers:
            last = answer or last
            assert last
            yield window, last


def followed(answers: Iterable[Answered], request: RecognizeOptions) -> Generator[Moment, None, None]:
    tracks = tracker.Tracker(request.threshold, request.region)
    for window, answer in answers:
        yield from tracks.feed(window, answer.labels)
    yield from tracks.finish()


def held(answers: Iterable[Answered], _: RecognizeOptions) -> Generator[Moment, None, None]:
    for window, answer in answers:
        things = [Appearance(each.label, each.score) for each in answer.labels]
        yield Moment(window.stills[0].time, window.stills[-1].end, window.after_cut, things)
