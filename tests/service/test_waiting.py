"""Waiting for a job, and the deadline of a teaching."""

import time

import pytest

from index_store.store import Store
from insignia.errors import Unavailable
from insignia.models import Annotation
from tests.service.talk import archive, mark, ok, refused
from worker import budget
from worker.engine import Engine
from worker.options import Options
from worker.teaching import reference as teaching


def test_one_request_waits_for_a_jobs_end(shelf):
    job = ok(shelf.send_archive(archive({"one/a.png": mark(1)})), 202)
    ended = ok(
        shelf.api.http.get(f"/v1/jobs/{job['id']}", params={"wait": 3600})
    )  # past the client's timeout
    assert (ended["status"], ended["result"]["imported"]) == ("succeeded", 1)
    refused(shelf.api.http.get(f"/v1/jobs/{job['id']}?wait=-1"), 422, "wait")


def test_a_wait_ends_after_its_seconds(start_server, tmp_path):
    api = start_server("--redis-url", f"unix://{tmp_path}/none", until="/healthz")  # no worker takes the job
    ok(api.http.put("/v1/collections/idle"), 201)
    job, start = ok(api.http.post("/v1/collections/idle/train"), 202), time.monotonic()
    assert ok(api.http.get(f"/v1/jobs/{job['id']}?wait=0.5"))["status"] == "queued"
    assert time.monotonic() - start >= 0.5


def test_nothing_is_stored_once_the_request_is_given_up(server, tmp_path, monkeypatch):
    """Even where that happens after all the describing."""
    with Store(tmp_path) as store:
        engine, assemble, late = Engine(store, Options()), teaching.assemble, []
        id = engine.teach("things", mark(1), Annotation(labels=["one"]))[0].id
        monkeypatch.setattr(teaching, "assemble", lambda *given: (assemble(*given), late.append(True))[0])
        for work in (
            lambda: engine.teach("things", mark(2), Annotation(labels=["two"])),
            lambda: engine.edit("things", id, Annotation(labels=["uno"])),
        ):
            late.clear()
            with budget.allow(wanted=lambda: not late), pytest.raises(Unavailable):
                work()
            assert late and [each.labels for each in store.references.page("things").items] == [["one"]]
