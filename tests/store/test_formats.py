"""A store of every format that was ever released still opens, answers and learns."""

import json
import shutil
import threading

import pytest

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from tests.store.make_format import FORMATS
from tests.store.samples import assert_clean, assert_tidy
from worker.engine import Engine
from worker.features import missing_extra
from worker.jobs.reindexing import redraw_templates
from worker.options import Options


@pytest.mark.parametrize("revision", sorted(path.stem for path in FORMATS.glob("????.zip")))
def test_an_earlier_store_works(tmp_path, revision):
    shutil.unpack_archive(FORMATS / f"{revision}.zip", tmp_path)
    queries = [(tmp_path / f"{seed}.jpg").read_bytes() for seed in (1, 2, 3, 4)]
    with Store(tmp_path / "data") as store:
        engine = Engine(store, Options())

        def answers(method):
            replies = [engine.recognize("marks", file, RecognizeOptions(method=method)) for file in queries]
            return [[found.label for found in reply.labels] for reply in replies]

        assert_clean(store)
        assert {each.layout.split for each in store.snapshot("marks").channels["sift"].flushed} == {
            True,
            False,
        }
        labels = {label.name: label.references for label in store.labels.page("marks").items}
        assert labels == {"Acme": 3, "Größe": 3, "renamed": 1}
        (late,) = store.references.page("marks", label="renamed").items
        assert (late.filename, late.metadata, len(late.boxes)) == ("0.jpg", {"view": 0}, 1)
        assert [(job.kind, job.status) for job in store.jobs.page().items] == [("train", "succeeded")]
        assert answers("vote") == answers("auto") == [["Acme"], ["Größe"], ["renamed"], []]
        assert answers("snn")[:2] == [["Acme"], ["Größe"]]

        engine.teach("marks", queries[3], Annotation(labels=["new"]))
        store.references.delete("marks", late.id)
        store.flusher.flush("marks", fullness=0)
        assert_tidy(store)
        assert answers("vote") == answers("auto") == [["Acme"], ["Größe"], [], ["new"]]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A store of the first release with a model of every scheme, beside queries and its answers to them."""
    shutil.unpack_archive(FORMATS / "0001-models.tar.xz", folder := tmp_path_factory.mktemp("released"))
    with Store(folder / "data") as store:
        yield store


@pytest.mark.parametrize("features", ["sift", "dense-sift", "color-sift", "deep", "audio"])
def test_the_first_releases_models_give_its_answers(released, features):
    if missing := missing_extra(features):
        pytest.skip(missing)
    folder, engine = released.root.parent, Engine(released, Options())
    answers = json.loads((folder / "answers.json").read_text())
    own = {name: asked for name, asked in answers.items() if name.startswith(f"{features}.")}
    assert own
    for name, asked in own.items():
        for file, expected in asked.items():
            reply = engine.recognize(name, (folder / file).read_bytes(), RecognizeOptions())
            best = reply.labels[0]
            assert [reply.method, best.label, best.score] == pytest.approx(expected, abs=0.02), name


def test_the_first_releases_templates_get_their_colour_profile(released):
    (before,) = released.snapshot("profiled").templates([0])
    assert "profiled" in released.stale_templates(None)
    assert redraw_templates(released, "profiled", threading.Event())
    assert released.snapshot("profiled").templates([0]) != [before]
    assert_clean(released)
