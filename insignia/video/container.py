"""A media file's packets on a player's clock, and what went wrong in reading them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Stream

from insignia import media
from insignia.errors import Invalid, UnsupportedMedia
from insignia.video import FORMATS, broadcasts

# FFmpeg is told the format, and never guesses: playlists and concat files would have it open other files.
_DEMUXERS = {
    "video/mp4": "mov",
    "video/quicktime": "mov",
    "video/webm": "matroska",
    "video/x-matroska": "matroska",
    "video/x-msvideo": "avi",
    "video/mp2t": "mpegts",
    "video/mpeg": "mpeg",
    "audio/mp4": "mov",
    "audio/wav": "wav",
    "audio/flac": "flac",
    "audio/ogg": "ogg",
    "audio/mpeg": "mp3",
}
_SPLICED = ("mpegts", "mpeg")  # their clock may jump, where recordings were joined
_JUMP_SECONDS = 10  # A shorter leap of the clock is taken for a frame that stays on screen.
_LONGEST_HELD_SECONDS = 3600
_MOST_NESTED = 16  # joined recordings, each with stream ids that none before it had
_SLACK_SECONDS = 0.5  # by which a whole file may fall short of its header
_NO_INDEX = (
    "The file is damaged, or cut short before its index, which MP4 and MOV often keep at the end. "
    "Send the whole file."
)


class Container:
    """`declared` is the length in seconds that the file claims, if it claims one."""

    def __init__(self, av_container: InputContainer, file: BinaryIO, codec_options: dict[str, str]) -> None:
        self.av, self._file, self._codec_options = av_container, file, codec_options
        self._spliced = av_container.format.name in _SPLICED
        self._is_transport = av_container.format.name == "mpegts"
        self.is_avi = av_container.format.name == "avi"
        self._origin = self._start()
        self.declared = self._declared()
        self._read, self._reached = 0, 0.0  # bytes and seconds
        self._damaged = 0
        self._broke_off = False
        self._left_out: set[str] = set()

    def _start(self) -> float:
        """Where recordings are joined, a later one's streams may have the earliest timestamps."""
        first = (*self.av.streams.video[:1], *self.av.streams.audio[:1]) if self._spliced else ()
        starts = [float(s.start_time * (s.time_base or 0)) for s in first if s.start_time is not None]
        return min(starts, default=(self.av.start_time or 0) / av.time_base)

    def _declared(self) -> float | None:
        if self.is_avi:  # FFmpeg shortens the duration of one that is cut short
            return max((float(s.frames * (s.time_base or 0)) for s in self.av.streams.video), default=None)
        if self._spliced or not self.av.duration:  # FFmpeg subtracts two readings of a clock that may jump
            return None
        seconds = self.av.duration / av.time_base
        from_zero = "matroska" in self.av.format.name and seconds > self._origin
        return seconds - self._origin if from_zero else seconds

    @property
    def progress(self) -> float:
        return self._read / max(self.av.size or 0, 1)

    def seconds(self, stream: Stream, timestamp: int) -> float:
        return float(timestamp * (stream.time_base or 0)) - self._origin

    def packets(self, stream: Stream) -> "Iterator[av.Packet[Any]]":
        """Those of the stream, and of recordings that are joined to it. An empty one flushes a decoder."""
        shift, length, last_pts, last_dts, last_stream, last_position = 0, 0, 0, None, stream, 0
        for packet, position in self._in_parts(self.av, stream, 0, 0):
            if self._spliced and packet.dts is not None and packet.pts is not None:
                step = 0 if last_dts is None else packet.dts + shift - last_dts
                seconds = float(step * packet.time_base)
                if last_dts is None:
                    if not -_SLACK_SECONDS < (late := self.seconds(stream, packet.pts)) < _JUMP_SECONDS:
                        shift = -round(late / packet.time_base)
                elif packet.stream is not last_stream or self._is_join(seconds, last_position, position):
                    shift = last_pts + length - packet.pts
                # The usual step, since a packet's own duration may be only a tick of the clock.
                length = max(packet.duration or 0, step if 0 < seconds < _SLACK_SECONDS else 0)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                last_pts = packet.pts if last_dts is None else max(last_pts, packet.pts)
                last_dts, last_stream, last_position = packet.dts, packet.stream, position
            self._reach(packet)
            self._read = max(self._read, position)
            yield packet

    def _is_join(self, leap: float, last: int, position: int) -> bool:
        """Whether the clock's leap, between the packets at two positions, is no time on screen."""
        if leap < _JUMP_SECONDS:
            return leap <= -_SLACK_SECONDS
        if not self._is_transport:
            self._left_out.add("The file's clock leaps ahead, as where two are joined. The gap is left out.")
            return True
        return leap > _LONGEST_HELD_SECONDS or not broadcasts.is_unbroken(self._file, last, position)

    def _in_parts(
        self, part: InputContainer, stream: Stream, offset: int, depth: int
    ) -> "Iterator[tuple[av.Packet[Any], int]]":
        """Packets with their positions in the file, in which `part` starts at `offset`.

        A joined recording may have other stream ids, which FFmpeg passes over. So wherever the stream pauses
        or ends, the bytes in between are opened as a file of their own.
        """
        last, resumed, due = -1, 0, None
        others: dict[int, int] = {}  # where each other stream of this type began, since the last pause

        def between(end: int) -> "Iterator[tuple[av.Packet[Any], int]]":
            beside = {id for id, start in others.items() if start < last}
            others.clear()
            if beside and stream.type == "video":
                self._left_out.add("The file holds several programmes at once. Only one was read.")
            if self._is_transport:
                yield from self._joined(stream, beside, offset + last + 1, offset + end, depth + 1)

        try:
            for packet in part.demux():
                if not packet.size:
                    # PyAV ends with an empty packet for each stream, and fails on one that it has not listed.
                    if packet.dts is None and packet.pos is None:
                        break
                    continue
                if self.is_avi:  # it has no others, and FFmpeg's guesses are wrong around B-frames
                    packet.pts = packet.dts
                if packet.stream.index != stream.index:
                    if not self._spliced:
                        self._reach(packet)
                    elif packet.stream.type == stream.type and (packet.pos or 0) > resumed:
                        others.setdefault(packet.stream.id, packet.pos or 0)
                    continue
                if packet.pos and packet.dts is not None:
                    if due is None or abs(packet.dts - due) * packet.time_base > _SLACK_SECONDS:
                        yield from between(resumed := packet.pos)
                    last = packet.pos
                due = due if packet.dts is None else packet.dts + (packet.duration or 0)
                yield packet, offset + max(last, 0)
        except (av.FFmpegError, OSError):
            self._broke_off = True
        yield _flush(stream), offset
        yield from between(part.size or 0)

    def _joined(
        self, like: Stream, beside: set[int], start: int, end: int, depth: int
    ) -> "Iterator[tuple[av.Packet[Any], int]]":
        """What a range of bytes has in place of the stream. Those `beside` it are other programmes."""
        options = self._codec_options
        with (
            suppress(Invalid),
            _open(broadcasts.ByteRange(self._file, start, end), "mpegts", options) as part,
        ):
            for stream in part.streams:
                is_other = stream.type == like.type and stream.id not in (like.id, *beside)
                if not is_other or stream.start_time is None:
                    continue
                if depth > _MOST_NESTED or not stream.codec_context:
                    self._left_out.add("A recording that is joined to this one could not be read.")
                    return
                stream.codec_context.options = dict(options)
                yield _flush(like), start
                yield from self._in_parts(part, stream, start, depth)
                return

    def _reach(self, packet: "av.Packet[Any]") -> None:
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            self._reached = max(self._reached, self.seconds(packet.stream, stamp + (packet.duration or 0)))

    def decode(self, packet: "av.Packet[Any]") -> list[Any]:
        """A damaged packet gives no frames, as in a player."""
        try:
            frames: list[Any] = packet.decode()
        except av.FFmpegError:
            self._damaged += 1
            return []
        if not packet.size:  # Its stream may go on after a joined recording.
            packet.stream.codec_context.flush_buffers()
        self._damaged += any(frame.is_corrupt for frame in frames)
        return frames

    def warnings(self) -> list[str]:
        """Known once the packets have been read."""
        return self._damage() + sorted(self._left_out)

    def _damage(self) -> list[str]:
        declared = self.declared or 0
        if self._reached < declared - min(_SLACK_SECONDS, max(declared / 10, 0.2)):
            return [f"The file is cut short: it holds {self._reached:.1f} of its {declared:.1f} seconds."]
        torn = self._is_transport and all((self.av.size or 0) % n for n in broadcasts.PACKET_SIZES)
        if self._broke_off or torn:
            return [f"The file is cut short: it breaks off after {self._reached:.1f} seconds."]
        if self._damaged:
            return [
                f"The file is damaged or cut short: {self._damaged:,} of its frames did not decode whole."
            ]
        return []


@contextmanager
def opened(file: BinaryIO, **codec_options: str) -> Iterator[Container]:
    file.seek(0)
    demuxer = _DEMUXERS.get(media.media_type(file.read(media.SIGNATURE_BYTES)) or "")
    if not demuxer:
        raise UnsupportedMedia(f"The file is not a video in a known format. Send {FORMATS}.")
    file.seek(0)
    with _open(file, demuxer, codec_options) as av_container:
        if not av_container.streams.video and not av_container.streams.audio:
            raise Invalid(_NO_INDEX)
        yield Container(av_container, file, codec_options)


def _open(
    file: BinaryIO | broadcasts.ByteRange, demuxer: str, codec_options: dict[str, str]
) -> InputContainer:
    try:
        return av.open(
            cast(BinaryIO, file),
            "r",
            demuxer,
            options=codec_options,
            container_options={"protocol_whitelist": "none"},
            metadata_errors="replace",
        )
    except (av.FFmpegError, OSError):
        raise Invalid(_NO_INDEX) from None


def _flush(stream: Stream) -> "av.Packet[Any]":
    packet: av.Packet[Any] = av.Packet()
    packet.stream, packet.time_base = stream, stream.time_base  # type: ignore[assignment]
    return packet
