"""The pruning job: recursive visual patch selection (thesis, chapter 6), and its undoing.

Each round asks about every reference against what is left of the vocabulary, fits a classifier and
drops the atoms that it needs least. The store changes once, at the end.
"""

import math
import threading
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from index_store.records import NewModel
from index_store.store import Store
from insignia.errors import Conflict
from insignia.models import PruneOptions, PruneResult, PruneRound, TrainOptions
from worker import features, strategies
from worker.encodings.base import Vector
from worker.encodings.snn import Snn
from worker.features.base import Features, Scheme
from worker.jobs.reindexing import reindex
from worker.learning import training
from worker.learning.examples import FEWEST, Example, gather, trainable
from worker.learning.training import Progress, Report, Trained
from worker.media import Signal
from worker.options import Options
from worker.pruning import filtering
from worker.pruning.vocabulary import Vocabulary

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

RATIO = 1 / 3  # the least that a round keeps. In the thesis accuracy holds at 0.3, and falls at 0.1.
_WITNESS_EVERY = 6
_FEWEST_WITNESSES = 20
_REMEMBERED_BYTES = 3 * 2**29


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    if not job.parameters.get("undo"):
        return prune(store, options, job.collection, PruneOptions(**job.parameters), job.report).model_dump()
    model = store.collection(job.collection).model
    if job.state or (model and model.pruned):
        job.report(0, state={"pruned": True})  # halfway through, the collection no longer says so
        undo(store, options, job.collection, job.report)
    return PruneResult().model_dump()


def prune(
    store: Store, options: Options, name: str, target: PruneOptions, progress: Progress, ratio: float = RATIO
) -> PruneResult:
    """With a `ratio` of 0 the atoms are chosen in one pass, on the whole vocabulary's representation."""
    snapshot = store.snapshot(name)
    if snapshot.encoding != "snn":
        raise Conflict(
            f"Pruning needs the snn encoding, and {name!r} has {snapshot.encoding}, whose model uses no "
            "patches of the references. Teach them to a collection with the default encoding."
        )
    scheme = features.scheme(snapshot.features, options)
    examples = gather(store, snapshot, scheme, options)
    if not trainable(examples):
        raise Conflict(
            f"Pruning keeps the patches that a label's references share, and no label has {FEWEST} "
            "different references. Teach more of each label first."
        )
    vocabulary = Vocabulary.of(snapshot)
    size = len(vocabulary) if target.atoms else vocabulary.descriptors
    budgets = schedule(size, target.atoms or target.descriptors or size, ratio)
    if not budgets:
        return PruneResult(rounds=[PruneRound(atoms=len(vocabulary), descriptors=vocabulary.descriptors)])

    jury, rounds = Jury(scheme, options, examples, witnesses(examples)), []
    for number, budget in enumerate([*budgets, None]):
        message = f"Round {number + 1} of {len(budgets) + 1}: {len(vocabulary):,} atoms"
        start, span = 0.97 * number / (len(budgets) + 1), 0.97 / (len(budgets) + 1)
        hearing = jury.hear(vocabulary, _part(progress, start, span, message))
        rounds.append(
            PruneRound(atoms=len(vocabulary), descriptors=vocabulary.descriptors, top1=hearing.top1)
        )
        if budget is not None:
            rho = filtering.criterion(vocabulary, hearing.examples, hearing.vectors)
            worth = filtering.worth(vocabulary, rho)
            costs = np.ones_like(vocabulary.sizes) if target.atoms else vocabulary.sizes
            if number == 0:
                filtering.choose(vocabulary, worth, costs, budgets[-1])  # refuse early what cannot be met
            vocabulary = vocabulary.keep(filtering.choose(vocabulary, worth, costs, budget))

    progress(0.97, "Saving the index and the model")
    classifier, figures = hearing.trained.classifier, hearing.trained.figures
    meta, arrays = classifier.state()
    meta |= {"pruned": True, "figures": figures.model_dump() | {"top1": hearing.top1}}
    model = NewModel(meta, arrays, classifier.label_ids.tolist())
    store.replace_entries(snapshot.basis, vocabulary.batches(), model)
    return PruneResult(rounds=rounds, held_out=len(jury.witnesses))


def undo(store: Store, options: Options, name: str, progress: Progress) -> None:
    """Describe the originals again. The pruned model goes with the pruned index, so train another."""
    if (model := store.collection(name).model) and model.pruned:
        reindex(store, options, name, _part(progress, 0, 0.5, "Describing the originals"))
    snapshot = store.snapshot(name)
    scheme = features.scheme(snapshot.features, options)
    if trainable(gather(store, snapshot, scheme, options)):
        training.train(
            store, snapshot, options, TrainOptions(), lambda done, step: progress((1 + done) / 2, step)
        )


def schedule(size: int, target: int, ratio: float) -> list[int]:
    """What each round keeps: the fewest equal steps down to `target` that each keep `ratio` or more."""
    if target >= size:
        return []
    count = math.ceil(math.log(target / size, ratio)) if ratio else 1
    return [round(budget) for budget in np.geomspace(size, target, count + 1)[1:]]


def witnesses(examples: list[Example]) -> frozenset[int]:
    """The files that get no say in which atoms stay, so that accuracy on them is not flattered."""
    seen: Counter[tuple[int, ...]] = Counter()
    known, chosen = trainable(examples), set()
    for group, labels in {e.group: e.labels for e in examples if known.keys() & e.labels}.items():
        seen[labels] += 1
        if seen[labels] % _WITNESS_EVERY == 0:
            chosen.add(group)
    return frozenset(chosen if len(chosen) >= _FEWEST_WITNESSES else ())


@dataclass(frozen=True)
class Hearing:
    """One round's classifier and its accuracy; and the examples that have a say, over the atoms."""

    trained: Trained
    top1: float | None
    examples: list[Example]
    vectors: list[Vector]


class Jury:
    """The references as questions. Their features are kept between rounds, as far as memory allows."""

    def __init__(
        self, scheme: Scheme, options: Options, examples: list[Example], witnesses: frozenset[int]
    ) -> None:
        self.witnesses = witnesses
        self._scheme, self._options, self._examples = scheme, options, examples
        self._remembered: dict[Example, tuple[Signal, Features]] = {}
        self._room, self._lock = _REMEMBERED_BYTES, threading.Lock()

    def hear(self, vocabulary: Vocabulary, report: Report) -> Hearing:
        """Both representations come from one search, in which an example's own file is left out."""
        index, scheme, quality = vocabulary.index, self._scheme, self._options.search_quality
        strategy = strategies.of(scheme)
        encoding = Snn.over(index, scheme, strategy.traits.blocks, len(index.regions), len(self._examples))
        over_atoms: dict[Example, Vector] = {}

        def describe(example: Example) -> Vector:
            signal, found = self._features(example)
            seen = strategy.observe(
                index, index.regions.box, signal, found, encoding.k, quality, example.regions
            )
            if example.group not in self.witnesses:
                over_atoms[example] = filtering.over_atoms(vocabulary, scheme, seen)
            return encoding.encode(scheme, seen).vector

        examples, vectors = training.represent(describe, self._examples, lambda share: report(0.9 * share))
        trained = training.fit(
            encoding,
            examples,
            vectors,
            index.label_name,
            lambda share: report(0.9 + 0.1 * share),
            strategy.traits,
        )
        voters = [example for example in examples if example in over_atoms]
        return Hearing(trained, self._top1(trained, examples), voters, [over_atoms[e] for e in voters])

    def _top1(self, trained: Trained, examples: list[Example]) -> float | None:
        rows = [row for row, example in enumerate(examples) if example.group in self.witnesses]
        if not rows:
            return trained.figures.top1
        answers = trained.classifier.label_ids[trained.held_out[rows].argmax(axis=1)]
        right = sum(int(answer) in examples[row].labels for row, answer in zip(rows, answers, strict=True))
        return round(right / len(rows), 4)

    def _features(self, example: Example) -> tuple[Signal, Features]:
        if example in self._remembered:
            return self._remembered[example]
        signal = example.read()
        found = self._scheme.extract(signal.values)
        with self._lock:
            self._room -= signal.values.nbytes + sum(each.nbytes for each in found.descriptors.values())
            if self._room >= 0:
                self._remembered[example] = signal, found
        return signal, found


def _part(progress: Progress, start: float, span: float, message: str) -> Report:
    return lambda share: progress(start + share * span, message)
