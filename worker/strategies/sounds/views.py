"""The frames of one stretch of a reference: as taught, set off by silence, and through noise.

A reference is often a clean, tight cut, and a query the same sound somewhere in a field recording.
"""

from functools import cache

import numpy as np
from scipy import fft

from worker.features import audio
from worker.features.base import Features, Floats
from worker.features.spectrogram import COLUMNS_PER_SECOND, RATE, spectrogram
from worker.strategies.base import Description
from worker.strategies.sounds import stretches

_SILENCE = 130  # columns on each side
_NOISES = ((26, 1.0), (18, 0.5))  # decibels below the peak, and the slope from white (0) to brown (2)
_LEVEL_BELOW = 70  # Hz
_DROWNED = 0.2  # squared distance from plain noise, within which a noisy frame would teach the noise


@cache
def _noise(slope: float) -> Floats:
    """The spectrogram of a noise of power 1 that outlasts any stretch."""
    samples = np.random.default_rng(0).normal(size=round((stretches.LONGEST + 1) * RATE))
    hertz = np.maximum(fft.rfftfreq(len(samples), 1 / RATE), _LEVEL_BELOW)
    power = spectrogram([fft.irfft(fft.rfft(samples) / hertz ** (slope / 2)).astype(np.float32)])
    return np.asarray(power / power.sum(axis=0).mean(), np.float32)


@cache
def _plain_noises() -> Floats:
    noises = (audio.describe(_noise(slope)[:, : audio.PASSAGE]) for slope in (0, 0.5, 1))
    return np.concatenate([noise.descriptors[audio.CHANNEL] for noise in noises])


def _through_noise(power: Floats, start: int, below: float, slope: float) -> Features:
    noise = _noise(slope)[:, : power.shape[1]] * power.sum(axis=0).max() * 10 ** (-below / 10)
    heard = audio.describe(power + noise, start)
    return heard.take(2 - 2 * (heard.descriptors[audio.CHANNEL] @ _plain_noises().T).max(axis=1) > _DROWNED)


def _simulated(power: Floats, start: int) -> list[Features]:
    alone = audio.describe(np.pad(power, ((0, 0), (_SILENCE, _SILENCE))), start - _SILENCE)
    return [alone, *(_through_noise(power, start, *noise) for noise in _NOISES)]


def describe_stretch(power: Floats, start: int) -> Description | None:
    """`power` begins at column `start` of its recording. None for silence."""
    if not len(taught := audio.describe(power, start)):
        return None
    views = [taught, *(view.take(slice(None, None, 2)) for view in _simulated(power, start))]
    seconds = (np.concatenate([view.frames[:, 0] for view in views]) - start) / COLUMNS_PER_SECOND
    descriptors = np.concatenate([view.descriptors[audio.CHANNEL] for view in views])
    return Description(
        {audio.CHANNEL: descriptors}, stretches.pack(seconds.astype(np.float32)), taught.frames
    )
