"""`auto` beside voting, on references that are asked about with their own file left out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from index_store.files.model_file import Model
from index_store.store import Snapshot
from insignia import metrics
from insignia.errors import NotFound
from insignia.models import RecognizeOptions
from worker import budget, strategies
from worker.features.base import Scheme
from worker.findings import Finding, Prediction, probability
from worker.learning.classifier import Classifier
from worker.learning.examples import Example
from worker.learning.figures import by_label
from worker.observation import Observation
from worker.options import Options
from worker.strategies.base import Query

_FEWEST, _EACH_LABEL = 300, 4  # examples that are asked, in all and for each label, where there are so many
_LOST = 3  # wrong answers that weigh as much as a right one which voting gave


@dataclass(frozen=True)
class _HeldOut:
    """The classifier as it would be without one example, as far as that example goes."""

    classifier: Classifier
    margins: sparse.csr_array  # one row, over the classifier's labels

    @property
    def k(self) -> int | None:
        return self.classifier.k

    def predict(self, scheme: Scheme, observation: Observation) -> Prediction:
        margin, frames = self.margins.data.astype(np.float32), observation.features.frames
        ids, score = self.classifier.label_ids[self.margins.indices], self.classifier.calibration(margin)
        return Prediction(ids, margin, score, lambda _: (frames, np.ones(len(frames), np.float32)))


def compare(
    snapshot: Snapshot,
    scheme: Scheme,
    options: Options,
    classifier: Classifier,
    examples: Sequence[Example],
    held_out: sparse.csr_array,
    files: dict[int, int],
    report: Callable[[float], None],
) -> dict[str, Any]:
    """The figures of a `TrainResult`. `held_out` has a row of margins for each example."""
    snapshot = replace(snapshot, _model=Model({}, {}, classifier.label_ids.tolist(), len(snapshot.regions)))
    request, learned = RecognizeOptions(threshold=0, saliency=False), list(snapshot.regions.parents)

    def ask(row: int) -> list[metrics.Answer]:
        example, model = examples[row], _HeldOut(classifier, held_out[[row]])
        query = Query(snapshot, scheme, request, options, model, exclude=[*example.regions, *learned])
        score = strategies.of(scheme).examine(query, example.read())
        return [_answer(example, score(each)) for each in (query, replace(query, model=None))]

    rows = [row for row, example in enumerate(examples) if not example.mirrored]
    rows, answers = rows[: max(_FEWEST, _EACH_LABEL * len(files))], []
    pool = ThreadPoolExecutor(budget.cpu_count())
    try:
        for done, future in enumerate([pool.submit(ask, row) for row in rows]):
            report(done / len(rows))
            with suppress(NotFound):
                answers.append(future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    both = [[pair[side] for pair in answers] for side in (0, 1)]
    several = len({label for example in examples for label in example.labels}) > 1
    auto, vote = (_figures(each, snapshot.threshold, several) for each in both)
    used = _is_no_worse(both[0], both[1], snapshot.threshold)
    chosen = {"used": used, "auto": auto, "vote": vote, "top1": (auto if used else vote)["top1"]}
    return chosen | by_label(both[not used], files)


def _answer(example: Example, findings: list[Finding]) -> metrics.Answer:
    best = max(findings, key=lambda finding: finding.odds, default=None)
    truth = tuple(map(str, example.labels))
    return (
        metrics.Answer(truth, str(best.label), probability(best.odds))
        if best
        else metrics.Answer(truth, None, 0)
    )


def _counts(answers: list[metrics.Answer], threshold: float) -> tuple[int, int, int]:
    """The right and the wrong answers that pass the threshold, and the right ones at any score."""
    accepted = [answer.right for answer in answers if answer.label and answer.score >= threshold]
    return sum(accepted), len(accepted) - sum(accepted), sum(answer.right for answer in answers)


def _is_no_worse(auto: list[metrics.Answer], vote: list[metrics.Answer], threshold: float) -> bool:
    """By right answers less wrong ones. Where those tie, the ranking decides."""
    with_model, without = _counts(auto, threshold), _counts(vote, threshold)
    if 2 * with_model[0] < without[0]:  # saying nothing saves every wrong answer, and is of no use
        return False
    right, wrong, ranked_first = (one - other for one, other in zip(with_model, without, strict=True))
    return (right * (_LOST if right < 0 else 1) - wrong, ranked_first) >= (0, 0)


def _figures(answers: list[metrics.Answer], threshold: float, several: bool) -> dict[str, Any]:
    known = max(sum(bool(answer.truth) for answer in answers), 1)
    right, wrong, ranked_first = _counts(answers, threshold)
    return {
        "asked": known,
        "top1": round(ranked_first / known, 4) if several else None,
        "recall": round(right / known, 4),
        "precision": round(right / (right + wrong), 4) if right + wrong else None,
    }
