"""Train the codebook that the `audio` scheme ships, from a set's references and from made-up sounds.

    python scripts/train_audio_codebook.py DATA/sounds/reference.csv

Recordings alone would leave out the pure tones and drones of birds and machines, and a code can only
hold distances in the range that its codebook has seen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from index_store.ann.codebook import Codebook
from insignia import datasets
from worker.features import audio, codebook_path
from worker.features.base import Floats
from worker.features.spectrogram import BANDS
from worker.media.sounds import decoding, strangers
from worker.options import Options
from worker.strategies.sounds import views

MADE_UP = 400
CELLS, SUB_BUCKETS = 256, 64


def tone(seed: int) -> Floats:
    """Sharp peaks with no grain, which hold still or come and go."""
    rng = np.random.default_rng(seed)
    hills = gaussian_filter(rng.normal(size=(BANDS, audio.PASSAGE)), 10 ** rng.uniform((-0.5, 0.3), (0.8, 3)))
    return np.asarray(10 ** ((hills - hills.max()) / hills.std() * rng.uniform(1, 5)), np.float32)


def spectrograms(listing: Path) -> Iterator[Floats]:
    with datasets.read(listing) as dataset:
        for sample in dataset.samples:
            yield decoding.decode(dataset.read(sample), Options.max_seconds).values[:, : audio.PASSAGE]
    yield from (strangers.sound(seed).values for seed in range(MADE_UP // 4))
    yield from map(tone, range(MADE_UP))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("listing", type=Path)
    described = (views.describe_stretch(power, 0) for power in spectrograms(parser.parse_args().listing))
    vectors = np.concatenate([each.descriptors[audio.CHANNEL] for each in described if each])
    codebook = Codebook.train(vectors, CELLS, SUB_BUCKETS)
    codebook.save(codebook_path(audio.CHANNEL))
    print(f"{codebook_path(audio.CHANNEL)}: {codebook.id}, from {len(vectors):,} descriptors")


if __name__ == "__main__":
    main()
