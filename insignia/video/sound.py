"""The sound of a video or an m4a file, a block at a time and on the player's clock."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from insignia.errors import UnsupportedMedia
from insignia.video.container import Container

Samples = NDArray[np.float32]

_GAP_SECONDS = 0.1  # a shorter one between two frames is the rounding of their timestamps
_BLOCK = 2**16
_HIGHEST_RATE = 48_000


class Sound:
    """Surround sound is mixed down to stereo."""

    def __init__(self, source: Container) -> None:
        stream = source.av.streams.best("audio")
        if not isinstance(stream, av.AudioStream):
            raise UnsupportedMedia(
                "The video has no sound, and the collection is one of sounds (features=audio). "
                "To judge its picture, send it to a collection with other features."
            )
        if not (stream.codec_context and stream.rate and stream.channels):
            raise UnsupportedMedia("The sound's codec is unknown. Send AAC, Opus, MP3, FLAC or PCM.")
        self.container, self._stream = source, stream
        self.rate, self.channels = min(stream.rate, _HIGHEST_RATE), min(stream.channels, 2)
        self.layout = "mono" if self.channels == 1 else "stereo"

    def blocks(self) -> Iterator[Samples]:
        """Arrays of (samples, channels), each of about a second."""
        held: list[Samples] = []
        count = 0
        for part in self._timed():
            held.append(part)
            if (count := count + len(part)) >= _BLOCK:
                yield np.concatenate(held)
                held, count = [], 0
        if count:
            yield np.concatenate(held)

    def _timed(self) -> Iterator[Samples]:
        """Silence stands where the sound starts late or drops out."""
        done = 0
        for time, block in self._decoded():
            missing = 0 if time is None else round(time * self.rate) - done
            if missing > _GAP_SECONDS * self.rate:
                for at in range(0, missing, _BLOCK):
                    yield np.zeros((min(_BLOCK, missing - at), self.channels), np.float32)
                done += missing
            done += len(block)
            yield block

    def _decoded(self) -> Iterator[tuple[float | None, Samples]]:
        resampler, shape = None, None
        for packet in self.container.packets(self._stream):
            for frame in self.container.decode(packet):
                # A broadcast changes between stereo and surround, and a resampler takes only one of them.
                if resampler is None or shape != (frame.format.name, frame.layout.name, frame.rate):
                    shape = frame.format.name, frame.layout.name, frame.rate
                    resampler = av.AudioResampler("flt", self.layout, self.rate)
                time = None if frame.pts is None else self.container.seconds(self._stream, frame.pts)
                for even in resampler.resample(frame):
                    yield time, np.asarray(even.to_ndarray(), np.float32).reshape(-1, self.channels)
