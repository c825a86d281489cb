"""Jobs are leased, cancelled, and taken over from their checkpoint."""

import io
import sys
import threading
from types import SimpleNamespace

import pytest

from index_store.catalog import sqlite
from index_store.store import Store
from index_store.write import job_leases
from insignia.errors import Conflict
from tests.store import samples
from worker.jobs.runner import KINDS, run_next
from worker.options import Options


@pytest.fixture
def run(store, monkeypatch):
    """Runs the next job, with a function in the place of training."""

    def run_with(function, stop=None):
        stand_in = SimpleNamespace(run=lambda store, options, job: function(job))
        monkeypatch.setitem(sys.modules, KINDS["train"], stand_in)
        assert run_next(store, Options(), stop)

    return run_with


def test_a_job_shows_its_progress_and_its_result_and_its_input_goes(store, run):
    id = store.create_job("train", "things", {"n": 1}, io.BytesIO(b"input")).id

    def work(job):
        job.report(0.5, "Halfway")
        shown = store.job(id)
        assert (shown.status, shown.progress, shown.message) == ("running", 0.5, "Halfway")
        return job.parameters | {"read": job.input.read_text()}

    run(work)
    shown = store.job(id)
    assert (shown.status, shown.progress, shown.result) == ("succeeded", 1, {"n": 1, "read": "input"})
    assert not list((store.root / "jobs").iterdir())
    assert not run_next(store, Options())


@pytest.mark.parametrize(("error", "shown"), [(Conflict("Too few."), "Too few."), (KeyError(1), "KeyError")])
def test_a_failed_job_says_why(store, run, error, shown):
    def work(_):
        raise error

    id = store.create_job("train", "things", {}).id
    run(work)
    assert store.job(id).status == "failed"
    assert shown in store.job(id).error


@pytest.mark.parametrize("how", ["cancel", "delete the collection"])
def test_a_cancelled_job_stops_at_its_next_report(store, other, run, how):
    id, went_on = store.create_job("train", "things", {}).id, []

    def work(job):
        other.cancel_job(id) if how == "cancel" else other.delete_collection("things")
        job.report(0.5)
        went_on.append(True)

    run(work)
    assert (store.job(id).status, went_on) == ("cancelled", [])


def test_a_stopping_worker_hands_its_job_back_with_its_checkpoint(store, run):
    id, stop = store.create_job("train", "things", {}).id, threading.Event()
    stop.set()
    run(lambda job: job.report(0.5, state={"done": 5}), stop)
    assert store.job(id).status == "queued"
    run(lambda job: job.state | {"attempt": job.attempt})
    assert store.job(id).result == {"done": 5, "attempt": 1}


def test_a_job_whose_workers_die_is_taken_over_but_not_for_ever(store):
    id = store.create_job("train", "things", {}).id
    for attempt in range(1, job_leases.MOST_ATTEMPTS + 1):
        with Store(store.root) as worker:
            assert worker.claim_job().attempt == attempt
            assert not store.claim_job()
    assert not store.claim_job()
    assert "died 3 times" in store.job(id).error


def test_a_frozen_worker_loses_its_lease(store, other, monkeypatch):
    id = store.create_job("train", "things", {}).id
    monkeypatch.setattr(sqlite, "LEASE_SECONDS", -1)
    frozen, heir = other.claim_job(), store.claim_job()
    assert not other.renew_lease(frozen)
    other.finish_job(frozen, error="late")
    store.finish_job(heir, result={})
    assert store.job(id).status == "succeeded"


def test_the_jobs_of_one_collection_take_turns(store):
    samples.create(store, "more")
    ids = [store.create_job("train", name, {}).id for name in ("things", "things", "more")]
    first = store.claim_job()
    assert [first.job, store.claim_job().job, store.claim_job()] == [ids[0], ids[2], None]
    store.finish_job(first, result={})
    assert store.claim_job().job == ids[1]
    page = store.jobs(limit=2)
    assert [job.id for job in page.items + store.jobs(after=page.next).items] == ids[::-1]
