"""Bulk import beside SIFT alone on every core, and the slowest requests during an import and a merge.

make bench-bulk DATA=path/to/data
"""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.arguments import argument_parser
from benchmarks.speed import distractors, timing
from benchmarks.speed.distractors import COLLECTION
from index_store.catalog.lookups import segment_rows
from index_store.locks import locked
from index_store.store import Store
from index_store.write.merge_policy import MergePolicy
from insignia import Client, bulk, datasets
from tests.live import Server

ASKED = 20  # photos, in turns
IDLE_REQUESTS = 200


def import_(client: Client, collection: str, listing: Path, every: int = 1) -> None:
    client.create_collection(collection)
    with datasets.read(listing) as dataset:
        dataset.samples = dataset.samples[::every]
        assert bulk.import_dataset(client, collection, dataset).imported, "it was all there before"


def import_over_sift(client: Client, listing: Path, every: int) -> float:
    """From the client's start to the job's end. SIFT gets decoded images, half before and half after."""
    images = list(map(timing.grey, timing.files(listing)[::every]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        alone = timing.seconds(lambda: list(pool.map(timing.sift, images[::2])))
        whole = timing.seconds(import_, client, listing.parent.name, listing, every)
        alone += timing.seconds(lambda: list(pool.map(timing.sift, images[1::2])))
    rates = f"import {len(images) / whole:.1f}, SIFT {len(images) / alone:.1f}"
    print(f"{listing.parent.name}: images a second: {rates}; ratio {alone / whole:.2f}", flush=True)
    return alone / whole


def slowest(title: str, server: Server, photos: list[bytes], going: Callable[[list[float]], bool]) -> float:
    """The 99th percentile of one client's requests, for as long as `going(times so far)`."""
    times: list[float] = []
    for file in itertools.takewhile(lambda _: going(times), itertools.cycle(photos)):
        times.append(timing.seconds(timing.ask, server, COLLECTION, file))
    median, tail, most = 1e3 * np.percentile(times, [50, 99, 100])
    print(
        f"{title}: {len(times)} requests; ms: median {median:.0f}, 99% {tail:.0f}, most {most:.0f}",
        flush=True,
    )
    return float(tail)


def merge_is_due(store: Store) -> bool:
    with store.catalog.read() as db:
        rows = segment_rows(db, store.snapshot(COLLECTION).basis.collection)
    return bool(rows[MergePolicy().next_merge([row.descriptors for row in rows])])


def meanwhile(data: Path, cache: Path, photos: list[bytes], descriptors: int) -> dict[str, float]:
    figures = {}
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        folder = shutil.copytree(distractors.all_photos(data, cache), Path(scratch, "data"))
        server = Server(folder, "--job-niceness", 10)
        with server, Client(server.wait().url) as client, Store(folder) as store:
            import_(client, "warm", data / "products/catalogue.csv")
            real = store.snapshot(COLLECTION)
            slowest("warming up", server, photos, lambda times: len(times) < ASKED)
            with ThreadPoolExecutor(1) as pool:
                job = pool.submit(import_, client, COLLECTION, data / "logos/reference.csv")
                importing = slowest("during an import", server, photos, lambda _: not job.done())
            job.result()
            while merge_is_due(store):
                time.sleep(0.5)
            idle = slowest("idle", server, photos, lambda times: len(times) < IDLE_REQUESTS)
            figures["slowest_importing_over_idle"] = importing / idle

            with locked(folder / "segments", patience=60):  # no merge may start yet
                distractors.fill(store, real, descriptors)
            client.teach(COLLECTION, photos[0], "a change, at which upkeep looks again")
            merging = slowest("during a merge", server, photos, lambda _: merge_is_due(store))
            idle = slowest("idle", server, photos, lambda times: len(times) < IDLE_REQUESTS)
            figures["slowest_merging_over_idle"] = merging / idle
    return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sets", nargs="*", default=["logos", "products"], help="to import")
    parser.add_argument("--descriptors", type=float, default=50e6, help="to merge; 0 leaves the requests out")
    parser.add_argument("--every", type=int, default=1, help="import only every Nth photo of the sets")
    arguments = parser.parse_args()
    data, cache, figures = arguments.data, arguments.cache, {}
    cache.mkdir(parents=True, exist_ok=True)
    photos = timing.files(data / "logos/query.csv")
    photos = photos[:: len(photos) // ASKED]
    timing.prepare_sift()

    if arguments.sets:
        with (
            tempfile.TemporaryDirectory(dir=cache) as scratch,
            Server(Path(scratch, "data")) as server,
            Client(server.wait().url) as client,
        ):
            import_(client, "warm", data / "marks/reference.csv")
            for name in arguments.sets:
                figures[f"import_over_sift_{name}"] = import_over_sift(
                    client, data / name / "reference.csv", arguments.every
                )
    if arguments.descriptors:
        figures |= meanwhile(data, cache, photos, int(arguments.descriptors))
    print(*(f"{name}={value:.2f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
