"""What the fitting scripts share: asking a trial's photos, and the loss on their answers."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from index_store.store import Store
from insignia.errors import Invalid
from insignia.models import RecognizeOptions
from scripts.evidence_trials import Trial, shown
from worker import pipeline, strategies
from worker.media import Signal
from worker.options import Options
from worker.scoring.evidence import Array
from worker.strategies.base import Query
from worker.teaching import reference

_STRANGER_COST = 2.0  # of a label on a stranger, against a wrong label on a known photo


@dataclass(frozen=True)
class Question:
    trial: Trial
    query: Query
    signal: Signal
    truth: set[int]  # the ids of the labels shown
    known: bool  # whether another photo has taught one of them


@dataclass(frozen=True)
class Outcome:
    source: str
    weight: float
    known: bool
    right: NDArray[np.bool_]  # for each answer that the photo could get


def questions(trials: Iterable[Trial], network: bool = False) -> Iterator[Question]:
    """Teach a collection for each trial, and put each photo to it with its own regions left out."""
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        for number, trial in enumerate(trials):
            name, regions = f"trial-{number}", dict[bytes, list[int]]()
            store.collections.create(name, "sift", "snn")
            store.collections.configure(name, network=network)
            for data, annotation in trial.taught:
                start = len(store.snapshot(name).regions)
                with suppress(Invalid):
                    store.adder.add(name, [reference.describe(store, Options(), name, data, annotation)])
                    regions[data] = list(range(start, len(store.snapshot(name).regions)))
            store.settle(name)
            snapshot = store.snapshot(name)
            for photo in trial.asked:
                query = pipeline.prepare(snapshot, RecognizeOptions(method="vote"), Options())
                query.exclude = regions.get(photo[0])
                truth = set(filter(None, map(snapshot.label_id, shown(photo))))
                known = any(shown(photo) & shown(other) for other in trial.taught if other[0] != photo[0])
                yield Question(trial, query, strategies.of(query.scheme).read(query, photo[0]), truth, known)


def penalty(odds: Array, bound: float) -> Array:
    """The logistic loss, levelling off: some photos are hopeless, and some show more than their label."""
    return bound * np.log1p(np.logaddexp(0, odds) / bound)


class Loss:
    """The best right answer should pass 0 and every wrong one, and the best wrong one stay below 0."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.starts = np.cumsum([0, *(len(each.right) for each in outcomes)])[:-1]
        self._right = np.concatenate([each.right for each in outcomes])
        self._found = np.logical_or.reduceat(self._right, self.starts)
        self._share = np.array([each.weight for each in outcomes])
        self._cost = np.where([each.known for each in outcomes], 1, _STRANGER_COST)

    def __call__(self, odds: Array) -> float:
        """Of all the outcomes' answers in a row."""
        right, wrong = (
            np.maximum.reduceat(np.where(side, odds, -30), self.starts)
            for side in (self._right, ~self._right)
        )
        missed = self._found * (penalty(-right, 1.5) + penalty(wrong - right, 3))
        return float(np.average(missed + self._cost * penalty(wrong, 6), weights=self._share))
