"""A scan drawn on its video: outlines and names on every frame, with the sound kept."""

import bisect
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image

from insignia import drawing
from insignia.errors import Invalid, UnsupportedMedia
from insignia.models import LabelResult
from insignia.models.scans import Timeline, Track, VideoScan
from insignia.video import container, frames
from insignia.video.sound import Sound

_H264 = "libx264", {"preset": "veryfast", "crf": "20"}, "aac"
_VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "7", "crf": "30", "b": "0"}, "libopus"
CODECS = {".mp4": _H264, ".mov": _H264, ".mkv": _H264, ".webm": _VP9}

_TICK = Fraction(1, 90_000)
_BT709 = 1  # FFmpeg's AVCOL_SPC_BT709
_EPSILON = 1e-4  # a scan's times are rounded down to milliseconds


def colour(rank: int) -> drawing.Colour:
    return drawing.COLOURS[rank % len(drawing.COLOURS)]


class Writer:
    """Encodes RGB frames at their own times. The format follows the `suffix`."""

    def __init__(self, output: OutputContainer, suffix: str, size: tuple[int, int], rate: Fraction) -> None:
        codec, options, self.sound_codec = CODECS[suffix]
        stream: Any = output.add_stream(codec, rate, options)
        stream.width, stream.height = (side + side % 2 for side in size)  # colour has half the resolution
        stream.pix_fmt, stream.codec_context.time_base, stream.codec_context.colorspace = (
            "yuv420p",
            _TICK,
            _BT709,
        )
        self._output, self._stream = output, stream

    def write(self, image: Image.Image, time: float) -> None:
        pixels = np.asarray(image)
        even = np.pad(pixels, [(0, image.height % 2), (0, image.width % 2), (0, 0)], "edge")
        frame = av.VideoFrame.from_ndarray(even, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
        frame.pts, frame.time_base = round(time / _TICK), _TICK
        self._output.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._output.mux(self._stream.encode(None))


def draw(
    source: Path, scan: VideoScan, target: Path, on_progress: Callable[[float], object] = lambda _: None
) -> None:
    """`on_progress` is given the seconds that are drawn."""
    if (suffix := target.suffix.lower()) not in CODECS:
        raise Invalid(f"A drawn video's name must end in one of {', '.join(CODECS)}.")
    with ExitStack() as stack:
        video = stack.enter_context(frames.opened(stack.enter_context(source.open("rb"))))
        sound = None
        with suppress(UnsupportedMedia):
            sound = Sound(stack.enter_context(container.opened(stack.enter_context(source.open("rb")))))
        output = stack.enter_context(av.open(f"file:{target}", "w", options={"movflags": "+faststart"}))
        writer, copied, heard = None, iter([math.inf]), 0.0
        for frame in video.frames():
            if writer is None:
                writer = Writer(output, suffix, frame.size, video.rate)
                copied = (
                    _copy(sound, output, output.add_stream(writer.sound_codec, 48_000)) if sound else copied
                )
            image = Image.fromarray(frame.rgb())
            shown = {rank: found for rank, each in enumerate(scan.labels) if (found := at(each, frame.time))}
            drawing.annotate(image, list(shown.values()), 1, [colour(rank) for rank in shown])
            writer.write(image, frame.time)
            while heard < frame.end:
                heard = next(copied, math.inf)
            on_progress(frame.end)
        assert writer
        writer.close()
        for _ in copied:
            pass


def at(label: Timeline, time: float) -> LabelResult | None:
    """The label as it is seen at this time, if it is. Each box has its track's score, which stays still."""
    time += _EPSILON
    place = bisect.bisect(label.segments, time, key=lambda each: each.start) - 1
    if place < 0 or time >= (segment := label.segments[place]).end:
        return None
    boxes = [
        track.boxes[bisect.bisect(track.boxes, time, key=lambda box: box.time) - 1].model_copy(
            update={"score": track.score}
        )
        for track in _tracks_from(label, segment.start, time)
        if time < track.end
    ]
    return LabelResult(label=label.label, score=segment.score, boxes=list(boxes))


def _tracks_from(label: Timeline, first: float, last: float) -> list[Track]:
    """Those that start between the two times."""
    start = bisect.bisect_left(label.tracks, first, key=lambda track: track.start)
    return label.tracks[start : bisect.bisect(label.tracks, last, key=lambda track: track.start)]


def _copy(sound: Sound, output: OutputContainer, stream: Any) -> Iterator[float]:
    """Encodes the sound a block at a time, and gives the seconds reached."""
    done = 0
    for block in sound.blocks():
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", sound.layout)
        frame.sample_rate, frame.pts, frame.time_base = sound.rate, done, Fraction(1, sound.rate)
        output.mux(stream.encode(frame))
        done += len(block)
        yield done / sound.rate
    output.mux(stream.encode(None))
