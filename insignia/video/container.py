"""A media file's packets on a player's clock, and what went wrong in reading them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Stream

from insignia import media
from insignia.errors import Invalid, UnsupportedMedia
from insignia.video import FORMATS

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
_JUMP_SECONDS = 10
_SLACK_SECONDS = 0.5  # by which a whole file may fall short of its header
_TRANSPORT_PACKETS = (188, 192)
_NO_INDEX = (
    "The file is damaged, or cut short before its index, which MP4 and MOV often keep at the end. "
    "Send the whole file."
)


class Container:
    """`declared` is the length in seconds that the file claims, if it claims one."""

    def __init__(self, av_container: InputContainer) -> None:
        self.av = av_container
        self._origin = (av_container.start_time or 0) / av.time_base
        self._spliced = av_container.format.name in _SPLICED
        self.is_avi = av_container.format.name == "avi"
        self.declared = self._declared()
        self._read, self._reached = 0, 0.0  # bytes and seconds
        self._damaged = 0
        self._broke_off = False

    def _declared(self) -> float | None:
        if self.is_avi:  # FFmpeg shortens the duration of one that is cut short
            return max((float(s.frames * (s.time_base or 0)) for s in self.av.streams.video), default=None)
        return self.av.duration / av.time_base if self.av.duration else None

    @property
    def progress(self) -> float:
        return self._read / max(self.av.size or 0, 1)

    def seconds(self, stream: Stream, timestamp: int) -> float:
        return float(timestamp * (stream.time_base or 0)) - self._origin

    def packets(self, stream: Stream) -> "Iterator[av.Packet[Any]]":
        """The last is empty, and flushes the decoder."""
        shift, expected = 0, None
        try:
            for packet in self.av.demux():
                if not packet.size:
                    continue
                own = packet.stream.index == stream.index
                if self.is_avi:  # it has no others, and FFmpeg's guesses are wrong around B-frames
                    packet.pts = packet.dts
                if own and self._spliced and packet.dts is not None and packet.pts is not None:
                    step = 0 if expected is None else packet.dts + shift - expected
                    if not -_SLACK_SECONDS < step * packet.time_base < _JUMP_SECONDS:
                        shift -= step
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    expected = packet.dts + (packet.duration or 0)
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = self.seconds(packet.stream, stamp + (packet.duration or 0))
                    self._reached = max(self._reached, end)
                self._read = max(self._read, packet.pos or 0)
                if own:
                    yield packet
        except (av.FFmpegError, OSError):
            self._broke_off = True
        flush: av.Packet[Any] = av.Packet()
        flush.stream, flush.time_base = stream, stream.time_base  # type: ignore[assignment]
        yield flush

    def decode(self, packet: "av.Packet[Any]") -> list[Any]:
        """A damaged packet gives no frames, as in a player."""
        try:
            frames: list[Any] = packet.decode()
        except av.FFmpegError:
            self._damaged += 1
            return []
        self._damaged += any(frame.is_corrupt for frame in frames)
        return frames

    def warnings(self) -> list[str]:
        """Known once the packets have been read."""
        # Matroska counts its duration from zero, and the others from their first timestamp.
        declared = (self.declared or 0) - (self._origin if "matroska" in self.av.format.name else 0)
        if not self._spliced and self._reached < declared - min(_SLACK_SECONDS, max(declared / 10, 0.2)):
            return [f"The file is cut short: it holds {self._reached:.1f} of its {declared:.1f} seconds."]
        torn = self.av.format.name == "mpegts" and all((self.av.size or 0) % n for n in _TRANSPORT_PACKETS)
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
    try:
        av_container = av.open(
            file,
            "r",
            demuxer,
            options=codec_options,
            container_options={"protocol_whitelist": "none"},
            metadata_errors="replace",
        )
    except (av.FFmpegError, OSError):
        raise Invalid(_NO_INDEX) from None
    with av_container:
        if not av_container.streams.video and not av_container.streams.audio:
            raise Invalid(_NO_INDEX)
        yield Container(av_container)
