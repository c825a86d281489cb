"""Training through the real store and job worker, and what a trained collection answers."""

import pytest
from PIL import Image

from insignia.errors import Conflict
from tests import pictures
from tests.kinds.specimens import KINDS, SIZE, Shelf, assert_shown_in_place, specimen
from worker.learning import training


@pytest.fixture(scope="module")
def trained(engine):
    return Shelf(engine, "trained", "dense-sift").stock().trained()


@pytest.mark.parametrize("method", ["vote", "snn", "auto"])
def test_new_specimens_are_recognised(trained, method):
    for kind in KINDS[:3]:
        reply = trained.ask(specimen(kind, 99), method=method)
        assert [result.label for result in reply.labels] == [kind]
        assert reply.method == ("vote" if method == "vote" else "snn")


def test_strangers_and_blanks_get_no_label(trained):
    for image in pictures.logo(1), pictures.logo(2), Image.new("RGB", SIZE), Image.new("RGB", (1, 1)):
        assert trained.sees(image) == []


def test_counter_examples_reject_strangers_that_resemble_a_kind(shelf):
    """The corners of the clutter's rectangles pass for crosses, until some clutter is taught as nothing."""
    known = shelf().stock()
    for seed in range(10, 13):
        known.teach(pictures.clutter(seed), background=True)
    known.trained()
    assert [known.sees(pictures.clutter(seed)) for seed in range(1, 4)] == [[], [], []]
    assert known.sees(specimen("crosses", 99)) == ["crosses"]


def test_the_job_reports_cross_validated_figures(trained):
    (job,) = trained.store.jobs(collection=trained.name).items
    assert job.progress == 1
    assert job.result["top1"] == 1
    assert job.result["labels"] == [
        {"label": kind, "references": 5, "precision": 1, "recall": 1} for kind in sorted(KINDS[:3])
    ]


def test_two_kinds_in_one_picture_are_each_shown_in_place(trained):
    assert_shown_in_place(trained)


def test_labels_come_and_go_without_training_again(shelf):
    known = shelf().stock().trained()
    usual = known.ask(specimen("rings", 99)).labels[0].score
    known.stock(["wedges"])
    (new,) = known.ask(specimen("wedges", 99)).labels
    assert new.label == "wedges"
    assert new.score == pytest.approx(usual, abs=0.15)
    assert known.sees(specimen("rings", 99)) == ["rings"]
    assert known.store.collection(known.name).model.changes == 5

    known.store.delete_label(known.name, known.label_id("rings"))
    for method in "auto", "snn":
        assert "rings" not in known.sees(specimen("rings", 99), threshold=0, method=method)
    known.store.rename_label(known.name, known.label_id("crosses"), "stripes")
    assert known.sees(specimen("crosses", 99)) == ["stripes"]


def test_held_out_figures_do_not_flatter_labels_that_cannot_be_told_apart(shelf):
    twins = shelf()
    for seed in range(12):
        twins.teach(specimen("rings", seed), "ab"[seed % 2])
    twins.teach(specimen("wedges", 0), "lone")
    result = twins.train(mirror=True).result
    assert result["top1"] < 0.8
    assert {result["confusions"][0]["label"], result["confusions"][0]["mistaken_for"]} == {"a", "b"}
    assert result["voted_labels"] == 1
    assert twins.sees(specimen("wedges", 1)) == ["lone"]


def test_too_few_references_are_refused_with_advice(shelf):
    few = shelf().stock(count=2)
    job = few.train()
    assert job.status == "failed"
    assert "3 different references" in job.error
    with pytest.raises(Conflict, match="insignia train"):
        few.ask(specimen("rings", 9), method="snn")


def test_a_failed_job_leaves_the_old_model(shelf, monkeypatch):
    known = shelf().stock(KINDS[:2], 3).trained()
    before = known.ask(specimen("rings", 9), method="snn").labels
    monkeypatch.setattr(training, "calibrate", None)
    assert known.train().status == "failed"
    assert known.ask(specimen("rings", 9), method="snn").labels == before != []


def test_rigid_things_are_learnt_from_weakly_labelled_photos(shelf):
    def photo(mark, seed):
        scene = pictures.clutter(10 * mark + seed, (320, 240))
        pictures.paste(scene, pictures.logo(mark), (140 + 10 * seed, 120), 0.6, 12 * seed)
        return scene

    marks = shelf("sift")
    for mark in 1, 2:
        for seed in range(3):
            marks.teach(photo(mark, seed), f"mark {mark}")
    marks.trained()
    for method in "snn", "auto":
        assert marks.sees(photo(2, 4), method=method) == ["mark 2"]
        assert marks.sees(pictures.clutter(99, (320, 240)), method=method) == []
