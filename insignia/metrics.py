"""The figures by which recognition is judged, from answers to queries asked with threshold 0.

In `Figures` a query counts once, by its best label. In a `curve` and a `Threshold` every label that it
got counts, and in `BoxFigures` every box.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Self

from insignia.models import Annotation, Box, Confusion, LabelledBox, Recognition

THRESHOLD = 0.5
PRECISION = 0.98
OVERLAP = 0.5
_Z = 1.96  # standard deviations in a 95% interval


@dataclass(frozen=True)
class Answer:
    """A query's true labels (none for a stranger) and its best label, if it got one.

    `overlap` is the IoU of that label's best box with a true box of it; None where it has no true box.
    `others` are the further labels that it got, best first, each with its score.
    """

    truth: tuple[str, ...]
    label: str | None
    score: float
    overlap: float | None = None
    others: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(cls, truth: Annotation, recognition: Recognition) -> Self:
        if not recognition.labels:
            return cls(tuple(truth.all_labels), None, 0.0)
        best = recognition.labels[0]
        found = max(best.boxes, key=lambda box: box.score, default=None)
        overlaps = [iou(found, box) if found else 0.0 for box in truth.boxes if box.label == best.label]
        others = tuple((each.label, each.score) for each in recognition.labels[1:])
        return cls(tuple(truth.all_labels), best.label, best.score, max(overlaps, default=None), others)

    @property
    def given(self) -> tuple[tuple[str, float], ...]:
        """Every label that it got, with its score."""
        return () if self.label is None else ((self.label, self.score), *self.others)

    @property
    def first_wrong(self) -> tuple[str | None, float]:
        """The most confident of its wrong labels, if it has one, and that label's score."""
        return next((each for each in self.given if each[0] not in self.truth), (None, 0.0))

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
    kept: int = field(default=0, compare=False)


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
    best = [(answer.score, answer.right) for answer in answers if answer.label is not None]
    precise = [cut.recall for cut in _cuts(best, len(known)) if cut.precision >= PRECISION]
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
    """Precision against recall over all labels, from the highest score down. No cut parts equal scores."""
    given = [(score, label in answer.truth) for answer in answers for label, score in answer.given]
    return _cuts(given, sum(len(answer.truth) for answer in answers))


def _cuts(outcomes: Iterable[tuple[float, bool]], wanted: int) -> list[Cut]:
    cuts, kept, right = [], 0, 0
    for score, tied in groupby(sorted(outcomes, reverse=True), key=lambda outcome: outcome[0]):
        for _, is_right in tied:
            kept, right = kept + 1, right + is_right
        cuts.append(Cut(score, right / kept, right / max(wanted, 1), kept))
    return cuts


@dataclass(frozen=True)
class Threshold:
    """A cut for a wanted precision, with 95% intervals. It is `certain` if all of its interval reaches it."""

    threshold: float
    precision: float
    precision_interval: tuple[float, float]
    recall: float
    recall_interval: tuple[float, float]
    answers: int
    certain: bool


def threshold_for(answers: Sequence[Answer], precision: float) -> Threshold | None:
    """The lowest cut that is certain; failing that, the lowest that reaches `precision` on these answers."""
    reaching = [cut for cut in curve(answers) if cut.precision >= precision]
    certain = [cut for cut in reaching if wilson(cut.precision, cut.kept)[0] >= precision]
    if not reaching:
        return None
    cut, known = (certain or reaching)[-1], sum(len(answer.truth) for answer in answers)
    intervals = wilson(cut.precision, cut.kept), wilson(cut.recall, known)
    return Threshold(
        cut.score, cut.precision, intervals[0], cut.recall, intervals[1], cut.kept, bool(certain)
    )


def answers_needed(precision: float) -> int:
    """How many right answers, with no wrong one, make a precision certain."""
    return math.ceil(_Z**2 * precision / (1 - precision))


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% score interval of a share of `count` trials. Unlike the normal one, it holds near 0 and 1."""
    prior = _Z**2 / count
    middle, half = share + prior / 2, math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return max((middle - half) / (1 + prior), 0), min((middle + half) / (1 + prior), 1)


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    right: bool


@dataclass(frozen=True)
class Detections:
    """The label of each of a query's true boxes, and every box that was found in it."""

    truth: tuple[str, ...]
    found: tuple[Detection, ...]

    @classmethod
    def of(cls, truth: Annotation, recognition: Recognition) -> Self:
        """Best first, each box takes the free true box of its label that it overlaps most.

        A label that the truth gives to the whole image, with no box, cannot be judged and is left out.
        """
        found = []
        for result in recognition.labels:
            free = [box for box in truth.boxes if box.label == result.label]
            if not free and result.label in truth.labels:
                continue
            for box in sorted(result.boxes, key=lambda box: -box.score):
                overlap, at = max(((iou(box, true), at) for at, true in enumerate(free)), default=(0, 0))
                if overlap >= OVERLAP:
                    del free[at]
                found.append(Detection(result.label, box.score, overlap >= OVERLAP))
        return cls(tuple(box.label for box in truth.boxes if box.label), tuple(found))

    @property
    def miscounted(self) -> int:
        """By how many the accepted boxes of each label are too many or too few, summed."""
        surplus = Counter(each.label for each in self.found if each.score >= THRESHOLD)
        surplus.subtract(self.truth)
        return sum(map(abs, surplus.values()))


@dataclass(frozen=True)
class BoxFigures:
    """`boxes` is the number of true ones. `BOX_MEANINGS` defines the rest."""

    boxes: int
    ap: float | None
    recall: float | None
    precision: float | None
    count_error: float | None

    def shares(self) -> dict[str, float | None]:
        return dict(zip(BOX_MEANINGS, (self.ap, self.recall, self.precision, self.count_error), strict=True))


BOX_MEANINGS = {
    "ap": "average precision of all labels' boxes together (IoU 0.5)",
    "box_recall": "true boxes found with a score of 0.5 or more",
    "box_precision": "boxes with a score of 0.5 or more that are right",
    "count_error": "boxes too many or too few, by photo and label, over the true boxes",
}


def box_figures(queries: Sequence[Detections]) -> BoxFigures:
    if not (boxes := sum(len(query.truth) for query in queries)):
        return BoxFigures(0, None, None, None, None)
    found = [each for query in queries for each in query.found]
    cuts = _cuts(((each.score, each.right) for each in found), boxes)
    monotone = reversed(list(accumulate((cut.precision for cut in reversed(cuts)), max)))
    steps = pairwise([0, *(cut.recall for cut in cuts)])
    accepted = [each.right for each in found if each.score >= THRESHOLD]
    return BoxFigures(
        boxes=boxes,
        ap=sum((after - before) * best for (before, after), best in zip(steps, monotone, strict=True)),
        recall=sum(accepted) / boxes,
        precision=_share(accepted),
        count_error=sum(query.miscounted for query in queries) / boxes,
    )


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
    """The positions of misses and of answers with an accepted wrong label, the most confident first."""
    scores = [answer.first_wrong[1] for answer in answers]
    wrong = [i for i, each in enumerate(answers) if scores[i] >= THRESHOLD or (each.truth and not each.right)]
    return sorted(wrong, key=lambda i: -scores[i])


def iou(a: Box | LabelledBox, b: Box | LabelledBox) -> float:
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    shared = max(width, 0) * max(height, 0)
    return shared / (a.width * a.height + b.width * b.height - shared) if shared else 0.0


def _share(outcomes: Iterable[bool]) -> float | None:
    counts = Counter(outcomes)
    return counts[True] / counts.total() if counts else None
