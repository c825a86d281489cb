"""Made-up sounds that are nothing, so that a classifier has heard strangers though none was taught."""

import numpy as np
from scipy.ndimage import gaussian_filter

from worker.features.audio import PASSAGE
from worker.features.spectrogram import BANDS, COLUMNS_PER_SECOND, FILTERS
from worker.media import Signal

_PLAIN = 3  # white, pink and brown noise; no more, since a machine may sound much like them


def sound(seed: int) -> Signal:
    """Noise, shaped by random hills in time and frequency, from clicks to drones."""
    rng = np.random.default_rng(seed)
    bins = np.arange(1, FILTERS.shape[1] + 1)[:, None]
    slope = seed if seed < _PLAIN else rng.uniform(0, 2)
    power = FILTERS @ (rng.exponential(size=(len(bins), PASSAGE)) / bins**slope)
    if seed >= _PLAIN:
        hills = gaussian_filter(rng.normal(size=(BANDS, PASSAGE)), 10 ** rng.uniform((-0.3, 0), (1.2, 1.8)))
        power *= 10 ** (hills / hills.std() * rng.uniform(0.5, 2))
    values = (0.1 * power / power.sum(axis=0).max()).astype(np.float32)
    return Signal(values, PASSAGE / COLUMNS_PER_SECOND, 0, COLUMNS_PER_SECOND, "audio/wav")
