"""A WAV, FLAC, OGG or MP3 file -> its mel spectrogram, a block at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import soundfile
import soxr

from insignia import media
from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from worker.features.base import Floats
from worker.features.spectrogram import COLUMNS_PER_SECOND, RATE, spectrogram
from worker.media import Signal

_FORMATS = "Send WAV, FLAC, OGG or MP3."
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


def decode(data: bytes, max_seconds: float) -> Signal:
    if not data:
        raise Invalid("The file is empty. Send the bytes of a sound.")
    if media.is_image(data):
        raise UnsupportedMedia(
            f"This is an image, and the collection is one of sounds (features=audio). {_FORMATS} "
            "Images go to a collection with other features."
        )
    if not media.is_sound(data):
        raise UnsupportedMedia(f"The file is not a sound in a known format. {_FORMATS}")
    with _opened(io.BytesIO(data)) as file:
        if file.frames != _UNKNOWN:
            _check_length(file, file.frames, max_seconds)
        return _read(file, _UNKNOWN, max_seconds, str(media.media_type(data)))


def excerpt(data: bytes, start: float, seconds: float) -> Signal:
    """A stretch of a file that was accepted earlier. Only the stretch is decoded."""
    with _opened(io.BytesIO(data)) as file:
        if start:
            file.skip(round(start * file.samplerate))
        return _read(file, round(seconds * file.samplerate), np.inf, "")


@contextmanager
def _opened(source: BinaryIO) -> Iterator[_Stream]:
    try:
        with _Stream(source) as file:
            if file.samplerate < _LOWEST_RATE:
                raise Invalid(
                    f"The recording has {file.samplerate} samples a second, too few for sound. "
                    f"Send one with {_LOWEST_RATE} or more."
                )
            yield file
    except soundfile.LibsndfileError as error:
        raise Invalid(
            f"The recording is cut short, damaged or in an unknown codec ({error.error_string.rstrip('.')}). "
            f"{_FORMATS}"
        ) from None


def _check_length(file: _Stream, frames: int, max_seconds: float) -> None:
    remedy = "Send it in parts, or raise --max-seconds."
    if frames > max_seconds * file.samplerate:
        raise TooLarge(f"The recording is longer than the limit of {max_seconds:g} seconds. {remedy}")
    if frames * file.channels > max_seconds * _SAMPLES_PER_SECOND:
        raise TooLarge(
            f"With {file.channels} channels at {file.samplerate} Hz, the recording has more samples than "
            f"the limit: {max_seconds:g} seconds of stereo at 192000 Hz. {remedy}"
        )


def _read(file: _Stream, most: int, max_seconds: float, media_type: str) -> Signal:
    """Up to `most` frames. A header may understate the length, so the limit is checked on the way too."""
    frames = 0

    def blocks() -> Iterator[Floats]:
        nonlocal frames
        resampler, offset = soxr.ResampleStream(file.samplerate, RATE, 1), None
        size, mixer = _BLOCK // file.channels, _Mixer(file.channels)
        while len(block := file.read(min(size, most - frames), "float32", always_2d=True)):
            frames += len(block)
            _check_length(file, frames, max_seconds)
            mono = mixer.mix(np.nan_to_num(block, copy=False, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST))
            offset = mono.mean() if offset is None else offset  # the resampler would start it with a click
            yield resampler.resample_chunk(mono - offset)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)

    power = spectrogram(blocks())
    if not frames and most == _UNKNOWN:
        raise Invalid("The recording is cut short: it has a header and no samples. Send the whole file.")
    return Signal(power, frames / file.samplerate, 0, COLUMNS_PER_SECOND, media_type)
