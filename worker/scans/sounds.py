"""A video by its sound, in pieces that are each recognised as a recording."""

import io
import math
import wave
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from insignia.errors import Invalid
from insignia.models.scans import VideoTotals, clock
from insignia.video import container
from insignia.video.frames import check_length
from insignia.video.sound import Samples, Sound
from worker.scans.aggregator import Aggregator, State
from worker.scans.batch import BatchRecognizer, in_order
from worker.scans.progress import Progress

PIECE_SECONDS = 60
_CONTEXT_SECONDS = 5  # on both sides, so that a sound across the seam is heard whole
_PAUSE_SECONDS = 0.1  # by which two pieces may differ about the seam


@dataclass(frozen=True)
class _Piece:
    """It answers for `start` to `end`. Its samples begin earlier, at `offset`, and may end later."""

    start: float
    end: float
    offset: float
    samples: Samples


def scan(file: BinaryIO, recognizer: BatchRecognizer, progress: Progress, cores: int) -> dict[str, Any]:
    limit, aggregator = recognizer.options.max_video_seconds, Aggregator(State.model_validate(progress.state))
    brief = recognizer.request.model_copy(update={"saliency": False, "explain": False, "metadata": False})
    recognizer = replace(recognizer, request=brief, options=replace(recognizer.options, max_seconds=math.inf))
    with container.opened(file) as source:
        check_length(source.declared or 0, limit)
        sound, resumed = Sound(source), aggregator.state.done
        pieces = (piece for piece in _pieces(sound, limit) if piece.start >= resumed)
        with closing(
            in_order(lambda each: recognizer.file(_wav(each.samples, sound.rate)), pieces, cores)
        ) as heard:
            for piece, answer in heard:
                aggregator.note(answer.labels, answer.truncated)
                for label in answer.labels:
                    for segment in label.segments:
                        start = max(piece.offset + segment.start, piece.start)
                        end = min(piece.offset + segment.end, piece.end)
                        if start < end:
                            aggregator.extend(label.label, start, end, segment.score, _PAUSE_SECONDS)
                aggregator.state.done = piece.end
                progress.show(0.99 * source.progress, clock(piece.end))
                progress.save(aggregator.state, aggregator.take_rows())
        if not aggregator.state.done:
            raise Invalid("None of the sound could be decoded. Send the whole file.")
        totals = VideoTotals(
            duration=round(aggregator.state.done, 3),
            warnings=source.warnings(),
            truncated=aggregator.state.truncated,
            labels=aggregator.close(),
        )
    return progress.finish(totals, aggregator.take_rows())


def _pieces(sound: Sound, limit: float) -> Iterator[_Piece]:
    rate, start, offset, reached = sound.rate, 0, 0, 0
    blocks: list[Samples] = []
    for block in sound.blocks():
        blocks.append(block)
        reached += len(block)
        check_length(reached / rate, limit)
        while reached > ((end := start + PIECE_SECONDS) + _CONTEXT_SECONDS) * rate:
            samples = np.concatenate(blocks)
            yield _Piece(start, end, offset, samples[: (end + _CONTEXT_SECONDS - offset) * rate])
            blocks = [samples[(end - _CONTEXT_SECONDS - offset) * rate :]]
            start, offset = end, end - _CONTEXT_SECONDS
    if reached:
        yield _Piece(start, reached / rate, offset, np.concatenate(blocks))


def _wav(samples: Samples, rate: int) -> bytes:
    encoded = io.BytesIO()
    with wave.open(encoded, "wb") as file:
        file.setparams((samples.shape[1], 4, rate, 0, "NONE", ""))
        file.writeframes((np.nan_to_num(samples).clip(-1.9, 1.9) * 2**30).astype(np.int32).tobytes())
    return encoded.getvalue()
