"""Made-up sounds. Each seed gives another take of a kind, at another pitch, pace and loudness."""

import io

import numpy as np
import pytest
from scipy import signal

soundfile = pytest.importorskip("soundfile")

RATE = 22050


def _warbler(time, rng):
    pace, pitch = rng.uniform(5, 7), rng.uniform(2900, 3200)
    phase = pitch * time + 400 * np.sin(2 * np.pi * pace * time) / (2 * np.pi * pace)
    return np.sin(2 * np.pi * phase) * np.sin(np.pi * pace / 2 * time) ** 2


def _engine(time, rng):
    pitch = rng.uniform(105, 115)
    return sum(np.sin(2 * np.pi * (pitch * n * time + rng.random())) / n for n in range(1, 9)) / 2


def _knock(time, rng):
    since = time % rng.uniform(0.25, 0.3)
    ring = sum(np.sin(2 * np.pi * pitch * since) for pitch in rng.uniform(0.97, 1.03) * np.array([700, 1300]))
    return ring / 2 * np.exp(-40 * since) * np.minimum(since * 1000, 1)


def _alarm(time, rng):
    return np.sin(2 * np.pi * rng.uniform(6500, 6800) * time)


KINDS = {"warbler": _warbler, "engine": _engine, "knock": _knock, "alarm": _alarm}
TAUGHT = ["warbler", "engine", "knock"]


def sound(seed, *parts):
    """Parts are (kind, seconds), one after another; the kind None is a quiet room."""
    rng, pieces = np.random.default_rng(seed), []
    for kind, seconds in parts:
        time = np.arange(round(seconds * RATE)) / RATE
        pieces.append(KINDS[kind](time, rng) * rng.uniform(0.3, 0.5) if kind else 0 * time)
    samples = np.concatenate(pieces)
    return samples + rng.normal(0, 3e-4, len(samples))


def encode(samples, format="WAV", subtype=None, rate=RATE, gains=(1,)):
    """A file, with a channel for each gain."""
    file = io.BytesIO()
    channels = np.outer(signal.resample_poly(samples, rate, RATE), gains)
    soundfile.write(file, channels, rate, subtype, format=format)
    return file.getvalue()


def take(kind, seed, seconds=3):
    return encode(sound(seed, (kind, seconds)))
