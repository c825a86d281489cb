"""Noise and silence reduction (thesis 5.4.1) for a few seconds of sound.

A steady sound is noise only where something stands out from it: alone, it is the rain or the engine that
was asked about. All levels but the two of silence are relative, so the recorder's gain does not matter.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from worker.features.base import Floats
from worker.features.spectrogram import BANDS, decibels

# In decibels.
_SILENT = -80  # of full scale
_HISS = -55  # of full scale: a steady sound under it is the recorder's own
_RANGE = 40  # below the peak; all that is fainter is levelled, so clean and noisy recordings agree
_GATE = 30  # below the peak
_STANDS_OUT = 10  # above the noise, in the few bands where it does so most
_NEARLY = 5
_EVENT = (8, 16)  # from the noise to the peak: between these, subtraction goes from none to all

_OVER = 2  # times the noise's low percentile is subtracted, or its flicker would be left
_LEAST_KEPT = 0.2  # of the columns, as in the thesis: one click must not silence an engine
_NOISE_PERCENTILE = 20
_BANDS_HEARD = 6


@dataclass(frozen=True)
class Cleaned:
    """In decibels below the peak: `bands` is (BANDS, columns), and `level` is each column's total."""

    bands: Floats
    level: Floats
    audible: NDArray[np.bool_]


def smooth(values: Floats, columns: int) -> Floats:
    """The running mean over time."""
    mean: Floats = uniform_filter1d(values, columns, axis=-1)
    return mean


def clean(power: Floats) -> Cleaned | None:
    """None for silence."""
    total = power.sum(axis=0)
    peak = decibels(total.max(initial=0))
    if peak < _SILENT:
        return None
    power, total = power / total.max(), total / total.max()
    faintest = np.float32(10 ** (-_RANGE / 10) / BANDS)
    steady = np.maximum(smooth(power, 9), 0)
    noise = np.percentile(steady, _NOISE_PERCENTILE, axis=1, keepdims=True)
    excess = decibels(np.sort(steady / (noise + faintest), axis=0)[-_BANDS_HEARD:]).mean(axis=0)
    if peak < _HISS and excess.max() < _STANDS_OUT:
        return None

    audible = excess >= min(_STANDS_OUT, excess.max() - _NEARLY, np.quantile(excess, 1 - _LEAST_KEPT))
    audible &= decibels(steady.sum(axis=0)) > -_GATE
    subtracted = noise * np.float32(np.interp(-decibels(noise.sum()), _EVENT, (0, _OVER)))
    gain = np.maximum(1 - subtracted / np.maximum(smooth(power, 5), 1e-12), 0)
    return Cleaned(decibels(power * gain + faintest), np.maximum(decibels(total), -_RANGE), audible)
