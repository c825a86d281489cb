"""Jobs are leased, cancelled, and taken over from their checkpoint."""

import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import update

from index_store.catalog import schema
from index_store.errors import LeaseLost
from index_store.resources import job_leases
from insignia.errors import Conflict
from tests.store import samples
from tests.store.places import collect, stored
from worker.jobs.runner import KINDS, run_next
from worker.options import Options


def end_leases(store):
    with store.catalog.write() as db:
        db.execute(update(schema.jobs).values(lease_ends=0))


@pytest.fixture
def run(store, monkeypatch):
    """Runs the next job, with a function in the place of training."""

    def run_with(function, stop=None):
        stand_in = SimpleNamespace(run=lambda store, options, job: function(job))
        monkeypatch.setitem(sys.modules, KINDS["train"], stand_in)
        assert run_next(store, Options(), stop)

    return run_with


def test_a_job_shows_its_progress_and_its_result_and_its_input_goes(store, run):
    id = store.jobs.create("train", "things", {"n": 1}, io.BytesIO(b"input")).id

    def work(job):
        job.report(0.5, "Halfway")
        shown = store.jobs.get(id)
        assert (shown.status, shown.progress, shown.message) == ("running", 0.5, "Halfway")
        return job.parameters | {"read": job.input.read_text()}

    run(work)
    shown = store.jobs.get(id)
    assert (shown.status, shown.progress, shown.result) == ("succeeded", 1, {"n": 1, "read": "input"})
    collect(store)
    assert not stored(store, "jobs")
    assert not run_next(store, Options())


@pytest.mark.parametrize(("error", "shown"), [(Conflict("Too few."), "Too few."), (KeyError(1), "KeyError")])
def test_a_failed_job_says_why(store, run, error, shown):
    def work(_):
        raise error

    id = store.jobs.create("train", "things", {}).id
    run(work)
    assert store.jobs.get(id).status == "failed"
    assert shown in store.jobs.get(id).error


@pytest.mark.parametrize("how", ["cancel", "delete the collection"])
def test_a_cancelled_job_stops_at_its_next_report(store, other, run, how):
    id, went_on = store.jobs.create("train", "things", {}).id, []

    def work(job):
        other.jobs.cancel(id) if how == "cancel" else other.collections.delete("things")
        job.report(0.5)
        went_on.append(True)

    run(work)
    assert (store.jobs.get(id).status, went_on) == ("cancelled", [])


def test_a_stopping_worker_hands_its_job_back_with_its_checkpoint(store, run):
    id, stop = store.jobs.create("train", "things", {}).id, threading.Event()
    stop.set()
    run(lambda job: job.report(0.5, state={"done": 5}), stop)
    assert store.jobs.get(id).status == "queued"
    run(lambda job: job.state | {"attempt": job.attempt})
    assert store.jobs.get(id).result == {"done": 5, "attempt": 1}


def test_a_job_whose_workers_die_is_taken_over_but_not_for_ever(place, store):
    id = store.jobs.create("train", "things", {}).id
    for attempt in range(1, job_leases.MOST_ATTEMPTS + 1):
        with place.open("b") as worker:
            assert worker.leases.claim().attempt == attempt
            assert not store.leases.claim()
        if place.urls:  # on one host its death is seen at once
            assert not store.leases.claim()
            end_leases(store)
    assert not store.leases.claim()
    assert "died 3 times" in store.jobs.get(id).error


def test_a_frozen_worker_loses_its_lease(store, other):
    id = store.jobs.create("train", "things", {}).id
    frozen = other.leases.claim()
    with other.leases.holding(frozen):
        end_leases(store)
        with pytest.raises(LeaseLost):  # even before another has taken the job
            samples.teach(other, 1)
        heir = store.leases.claim()
        with pytest.raises(LeaseLost):
            samples.train(other, 1)
    with store.leases.holding(heir):
        samples.train(store, 2)
    assert (store.collections.get("things").references, other.snapshot("things").model.meta) == (
        0,
        {"mark": 2},
    )
    assert not other.leases.renew(frozen)
    other.leases.finish(frozen, error="late")
    store.leases.finish(heir, result={})
    assert store.jobs.get(id).status == "succeeded"


def test_the_jobs_of_one_collection_take_turns(store):
    samples.create(store, "more")
    ids = [store.jobs.create("train", name, {}).id for name in ("things", "things", "more")]
    first = store.leases.claim()
    assert [first.job, store.leases.claim().job, store.leases.claim()] == [ids[0], ids[2], None]
    store.leases.finish(first, result={})
    assert store.leases.claim().job == ids[1]
    page = store.jobs.page(limit=2)
    assert [job.id for job in page.items + store.jobs.page(after=page.next).items] == ids[::-1]


def test_no_job_is_claimed_twice(store, other):
    ids = {store.jobs.create("scan", "things", {}).id for _ in range(12)}
    with ThreadPoolExecutor(4) as pool:
        claimed = pool.map(
            lambda host: [lease.job for lease in iter(host.leases.claim, None)], [store, other] * 2
        )
        assert sorted(id for some in claimed for id in some) == sorted(ids)


def test_a_worker_can_be_kept_to_some_collections(store):
    ids = {}
    for name in ("acme-1", "acme.x", "Größe"):
        store.collections.ensure(name)
        ids[name] = store.jobs.create("train", name, {}).id
    assert not store.leases.claim(["acme", "other*"])
    assert [store.leases.claim([each]).job for each in ("acme.*", "Grö*")] == [ids["acme.x"], ids["Größe"]]


def test_a_damaged_upload_fails_its_job_and_starting_it_again_works(place, store, other):
    id = store.jobs.create("train", "things", {}, io.BytesIO(b"input")).id
    place.edit(*stored(store, "jobs"), samples.flip)
    assert run_next(other, Options())
    assert "Start the job again" in store.jobs.get(id).error
    store.jobs.create("train", "things", {}, io.BytesIO(b"input"))
    with other.leases.holding(other.leases.claim()) as source:
        assert source.read_bytes() == b"input"
    samples.assert_clean(store)
