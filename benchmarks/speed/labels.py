"""Train 1,000 labels of 20 references each, and report the peak memory.

make bench-labels

The pictures are made up: each label is a small random mark, and each reference one warped, noisy view of
it. They are taught to a real store without their slanted views, to save time. The training job's function
then runs in a fresh process. A vector keeps only its strongest regions, so photos would add little but
their larger index, which is mapped.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions, TrainOptions
from worker import features
from worker.engine import Engine
from worker.learning import training
from worker.options import Options
from worker.teaching import reference

NAME, OPTIONS = "marks", Options()
SIDE = 56
QUERIES = 100


def view(label, number):
    cells = np.random.default_rng(label).integers(0, 256, (11, 11), np.uint8)
    mark = cv2.resize(cells, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    rng = np.random.default_rng([label, number])
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(-30, 30), rng.uniform(0.9, 1.3))
    seen = cv2.warpAffine(mark, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    noisy = np.clip(seen + rng.normal(0, 8, seen.shape), 0, 255).astype(np.uint8)
    return cv2.imencode(".png", noisy)[1].tobytes()


def describe(store, data, label):
    front_only = replace(features.scheme("sift", OPTIONS), purpose="kinds")
    annotation = Annotation(labels=[str(label)])
    studied = reference.study(front_only, OPTIONS, data, annotation)
    return reference.assemble(store, NAME, data, annotation, None, studied)


def teach(folder, labels, references):
    with Store(folder) as store:
        if store.collections.create(NAME, "sift")[1]:
            for number in range(references):
                store.adder.add(NAME, [describe(store, view(i, number), i) for i in range(labels)])
            store.settle(NAME)
        collection = store.collections.get(NAME)
        return f"{collection.references:,} references, {collection.descriptors:,} descriptors"


def train(folder, labels, references):
    with Store(folder) as store:
        start = time.process_time()
        figures = training.train(store, store.snapshot(NAME), OPTIONS, TrainOptions())
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        engine, request = Engine(store, OPTIONS), RecognizeOptions(method="snn", limit=1, saliency=False)
        asked = range(0, labels, max(labels // QUERIES, 1))
        replies = {str(label): engine.recognize(NAME, view(label, references), request) for label in asked}
        right = [[one.label for one in reply.labels] == [label] for label, reply in replies.items()]
        size = sum(array.nbytes for array in store.snapshot(NAME).model.arrays.values())
        return (
            f"{len(figures['labels']):,} labels trained in {seconds:.0f} CPU s, model {size / 1e6:.0f} MB, "
            f"cross-validated top1 {figures['top1']:.3f}, recall on new views {np.mean(right):.3f}\n"
            f"peak={peak / 2**20:.2f} GB"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--references", type=int, default=20, help="of each label")
    parser.add_argument("--store", type=Path, help="keep what is taught in this folder, for later runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.store or Path(temporary)
        for step in teach, train:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                line = process.submit(step, folder, arguments.labels, arguments.references)
                print(line.result(), flush=True)


if __name__ == "__main__":
    main()
