"""Accuracy on recordings, beside a random forest on MFCC statistics, and what each part of the method adds.

make bench-sounds DATA=folder

Each variant is judged on the set's queries, and by cross-validation on its references, where all clips
cut from one recording stay in one fold.
"""

import argparse
import io
import re
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import librosa
import numpy as np
import soundfile
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold

from index_store.store import Store
from insignia import datasets, metrics
from insignia.models import Annotation, RecognizeOptions, TrainOptions
from worker.engine import Engine
from worker.features.spectrogram import RATE
from worker.learning import training
from worker.media.sounds import decoding
from worker.options import Options
from worker.strategies.sounds import pooling, stretches, weighting
from worker.strategies.sounds.strategy import Sounds
from worker.teaching import reference

NAME = "sounds"
OPTIONS = Options()
FOLDS = 5
RARE = 3  # references


@dataclass(frozen=True)
class Clip:
    data: bytes
    label: str
    source: str


def without_windows():
    blocks = [
        replace(b, pool=partial(pooling.windowed, window=stretches.LONGEST)) for b in Sounds.traits.blocks
    ]
    return fitted(blocks=tuple(blocks))


def without_weighting():
    return patch.object(weighting, "coherence", lambda _, found: np.ones(len(found.frames), np.float32))


def fitted(**changes):
    return patch.object(Sounds, "traits", replace(Sounds.traits, **changes))


VARIANTS = {
    "": (nullcontext, ("vote", "snn", "auto")),
    " without windows": (without_windows, ("snn",)),
    " without weighting": (without_weighting, ("snn",)),
    " without normalisation": (partial(fitted, normalised=False), ("snn",)),
    " without self-matches": (partial(fitted, self_match=0), ("snn",)),
}


def read(listing, source):
    with datasets.read(listing) as dataset:
        return [
            Clip(dataset.read(sample), sample.annotation.labels[0], re.sub(source, "", sample.path))
            for sample in dataset.samples
        ]


@cache
def statistics(clip):
    samples, rate = librosa.load(io.BytesIO(clip.data), sr=None)
    mfcc = librosa.feature.mfcc(y=samples, sr=rate, n_mfcc=13)
    return np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)])


def forest(taught, asked):
    model = RandomForestClassifier(500, random_state=0)
    model.fit(list(map(statistics, taught)), [clip.label for clip in taught])
    shares = model.predict_proba(list(map(statistics, asked)))
    return zip(model.classes_[shares.argmax(axis=1)], shares.max(axis=1), strict=True)


def best(engine, method, clip):
    request = RecognizeOptions(threshold=0, limit=1, saliency=False, method=method)
    found = engine.recognize(NAME, clip.data, request).labels
    return (found[0].label, found[0].score) if found else (None, 0)


def trial(taught, asked, variants):
    """Each method's answers. A clip whose label was not taught is a stranger."""
    found = {"random forest": forest(taught, asked)}
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        store.collections.create(NAME, "audio")
        describe = partial(reference.describe, store, OPTIONS, NAME)
        store.adder.add(NAME, [describe(clip.data, Annotation(labels=[clip.label])) for clip in taught])
        for title, (change, methods) in variants.items():
            with change():
                training.train(store, store.snapshot(NAME), OPTIONS, TrainOptions())
                for method in methods:
                    found[method + title] = [best(Engine(store, OPTIONS), method, clip) for clip in asked]
    known = {clip.label for clip in taught}
    truths = [tuple(known & {clip.label}) for clip in asked]
    return {
        title: [metrics.Answer(truth, *answer) for truth, answer in zip(truths, answers, strict=True)]
        for title, answers in found.items()
    }


def report(heading, splits, variants=VARIANTS):
    print(heading)
    trials = [trial(taught, asked, variants) for taught, asked in splits]
    for title in trials[0]:
        shares = metrics.figures([answer for each in trials for answer in each[title]]).shares()
        figures = ", ".join(f"{name} {share:.3f}" for name, share in shares.items() if share is not None)
        print(f"  {title}: {figures}", flush=True)


def thinned(clips, labels, most):
    """At most so many clips of these labels."""
    seen = Counter()
    return [c for c in clips if seen.update([c.label]) or c.label not in labels or seen[c.label] <= most]


def cluttered(clips, rng):
    """Weak labels: each clip is followed by another, at random, whose label is not given."""

    def joined(clip, other):
        parts = [librosa.load(io.BytesIO(each.data), sr=RATE, duration=5)[0] for each in (clip, other)]
        soundfile.write(file := io.BytesIO(), np.concatenate(parts), RATE, "FLOAT", format="WAV")
        return replace(clip, data=file.getvalue())

    return [
        joined(clip, clips[other]) for clip, other in zip(clips, rng.permutation(len(clips)), strict=True)
    ]


def by_content(excerpt):
    """Decode each original once. Its name is its hash, in whichever store it lies."""
    seen = {}

    def remembered(path, *span):
        if (key := (path.name, *span)) not in seen:
            seen[key] = excerpt(path, *span)
        return seen[key]

    return remembered


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="sounds", help="a folder of DATA, with reference.csv and query.csv")
    parser.add_argument("--source", default=r"-\w\.\w+$", help="the part of a path that numbers a clip")
    parser.add_argument("--trials", nargs="+", default=["queries", "folds", "rare", "strangers", "clutter"])
    arguments = parser.parse_args()
    references, queries = (
        read(arguments.data / arguments.set / f"{part}.csv", arguments.source)
        for part in ("reference", "query")
    )
    labels, sources = [clip.label for clip in references], [clip.source for clip in references]
    folds = [
        [[references[row] for row in rows] for rows in split]
        for split in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels, sources)
    ]
    rng, names = np.random.default_rng(0), sorted(set(labels))

    def halved(most):
        return [(thinned(t, set(rng.permutation(names)[::2]), most), asked) for t, asked in folds]

    rare, unknown = halved(RARE), halved(0)
    trials = {
        "queries": ("the queries", [(references, queries)]),
        "folds": ("cross-validation", folds),
        "rare": (f"cross-validation, with {RARE} references for half of the labels", rare),
        "strangers": ("cross-validation, with half of the labels not taught", unknown, {"": VARIANTS[""]}),
        "clutter": (
            "cross-validation, with another sound after each reference",
            ((cluttered(taught, rng), asked) for taught, asked in folds),
        ),
    }
    with (
        patch.object(decoding, "decode", cache(decoding.decode)),
        patch.object(decoding, "excerpt", by_content(decoding.excerpt)),
    ):
        for name in arguments.trials:
            report(*trials[name])


if __name__ == "__main__":
    main()
