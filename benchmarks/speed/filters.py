"""A filter that keeps 1% of 100,000 references, beside no filter and beside a collection of those alone.

The 1,000 that are kept are a set's references and some filler. The other 99,000 are filler, made from the
set's own descriptors, so they lie just where the query's matches do.

make bench-filters DATA=path/to/data
"""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.arguments import argument_parser
from benchmarks.speed import distractors
from index_store.ann.entries import Entries
from index_store.records import NewReference, NewRegion
from index_store.store import Store
from insignia import datasets
from insignia.errors import FILE_REFUSALS
from insignia.models import Annotation, RecognizeOptions
from worker.engine import Engine
from worker.features import codebook_path
from worker.options import Options
from worker.teaching import reference as teaching

ALL, ALONE = "all", "alone"
SHOPS = 100
_BATCH = 10_000


def build(store: Store, listing: Path, references: int, descriptors: int) -> None:
    """Shop 0 is in both collections. Its references are spread evenly among the others."""
    for name in (ALL, ALONE):
        store.collections.ensure(name)
    real = []
    with datasets.read(listing) as dataset:
        for sample in dataset.samples:
            annotation = sample.annotation.model_copy(update={"metadata": {"shop": 0}})
            try:
                real.append(teaching.describe(store, Options(), ALONE, dataset.read(sample), annotation))
            except FILE_REFUSALS:
                continue
    codebook = store.codebooks.get(ALL, "sift", codebook_path("sift"))
    rng = np.random.default_rng(0)
    parents = Entries.concatenate(each.entries["sift"] for each in real)
    parents = replace(parents.take(rng.permutation(len(parents))), region=np.zeros(len(parents), np.uint32))

    def reference(number: int) -> NewReference:
        turn, shop = divmod(number, SHOPS)
        if shop == 0 and turn < len(real):
            return real[turn]
        own, other = (slice(at, at + descriptors) for at in rng.integers(0, len(parents) - descriptors, 2))
        entries = replace(distractors.varied(codebook, parents.take(own), rng), pose=parents.pose[other])
        like, label = real[number % len(real)].regions[0], f"filler {number % distractors.LABELS}"
        annotation = Annotation(labels=[label], metadata={"shop": shop}, external_id=str(number))
        regions = [NewRegion((label,), like.box, like.template)]
        return NewReference(
            b"filler", "image/png", None, *like.box[2:], annotation, regions, {"sift": entries}
        )

    for start in range(0, references, _BATCH):
        batch = list(map(reference, range(start, min(start + _BATCH, references))))
        store.adder.add(ALL, batch)
        store.adder.add(ALONE, batch[::SHOPS])
    store.settle()


def measure(store: Store, listing: Path, every: int) -> None:
    engine, kept = Engine(store, Options()), {"shop": ["0"]}
    ways = {"alone": (ALONE, {}), "filtered": (ALL, kept), "unfiltered": (ALL, {})}
    with datasets.read(listing) as dataset:
        queries = [(dataset.read(each), each.annotation.all_labels) for each in dataset.samples[::every]]

    def ask(collection: str, filter: dict[str, list[str]], data: bytes) -> tuple[float, str | None]:
        start = time.perf_counter()
        found = engine.recognize(collection, data, RecognizeOptions(threshold=0, filter=filter)).labels
        return time.perf_counter() - start, found[0].label if found else None

    for data, _ in queries[:3]:
        ask(ALL, {}, data), ask(ALONE, {}, data)
    first = ask(ALL, kept, queries[0][0])[0]
    seconds, right = dict.fromkeys(ways, 0.0), dict.fromkeys(ways, 0)
    for data, labels in queries:  # the three take turns, so that all meet the same noise
        for way, (collection, filter) in ways.items():
            taken, label = ask(collection, filter, data)
            seconds[way] += taken
            right[way] += label in labels
    for way in ways:
        print(f"{way:<11} top1 {right[way] / len(queries):.3f}  {1e3 * seconds[way] / len(queries):.0f} ms")
    print(f"{len(queries)} queries. The first with the filter took {1e3 * first:.0f} ms.")
    print(f"filtered_over_unfiltered={seconds['filtered'] / seconds['unfiltered']:.2f}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--set", default="logos")
    parser.add_argument("--references", type=int, default=100_000)
    parser.add_argument("--descriptors", type=int, default=400, help="of each filler reference")
    parser.add_argument("--every", type=int, default=1, help="ask only every nth query")
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()
    lists = arguments.data / arguments.set
    folder = arguments.cache / f"store-filters-{arguments.set}-{arguments.references}-{arguments.descriptors}"
    if not folder.exists():
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        with Store(partial) as store:
            build(store, lists / "reference.csv", arguments.references, arguments.descriptors)
        partial.rename(folder)
    with Store(folder) as store:
        for about in store.collections.page():
            print(f"{about.name}: {about.references:,} references, {about.descriptors:,} descriptors")
        if not arguments.build_only:
            measure(store, lists / "query.csv", arguments.every)


if __name__ == "__main__":
    main()
