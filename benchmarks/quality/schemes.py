"""Each encoding on one set and feature scheme: accuracy, model size, and what training and a request cost.

make bench-schemes DATA=path/to/data ARGS="scenes dense-sift"

The set is taught once, to a real store. Each encoding is then trained as the job trains it, in a process
of its own and on one thread. Times are CPU times. The `deep` network runs once for each image, and the
time that it took is counted again at every use.
"""

import argparse
import hashlib
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from index_store.store import Store
from insignia import datasets, metrics
from insignia.models import Encoding, RecognizeOptions, TrainOptions
from worker import features, strategies
from worker.engine import Engine
from worker.features.base import Features
from worker.learning import classifier, training
from worker.options import Options
from worker.teaching import reference

OPTIONS = Options()
TIMED = 15  # queries


class Remembered:
    """A scheme's `extract`, with its results kept in a folder. `saved` is the time that this has spared."""

    saved = []  # noqa: RUF012

    def __init__(self, scheme, folder):
        self.extract, self.channels, self.folder = scheme.extract, scheme.channels, folder
        folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, pixels, *, dense=False):
        path, start = self.folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()}.npz", time.thread_time()
        if not path.exists():
            found = self.extract(pixels)
            np.savez(path, seconds=time.thread_time() - start, frames=found.frames, **found.descriptors)
            return found
        with np.load(path) as kept:
            found = Features(kept["frames"], {channel: kept[channel] for channel in self.channels})
            self.saved.append(float(kept["seconds"]) - (time.thread_time() - start))
        return found


def clock():
    return time.process_time() + sum(Remembered.saved)


def read(path):
    with datasets.read(path) as dataset:
        return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def teach(store, name, references, scheme):
    if store.collections.create(name, scheme)[1]:
        for start in range(0, len(references), 100):
            batch = references[start : start + 100]
            store.adder.add(name, [reference.describe(store, OPTIONS, name, *item) for item in batch])
        store.settle(name)


def requested(store, name, queries, method):
    engine, request = (
        Engine(store, OPTIONS),
        RecognizeOptions(threshold=0, limit=1, saliency=False, method=method),
    )
    return [metrics.Answer.of(truth, engine.recognize(name, data, request)) for data, truth in queries]


def classified(store, name, queries):
    """What requests would answer, without the search that a codebook encoding does not read."""
    snapshot = store.snapshot(name)
    scheme = features.scheme(snapshot.features, OPTIONS)
    model = classifier.load(snapshot, scheme)
    answers = []
    for data, truth in queries:
        signal = strategies.of(scheme).decode(data, OPTIONS)
        code = model.encoding.code(scheme.extract(signal.values, dense=True), signal)
        margins = model.weights.apply(code.vector)
        best = margins.margin.argmax()
        label = snapshot.label_name(model.label_ids[margins.labels[best]])
        answers.append(
            metrics.Answer(tuple(truth.all_labels), label, model.calibration(margins.margin)[best])
        )
    return answers


def request_times(store, name, queries):
    """Median milliseconds of a whole request with its saliency: by voting, and trained. They take turns."""
    engine, spent = Engine(store, OPTIONS), {"vote": [], "auto": []}
    for data, _ in queries[:: max(len(queries) // TIMED, 1)]:
        for method, times in spent.items():
            start = clock()
            engine.recognize(name, data, RecognizeOptions(threshold=0, limit=1, method=method))
            times.append(1000 * (clock() - start))
    return [statistics.median(times) for times in spent.values()]


def measure(arguments, folder, encoding):
    name, source = f"{arguments.set}-{arguments.features}", arguments.data / arguments.set
    queries = read(source / "query.csv")
    strangers = read(arguments.data / "unrelated" / "query.csv") if arguments.strangers else []
    with Store(folder) as store:
        teach(store, name, read(source / "reference.csv"), arguments.features)
        if encoding == "vote":
            return f"vote: {accuracy(requested(store, name, queries + strangers, 'vote'))}"
        snapshot, start = replace(store.snapshot(name), encoding=encoding), clock()
        figures = training.train(store, snapshot, OPTIONS, TrainOptions(mirror=arguments.mirror))
        seconds, peak = clock() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if encoding == "snn":
            answers = requested(store, name, queries + strangers, "auto")
        else:
            answers = classified(store, name, queries + strangers)
        size = sum(array.nbytes for array in store.snapshot(name).model.arrays.values())
        voting, trained = request_times(store, name, queries)
        return (
            f"{encoding}: {accuracy(answers)}, cross-validated top1 {figures['top1']:.3f}, "
            f"model {size / 1e6:.1f} MB (index {store.collections.get(name).index_bytes / 1e6:.0f} MB), "
            f"request {trained:.0f} ms ({trained / voting:.2f} times voting's {voting:.0f} ms), "
            f"training {seconds:.0f} s and {peak / 2**20:.2f} GB"
        )


def accuracy(answers):
    shares = metrics.figures(answers).shares()
    return ", ".join(f"{name} {share:.3f}" for name, share in shares.items() if share is not None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", help="a folder of DATA, with reference.csv and query.csv")
    parser.add_argument("features")
    parser.add_argument("encodings", nargs="*", default=["vote", *get_args(Encoding)])
    parser.add_argument("--mirror", action="store_true")
    parser.add_argument("--strangers", action="store_true", help="add the unrelated photos to the queries")
    parser.add_argument("--store", type=Path, help="keep what is taught in this folder, for later runs")
    arguments = parser.parse_args()
    scheme = features.scheme(arguments.features, OPTIONS)
    threadpool_limits(1)
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.store or Path(temporary)
        if arguments.features == "deep":
            scheme.extract = Remembered(scheme, folder / "remembered")
        for encoding in arguments.encodings:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                line = process.submit(measure, arguments, folder / "data", encoding)
                print(line.result(), flush=True)


if __name__ == "__main__":
    main()
