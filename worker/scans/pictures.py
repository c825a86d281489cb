"""A video by its frames: decode, cut into shots, recognise the key frames, follow, and add up."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from PIL import Image

from insignia.models import Recognition, RecognizeOptions
from insignia.models.scans import VideoTotals, clock
from insignia.video import frames
from insignia.video.frames import Frame
from worker.scans.aggregator import Aggregator, State, millisecond
from worker.scans.batch import BatchRecognizer, in_order
from worker.scans.progress import Progress
from worker.scans.tracking import sampling, shots, tracker
from worker.scans.tracking.detections import Detection, TrackedFrame
from worker.scans.tracking.sampling import Window

_PIXELS_AT_ONCE = 2 * 4096 * 2304  # that are being recognised, however many cores there are
_RUN_UP_SECONDS = 3  # before a checkpoint, in which a resumed scan takes up its tracks again

Answered = tuple[Window, Recognition]


def scan(
    file: BinaryIO, recognizer: BatchRecognizer, progress: Progress, cores: int, follow: bool
) -> dict[str, Any]:
    """`follow` is for things with outlines. A kind is there for the whole of its key frame's window."""
    request, options, aggregator = (
        recognizer.request,
        recognizer.options,
        Aggregator(State.model_validate(progress.state)),
    )
    floor = tracker.faintest(request.threshold) if follow else request.threshold
    brief = {"threshold": floor, "saliency": False, "explain": False, "metadata": False}
    recognizer = replace(recognizer, request=request.model_copy(update=brief))
    resumed = aggregator.state.done
    with frames.opened(file, options.max_video_seconds, options.max_video_pixels, min(cores, 8)) as video:
        shown = video.frames(max(resumed - _RUN_UP_SECONDS, 0))
        first = next(shown)

        def recognize(frame: Frame) -> Recognition:
            return recognizer.picture(frame.rgb(), frame.focus if follow else None)

        def noted(answered: Answered) -> Answered:
            window, answer = answered
            # Only labels below the threshold may have been left out.
            complete = bool(answer.labels) and answer.labels[-1].score < request.threshold
            cuts = [each for each in answer.truncated if not (each == "labels" and complete)]
            aggregator.note(answer.labels, cuts)
            if (frame := window.frame) and (answer.labels or not frame.focus):
                number, evidence = millisecond(frame.time), aggregator.state.evidence
                aggregator.keep(
                    evidence.offer(number, answer.labels, lambda: Image.fromarray(frame.rgb()), True)
                )
            length, reached = video.container.declared, window.pyramids[-1].end
            done = reached / length if length and reached <= length + 1 else video.container.progress
            progress.show(0.99 * done, f"{clock(reached)} of {clock(length)}" if length else clock(reached))
            return answered

        with closing(key_frames(chain([first], shown), recognize, cores)) as keys:
            for tracked in (followed if follow else held)(map(noted, keys), request):
                if tracked.time >= resumed:
                    aggregator.enter(tracked, first.size)
                    if progress.is_due:
                        rows = aggregator.take_rows()
                        progress.save(aggregator.state, rows)
        totals = VideoTotals(
            duration=round(aggregator.state.done, 3),
            width=first.size[0],
            height=first.size[1],
            warnings=video.container.warnings(),
            truncated=aggregator.state.truncated,
            labels=aggregator.close(),
        )
    return progress.finish(totals, aggregator.take_rows())


def key_frames(
    video: Iterable[Frame], recognize: Callable[[Frame], Recognition], cores: int
) -> Generator[Answered, None, None]:
    """Each window with the answer for its key frame."""
    if not (first := next(rest := iter(video), None)):
        return
    cores = min(cores, max(_PIXELS_AT_ONCE // math.prod(first.size), 1))
    windows, last = sampling.windows(shots.with_cuts(chain([first], rest))), None
    with closing(in_order(lambda each: each.frame and recognize(each.frame), windows, cores)) as answers:
        for window, answer in answers:
            last = last if window.frame and window.frame.focus else answer or last
            answer = answer or last
            assert answer
            yield window, answer


def followed(answers: Iterable[Answered], request: RecognizeOptions) -> Generator[TrackedFrame, None, None]:
    tracks = tracker.Tracker(request.threshold, request.region)
    for window, answer in answers:
        yield from tracks.feed(window, answer.labels)
    yield from tracks.finish()


def held(answers: Iterable[Answered], _: RecognizeOptions) -> Generator[TrackedFrame, None, None]:
    for window, answer in answers:
        things = [Detection(each.label, each.score) for each in answer.labels]
        yield TrackedFrame(window.pyramids[0].time, window.pyramids[-1].end, window.after_cut, things)
