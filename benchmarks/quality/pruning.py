"""What pruning costs in accuracy: recursive selection (RVPS) beside one pass on a fixed representation (RFE).

make bench-pruning DATA=folder ARGS="--set logos --factor 20"
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from index_store.store import Store
from insignia import datasets, metrics
from insignia.errors import Invalid
from insignia.models import PruneOptions, RecognizeOptions, TrainOptions
from worker.budget import cpu_count
from worker.engine import Engine
from worker.learning import training
from worker.options import Options
from worker.pruning import job
from worker.pruning.vocabulary import Vocabulary

NAME = "pruning"
OPTIONS = Options()
RATIOS = {"RFE": 0.0, "RVPS": job.RATIO}


def teach(store: Store, listing: Path) -> None:
    with datasets.read(listing) as dataset:
        for sample in dataset.samples:
            try:
                Engine(store, OPTIONS).teach(NAME, dataset.read(sample), sample.annotation)
            except Invalid as error:
                print(f"skipped {sample.path}: {error.detail}")
            store.flusher.checkpoint(NAME)
    store.settle()


def evaluate(store: Store, listing: Path) -> list[metrics.Answer]:
    """As `insignia evaluate` does, with `method=auto`."""
    engine, request = Engine(store, OPTIONS), RecognizeOptions(threshold=0, limit=1, saliency=False)
    with datasets.read(listing) as dataset, ThreadPoolExecutor(cpu_count()) as pool:
        replies = pool.map(lambda each: engine.recognize(NAME, dataset.read(each), request), dataset.samples)
        return list(map(metrics.Answer.of, (sample.annotation for sample in dataset.samples), replies))


def measure(title: str, store: Store, listings: list[Path]) -> tuple[float, int]:
    """Print a row of the table, and give top1 and the index's bytes."""
    figures = metrics.figures([answer for listing in listings for answer in evaluate(store, listing)])
    collection, atoms = store.collections.get(NAME), len(Vocabulary.of(store.snapshot(NAME)))
    shares = ", ".join(f"{name} {share:.3f}" for name, share in figures.shares().items() if share is not None)
    sizes = f"{atoms:,} atoms, {collection.descriptors:,} descriptors, {collection.index_bytes:,} bytes"
    print(f"{title}: {sizes}; {shares}", flush=True)
    return figures.top1 or 0, collection.index_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the set's folder, and unrelated/query.csv")
    parser.add_argument("--set", default="logos", help="a folder with reference.csv and query.csv")
    parser.add_argument("--factor", type=float, default=20, help="divides the descriptors")
    arguments = parser.parse_args()
    listings = [arguments.data / name / "query.csv" for name in (arguments.set, "unrelated")]
    with tempfile.TemporaryDirectory() as scratch:
        with Store(whole := Path(scratch, "whole")) as store:
            teach(store, arguments.data / arguments.set / "reference.csv")
            training.train(store, store.snapshot(NAME), OPTIONS, TrainOptions())
            top1, size = measure("whole", store, listings)
            target = PruneOptions(descriptors=int(store.collections.get(NAME).descriptors / arguments.factor))
        for title, ratio in RATIOS.items():
            with Store(shutil.copytree(whole, Path(scratch, title))) as store:
                for each in job.prune(store, OPTIONS, NAME, target, lambda *_: None, ratio).rounds:
                    print(f"  {title} round: {each}")
                pruned_top1, pruned_size = measure(title, store, listings)
                print(f"{title} smaller={size / pruned_size:.1f} loss={top1 - pruned_top1:.3f}")


if __name__ == "__main__":
    main()
