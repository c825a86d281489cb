"""The import job, on a real store."""

import io
import threading
from dataclasses import replace

import pytest

from index_store.store import Store
from tests.client.files import small, zipped
from worker.jobs import importing, runner
from worker.options import Options
from worker.teaching import reference

FILES = {f"{label}/{seed}.png": small(seed) for seed, label in enumerate("AABBC")}


class Death(BaseException):
    """Nothing handles it, so the job's row stays as a killed worker leaves it."""


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        opened.create_collection("c")
        yield opened


@pytest.fixture
def described(monkeypatch):
    """The names of the files that are described. Those in `fatal` kill the worker."""

    class Log(list):
        fatal = ()

    log, describe = Log(), reference.describe

    def noting(*arguments):
        log.append(arguments[-1])
        if arguments[-1] in log.fatal:
            raise Death
        return describe(*arguments)

    monkeypatch.setattr(reference, "describe", noting)
    return log


def start(store, files):
    return store.create_job("import", "c", {}, io.BytesIO(zipped(files))).id


def finished(store, files, **limits):
    job = start(store, files)
    runner.run_next(store, replace(Options(), **limits))
    return store.job(job)


def test_each_bad_file_is_listed_with_its_cause_and_the_rest_goes_in(store):
    rows = (
        "path,label,x,y,width,height\na,A\ntext,A\ncut,A\nbig,A\nb,B,900,0,50,50\ngone,A\ncopy,A\nc,A\nc,B\n"
    )
    files = {"a": small(1), "copy": small(1), "b": small(2), "c": small(3), "cut": small(1)[:500]}
    files |= {"list.csv": rows, "text": "words", "big": bytes(50_001)}
    result = finished(store, files, max_bytes=50_000, max_boxes=1).result
    causes = {
        3: "not an image",
        4: "cut short",
        5: "--max-bytes",
        6: "outside",
        7: "no such",
        9: "--max-boxes",
    }
    assert [each["line"] for each in result["skipped"]] == list(causes)
    assert all(causes[each["line"]] in each["cause"] for each in result["skipped"])
    assert (result["imported"], result["existing"], store.collection("c").references) == (1, 1, 1)


def test_an_archive_past_a_limit_teaches_nothing(store):
    job = finished(store, FILES, max_archive_entries=4)
    assert job.status == "failed" and "--max-archive-entries" in job.error
    assert store.collection("c").references == 0


def test_what_was_taught_is_not_described_again(store, described):
    finished(store, dict(list(FILES.items())[:3]))
    described.clear()
    assert finished(store, FILES).result == {"imported": 2, "existing": 3, "skipped": []}
    assert sorted(described) == ["3.png", "4.png"]


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_stopped_import_goes_on_unless_it_was_cancelled(store, described, monkeypatch, cancelled):
    monkeypatch.setattr(importing, "_BATCH_FILES", 2)
    job, stop, add = start(store, {"A/0.txt": "words", **FILES}), threading.Event(), store.add_references

    def add_and_stop(*arguments):
        store.cancel_job(job) if cancelled else stop.set()
        return add(*arguments)

    monkeypatch.setattr(store, "add_references", add_and_stop)
    runner.run_next(store, Options(), stop)
    assert store.collection("c").references == 1
    monkeypatch.setattr(store, "add_references", add)
    described.clear()
    assert runner.run_next(store, Options()) != cancelled
    if not cancelled:
        result = store.job(job).result
        assert (result["imported"], result["existing"], len(result["skipped"])) == (5, 0, 1)
        assert sorted(described) == ["1.png", "2.png", "3.png", "4.png"]


def test_a_file_that_kills_workers_is_found_and_skipped(store, described):
    job, described.fatal = start(store, FILES), ["2.png"]
    for _ in range(3):
        with Store(store.root) as doomed, pytest.raises(Death):
            runner.run_next(doomed, Options())
    runner.run_next(store, Options())
    result = store.job(job).result
    assert (result["imported"], [each["path"] for each in result["skipped"]]) == (4, ["B/2.png"])
