"""A store of every format that was ever released still opens, answers and learns."""

import hashlib
import json
import shutil
import threading

import pytest

from index_store.store import Store
from insignia import Client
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


def unpacked(revision, folder):
    """A release's store with a model of every scheme, beside queries and its answers to them."""
    shutil.unpack_archive(FORMATS / f"{revision}-models.tar.xz", folder)
    return folder / "data"


@pytest.fixture(scope="module", params=["0001", "0002"])
def released(request, tmp_path_factory):
    with Store(unpacked(request.param, tmp_path_factory.mktemp("released"))) as store:
        yield store


@pytest.mark.parametrize("features", ["sift", "dense-sift", "color-sift", "deep", "audio"])
def test_a_releases_models_give_its_answers(released, features):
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


def test_the_first_releases_templates_get_their_colour_profile(tmp_path):
    with Store(unpacked("0001", tmp_path)) as store:
        (before,) = store.snapshot("profiled").templates([0])
        assert "profiled" in store.collections.stale_templates(None)
        assert redraw_templates(store, "profiled", threading.Event())
        assert store.snapshot("profiled").templates([0]) != [before]
        assert_clean(store)


def as_before(now, then):
    """A reply without the fields that have been added since."""
    if isinstance(then, dict):
        return {name: as_before(now[name], value) for name, value in then.items() if name in now}
    return list(map(as_before, now, then)) + now[len(then) :] if isinstance(then, list) else now


def test_all_that_the_second_release_kept_is_served(tmp_path, start_server):
    pytest.importorskip("onnxruntime")
    server = start_server("--api-key", "admin", data=unpacked("0002", tmp_path))
    kept = json.loads((tmp_path / "kept.json").read_text())
    assert server.finished({"id": kept["queued"]})["result"]["imported"] == 2
    server.http.delete("/v1/collections/late").raise_for_status()
    for path, then in kept["replies"].items():
        reply = server.http.get(path).raise_for_status()
        now = hashlib.sha256(reply.content).hexdigest() if path.endswith("/file") else reply.json()
        assert as_before(now, then) == then, path
    with Client(server.url, kept["key"]) as till:
        found = till.recognize("shop", tmp_path / "sift.ash")
    # Nothing is truncated, so the stored embeddings count.
    assert (found.best.label, found.truncated) == ("ash", [])
