"""MFCC with deltas (thesis 5.4.1), and how the sound moves around each frame.

One frame of rain is much like one of surf or of a fire. They differ in how much the spectrum flutters and
swells, so each descriptor also holds that.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from worker.features.base import Features, Floats
from worker.features.cleaning import Cleaned, clean, smooth
from worker.features.spectrogram import BANDS, COLUMNS_PER_SECOND
from worker.options import Options

CHANNEL = "audio"
STEP = 6  # columns between descriptors: 70 ms
PASSAGE = round(5 * COLUMNS_PER_SECOND)  # columns that are cleaned, and later judged, together
_OVERLAP = 2  # passages that cover each moment
_CEPSTRA, _COARSE = 16, 4
_SHORT, _LONG = 21, 87  # columns: a quarter of a second, and a second
_WIDTH = _CEPSTRA + 4 * _COARSE + 7
# Weights by cross-validation. The last puts unlike sounds about 1 apart.
_DELTA, _MOTION, _RIPPLE, _LEVEL, _SCALE = 2, 11, 16, 0.7, 1 / 50
_STILL = 0.3  # less motion or ripple than this is as good as none
_USUAL = np.repeat([0, 0.02, 0.07, 0.14, 0.25, 0], [_CEPSTRA + _COARSE, *[_COARSE] * 3, 4, 2])[:, None]


def _spread(deviations: Floats, columns: int) -> Floats:
    """The logarithm of a running root mean square."""
    spread: Floats = np.log(
        np.sqrt(np.maximum(smooth(np.square(deviations), columns), 0)) + np.float32(_STILL)
    )
    return spread


def _descriptors(sound: Cleaned) -> Floats:
    """(_WIDTH, columns). Coefficient 0 is the loudness, of which only the changes are used."""
    lifter = np.sqrt(np.arange(_CEPSTRA + 1, dtype=np.float32).clip(1) / BANDS)[:, None]
    cepstra = fft.dct(sound.bands, norm="ortho", axis=0)[: _CEPSTRA + 1] * lifter
    mfcc, coarse = smooth(cepstra, 3), cepstra[:_COARSE]
    bands, level = smooth(sound.bands, 5), smooth(sound.level, 3)
    # Tones and harmonics ripple the spectrum; noise leaves it smooth.
    ripple = np.square(bands - uniform_filter1d(bands, 5, axis=0)).reshape(4, BANDS // 4, -1).mean(axis=1)
    rows = [
        mfcc[1:],
        _DELTA * np.gradient(mfcc[:_COARSE], axis=1),
        _MOTION * _spread(np.diff(coarse, prepend=coarse[:, :1]), _SHORT),
        _MOTION * _spread(coarse - smooth(coarse, _SHORT), _SHORT),
        _MOTION * _spread(coarse - smooth(coarse, _LONG), _LONG),
        _RIPPLE / 2 * np.log(np.maximum(smooth(ripple, _SHORT), 0) + _STILL),
        _LEVEL * (level - maximum_filter1d(level, _LONG)),
        _LEVEL * (level - smooth(level, _LONG)),
    ]
    # On a sphere around the usual sound, so that an extreme one stays within the range of the hash.
    lifted = np.vstack([np.vstack(rows) * _SCALE - _USUAL, np.ones_like(level)])
    return np.asarray(lifted / np.linalg.norm(lifted, axis=0), np.float32)


@dataclass(frozen=True)
class Passages(Features):
    """The features of overlapping passages, one after another. Each lies between two of `bounds`."""

    bounds: list[int]


def describe(power: Floats, start: int = 0) -> Features:
    """The audible frames of a few seconds of sound, which begin at column `start` of their recording."""
    sound = clean(power) if power.shape[1] >= STEP else None
    if sound is None:
        return Features(np.empty((0, 4), np.float32), {CHANNEL: np.empty((0, _WIDTH), np.float32)})
    columns = np.flatnonzero(sound.audible[STEP // 2 :: STEP]) * STEP + STEP // 2
    frames = np.tile(np.array([start + 2, 0, STEP, 0], np.float32), (len(columns), 1))
    frames[:, 0] += columns  # a column's middle is two columns after its first sample
    return Features(frames, {CHANNEL: _descriptors(sound).T[columns]})


class Audio:
    channels = (CHANNEL,)
    purpose: Literal["sounds"] = "sounds"

    def extract(self, pixels: NDArray[Any], *, dense: bool = False) -> Features:
        """Describe overlapping passages, each as if sent alone."""
        columns = pixels.shape[1]
        count = max(round((columns / PASSAGE - 1) * _OVERLAP), 0) + 1
        length = PASSAGE if count > 1 else columns
        starts = np.linspace(0, columns - length, count).round().astype(int).tolist()
        parts = [describe(pixels[:, start : start + length], start) for start in starts]
        return Passages(
            np.concatenate([part.frames for part in parts]),
            {CHANNEL: np.concatenate([part.descriptors[CHANNEL] for part in parts])},
            sorted({0, *accumulate(map(len, parts))}),
        )


def create(options: Options) -> Audio:
    return Audio()
