"""The figures, on answers few enough to work out on paper."""

from insignia.metrics import Answer, Figures, confusions, figures, mistakes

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
