"""One round of pruning: every reference is asked about, against what is left of the vocabulary."""

import threading
from collections import Counter
from dataclasses import dataclass

from worker import strategies
from worker.encodings.base import Vector
from worker.encodings.snn import Snn
from worker.features.base import Features, Scheme
from worker.learning import training
from worker.learning.examples import Example, trainable
from worker.learning.training import Report, Trained
from worker.media import Signal
from worker.options import Options
from worker.pruning import filtering
from worker.pruning.vocabulary import Vocabulary

_HELD_OUT_EVERY = 6
_FEWEST_HELD_OUT = 20
_REMEMBERED_BYTES = 3 * 2**29


def validation_set(examples: list[Example]) -> frozenset[int]:
    """The files that get no say in which atoms stay, so that accuracy on them is not flattered."""
    seen: Counter[tuple[int, ...]] = Counter()
    known, chosen = trainable(examples), set()
    for group, labels in {e.group: e.labels for e in examples if known.keys() & e.labels}.items():
        seen[labels] += 1
        if seen[labels] % _HELD_OUT_EVERY == 0:
            chosen.add(group)
    return frozenset(chosen if len(chosen) >= _FEWEST_HELD_OUT else ())


@dataclass(frozen=True)
class Round:
    """Its classifier; and the examples that select the atoms, with their vectors over those."""

    trained: Trained
    examples: list[Example]
    vectors: list[Vector]


class Trainer:
    """Fits each round's classifier. The examples' features are kept meanwhile, as far as memory allows."""

    def __init__(self, scheme: Scheme, options: Options, examples: list[Example]) -> None:
        self.validation = validation_set(examples)
        self._scheme, self._options, self._examples = scheme, options, examples
        self._remembered: dict[Example, tuple[Signal, Features]] = {}
        self._room, self._lock = _REMEMBERED_BYTES, threading.Lock()

    def fit(self, vocabulary: Vocabulary, report: Report) -> Round:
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
            if example.group not in self.validation:
                over_atoms[example] = filtering.over_atoms(vocabulary, scheme, seen)
            return encoding.encode(scheme, seen).vector

        examples, vectors = training.represent(describe, self._examples, lambda share: report(0.9 * share))
        trained = training.fit(
            encoding,
            examples,
            vectors,
            lambda share: report(0.9 + 0.1 * share),
            strategy.traits,
            self.validation,
        )
        selecting = [example for example in examples if example in over_atoms]
        return Round(trained, selecting, [over_atoms[example] for example in selecting])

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
