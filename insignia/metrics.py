"""The figures by which recognition is judged. Each query counts by its best label, asked with threshold 0."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from insignia.models import Annotation, Box, Confusion, LabelledBox, Recognition

THRESHOLD = 0.5
PRECISION = 0.98
OVERLAP = 0.5


@dataclass(frozen=True)
class Answer:
    """A query's true labels (none for a stranger) and its best label, if it got one.

    `overlap` is the IoU of that label's best box with a true box of it; None where it has no true box.
    """

    truth: tuple[str, ...]
    label: str | None
    score: float
    overlap: float | None = None

    @classmethod
    def of(cls, truth: Annotation, recognition: Recognition) -> Self:
        if not recognition.labels:
            return cls(tuple(truth.all_labels), None, 0.0)
        best = recognition.labels[0]
        found = max(best.boxes, key=lambda box: box.score, default=None)
        overlaps = [iou(found, box) if found else 0.0 for box in truth.boxes if box.label == best.label]
        return cls(tuple(truth.all_labels), best.label, best.score, max(overlaps, default=None))

    @property
    def right(self) -> bool:
        return self.label in self.truth

    @property
    def accepted(self) -> bool:
        return self.label is not None and self.score >= THRESHOLD


@dataclass(frozen=True)
class Cut:
    """What is left when only the answers with this score or more are kept."""

    score: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Figures:
    """A share is None when there is nothing to take it of. `MEANINGS` defines each."""

    known: int
    strangers: int
    top1: float | None
    r_at_p98: float | None
    recall: float | None
    false: float | None
    box_iou50: float | None

    def shares(self) -> dict[str, float | None]:
        values = self.top1, self.r_at_p98, self.recall, self.false, self.box_iou50
        return dict(zip(MEANINGS, values, strict=True))


MEANINGS = {
    "top1": "known queries whose best label is right",
    "r@p98": "known queries answered rightly, at the best cut that keeps 98% precision",
    "recall": "known queries answered rightly with a score of 0.5 or more",
    "false": "strangers given a score of 0.5 or more",
    "box@iou50": "rightly labelled queries whose best box overlaps a true one (IoU 0.5)",
}


def figures(answers: Sequence[Answer]) -> Figures:
    known = [answer for answer in answers if answer.truth]
    strangers = [answer for answer in answers if not answer.truth]
    precise = [cut.recall for cut in curve(answers) if cut.precision >= PRECISION]
    return Figures(
        known=len(known),
        strangers=len(strangers),
        top1=_share(answer.right for answer in known),
        r_at_p98=max(precise, default=0.0) if known else None,
        recall=_share(answer.right and answer.accepted for answer in known),
        false=_share(answer.accepted for answer in strangers),
        box_iou50=_share(answer.overlap >= OVERLAP for answer in known if answer.overlap is not None),
    )


def curve(answers: Sequence[Answer]) -> list[Cut]:
    """Precision against recall, from the highest score down. No cut can part equal scores."""
    known = sum(bool(answer.truth) for answer in answers)
    ranked = sorted((answer for answer in answers if answer.label is not None), key=lambda a: -a.score)
    cuts, kept, right = [], 0, 0
    for score, tied in groupby(ranked, key=lambda answer: answer.score):
        for answer in tied:
            kept, right = kept + 1, right + answer.right
        cuts.append(Cut(score, right / kept, right / max(known, 1)))
    return cuts


def confusions(answers: Iterable[Answer]) -> list[Confusion]:
    """Which labels were taken for which, the most frequent first."""
    pairs = Counter(
        (truth, answer.label)
        for answer in answers
        if answer.label and not answer.right
        for truth in answer.truth
    )
    return [Confusion(label=label, mistaken_for=other, count=n) for (label, other), n in pairs.most_common()]


def mistakes(answers: Sequence[Answer]) -> list[int]:
    """The positions of wrong answers and of accepted strangers, the most confident first."""
    wrong = [i for i, answer in enumerate(answers) if not answer.right and (answer.truth or answer.accepted)]
    return sorted(wrong, key=lambda i: -answers[i].score)


def iou(a: Box | LabelledBox, b: Box | LabelledBox) -> float:
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    shared = max(width, 0) * max(height, 0)
    return shared / (a.width * a.height + b.width * b.height - shared) if shared else 0.0


def _share(outcomes: Iterable[bool]) -> float | None:
    counts = Counter(outcomes)
    return counts[True] / counts.total() if counts else None
