"""Samples -> the power in each mel band over time."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from worker.features.base import Floats

RATE = 22050
BANDS = 48
_FRAME, _HOP = 1024, 256
COLUMNS_PER_SECOND = RATE / _HOP
_LOWEST = 40  # Hz
_TAPER = np.hanning(_FRAME + 1)[:-1].astype(np.float32)


def _mel_filters() -> Floats:
    """Triangles, scaled so that a column sums to the mean square of its samples."""
    edges = np.geomspace(700 + _LOWEST, 700 + RATE / 2, BANDS + 2) - 700
    hertz = fft.rfftfreq(_FRAME, 1 / RATE)
    triangles = np.array([np.interp(hertz, corners, [0, 1, 0]) for corners in sliding_window_view(edges, 3)])
    return np.asarray(triangles * 2 / (_FRAME * (_TAPER @ _TAPER)), np.float32)


FILTERS = _mel_filters()


def spectrogram(blocks: Iterable[Floats]) -> Floats:
    """(BANDS, columns) from consecutive blocks of samples at `RATE`.

    The ends are not padded: the step from silence would be heard as a click.
    """
    parts, waiting = [np.empty((BANDS, 0), np.float32)], np.empty(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        if len(waiting) >= _FRAME:
            frames = sliding_window_view(waiting, _FRAME)[::_HOP]
            parts.append(FILTERS @ np.square(np.abs(fft.rfft(frames * _TAPER))).T)
            waiting = waiting[len(frames) * _HOP :]
    return np.hstack(parts)


def decibels(power: Floats) -> Floats:
    """Below full scale."""
    level: Floats = 10 * np.log10(power + np.float32(1e-20))
    return level
