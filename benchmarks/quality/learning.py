"""The tables of docs/learning.md: answers and their time, before and after learning from unlabelled photos.

make bench-learning DATA=path/to/data ARGS="--sets signs --sheets sheets/"

The pool is a set's photos without their labels, mixed with as many strangers. No query is in it. Times are
the CPU's, and a request's is taken on the two collections in turn.
"""

import argparse
import io
import random
import re
import shutil
import tempfile
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from benchmarks.arguments import argument_parser
from index_store.records import NewReference
from index_store.store import Store
from insignia import datasets
from insignia.datasets import Dataset
from insignia.errors import FILE_REFUSALS
from insignia.models import Annotation, RecognizeOptions
from insignia.models.learning import LearnResult
from worker import budget
from worker.engine import Engine
from worker.jobs import runner
from worker.options import Options
from worker.scans.batch import in_order
from worker.teaching import reference

NAME = "learning"
REQUEST = RecognizeOptions(threshold=0.5, limit=100, saliency=False)
Photo = tuple[bytes, Annotation]


@dataclass(frozen=True)
class Set:
    references: str
    pool: str | None  # without one, every other query
    queries: str
    half: bool = False  # every other label is left untaught
    any_rank: bool = False  # the photos show further labels, so the right one need not come first


SETS = {
    "brands": Set("brands/reference.csv", "logos/reference.csv", "brands/query.csv", any_rank=True),
    "catalogue": Set("products/catalogue.csv", "products/reference.csv", "products/query.csv"),
    "signs": Set("signs/reference.csv", None, "signs/query.csv"),
}
SETS |= {f"half-{name}": replace(SETS[name], half=True) for name in ("catalogue", "signs")}
STRANGERS = "flowers/reference.csv", "scenes/reference.csv", "buildings/query.csv"


def photos(dataset: Dataset) -> list[Photo]:
    return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def read(listing: Path) -> list[Photo]:
    with datasets.read(listing) as dataset:
        return photos(dataset)


def teach(folder: Path, references: list[Photo]) -> None:
    """Once: what is slow to teach is kept."""
    if folder.exists():
        return
    shutil.rmtree(unfinished := folder.with_suffix(".unfinished"), ignore_errors=True)
    with Store(unfinished) as store:
        store.collections.ensure(NAME)

        def describe(photo: Photo) -> NewReference | None:
            with suppress(*FILE_REFUSALS):  # as an import skips it
                return reference.describe(store, Options(), NAME, *photo)
            return None

        for start in range(0, len(references), 256):
            described = in_order(describe, references[start : start + 256], budget.cpu_count())
            store.adder.add(NAME, [new for _, new in described if new])
        store.settle()
    unfinished.rename(folder)


def learn(store: Store, pool: list[Photo]) -> tuple[LearnResult, float]:
    """The job's result, and its seconds."""
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            for number, (data, _) in enumerate(pool):
                archive.writestr(f"{number:05}", data)
        job = store.jobs.create("learn", NAME, {"source": "zip", "zip_encoding": "utf-8"}, file)
    start = time.process_time()
    runner.run_next(store, Options())
    seconds, job = time.process_time() - start, store.jobs.get(job.id)
    assert job.status == "succeeded", job.error
    store.settle()
    return LearnResult.model_validate(job.result), seconds


def ask(stores: list[Store], asked: list[Photo]) -> tuple[list[list[list[str]]], list[float]]:
    """For each store the accepted labels of each photo, best first, and its seconds in all."""
    engines = [Engine(store, Options()) for store in stores]
    answers, seconds = [list[list[str]]() for _ in stores], [0.0 for _ in stores]
    for engine in engines:
        engine.recognize(NAME, asked[0][0], REQUEST)
    for number, (data, _) in enumerate(asked):
        for at in range(len(stores))[:: 1 if number % 2 else -1]:
            start = time.process_time()
            answers[at].append([found.label for found in engines[at].recognize(NAME, data, REQUEST).labels])
            seconds[at] += time.process_time() - start
    return answers, seconds


def figures(subject: Set, taught: set[str], asked: list[Photo], answers: list[list[str]]) -> dict[str, float]:
    outcomes: dict[str, list[bool]] = {"recall": [], "precision": [], "untaught labelled": [], "false": []}
    for (_, truth), given in zip(asked, answers, strict=True):
        if not truth.all_labels:
            outcomes["false"].append(bool(given))
        elif taught.isdisjoint(truth.all_labels):
            outcomes["untaught labelled"].append(bool(given))
        else:
            right = not set(given if subject.any_rank else given[:1]).isdisjoint(truth.all_labels)
            outcomes["recall"].append(right)
            outcomes["precision"] += [right] if given else []
    return {name: sum(each) / len(each) for name, each in outcomes.items() if each}


def doubtful(store: Store, pool: list[Photo]) -> list[tuple[str, bytes]]:
    """The learned crops whose label their photo's truth lacks. Some show it all the same: look at them."""

    def plain(label: str) -> str:
        return re.sub(r"\W", "", label).lower()

    return [
        (label.label, store.references.original(NAME, crop.id))
        for label in store.learned.page(NAME, limit=10**6).items
        for crop in label.references
        if plain(label.label) not in map(plain, pool[int(crop.filename or "")][1].all_labels)
    ]


def sheet(crops: list[tuple[str, bytes]], path: Path, side: int = 140, across: int = 10) -> None:
    image = Image.new("RGB", (side * across, (side + 14) * (len(crops) // across + 1)), "white")
    for number, (label, data) in enumerate(crops):
        left, top = number % across * side, number // across * (side + 14)
        image.paste(ImageOps.contain(Image.open(io.BytesIO(data)), (side - 4, side)), (left, top + 14))
        ImageDraw.Draw(image).text((left, top), label, "black")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def measure(name: str, given: argparse.Namespace) -> None:
    subject, data, shuffled = SETS[name], given.data, random.Random(0)
    references, queries = read(data / subject.references), read(data / subject.queries)
    labels = sorted({label for _, said in references for label in said.all_labels})
    taught = set(labels[::2] if subject.half else labels)
    teach(folder := given.cache / f"learning-{name}", [p for p in references if taught >= {*p[1].all_labels}])
    pool, queries = (read(data / subject.pool), queries) if subject.pool else (queries[::2], queries[1::2])
    strangers = [photo for listing in STRANGERS for photo in read(data / listing)]
    pool = pool + shuffled.sample(strangers, round(given.strangers * len(pool)))
    shuffled.shuffle(pool)
    with (
        tempfile.TemporaryDirectory() as copy,
        Store(Path(shutil.copytree(folder, Path(copy, "store")))) as after,
        Store(folder) as before,
    ):
        ask([after], queries[:1])  # which loads the kernels
        result, seconds = learn(after, pool)
        answers, times = ask([before, after], queries)
        plain = ask([after], sample := pool[::8])[1][0] / len(sample)
        unsure = doubtful(after, pool)
    print(f"\n## {name}\n\n| figure | before | after |\n| --- | --- | --- |")
    old, new = (figures(subject, taught, queries, each) for each in answers)
    for figure in old:
        print(f"| {figure} | {old[figure]:.3f} | {new.get(figure, 0):.3f} |")
    print(
        f"\n{result.learned} learned for {len(result.labels)} labels from {result.photos} photos, "
        f"in rounds of {result.rounds}; the truth lacks {len(unsure)}. "
        f"A request takes {times[1] / times[0]:.2f} times as long. "
        f"Learning from a photo takes {seconds / result.looks / plain:.2f} of its requests, each round.",
        flush=True,
    )
    if given.sheets:
        sheet(unsure, given.sheets / f"{name}.jpg")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--strangers", type=float, default=1, help="For each other photo of the pool.")
    parser.add_argument(
        "--sheets", type=Path, help="A folder for pictures of the crops that the truth lacks."
    )
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    for name in given.sets:
        measure(name, given)


if __name__ == "__main__":
    main()
