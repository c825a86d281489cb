"""An evaluation as one HTML page, which needs no other file."""

import base64
import io
from collections import Counter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from insignia import metrics
from insignia.datasets.samples import printable
from insignia.evaluation import Evaluation, Query

_PICTURE_SIDE = 640
_MOST_CONFUSIONS = 30


def render(evaluation: Evaluation, mistakes: int = 24, precision: float | None = None) -> str:
    """The worst `mistakes` are asked again, for their heat maps."""
    answers = evaluation.answers
    wrong = metrics.mistakes(answers)
    worst = [
        {
            "answer": answers[at],
            "path": printable(evaluation.queries[at].sample.path),
            "picture": _picture(evaluation.queries[at], answers[at]),
        }
        for at in wrong[:mistakes]
    ]
    curve = metrics.curve(answers)
    environment = Environment(loader=PackageLoader("insignia"), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        figures=evaluation.figures,
        meanings=metrics.MEANINGS | metrics.BOX_MEANINGS,
        verdict=precision and evaluation.threshold(precision)["verdict"],
        curve=curve,
        default=next((cut for cut in reversed(curve) if cut.score >= metrics.THRESHOLD), None),
        confusions=metrics.confusions(answers)[:_MOST_CONFUSIONS],
        labels=_by_label(answers),
        worst=worst,
        mistakes=len(wrong),
    )


def _picture(query: Query, answer: metrics.Answer) -> str:
    """With the labels down to the first wrong one."""
    shown = answer.given.index(answer.first_wrong) + 1 if answer.first_wrong in answer.given else 1
    _, result = query.ask(limit=shown, saliency=True)
    encoded = io.BytesIO()
    result.draw(_PICTURE_SIDE).save(encoded, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _by_label(answers: list[metrics.Answer]) -> list[dict[str, Any]]:
    """The weakest labels first."""
    asked = Counter(label for answer in answers for label in answer.truth)
    right = Counter(label for answer in answers if answer.right for label in answer.truth)
    order = sorted(asked, key=lambda label: (right[label] / asked[label], label))
    return [{"name": label, "asked": asked[label], "top1": right[label] / asked[label]} for label in order]
