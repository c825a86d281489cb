"""A collection's references as the questions that a classifier is trained on."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from index_store.store import Snapshot, Store
from insignia.models.collections import FEWEST_FILES
from worker import strategies
from worker.features.base import Scheme
from worker.media import Rectangle, Signal, strangers
from worker.options import Options


@dataclass(frozen=True)
class Example:
    """A picture to ask about, and the ids of the labels that it shows.

    The examples of one file share a `group`, and `regions` are all that were taught from that file,
    which its search must pass over. `read` raises NotFound if it was deleted meanwhile, and Damaged if
    it is missing or is not what was taught.
    """

    group: int
    labels: tuple[int, ...]
    regions: tuple[int, ...]
    read: Callable[[], Signal]
    mirrored: bool = False


def gather(
    store: Store, snapshot: Snapshot, scheme: Scheme, options: Options, mirror: bool = False
) -> list[Example]:
    """The references and the made-up strangers. Labels take turns, so any first part is balanced."""
    strategy, examples = strategies.of(scheme), []

    def cut(reference: str, box: Rectangle | None) -> Signal:
        return strategy.cut(store.references.original(snapshot.name, reference), for_originals(options), box)

    for group, (reference, regions) in enumerate(_files(store, snapshot)):
        for labels, box in _questions(snapshot, scheme, regions):
            examples.append(Example(group, labels, tuple(regions), partial(cut, reference, box)))
    examples += [Example(-1 - i, (), (), partial(strategy.stranger, i)) for i in range(strangers.COUNT)]
    examples = _in_turns(examples)
    if mirror:
        return [
            e
            for one in examples
            for e in (one, replace(one, read=partial(_mirrored, one.read), mirrored=True))
        ]
    return examples


def for_originals(options: Options) -> Options:
    """What was accepted once must not be refused under today's limits."""
    return replace(options, max_pixels=sys.maxsize, max_seconds=sys.maxsize)


def trainable(examples: list[Example]) -> dict[int, int]:
    """The labels that have enough files, and how many."""
    files = Counter(label for label, _ in {(label, e.group) for e in examples for label in e.labels})
    return {label: count for label, count in sorted(files.items()) if count >= FEWEST_FILES}


def _files(store: Store, snapshot: Snapshot) -> list[tuple[str, list[int]]]:
    """Of each original, one reference and all live regions. Corrections often teach a file several times."""
    keys = store.references.original_keys(snapshot.name)
    files: dict[str, tuple[str, list[int]]] = {}
    for region in np.flatnonzero(snapshot.regions.alive).tolist():
        reference = snapshot.reference_id(int(snapshot.regions.reference[region]))
        # One may have been deleted since the snapshot. A learned one has no label that a person gave.
        if reference in keys and snapshot.learned(region) is None:
            files.setdefault(keys[reference], (reference, []))[1].append(region)
    return list(files.values())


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
