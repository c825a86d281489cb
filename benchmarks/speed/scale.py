"""The logos among distractors, served over HTTP from a real store: time, memory and accuracy.

make bench-scale DATA=path/to/data ARGS="--descriptors 100e6"

The first run builds the store into --cache. That needs 55 bytes of free disk a descriptor, and keeps 28.
"""

import math
import shutil
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.arguments import argument_parser
from benchmarks.speed import distractors, timing
from benchmarks.speed.distractors import COLLECTION
from insignia import Client, datasets
from insignia.evaluation import evaluate
from tests.live import Redis, Server, Worker

SIDE = 1024
MEASURES = ("request", "teaching", "memory", "top1")


def read_into_memory(folder: Path) -> None:
    """As a service that has run for a while has its segments."""
    for path in folder.glob("segments/*"):
        with path.open("rb") as file:
            while file.read(2**24):
                pass


def teaching_over_empty(client: Client, photos: Sequence[bytes]) -> float:
    """Each photo is taught to the large collection and to an empty one, and taken out again."""
    times = []
    for file in photos:
        client.create_collection("empty")
        pair = []
        for collection in (COLLECTION, "empty"):
            start = time.perf_counter()
            taught = client.teach(collection, file, "timed")
            pair.append(time.perf_counter() - start)
            client.delete_reference(collection, taught.id)
        client.delete_collection("empty")
        times.append(pair)
    large, empty = (statistics.mean(each) for each in zip(*times[1:], strict=True))
    print(f"ms to teach: {1e3 * large:.1f}, and {1e3 * empty:.1f} in an empty collection")
    return float(large / empty)


def private_memory(folder: Path, photos: Sequence[bytes]) -> float:
    """MB that only the second of two workers holds, once both have answered requests.

    A page of the index that one worker alone has touched counts as unique to it, though any can share it.
    So this counts what is unique to it outside the segments.
    """
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(folder.parent))
        api = stack.enter_context(Server(folder, "--redis-url", redis.url))
        workers = [stack.enter_context(Worker(folder, redis.url, "--role", "requests")) for _ in range(2)]
        for worker in workers:
            worker.wait()
        api.wait()
        for file in photos:
            timing.ask(api, COLLECTION, file)
        maps = psutil.Process(workers[1].process.pid).memory_maps()
    index = [each for each in maps if each.path.startswith(str(folder / "segments"))]
    private = sum(each.private_clean + each.private_dirty for each in maps if each not in index)
    mapped, copied = (sum(getattr(each, kind) for each in index) / 1e6 for kind in ("rss", "anonymous"))
    assert mapped, "the second worker took no request"
    print(f"the second worker has touched {mapped:,.0f} MB of the index, and copied {copied:.0f} MB of it")
    return float(private / 1e6 + copied)


def top1(server: Server, collection: str, listing: Path) -> float:
    with Client(server.url) as client, datasets.read(listing) as queries:
        figures = evaluate(client, collection, [queries], "vote").figures
    print(f"{collection}: top1 {figures.top1:.3f}, recall {figures.recall:.3f}", flush=True)
    return figures.top1 or 0


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--descriptors", type=float, default=100e6, help="of distractors")
    parser.add_argument("--real", type=float, default=math.inf, help="distractors from photos, at most")
    parser.add_argument("--photos", type=int, default=40, help="for each timing")
    parser.add_argument("--measure", nargs="*", choices=MEASURES, default=MEASURES)
    arguments = parser.parse_args()
    size, logos, cache = int(arguments.descriptors), arguments.data / "logos", arguments.cache.absolute()
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / f"store-{size}").exists() and shutil.disk_usage(cache).free < 55 * size + 2**30:
        raise SystemExit(f"{cache} needs {55 * size / 1e9 + 1:.0f} GB free")
    timing.prepare_sift()
    folder = distractors.build(arguments.data, cache, size, arguments.real)
    timing.teach_once(folder, COLLECTION, logos / "reference.csv")
    distractors.absorb(folder)
    read_into_memory(folder)
    queries, figures = timing.spread(timing.files(logos / "query.csv"), arguments.photos), {}
    large = [timing.resized(file, lambda *sides: SIDE / max(sides)) for file in queries]

    with timing.one_core(), Server(folder) as server, Client(server.wait().url) as client:
        about = client.collection(COLLECTION)
        print(f"{about.descriptors:,} descriptors, {about.references:,} references, {about.labels:,} labels")
        figures["bytes_a_descriptor"] = about.index_bytes / about.descriptors
        if "request" in arguments.measure:
            figures["request_over_sift"] = timing.request_over_sift(server, COLLECTION, large)
        if "teaching" in arguments.measure:
            figures["teaching_over_empty"] = teaching_over_empty(client, queries)
    if "memory" in arguments.measure:
        figures["second_worker_mb"] = private_memory(folder, large)
    if "top1" in arguments.measure:
        timing.teach_once(cache / "store-logos", "logos", logos / "reference.csv")
        with Server(cache / "store-logos") as server:
            figures["top1_alone"] = top1(server.wait(), "logos", logos / "query.csv")
        with Server(folder) as server:
            figures["top1"] = top1(server.wait(), COLLECTION, logos / "query.csv")
    print(*(f"{name}={value:.3f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
