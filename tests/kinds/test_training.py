"""Training through the real store and job worker, and what a trained collection answers."""

from dataclasses import replace

import pytest
from PIL import Image

from index_store.errors import Damaged
from index_store.store import Store
from insignia.errors import Conflict
from insignia.models import TrainOptions
from tests import pictures
from tests.kinds.specimens import KINDS, SIZE, Shelf, assert_shown_in_place, specimen
from worker.engine import Engine
from worker.learning import training
from worker.learning.calibration import Calibration
from worker.options import Options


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
    (job,) = trained.store.jobs.page(collection=trained.name).items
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
    assert known.store.collections.get(known.name).model.changes == 5

    known.store.labels.delete(known.name, known.label_id("rings"))
    for method in "auto", "snn":
        assert "rings" not in known.sees(specimen("rings", 99), threshold=0, method=method)
    known.store.labels.edit(known.name, known.label_id("crosses"), "stripes")
    assert known.sees(specimen("crosses", 99)) == ["stripes"]


def test_held_out_figures_do_not_flatter_labels_that_cannot_be_told_apart(shelf):
    twins = shelf()
    for seed in range(12):
        twins.teach(specimen("rings", seed), "ab"[seed % 2])
    twins.teach(specimen("wedges", 0), "lone")
    result = twins.train(mirror=True).result
    assert result["top1"] < 0.8
    assert {result["confusions"][0]["label"], result["confusions"][0]["mistaken_for"]} == {"a", "b"}
    assert sum(each["count"] for each in result["confusions"]) == round(13 * (1 - result["top1"]))
    assert result["voted_labels"] == 1
    assert twins.sees(specimen("wedges", 1)) == ["lone"]


def test_too_few_references_are_refused_with_advice(shelf):
    few = shelf().stock(count=2)
    job = few.train()
    assert job.status == "failed"
    assert "3 different references" in job.error
    with pytest.raises(Conflict, match="no trained model"):
        few.ask(specimen("rings", 9), method="snn")


def test_a_failed_job_leaves_the_old_model(shelf, monkeypatch):
    known = shelf().stock(KINDS[:2], 3).trained()
    before = known.ask(specimen("rings", 9), method="snn").labels
    monkeypatch.setattr(training, "calibrate", None)
    assert known.train().status == "failed"
    assert known.ask(specimen("rings", 9), method="snn").labels == before != []


@pytest.fixture
def alone(tmp_path):
    """In a store of its own, whose files a test may damage."""
    with Store(tmp_path) as store:
        yield Shelf(Engine(store, Options()), "alone", "dense-sift").stock(KINDS[:2], 3)


def test_a_damaged_model_is_mended_by_training(alone, tmp_path):
    alone.trained()
    (file,) = (path for path in (tmp_path / "models").rglob("*") if path.is_file())
    file.write_bytes(file.read_bytes()[:-9])
    with Store(tmp_path) as store:
        alone.store, alone.engine = store, Engine(store, Options())
        with pytest.raises(Damaged, match="Train the collection again"):
            alone.sees(specimen("rings", 9))
        assert alone.trained().sees(specimen("rings", 9), method="snn") == ["rings"]


@pytest.mark.parametrize("cause", ["missing", "checksum"])
def test_a_damaged_original_stops_training_until_its_reference_is_deleted(alone, tmp_path, cause):
    data = pictures.encode(specimen("rings", 7))
    id = alone.teach(specimen("rings", 7), "rings").id
    (file,) = (path for path in tmp_path.glob("originals/*/*") if path.read_bytes() == data)
    file.unlink() if cause == "missing" else file.write_bytes(pictures.encode(specimen("stripes", 7)))
    job = alone.train()
    assert job.status == "failed" and cause in job.error and id in job.error
    alone.store.references.delete(alone.name, id)
    alone.trained()


def test_a_limit_that_was_lowered_does_not_apply_to_stored_files(alone):
    before = alone.train().result
    alone.engine = Engine(alone.store, replace(Options(), max_pixels=100))
    assert alone.train().result == before is not None


def test_figures_follow_their_labels(shelf):
    known = shelf().stock(count=3)

    def merge(done, message):
        if known.store.collections.get(known.name).labels == 3:
            known.store.labels.edit(known.name, known.label_id("crosses"), "stripes")

    result = training.train(known.store, known.store.snapshot(known.name), Options(), TrainOptions(), merge)
    assert [each["label"] for each in result["labels"]] == ["rings", "stripes"]
    known.store.labels.edit(known.name, known.label_id("rings"), "wheels")
    known.store.labels.edit(known.name, known.label_id("stripes"), "rings")
    labels = known.store.collections.get(known.name).model.figures.labels
    assert [dict(each) | {"label": ""} for each in labels[::-1]] == [
        e | {"label": ""} for e in result["labels"]
    ]
    assert [each.label for each in labels] == ["rings", "wheels"]


def marked(mark, seed):
    scene = pictures.clutter(10 * mark + seed, (320, 240))
    pictures.paste(scene, pictures.logo(mark), (140 + 10 * seed, 120), 0.6, 12 * seed)
    return scene


def test_rigid_things_are_learnt_from_weakly_labelled_photos(shelf):
    marks = shelf("sift")
    for mark in 1, 2:
        for seed in range(3):
            marks.teach(marked(mark, seed), f"mark {mark}")
    marks.trained()
    for method in "snn", "auto":
        assert marks.sees(marked(2, 4), method=method) == ["mark 2"]
        assert marks.sees(pictures.clutter(99, (320, 240)), method=method) == []


def test_a_counter_example_elsewhere_in_the_photo_leaves_the_classifier_on(shelf):
    marks = shelf("sift")
    for mark in 1, 2:
        for seed in range(3):
            marks.teach(marked(mark, seed), f"mark {mark}")
    marks.teach(pictures.logo(3), background=True)
    marks.trained()
    scene = pictures.clutter(5, (640, 240))
    pictures.paste(scene, pictures.logo(1), (320, 120), 0.6)
    pictures.paste(scene, pictures.logo(3), (100, 120), 0.6)
    voted, fused = marks.ask(scene, method="vote"), marks.ask(scene)
    assert (fused.method, fused.labels[0].label) == ("snn", "mark 1")
    assert fused.labels[0].score != voted.labels[0].score
    marks.teach(pictures.logo(4), "newcomer")
    assert marks.ask(marked(4, 0)).method == "vote"


@pytest.mark.parametrize("features", ["sift", "dense-sift", "color-sift"])
def test_an_empty_collection_knows_nothing(shelf, features):
    assert shelf(features).sees(specimen("rings", 1), threshold=0) == []


def test_a_model_that_does_worse_than_voting_is_not_used(shelf, monkeypatch):
    known = shelf().stock(KINDS[:2], 3)
    monkeypatch.setattr(training, "calibrate", lambda *_: Calibration(cut=9, slope=9))  # it accepts nothing
    result = known.train().result
    assert (result["used"], result["auto"]["recall"], result["top1"]) == (False, 0, result["vote"]["top1"])
    assert not known.store.collections.get(known.name).model.used
    assert [known.ask(specimen("rings", 9), method=each).method for each in ("auto", "snn")] == [
        "vote",
        "snn",
    ]


def test_a_model_goes_when_it_is_removed_or_its_references_are(shelf):
    known = shelf().stock(KINDS[:1], 3)
    assert known.train().result["top1"] is None  # one label is always the best
    known.store.models.delete(known.name)
    assert known.ask(specimen(KINDS[0], 9)).method == "vote"
    known.trained().store.labels.delete(known.name, known.label_id(KINDS[0]))
    assert known.stock(KINDS[:1], 1).store.collections.get(known.name).model is None
    assert known.ask(specimen(KINDS[0], 9)).method == "vote"
