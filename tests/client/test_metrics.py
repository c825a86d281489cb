"""The figures, on answers few enough to work out on paper."""

import pytest
from scipy.stats import binomtest

from insignia import metrics
from insignia.metrics import Answer, Detections, Figures, confusions, figures, mistakes
from insignia.models import Annotation, Box, LabelledBox, LabelResult, Recognition

ANSWERS = [
    Answer(("A",), "A", 0.9, overlap=0.8),
    Answer(("A", "B"), "B", 0.8, overlap=0.3),
    Answer((), "A", 0.7),
    Answer(("B",), "B", 0.7),  # tied with a stranger, so no precise cut keeps it
    Answer(("B",), "A", 0.6),
    Answer(("A",), "A", 0.2),
    Answer(("C",), None, 0),
    Answer((), "B", 0.1),
    Answer((), None, 0),
]


def test_figures():
    assert figures(ANSWERS) == Figures(
        6, 3, top1=4 / 6, r_at_p98=2 / 6, recall=3 / 6, false=1 / 3, box_iou50=0.5
    )
    assert figures([]) == Figures(0, 0, None, None, None, None, None)


def test_the_precise_cut_may_lie_below_a_wrong_answer():
    answers = [Answer((), "A", 1.0), *(Answer(("A",), "A", n / 100) for n in range(49))]
    assert figures(answers).r_at_p98 == 1
    assert figures(answers[:-1]).r_at_p98 == 0


def test_mistakes_and_confusions():
    assert mistakes(ANSWERS) == [2, 4, 6]
    assert [dict(each) for each in confusions(ANSWERS)] == [{"label": "B", "mistaken_for": "A", "count": 1}]


def detections(truth, found, whole=()):
    """Boxes are squares of 10 in a row: `truth` has each label's x, and `found` its x and score."""
    square = {"y": 0, "width": 10, "height": 10}
    boxes = [LabelledBox(label=label, x=x, **square) for label, places in truth.items() for x in places]
    labels = [
        LabelResult(label=label, score=1, boxes=[Box(x=x, score=score, **square) for x, score in places])
        for label, places in found.items()
    ]
    annotation = Annotation(labels=list(whole), boxes=boxes, background=not (boxes or whole))
    return Detections.of(annotation, Recognition(method="vote", labels=labels))


def test_box_figures():
    """By score: right, a second on the same thing, a wrong label, right, a stranger's, right, too far off."""
    shelf = detections(
        {"A": [0, 20, 40], "B": [60]},
        {"A": [(1, 0.8), (0, 0.9), (21, 0.6), (44, 0.1)], "B": [(40, 0.7), (60, 0.2)], "C": [(0, 1)]},
        whole=["C"],
    )
    found = metrics.box_figures([shelf, detections({}, {"A": [(0, 0.55)]})])
    assert found.shares() == pytest.approx(
        {"ap": (1 + 2 / 4 + 3 / 6) / 4, "box_recall": 2 / 4, "box_precision": 2 / 5, "count_error": 1 / 4}
    )
    assert metrics.box_figures([detections({"A": [0]}, {})]) == metrics.BoxFigures(1, 0, 0, None, 1)
    assert metrics.box_figures([detections({}, {"A": [(0, 1)]})]).ap is None


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 10), (99, 100), (381, 381)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert metrics.wilson(right / count, count) == pytest.approx(expected, abs=1e-4)


def test_a_threshold_counts_every_label_that_a_user_would_get():
    labels = [LabelResult(label="A", score=1), LabelResult(label="B", score=0.999)]
    answers = [
        Answer.of(Annotation(labels=truth), Recognition(method="vote", labels=labels))
        for truth in (["A"], ["A", "B"])
    ]
    assert metrics.curve(answers) == [metrics.Cut(1, 1, 2 / 3), metrics.Cut(0.999, 3 / 4, 1)]
    assert metrics.threshold_for(answers, 0.9).threshold == 1
    assert mistakes(answers) == [0] and figures(answers).r_at_p98 == 1


def test_a_threshold_is_certain_only_with_enough_answers():
    def threshold(sure):
        doubtful = [Answer((), "A", 0.6), Answer(("A",), "A", 0.5), *[Answer((), "A", 0.4)] * 9]
        return metrics.threshold_for([Answer(("A",), "A", 0.9)] * sure + doubtful, 0.99)

    needed = metrics.answers_needed(0.99)
    enough, few = threshold(needed), threshold(needed - 1)
    assert (enough.threshold, enough.certain, enough.recall) == (0.9, True, needed / (needed + 1))
    assert (few.threshold, few.certain, few.recall) == (0.5, False, 1)
    assert few.precision_interval[0] < 0.99 <= enough.precision_interval[0]
    assert threshold(0) is None
