"""A collection's references as the questions that a classifier is trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from index_store.store import Snapshot, Store
from insignia.errors import NotFound
from worker import strategies
from worker.features.base import Scheme
from worker.media import Rectangle, Signal, strangers
from worker.options import Options
from worker.strategies.base import Strategy

FEWEST = 3  # files of a label: with fewer, too little is left when one is held out


@dataclass(frozen=True)
class Example:
    """A picture to ask about, and the ids of the labels that it shows.

    The examples of one file share a `group`, and `regions` are all that were taught from that file,
    which its search must pass over. `read` raises FileNotFoundError if it was deleted meanwhile.
    """

    group: int
    labels: tuple[int, ...]
    regions: tuple[int, ...]
    read: Callable[[], Signal]


def gather(
    store: Store, snapshot: Snapshot, scheme: Scheme, options: Options, mirror: bool = False
) -> list[Example]:
    """The references and the made-up strangers. Labels take turns, so any first part is balanced."""
    strategy, examples = strategies.of(scheme), []
    for group, (path, regions) in enumerate(_files(store, snapshot).items()):
        for labels, box in _questions(snapshot, scheme, regions):
            read = partial(_cut, strategy, path, options, box)
            examples.append(Example(group, labels, tuple(regions), read))
    examples += [Example(-1 - i, (), (), partial(strategy.stranger, i)) for i in range(strangers.COUNT)]
    examples = _in_turns(examples)
    if mirror:
        return [e for one in examples for e in (one, replace(one, read=partial(_mirrored, one.read)))]
    return examples


def trainable(examples: list[Example]) -> dict[int, int]:
    """The labels that have enough files, and how many."""
    files = Counter(label for label, _ in {(label, e.group) for e in examples for label in e.labels})
    return {label: count for label, count in sorted(files.items()) if count >= FEWEST}


def _files(store: Store, snapshot: Snapshot) -> dict[Path, list[int]]:
    """The live regions of each original. Corrections often teach one file several times."""
    by_reference: dict[int, list[int]] = defaultdict(list)
    files: dict[Path, list[int]] = defaultdict(list)
    for region in np.flatnonzero(snapshot.regions.alive).tolist():
        by_reference[int(snapshot.regions.reference[region])].append(region)
    for number, regions in by_reference.items():
        try:
            files[store.original_path(snapshot.name, snapshot.reference_id(number))] += regions
        except NotFound:  # deleted since the snapshot
            continue
    return files


def _questions(
    snapshot: Snapshot, scheme: Scheme, regions: list[int]
) -> Iterator[tuple[tuple[int, ...], Rectangle | None]]:
    """Rigid things are asked about in their whole photo, as they will be later; kinds, box by box."""
    by_box: dict[Rectangle, set[int]] = defaultdict(set)
    for region in regions:
        by_box[tuple(snapshot.regions.box[region].tolist())].update(snapshot.labels_of(region))
    shown = set().union(*by_box.values())
    if strategies.of(scheme).traits.rigid and shown:
        yield tuple(sorted(shown)), None
    else:
        yield from ((tuple(sorted(labels)), box) for box, labels in by_box.items())


def _cut(strategy: Strategy, path: Path, options: Options, box: Rectangle | None) -> Signal:
    return strategy.cut(path.read_bytes(), options, box)


def _mirrored(read: Callable[[], Signal]) -> Signal:
    signal = read()
    return replace(signal, values=np.ascontiguousarray(signal.values[:, ::-1]))


def _in_turns(examples: list[Example]) -> list[Example]:
    seen: Counter[tuple[int, ...]] = Counter()
    turns = []
    for example in examples:
        turns.append(seen[example.labels])
        seen[example.labels] += 1
    return [examples[i] for i in np.argsort(turns, kind="stable")]
