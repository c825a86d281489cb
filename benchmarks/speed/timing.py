"""Whole HTTP requests, timed beside OpenCV's SIFT alone on the same images."""

import io
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image

from benchmarks.arguments import argument_parser
from index_store.store import Store
from insignia import Client, bulk, datasets
from insignia.images import decode
from service.runtime import keep_freed_memory
from tests.live import Server


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def files(listing: Path) -> list[bytes]:
    with datasets.read(listing) as dataset:
        return [dataset.read(sample) for sample in dataset.samples]


def grey(file: bytes) -> NDArray[np.uint8]:
    return np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def prepare_sift() -> None:
    """One thread for each image, and the service's own allocator settings, which make SIFT quicker too."""
    cv2.setNumThreads(1)
    keep_freed_memory(os.cpu_count() or 1)


def sift(pixels: NDArray[np.uint8]) -> None:
    cv2.SIFT.create().detectAndCompute(pixels, None)


def teach(folder: Path, collection: str, listing: Path) -> None:
    """Import a list, and merge what is due. What the folder has already is passed over."""
    with Server(folder) as server, Client(server.wait().url) as client, datasets.read(listing) as dataset:
        client.create_collection(collection)
        bulk.import_dataset(client, collection, dataset)
    with Store(folder) as store:
        store.settle()


def teach_once(folder: Path, collection: str, listing: Path) -> None:
    """As `teach`, for a folder in the cache. A second time it costs nothing."""
    if not (done := folder.with_name(f"{folder.name}.{collection}-taught")).exists():
        teach(folder, collection, listing)
        done.touch()


def taught_set(description: str | None, suffix: str = "") -> tuple[str, Path, list[bytes]]:
    """Teach the set that the command line names. Gives its name, its store's folder and its queries."""
    parser = argument_parser(description)
    parser.add_argument("--set", default="logos")
    arguments = parser.parse_args()
    lists, folder = arguments.data / arguments.set, arguments.cache / f"store-{arguments.set}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    teach_once(folder, arguments.set, lists / "reference.csv")
    return arguments.set, folder, files(lists / "query.csv")


@contextmanager
def one_core() -> Iterator[None]:
    """For this thread and the processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def ask(server: Server, collection: str, file: bytes) -> Any:
    """With every default, so saliency is included."""
    return server.http.post(f"/v1/collections/{collection}/recognize", content=file).raise_for_status().json()


def resized(file: bytes, zoom: Callable[[int, int], float]) -> bytes:
    """As a JPEG. `zoom` is given the width and the height."""
    image, output = decode(file).image, io.BytesIO()
    width, height = (round(side * zoom(*image.size)) for side in image.size)
    image.resize((width, height), Image.Resampling.LANCZOS).save(output, "JPEG", quality=92)
    return output.getvalue()


def spread(photos: Sequence[bytes], count: int) -> Sequence[bytes]:
    return photos[:: max(len(photos) // count, 1)][:count]


def request_over_sift(server: Server, collection: str, photos: Sequence[bytes]) -> float:
    """Prints the mean times, and gives their ratio. The two take turns, so that both meet the same noise.

    The times of the CPU, the client's included, hold on a busy machine too.
    """
    ask(server, collection, photos[0])
    sift(grey(photos[0]))
    service = psutil.Process(server.process.pid)
    stages: dict[str, float] = defaultdict(float)
    whole, alone, whole_cpu, alone_cpu = [], [], -sum(service.cpu_times()[:2]), 0.0
    for file in photos:
        pixels, start, start_cpu = grey(file), time.perf_counter(), time.thread_time()
        answer = ask(server, collection, file)
        whole.append(time.perf_counter() - start)
        whole_cpu += (between := time.thread_time()) - start_cpu
        alone.append(seconds(sift, pixels))
        alone_cpu += time.thread_time() - between
        for stage, ms in answer["timings_ms"].items():
            stages[stage] += ms / len(photos)
    whole_cpu, each = whole_cpu + sum(service.cpu_times()[:2]), 1e3 / len(photos)
    print(
        f"{len(photos)} photos; ms: request {each * sum(whole):.1f}, SIFT {each * sum(alone):.1f};", end=" "
    )
    print(*(f"{stage} {ms:.1f}" for stage, ms in stages.items()), sep=", ")
    print(f"CPU ms: request {each * whole_cpu:.1f}, SIFT {each * alone_cpu:.1f}")
    ratios = np.percentile(np.divide(whole, alone), [50, 90])
    print("ratio photo by photo: median {:.2f}, 90th percentile {:.2f}".format(*ratios), flush=True)
    return sum(whole) / sum(alone)
