"""A video's frames as a player shows them: upright, square pixels, deinterlaced, SDR, timed from zero."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from insignia.video import FORMATS, colour, container

Pixels = NDArray[np.uint8]
_Timed = tuple[float, av.VideoFrame]

_LUMA_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
_TEN_BITS = ("yuv420p10le", "yuv422p10le", "yuv444p10le")
_USUAL_MATRICES = (1, 2, 9)  # BT.709, none stated, and BT.2020
_LARGE_BYTES = 2**24
_DECODED_AT_ONCE = 2**25  # pixels, since each thread of a decoder holds a frame of its own
_MOST_HELD = 1000  # packets since a key frame, while skipping
_REORDERED = 8  # frames between two that are not B-frames
_PADDING = 2  # decoders count their aligned buffers against max_pixels


@dataclass(frozen=True)
class _Display:
    """The stored picture is stretched to `size`, transposed if `turned`, and then read with these steps."""

    size: tuple[int, int]
    turned: bool
    down: int
    across: int

    def upright(self, pixels: Pixels) -> Pixels:
        turned = pixels.swapaxes(0, 1) if self.turned else pixels
        return np.ascontiguousarray(turned[:: self.down, :: self.across])


@dataclass(frozen=True)
class Frame:
    """On screen from `time` to `end`. Its pixels are converted only when asked for.

    `focus` is x, y, width and height of the only part that needs a look, where a reader has chosen one.
    """

    time: float
    end: float
    _stored: av.VideoFrame
    _display: _Display
    focus: tuple[float, float, float, float] | None = None

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._display.size
        return (height, width) if self._display.turned else (width, height)

    @property
    def bytes(self) -> int:
        """The memory that it keeps in use."""
        return sum(plane.buffer_size for plane in self._stored.planes)

    def compact(self) -> "Frame":
        """The same at 8 bits, if it is large: that halves what a frame of 4K from a phone holds."""
        if self.bytes < _LARGE_BYTES or self._stored.colorspace not in _USUAL_MATRICES:
            return self
        return replace(self, _stored=VideoReformatter().reformat(self._stored, format="yuv420p", threads=1))

    def rgb(self) -> Pixels:
        return self._display.upright(colour.convert(self._stored, self._display.size, "rgb24"))

    def grey(self) -> Pixels:
        """The luma, in whatever range the video has it."""
        stored, size = self._stored, self._display.size
        if stored.format.name not in (*_LUMA_FIRST, *_TEN_BITS) or (stored.width, stored.height) != size:
            return self._display.upright(colour.convert(stored, size, "gray"))
        plane, is_deep = stored.planes[0], stored.format.name in _TEN_BITS
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        luma = (rows.view("<u2") if is_deep else rows)[: stored.height, : stored.width]
        # A copy, since a view would keep the colour planes in memory too.
        grey = np.right_shift(luma, 2, np.empty(luma.shape, np.uint8)) if is_deep else luma.copy()
        return self._display.upright(grey)


class Video:
    """It can be read once, from start to end."""

    def __init__(
        self, source: container.Container, max_seconds: float, max_pixels: int, threads: int
    ) -> None:
        streams = [s for s in source.av.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            raise UnsupportedMedia(
                "The file has no picture. Send a video, or send this to a collection of sounds."
            )
        best = source.av.streams.best("video")
        self.stream = next((each for each in streams if best and each.index == best.index), streams[0])
        if not self.stream.codec_context:
            raise UnsupportedMedia("The video's codec is unknown. Send H.264, HEVC, VP9, AV1 or MPEG-2.")
        self.container, self._max_seconds, self._max_pixels = source, max_seconds, max_pixels
        self._check(self.stream.width, self.stream.height, source.declared or 0)
        self.stream.codec_context.options = {"max_pixels": str(_most_coded(max_pixels))}
        most = max(_DECODED_AT_ONCE // max(self.stream.width * self.stream.height, 1), 1)
        self.stream.thread_type, self.stream.thread_count = "AUTO", min(threads, most)
        self.rate = self.stream.guessed_rate or self.stream.average_rate or Fraction(25)

    def frames(self, start: float = 0) -> Iterator[Frame]:
        """Those that are on screen after `start`."""
        return (frame for frame in self._frames(deque([start]), to_the_end=True) if frame.end > start)

    def frames_at(self, times: Iterable[float]) -> Iterator[tuple[float, Frame]]:
        """The frame on screen at each time, in order. What lies between is mostly not decoded."""
        wanted = deque(sorted(times))
        for frame in self._frames(wanted, to_the_end=False):
            while wanted and wanted[0] < frame.end:
                yield wanted.popleft(), frame
            if not wanted:
                return

    def _frames(self, wanted: deque[float], to_the_end: bool) -> Iterator[Frame]:
        timed = _deinterlaced(self._timed(self._needed(wanted, to_the_end)))
        if not (first := next(timed, None)):
            raise Invalid(f"No frame of the video could be decoded. Send a whole file, in {FORMATS}.")
        (time, stored), display = first, self._display(first[1])
        self._check(*display.size, 0)
        for end, following in timed:
            yield Frame(time, end, stored, display)
            time, stored = end, following
        yield Frame(time, time + self._length(stored), stored, display)

    def _needed(self, wanted: deque[float], to_the_end: bool) -> "Iterator[av.Packet[Any]]":
        """Leaves out whole groups of pictures. Seeking would be quicker, but is inexact in MPEG-TS."""
        held: list[av.Packet[Any]] = []
        for packet in self.container.packets(self.stream):
            stamp = packet.dts if packet.pts is None else packet.pts
            time = math.inf if stamp is None else self.container.seconds(self.stream, stamp)
            # The second's lead is for the frames that a decoder or the deinterlacer holds back.
            early = bool(wanted) and time < wanted[0] - 1
            if early and packet.is_keyframe:
                held.clear()
            held.append(packet)
            if not early or len(held) > _MOST_HELD:
                yield from held
                held.clear()
                if to_the_end:
                    wanted.clear()

    def _timed(self, packets: "Iterator[av.Packet[Any]]") -> Iterator[_Timed]:
        """Times rise strictly: a frame with no timestamp, or one out of order, follows the one before."""
        last, due = -math.inf, 0.0
        decoded = (stored for packet in packets for stored in self.container.decode(packet))
        stamped = ((stored.best_effort_timestamp, stored) for stored in decoded)
        for stamp, stored in _restamped(decoded) if self.container.is_avi else stamped:
            time = due if stamp is None else max(self.container.seconds(self.stream, stamp), 0)
            last = time if time > last else last + 1e-3
            due = last + self._length(stored)
            self._check(stored.width, stored.height, last)
            yield last, stored

    def _length(self, stored: av.VideoFrame) -> float:
        return float((stored.duration or 0) * (self.stream.time_base or 0) or 1 / self.rate)

    def _display(self, stored: av.VideoFrame) -> _Display:
        aspect = self.stream.sample_aspect_ratio or 1
        size = max(round(stored.width * aspect), 1), stored.height
        matrix = stored.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        turned = abs(b) > abs(a)
        down, across = (b, c) if turned else (d, a)
        return _Display(size, turned, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def _check(self, width: int, height: int, seconds: float) -> None:
        if width * height > self._max_pixels:
            raise TooLarge(
                f"The video's frames of {width} x {height} have more than the limit of "
                f"{self._max_pixels:,} pixels. Send a smaller one, or raise --max-video-pixels."
            )
        check_length(seconds, self._max_seconds)


def check_length(seconds: float, limit: float) -> None:
    if seconds > limit:
        raise TooLarge(
            f"The video is longer than the limit of {limit:g} seconds. "
            "Send it in parts, or raise --max-video-seconds."
        )


@contextmanager
def opened(
    file: BinaryIO, max_seconds: float = math.inf, max_pixels: int = 2**29, threads: int = 0
) -> Iterator[Video]:
    """`threads` decode, and 0 means one for each core."""
    with container.opened(file, max_pixels=str(_most_coded(max_pixels))) as source:
        yield Video(source, max_seconds, max_pixels, threads)


def _most_coded(max_pixels: int) -> int:
    return min(_PADDING * max(max_pixels, 2**21), 2**31 - 1)


def _restamped(decoded: Iterator[av.VideoFrame]) -> Iterator[tuple[int | None, av.VideoFrame]]:
    """AVI stamps frames in the order of decoding. Sorted, those are the times at which to show them."""
    waiting: deque[av.VideoFrame] = deque()
    stamps: list[int] = []
    for stored in decoded:
        waiting.append(stored)
        heapq.heappush(stamps, stored.pts or 0)
        if len(waiting) > _REORDERED:
            yield heapq.heappop(stamps), waiting.popleft()
    yield from zip(sorted(stamps), waiting, strict=True)


def _deinterlaced(frames: Iterator[_Timed]) -> Iterator[_Timed]:
    """One frame for each pair of fields. A broadcast may change its size or its interlacing on the way."""
    for _, run in itertools.groupby(
        frames, lambda each: (each[1].width, each[1].height, each[1].format.name)
    ):
        for first in run:
            if first[1].interlaced_frame:
                yield from _through_yadif(first, run)  # noqa: B031
            else:
                yield first


def _through_yadif(first: _Timed, rest: Iterator[_Timed]) -> Iterator[_Timed]:
    graph, stored = av.filter.Graph(), first[1]
    source = graph.add_buffer(None, stored.width, stored.height, stored.format, time_base=Fraction(1, 1000))
    graph.link_nodes(source, graph.add("yadif", deint="interlaced"), graph.add("buffersink")).configure()
    waiting: deque[tuple[float, int]] = deque()
    for each in itertools.chain([first], rest, [None]):
        if each:
            waiting.append((each[0], each[1].duration))
        graph.vpush(each[1] if each else None)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                whole = graph.vpull()
                time, whole.duration = waiting.popleft()
                yield time, whole
