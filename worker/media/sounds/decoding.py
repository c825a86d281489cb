"""A sound file, or the sound of a video -> its mel spectrogram, a block at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import soundfile
import soxr

from insignia import media, video
from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from worker.features.base import Floats
from worker.features.spectrogram import COLUMNS_PER_SECOND, RATE, spectrogram
from worker.media import Signal

_FORMATS = "Send WAV, FLAC, OGG, MP3, M4A or a video."
_LOWEST_RATE = 1000
_SAMPLES_PER_SECOND = 2 * 192_000  # of the limit: a tiny FLAC file can hold days of decoding
_BLOCK = 2**18  # samples, over all channels
_UNKNOWN = 2**63 - 1  # libsndfile's length for a stream whose header has none
_LOUDEST = 2.0**31  # floating-point files may be scaled like integers, or hold infinities


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or soundfile seeks after each read, which garbles MP3 and fails in a FLAC of unknown length."""
        return False

    def skip(self, frames: int) -> None:
        if super().seekable():
            self.seek(frames)
        else:  # telephone codecs can only be read in order
            for done in range(0, frames, _BLOCK):
                self.read(min(_BLOCK, frames - done), "int16")


class _Mixer:
    """The mean of the channels. One that is wired against the first is turned over, or they would cancel."""

    def __init__(self, channels: int) -> None:
        self._agreement, self._energy = np.zeros(channels), np.zeros(channels)

    def mix(self, block: Floats) -> Floats:
        steps = np.diff(block, axis=0)  # free of each channel's offset
        self._agreement += steps[:, 0] @ steps
        self._energy += np.einsum("ij,ij->j", steps, steps)
        opposed = self._agreement < -0.5 * np.sqrt(self._energy[0] * self._energy)
        return block @ (np.where(opposed, -1, 1) / len(opposed)).astype(np.float32)


@dataclass(frozen=True)
class _Recording:
    """`blocks(n)` gives arrays of (frames, channels), from frame n on. `frames` is what the header claims."""

    rate: int
    channels: int
    frames: int
    blocks: Callable[[int], Iterator[Floats]]


def decode(data: bytes, max_seconds: float) -> Signal:
    if not data:
        raise Invalid("The file is empty. Send the bytes of a sound.")
    if media.is_image(data):
        raise UnsupportedMedia(
            f"This is an image, and the collection is one of sounds (features=audio). {_FORMATS} "
            "Images go to a collection with other features."
        )
    if not (media.is_sound(data) or media.is_video(data)):
        raise UnsupportedMedia(f"The file is not a sound in a known format. {_FORMATS}")
    with _opened(data) as recording:
        _check_length(recording, recording.frames, max_seconds)
        signal = _read(recording, 0, _UNKNOWN, max_seconds, str(media.media_type(data)))
    if not signal.width:
        raise Invalid("The recording is cut short: it has a header and no samples. Send the whole file.")
    return signal


def excerpt(data: bytes, start: float, seconds: float) -> Signal:
    """A stretch of a file that was accepted earlier. Nothing after it is decoded."""
    with _opened(data) as recording:
        return _read(recording, round(start * recording.rate), round(seconds * recording.rate), np.inf, "")


@contextmanager
def _opened(data: bytes) -> Iterator[_Recording]:
    is_container = media.is_video(data) or media.media_type(data) == "audio/mp4"
    with (_with_ffmpeg if is_container else _with_libsndfile)(io.BytesIO(data)) as recording:
        if recording.rate < _LOWEST_RATE:
            raise Invalid(
                f"The recording has {recording.rate} samples a second, too few for sound. "
                f"Send one with {_LOWEST_RATE} or more."
            )
        yield recording


@contextmanager
def _with_libsndfile(source: BinaryIO) -> Iterator[_Recording]:
    def blocks(skipped: int) -> Iterator[Floats]:
        if skipped:
            file.skip(skipped)
        while len(block := file.read(_BLOCK // file.channels, "float32", always_2d=True)):
            yield block

    try:
        with _Stream(source) as file:
            yield _Recording(
                file.samplerate, file.channels, 0 if file.frames == _UNKNOWN else file.frames, blocks
            )
    except soundfile.LibsndfileError as error:
        raise Invalid(
            f"The recording is cut short, damaged or in an unknown codec ({error.error_string.rstrip('.')}). "
            f"{_FORMATS}"
        ) from None


@contextmanager
def _with_ffmpeg(source: BinaryIO) -> Iterator[_Recording]:
    video.require()
    from insignia.video import container
    from insignia.video.sound import Sound

    def blocks(skipped: int) -> Iterator[Floats]:
        for block in sound.blocks():
            if skipped < len(block):
                yield block[skipped:]
            skipped = max(skipped - len(block), 0)

    with container.opened(source) as opened:
        sound = Sound(opened)
        yield _Recording(sound.rate, sound.channels, round((opened.declared or 0) * sound.rate), blocks)


def _check_length(recording: _Recording, frames: int, max_seconds: float) -> None:
    remedy = "Send it in parts, or raise --max-seconds."
    if frames > max_seconds * recording.rate:
        raise TooLarge(f"The recording is longer than the limit of {max_seconds:g} seconds. {remedy}")
    if frames * recording.channels > max_seconds * _SAMPLES_PER_SECOND:
        raise TooLarge(
            f"With {recording.channels} channels at {recording.rate} Hz, the recording has more samples than "
            f"the limit: {max_seconds:g} seconds of stereo at 192000 Hz. {remedy}"
        )


def _read(recording: _Recording, skipped: int, most: int, max_seconds: float, media_type: str) -> Signal:
    """Up to `most` frames. A header may understate the length, so the limit is checked on the way too."""
    frames = 0

    def blocks() -> Iterator[Floats]:
        nonlocal frames
        resampler, offset = soxr.ResampleStream(recording.rate, RATE, 1), None
        source, mixer = recording.blocks(skipped), _Mixer(recording.channels)
        while frames < most and (whole := next(source, None)) is not None:
            block = whole[: most - frames]
            frames += len(block)
            _check_length(recording, frames, max_seconds)
            mono = mixer.mix(np.nan_to_num(block, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST))
            offset = mono.mean() if offset is None else offset  # the resampler would start it with a click
            yield resampler.resample_chunk(mono - offset)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)

    power = spectrogram(blocks())
    return Signal(power, frames / recording.rate, 0, COLUMNS_PER_SECOND, media_type)
