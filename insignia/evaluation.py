"""Asking a collection about labelled queries, to measure it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from insignia import metrics
from insignia.bulk import Progress, in_order
from insignia.client import Client
from insignia.datasets import Dataset, Sample, boxes
from insignia.errors import FILE_REFUSALS
from insignia.metrics import Answer, Detections
from insignia.models import Annotation, Detail, Method, QueryDetail, Skipped, Truncation
from insignia.result import Result
from insignia.routes.arguments import Filters

_EVERY_LABEL = 10**6
_WRONG_LABELS = 10  # A request returns no more by default.


@dataclass(frozen=True)
class Query:
    """`ask(limit=, saliency=)` gives its truth, in the file's pixels, and the collection's answer."""

    sample: Sample
    ask: Callable[..., tuple[Annotation, Result]]


@dataclass
class Evaluation:
    """`answers` go with `queries`, and so do `detections` if any query has boxes.

    Those `skipped` could not be asked, and count in no figure. `truncated` counts the answers cut short.
    """

    collection: str
    method: Method
    queries: list[Query] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    detections: list[Detections] = field(default_factory=list)
    truncated: Counter[Truncation] = field(default_factory=Counter)
    detail: Detail = "fine"
    filter: Filters = ()

    @property
    def box_figures(self) -> metrics.BoxFigures:
        return metrics.box_figures(self.detections)

    def shares(self) -> dict[str, float | None]:
        return self.figures.shares() | self.box_figures.shares()

    def threshold(self, precision: float) -> dict[str, Any]:
        """The cut for a precision, as JSON, with a `verdict` in words."""
        cut = metrics.threshold_for(self.answers, precision)
        needed, wanted = metrics.answers_needed(precision), f"a precision of {precision:g}"
        too_few = not cut.certain if cut else sum(len(each.truth) for each in self.answers) < needed
        if cut:
            shown = math.floor(cut.threshold * 1e6) / 1e6  # rounded up, it would lose the last answer
            verdict = (
                f"Threshold {shown:g} gives precision {_estimate(cut.precision, cut.precision_interval)} "
                f"and recall {_estimate(cut.recall, cut.recall_interval)}, with 95% confidence intervals."
            )
        else:
            verdict = f"No threshold reaches {wanted} on these queries."
        if too_few:
            verdict += (
                f" There are too few queries to be sure of {wanted}: that takes {needed:,} right answers "
                "with no wrong one among them, and more for each wrong one."
            )
        if not self.figures.strangers:
            verdict += " No query is a stranger, so photos that show nothing known may lower the precision."
        found = asdict(cut) if cut else {"threshold": None, "certain": False}
        return {"wanted": precision, **found, "too_few_queries": too_few, "verdict": verdict}

    @property
    def figures(self) -> metrics.Figures:
        return metrics.figures(self.answers)

    def summary(self, precision: float | None = None) -> dict[str, Any]:
        """Everything, as JSON."""
        figures = self.figures
        answers = [
            {"path": query.sample.path, **asdict(answer)}
            for query, answer in zip(self.queries, self.answers, strict=True)
        ]
        return {
            "collection": self.collection,
            "method": self.method,
            "known": figures.known,
            "strangers": figures.strangers,
            "boxes": self.box_figures.boxes,
            **self.shares(),
            **({"for_precision": self.threshold(precision)} if precision else {}),
            "truncated": dict(self.truncated),
            "confusions": [each.model_dump() for each in metrics.confusions(self.answers)],
            "mistakes": [answers[at] for at in metrics.mistakes(self.answers)],
            "answers": answers,
            "skipped": [each.model_dump() for each in self.skipped],
        }


def _estimate(share: float, interval: tuple[float, float]) -> str:
    return f"{share:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"


def evaluate(
    client: Client,
    collection: str,
    datasets: Sequence[Dataset],
    method: Method = "auto",
    parallel: int = 4,
    progress: Progress = lambda _: None,
    *,
    detail: Detail = "fine",
    filter: Filters = (),
    reviewed: Sequence[QueryDetail] = (),
) -> Evaluation:
    """The queries of all the datasets, and the `reviewed` ones of the history, count as one set.

    A counter-example is a stranger. A reviewed query is asked with the filter that it came with.
    """
    options: dict[str, Any] = {"threshold": 0, "method": method, "detail": detail}

    def ask_file(dataset: Dataset, sample: Sample, **more: Any) -> tuple[Annotation, Result]:
        truth = boxes.in_pixels(sample, data := dataset.read(sample))
        return truth, client.recognize(collection, data, filter=filter, history=False, **options, **more)

    def ask_again(id: str, truth: Annotation, **more: Any) -> tuple[Annotation, Result]:
        return truth, client.recognize_query(collection, id, **options, **more)

    queries = [Query(s, partial(ask_file, dataset, s)) for dataset in datasets for s in dataset.samples]
    for each in reviewed:
        assert each.review, "only a reviewed query has a truth"
        truth = Annotation(**each.review.model_dump(include={"labels", "boxes", "background"}))
        queries.append(Query(Sample(each.id, truth), partial(ask_again, each.id, truth)))
    boxed = any(query.sample.annotation.boxes for query in queries)

    def ask(query: Query) -> tuple[Annotation, Result] | Skipped:
        limit = _EVERY_LABEL if boxed else len(query.sample.annotation.all_labels) + _WRONG_LABELS
        try:
            return query.ask(limit=limit, saliency=False)
        except FILE_REFUSALS as refusal:
            return query.sample.skip(refusal.detail)

    skipped = [each for dataset in datasets for each in dataset.skipped]
    evaluation = Evaluation(collection, method, skipped=skipped, detail=detail, filter=filter)
    for done, (query, outcome) in enumerate(zip(queries, in_order(ask, queries, parallel), strict=True), 1):
        if isinstance(outcome, Skipped):
            evaluation.skipped.append(outcome)
        else:
            evaluation.queries.append(query)
            evaluation.answers.append(Answer.of(*outcome))
            evaluation.truncated.update(each for each in outcome[1].truncated if each != "labels")
            if boxed:
                evaluation.detections.append(Detections.of(*outcome))
        progress(done)
    return evaluation
