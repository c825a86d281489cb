"""Whole HTTP requests, timed beside OpenCV's SIFT alone on the same images."""

import os
import time
from collections import Counter
from contextlib import contextmanager

import cv2
import numpy as np

from benchmarks.arguments import argument_parser
from index_store.store import Store
from insignia import Client, bulk, datasets
from service.runtime import keep_freed_memory
from tests.live import Server


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def files(listing):
    with datasets.read(listing) as dataset:
        return [dataset.read(sample) for sample in dataset.samples]


def grey(file):
    return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE)


def prepare_sift():
    """One thread for each image, and the service's own allocator settings, which make SIFT quicker too."""
    cv2.setNumThreads(1)
    keep_freed_memory(os.cpu_count())


def sift(pixels):
    cv2.SIFT_create().detectAndCompute(pixels, None)


def teach(folder, collection, listing):
    """Import a list, and merge what is due. What the folder has already is passed over."""
    with Server(folder) as server, Client(server.wait().url) as client, datasets.read(listing) as dataset:
        client.create_collection(collection)
        bulk.import_dataset(client, collection, dataset)
    with Store(folder) as store:
        store.settle()


def taught_set(description, suffix=""):
    """Teach the set that the command line names. Gives its name, its store's folder and its queries."""
    parser = argument_parser(description)
    parser.add_argument("--set", default="logos")
    arguments = parser.parse_args()
    lists, folder = arguments.data / arguments.set, arguments.cache / f"store-{arguments.set}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    teach(folder, arguments.set, lists / "reference.csv")
    return arguments.set, folder, files(lists / "query.csv")


@contextmanager
def one_core():
    """For this thread and the processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def ask(server, collection, file):
    """With every default, so saliency is included."""
    return server.http.post(f"/v1/collections/{collection}/recognize", content=file).raise_for_status().json()


def request_over_sift(server, collection, photos):
    """Prints the mean times, and gives their ratio. The two take turns, so that both meet the same noise."""
    for file in photos[:5]:
        ask(server, collection, file), sift(grey(file))
    stages, whole, alone, known = Counter(), [], [], 0
    for file in photos:
        start = time.perf_counter()
        answer = ask(server, collection, file)
        whole.append(time.perf_counter() - start)
        alone.append(seconds(sift, grey(file)))
        stages.update(answer["timings_ms"])
        known += bool(answer["labels"])
    ratios = np.percentile(np.divide(whole, alone), [50, 90])
    print(f"{len(photos)} photos, {known} of them given a label")
    print(f"ms: request {1e3 * np.mean(whole):.1f}, SIFT {1e3 * np.mean(alone):.1f}; stages:", end=" ")
    print(*(f"{stage} {total / len(photos):.1f}" for stage, total in stages.items()), sep=", ")
    print("ratio photo by photo: median {:.2f}, 90th percentile {:.2f}".format(*ratios), flush=True)
    return sum(whole) / sum(alone)
