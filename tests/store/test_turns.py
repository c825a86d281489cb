"""Keys take turns at the job worker, and each may have only so much waiting."""

import errno
import io
import sys
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from index_store.errors import Outage, OverQuota
from index_store.resources.jobs import Quota
from insignia.errors import NotFound
from tests.live import wait_for
from tests.store import samples
from tests.store.places import cluster_only, local_only
from worker.jobs import runner, turns
from worker.options import Options


@pytest.fixture
def worker(store, monkeypatch):
    """A job worker whose jobs take `steps` steps, or go on for ever. It counts their starts and steps."""
    starts, steps, stop = Counter(), Counter(), threading.Event()

    def run(store, options, job):
        starts[job.id] += 1
        done = job.state or 0
        while done != job.parameters.get("steps"):
            time.sleep(0.01)
            done += 1
            steps[job.id] += 1
            job.report(0, state=None if job.lease.kind == "train" else done)
        return {}

    for kind in ("scan", "import", "train"):
        monkeypatch.setitem(sys.modules, runner.KINDS[kind], SimpleNamespace(run=run))
    monkeypatch.setattr(turns, "TURN_SECONDS", 0.05)
    monkeypatch.setattr(turns, "_POLL_SECONDS", 0.02)
    (thread := threading.Thread(target=turns.work, args=(store, Options(), stop))).start()
    yield SimpleNamespace(starts=starts, steps=steps)
    stop.set()
    thread.join()
    assert "running" not in store.jobs.counts()


def start(store, kind, key="", collection="things", **parameters):
    store.collections.ensure(collection)
    return store.jobs.create(kind, collection, parameters, quota=Quota(key)).id


def succeeds(store, id):
    return wait_for(lambda: store.jobs.get(id).status == "succeeded", 20)


@pytest.mark.parametrize(("kind", "key", "collection"), [("scan", "", "things"), ("train", "other", "more")])
def test_a_long_job_gives_way_and_loses_no_work(store, worker, kind, key, collection):
    long = start(store, kind, key, collection)
    wait_for(lambda: worker.steps[long])
    assert succeeds(store, start(store, "import", steps=20))
    before = worker.steps[long]
    wait_for(lambda: worker.steps[long] > before)
    assert worker.starts[long] == 1


@local_only
def test_with_too_many_in_hand_one_goes_on_from_its_checkpoint(store, worker):
    long = [start(store, "scan", str(key), steps=20) for key in range(turns.MOST_IN_HAND + 1)]
    assert all(succeeds(store, id) for id in long)
    assert worker.starts.total() > len(long)
    assert [worker.steps[id] for id in long] == [20] * len(long)


@local_only
def test_a_paused_job_rests_and_can_be_cancelled(store, worker, monkeypatch):
    first = start(store, "scan")
    wait_for(lambda: worker.steps[first])
    monkeypatch.setattr(turns, "TURN_SECONDS", 60)
    second = start(store, "scan")
    wait_for(lambda: worker.steps[second] > 10)
    rested, threads = worker.steps[first], threading.active_count()
    wait_for(lambda: worker.steps[second] > 20)
    assert worker.steps[first] == rested
    store.jobs.cancel(first)
    wait_for(lambda: threading.active_count() < threads)


def test_keys_take_turns_however_many_jobs_one_has(store):
    many = [start(store, "scan", "greedy") for _ in range(4)]
    few = [start(store, "scan", "modest") for _ in range(2)]
    order = []
    while lease := store.leases.claim():
        order.append(lease.job)
        store.leases.finish(lease, result={})
    assert order == [many[0], few[0], many[1], few[1], *many[2:]]


def test_a_death_does_not_count_against_a_paused_job(store):
    start(store, "train")
    store.leases.paused(lease := store.leases.claim()).__enter__()
    with store.catalog.write() as db:
        db.exec_driver_sql("UPDATE jobs SET lease_ends = 0")
    assert (lease.attempt, store.leases.claim().attempt) == (1, 1)


@local_only
def test_a_job_that_meets_an_outage_lets_the_others_go_first(store, monkeypatch):
    def run(*_):
        raise Outage("S3 does not answer.")

    monkeypatch.setitem(sys.modules, runner.KINDS["train"], SimpleNamespace(run=run))
    unlucky, other = start(store, "train"), start(store, "train", collection="more")
    runner.run_next(store, Options())
    assert (store.jobs.get(unlucky).status, store.leases.claim().job) == ("queued", other)
    assert not store.leases.claim()


@cluster_only
def test_a_job_whose_upload_cannot_fit_fails_and_says_so(store, other, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    id = store.jobs.create("import", "things", {}, io.BytesIO(b"upload")).id
    monkeypatch.setattr("index_store.files.cache._written", full)
    runner.run_next(other, Options())
    assert "has no room" in store.jobs.get(id).error


def test_a_key_may_have_only_so_many_jobs_and_bytes(store):
    def create(key, size):
        return store.jobs.create("import", "things", {}, io.BytesIO(bytes(size)), Quota(key, jobs=2, size=10))

    first = create("one", 20)  # alone, it may be larger
    with pytest.raises(OverQuota, match="max-job-bytes"):
        create("one", 1)
    create("two", 5), create("two", 5)
    with pytest.raises(OverQuota, match="max-jobs"):
        create("two", 0)
    store.jobs.cancel(first.id)
    create("one", 1)
    samples.assert_tidy(store)


def test_a_deleted_collections_jobs_go_with_it(store):
    ended, running = (start(store, "scan", filename="secret.mp4") for _ in range(2))
    store.leases.renew(lease := store.leases.claim(), results={"row": 1})
    store.leases.finish(lease, result={"seen": 1})
    lease = store.leases.claim()
    store.collections.delete("things")
    store.leases.renew(lease, result={"seen": 1})
    shown = store.jobs.get(running)
    assert (shown.status, shown.filename, shown.result) == ("cancelled", None, None)
    assert not store.jobs.page().items
    with pytest.raises(NotFound):
        store.jobs.results(ended)
    store.collections.ensure("things")
    for id in (ended, running):
        with pytest.raises(NotFound):
            store.jobs.get(id)
