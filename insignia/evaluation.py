"""Asking a collection about labelled queries, to measure it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from insignia import metrics
from insignia.bulk import Progress, in_order
from insignia.client import Client
from insignia.datasets import Dataset, Sample
from insignia.errors import FILE_REFUSALS
from insignia.metrics import Answer
from insignia.models import Method, Skipped


@dataclass(frozen=True)
class Query:
    dataset: Dataset
    sample: Sample

    def read(self) -> bytes:
        return self.dataset.read(self.sample)


@dataclass
class Evaluation:
    """`answers` go with `queries`. Those `skipped` could not be asked, and count in no figure."""

    collection: str
    method: Method
    queries: list[Query] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def figures(self) -> metrics.Figures:
        return metrics.figures(self.answers)

    def summary(self) -> dict[str, Any]:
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
            **figures.shares(),
            "confusions": [each.model_dump() for each in metrics.confusions(self.answers)],
            "mistakes": [answers[at] for at in metrics.mistakes(self.answers)],
            "answers": answers,
            "skipped": [each.model_dump() for each in self.skipped],
        }


def evaluate(
    client: Client,
    collection: str,
    datasets: Sequence[Dataset],
    method: Method = "auto",
    parallel: int = 4,
    progress: Progress = lambda _: None,
) -> Evaluation:
    """The queries of all the datasets count as one set. A counter-example is a stranger."""

    def ask(query: Query) -> Answer | Skipped:
        try:
            result = client.recognize(
                collection, query.read(), threshold=0, limit=1, saliency=False, method=method
            )
        except FILE_REFUSALS as refusal:
            return query.sample.skip(refusal.detail)
        return Answer.of(query.sample.annotation, result)

    queries = [Query(dataset, sample) for dataset in datasets for sample in dataset.samples]
    evaluation = Evaluation(collection, method, skipped=[s for each in datasets for s in each.skipped])
    for done, (query, outcome) in enumerate(zip(queries, in_order(ask, queries, parallel), strict=True), 1):
        if isinstance(outcome, Skipped):
            evaluation.skipped.append(outcome)
        else:
            evaluation.queries.append(query)
            evaluation.answers.append(outcome)
        progress(done)
    return evaluation
