"""Every table of docs/accuracy.md, as Markdown: Insignia over HTTP, beside the OpenCV recipe.

make bench-accuracy DATA=path/to/data ARGS="--sets marks shelves --sides insignia"

Each row is also written to stderr as soon as it is known.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.quality.recipe import Photo, Recipe
from insignia import Client, bulk, datasets, metrics
from insignia.datasets import Dataset
from insignia.models import Annotation, Recognition, TrainResult
from tests.live import Server

Ask = Callable[[bytes], Recognition]
Row = dict[str, str | int | float | None]

LABELS, BOXES = "Labels", "Boxes"
UNTAUGHT, ALONE = "With half of the labels untaught", "With one reference alone"
SIDES = ("insignia", "network", "recipe")


@dataclass(frozen=True)
class Set:
    title: str
    references: str  # a list, beside which lies query.csv
    first: int | None = None  # so many of each label's references
    trained: bool = False  # is also asked after training
    crowded: bool = False  # every box counts
    own_strangers: bool = False  # else the unrelated photos are asked too
    alone: bool = False  # each reference is also taught by itself, and asked about the others
    twins: tuple[tuple[str, str], ...] = ()  # labels that are each other's mirror image


SETS = {
    "marks": Set("Marks, from flat artwork", "marks/reference.csv", own_strangers=True),
    "logos": Set("Logos, 20 boxed photos a label", "logos/reference.csv", trained=True),
    "first-logos": Set("Logos, each brand's first photo", "logos/reference.csv", first=1),
    "three-logos": Set("Logos, 3 photos a label", "logos/reference.csv", first=3, trained=True),
    "five-logos": Set("Logos, 5 photos a label", "logos/reference.csv", first=5, trained=True),
    "brands": Set("Brands, 3,296 from artwork", "brands/reference.csv"),
    "signs": Set(
        "Road signs, from artwork",
        "signs/reference.csv",
        own_strangers=True,
        twins=tuple((f"sign {n}", f"sign {n + 1}") for n in (19, 33, 36, 38)),
    ),
    "catalogue": Set("Cartons, one studio image a label", "products/catalogue.csv", alone=True),
    "products": Set("Cartons, 28 shelf photos a label", "products/reference.csv", trained=True),
    "buildings": Set("Buildings, one photo a label", "buildings/reference.csv", alone=True),
    "shelves": Set("Shelves of 12 megapixels", "shelves/reference.csv", crowded=True, own_strangers=True),
}


@dataclass(frozen=True)
class Taught:
    """One way to ask. A trained one has the top1 of its cross-validation."""

    method: str
    ask: Ask
    cross_validated: float | None = None


Teach = Callable[[Dataset, bool], Iterator[Taught]]


def photos(dataset: Dataset) -> list[Photo]:
    return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def insignia(client: Client, network: bool, references: Dataset, trained: bool) -> Iterator[Taught]:
    name, suffix = "accuracy", ", with the network" if network else ""
    client.create_collection(name, network=network)
    bulk.import_dataset(client, name, references)
    ask = partial(client.recognize, name, threshold=0, limit=100, saliency=False)
    yield Taught(f"`vote`{suffix}", partial(ask, method="vote"))
    if trained:
        result = TrainResult.model_validate(client.wait(client.train(name)).result)
        yield Taught(f"`auto`, trained{suffix}", ask, result.top1)
    client.delete_collection(name)


def recipe(references: Dataset, trained: bool) -> Iterator[Taught]:
    yield Taught("OpenCV recipe", Recipe(photos(references)).recognize)


def _first_of_each_label(references: Dataset, count: int) -> Dataset:
    seen, samples = Counter[str](), []
    for sample in references.samples:
        seen[label := min(sample.annotation.all_labels)] += 1
        samples += [sample] if seen[label] <= count else []
    return replace(references, samples=samples)


def _figures(subject: Set, truths: Sequence[Annotation], replies: Sequence[Recognition]) -> Row:
    answers = list(map(metrics.Answer.of, truths, replies))
    accepted = [answer for answer in answers if answer.accepted]
    anywhere = [
        any(each.label in truth.all_labels and each.score >= metrics.THRESHOLD for each in reply.labels)
        for truth, reply in zip(truths, replies, strict=True)
        if truth.all_labels
    ]
    twins = sum(tuple(sorted({str(answer.label), *answer.truth})) in subject.twins for answer in accepted)
    return {
        **metrics.figures(answers).shares(),
        "at any rank": sum(anywhere) / len(anywhere),
        "precision": sum(answer.right for answer in accepted) / max(len(accepted), 1),
        "twins": twins if subject.twins else None,
    }


def _alone(teach: Teach, references: Dataset, every: int) -> Row:
    """Every collection begins with one reference. How many of the others get its label?"""
    given, method, files = [], "", photos(references)
    for sample in references.samples[::every]:
        for taught in teach(replace(references, samples=[sample]), False):
            others = (file for file, said in files if said.all_labels != sample.annotation.all_labels)
            given += [metrics.Answer.of(Annotation(), taught.ask(file)).accepted for file in others]
            method = taught.method
    return {"Method": method, "Asked": len(given), "false": sum(given) / len(given)}


def _half(
    references: Dataset, queries: Sequence[Photo], twins: Sequence[tuple[str, str]]
) -> tuple[Dataset, list[Photo]]:
    """The references of every other label, and the queries whose labels are all among the rest, but twins."""
    labels = sorted({label for sample in references.samples for label in sample.annotation.all_labels})
    taught = set(labels[::2])
    kept = [sample for sample in references.samples if taught.issuperset(sample.annotation.all_labels)]
    known = taught.union(*(pair for pair in twins if taught.intersection(pair)))
    unknown = [
        (file, said) for file, said in queries if said.all_labels and known.isdisjoint(said.all_labels)
    ]
    return replace(references, samples=kept), unknown


def rows(
    subject: Set, teach: Teach, data: Path, tables: Sequence[str], every: int, parallel: int
) -> Iterator[tuple[str, Row]]:
    def answers(taught: Taught, queries: Sequence[Photo]) -> Iterator[Recognition]:
        return bulk.in_order(taught.ask, (file for file, _ in queries), parallel)

    listing = data / subject.references
    lists = [
        listing.with_name("query.csv"),
        *([] if subject.own_strangers else [data / "unrelated/query.csv"]),
    ]
    with ExitStack() as stack:
        references, *asked = (stack.enter_context(datasets.read(path)) for path in (listing, *lists))
        references = _first_of_each_label(references, subject.first) if subject.first else references
        queries = [photo for dataset in asked for photo in photos(dataset)[::every]]
        truths = [truth for _, truth in queries]
        for taught in teach(references, subject.trained) if "figures" in tables else ():
            row: Row = {"Taught": subject.title, "Method": taught.method}
            if subject.crowded:
                boxes = list(map(metrics.Detections.of, truths, answers(taught, queries)))
                yield BOXES, row | metrics.box_figures(boxes).shares()
            else:
                shares = _figures(subject, truths, list(answers(taught, queries)))
                yield LABELS, row | shares | {"cross-validated top1": taught.cross_validated}
        if subject.alone and "alone" in tables:
            yield ALONE, {"Taught": subject.title} | _alone(teach, references, every)
        half, unknown = _half(references, queries, subject.twins)
        for taught in teach(half, subject.trained) if "untaught" in tables and unknown else ():
            given = [
                metrics.Answer.of(truth, a)
                for (_, truth), a in zip(unknown, answers(taught, unknown), strict=True)
            ]
            false = sum(answer.accepted for answer in given) / len(given)
            yield (
                UNTAUGHT,
                {"Taught": subject.title, "Method": taught.method, "Asked": len(given), "false": false},
            )


def _line(cells: Sequence[object]) -> str:
    texts = (
        "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells
    )
    return f"| {' | '.join(texts)} |"


def markdown(table: Sequence[Row]) -> str:
    """A set's title stands in its first row alone."""
    lines, previous = [_line(list(table[0])), _line(["---", "---"] + ["---:"] * (len(table[0]) - 2))], None
    for row in table:
        title, *cells = row.values()
        lines.append(_line([None if title == previous else title, *cells]))
        previous = title
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["insignia", "recipe"])
    parser.add_argument(
        "--tables", nargs="+", choices=(every := ["figures", "untaught", "alone"]), default=every
    )
    parser.add_argument("--every", type=int, default=1, help="ask only every Nth query, for a quick look")
    parser.add_argument("--parallel", type=int, default=2, help="queries at a time")
    arguments = parser.parse_args()
    tables: dict[str, list[Row]] = defaultdict(list)
    with ExitStack() as stack:
        sides: dict[str, Teach] = {"recipe": recipe}
        if arguments.sides != ["recipe"]:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "data")
            server = stack.enter_context(Server(folder, "--request-timeout", 600))
            client = stack.enter_context(Client(server.wait().url, timeout=600))
            sides |= {
                "insignia": partial(insignia, client, False),
                "network": partial(insignia, client, True),
            }
        for name in arguments.sets:
            for side in arguments.sides:
                for table, row in rows(
                    SETS[name],
                    sides[side],
                    arguments.data,
                    arguments.tables,
                    arguments.every,
                    arguments.parallel,
                ):
                    tables[table].append(row)
                    print(table, _line(list(row.values())), file=sys.stderr, flush=True)
    print(*(f"### {title}\n\n{markdown(table)}" for title, table in tables.items()), sep="\n\n")


if __name__ == "__main__":
    main()
