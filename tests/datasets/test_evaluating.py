"""`insignia evaluate`, and the picture of a crowded answer."""

import json

import numpy as np
import pytest
from PIL import Image

from insignia import drawing
from insignia.evaluation import Evaluation
from insignia.metrics import Answer
from insignia.models import Box, LabelResult
from tests.client.files import MARKS, write
from tests.pictures import clutter, encode, paste


def test_boxes_are_counted_and_a_threshold_is_given(insignia, client, collection, tmp_path):
    scene = clutter(3, (640, 260))
    for (label, mark), x in zip(MARKS.items(), (120, 320), strict=True):
        client.teach(collection, mark, label)
        paste(scene, mark, (x, 130))
    rows = (f"{id} {x / 640} 0.5 0.25 {160 / 260}" for id, x in ((0, 120), (1, 320), (0, 520)))
    write(
        tmp_path / "set", {"a.png": encode(scene), "a.txt": "\n".join(rows), "classes.txt": "\n".join(MARKS)}
    )
    run = insignia("evaluate", collection, "set", "--json", "--precision", 0.99, "--report", "r.html")
    summary = json.loads(run.out)
    expected = {"boxes": 3, "ap": 2 / 3, "box_recall": 2 / 3, "box_precision": 1, "count_error": 1 / 3}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert (
        summary["for_precision"]["threshold"] == summary["answers"][0]["others"][0][1]
    )  # It keeps both labels.
    for text in (
        (tmp_path / "r.html").read_text("utf-8"),
        insignia("evaluate", collection, "set", "--precision", 0.99).out,
    ):
        assert "count_error" in text and "too few queries" in text and "381 right answers" in text
    assert insignia("evaluate", collection, "set", "--precision", 99).code == 2


@pytest.mark.parametrize(
    ("right", "wrong_score", "threshold", "too_few"),
    [(500, 0.6, 0.9, False), (50, 0.6, 0.9, True), (500, 0.95, None, False), (50, 0.95, None, True)],
)
def test_the_verdict_on_a_precision(right, wrong_score, threshold, too_few):
    answers = [Answer(("a",), "a", 0.9)] * right + [Answer((), "a", wrong_score)] * 20
    found = Evaluation("c", "auto", answers=answers).threshold(0.99)
    assert (found["threshold"], found["too_few_queries"]) == (threshold, too_few)
    assert ("too few" in found["verdict"], "No threshold" in found["verdict"]) == (too_few, not threshold)


def test_names_leave_a_crowd_of_boxes_visible_and_mark_each():
    boxes = [Box(x=n % 25 * 80, y=n // 25 * 250, width=78, height=220, score=0.9) for n in range(150)]
    labels = [
        LabelResult(label=f"Ecological medium fat milk {n}", score=0.9, boxes=boxes[n : n + 5])
        for n in range(0, 150, 5)
    ]
    drawing.annotate(image := Image.new("RGB", (2000, 1500)), labels, 1)
    covered = np.asarray(image).max(axis=2) > 128
    shares = [covered[int(b.y) + 5 : int(b.y) + 215, int(b.x) + 5 : int(b.x) + 73].mean() for b in boxes]
    assert min(shares) > 0 and max(shares) < 0.2
