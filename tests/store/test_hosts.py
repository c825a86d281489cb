"""What several hosts need of PostgreSQL and S3: a bounded cache, leases, and outages that pass."""

import logging
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from index_store.errors import LeaseLost, Outage
from index_store.read import reader
from index_store.store import Store
from insignia.errors import Conflict, InsigniaError, Invalid, NotFound, Unavailable
from tests.live import free_port, wait_for
from tests.servers import PASSWORD
from tests.store import samples
from tests.store.crashes import populate
from tests.store.places import cluster_only, collect, let_time_pass, stored
from tests.store.samples import assert_tidy, content, indexed

pytestmark = cluster_only


class Downloads:
    """Notes the files that a host fetches, and holds up those whose names start with `held` until `go`."""

    def __init__(self, store):
        self.names, self.held, self.go, blocks = [], (), threading.Event(), store.files.blocks

        def watched(name):
            self.names.append(name)
            assert not name.startswith(self.held) or self.go.wait(60)
            return blocks(name)

        store.files.blocks = watched


def cached(store):
    """The size of each copy, by the file's name."""
    sizes = {}
    for path in store.root.glob("cache/[a-z]*"):
        with suppress(FileNotFoundError):  # renamed or evicted since the listing
            sizes[path.name.replace("-", "/")] = path.stat().st_size
    return sizes


def test_a_hosts_processes_fetch_each_file_once_and_a_warm_request_fetches_none(place, store):
    populate(store)
    processes = [place.open("b") for _ in range(3)]
    watched = list(map(Downloads, processes))
    with ThreadPoolExecutor(3) as pool:
        seen = list(pool.map(lambda each: indexed(each.snapshot("things")), processes))
    assert seen == [indexed(store.snapshot("things"))] * 3
    samples.teach(store, 9)
    assert len(indexed(processes[0].snapshot("things"))) == len(seen[0]) + 1
    assert sorted(name for each in watched for name in each.names) == sorted(cached(processes[0]))


def test_a_new_host_says_503_until_it_can_answer(place, store):
    populate(store)
    downloads = Downloads(new := place.open("b", fetch_seconds=0))
    downloads.held = "segments/"
    with pytest.raises(Unavailable, match="still fetching") as refusal:
        new.snapshot("things")
    assert refusal.value.status == 503
    downloads.go.set()
    new.reader.prefetch("things")
    assert content(new) == content(store)


def test_a_merged_segment_is_fetched_unasked_while_its_sources_answer(place, store, monkeypatch):
    monkeypatch.setattr(reader, "REFRESH_SECONDS", 0.02)
    ids = [samples.teach(store, seed, size=100) for seed in range(4)]
    other = place.open("b", fetch_seconds=0)
    other.reader.prefetch("things")
    downloads = Downloads(other)
    downloads.held = "segments/"
    store.settle()
    collect(store)
    merged = set(stored(store, "segments"))
    wait_for(lambda: set(downloads.names) == merged)
    store.references.delete("things", ids.pop())
    assert set(indexed(other.snapshot("things"))) == set(ids)
    downloads.go.set()
    wait_for(lambda: {name for name in cached(other) if name.startswith("segments/")} == merged)
    assert content(other) == content(store)


def test_the_cache_is_bounded_and_never_evicts_what_is_in_use(place, store, monkeypatch):
    monkeypatch.setattr(reader, "REFRESH_SECONDS", 0.02)
    monkeypatch.setattr(reader, "IDLE_SECONDS", 0)
    names = [f"c{number}" for number in range(6)]
    for name in names:
        samples.create(store, name)
        samples.teach(store, 1, name=name, size=10_000)
    capacity = samples.CODEBOOK.stat().st_size + int(2.5 * store.collections.get("c0").index_bytes)
    steady, roaming = (place.open("b", cache_bytes=capacity) for _ in range(2))
    steady.reader.prefetch("c0")
    in_use = set(cached(steady))
    for name in names[1:] * 2:
        assert roaming.snapshot(name).size("first") == 10_000
    wait_for(lambda: sum(cached(roaming).values()) <= capacity)
    assert in_use <= set(cached(roaming))


def test_writes_to_different_collections_do_not_wait_for_each_other(store, other):
    samples.create(store, "more")
    with ThreadPoolExecutor(2) as pool:
        with store.writer.change("things"):
            same = pool.submit(samples.teach, other, 1)
            pool.submit(samples.teach, other, 1, name="more").result(50)
            assert not same.done()
        assert same.result(50) in indexed(store.snapshot("things"))


def test_a_merge_that_was_paused_past_its_lease_cannot_commit(store, other):
    for seed in range(2):
        samples.teach(store, seed, size=100)
    before = content(store)

    def paused(_):
        let_time_pass(other)
        other.settle()

    with pytest.raises(LeaseLost):
        store.merger.merge("things", paused)
    assert content(store) == content(other) == before
    assert_tidy(store)


def test_a_write_whose_upload_was_collected_meanwhile_cannot_commit(store, other, at_step):
    at_step("move", lambda: collect(other))
    with pytest.raises(LeaseLost, match="Try again"):
        samples.teach(store, 1)
    assert store.references.original("things", samples.teach(store, 1)) == b"file 1"
    assert_tidy(store)


def test_a_dropped_file_stays_for_its_grace_period(store):
    store.references.delete("things", samples.teach(store, 1))
    store.settle()
    assert stored(store, "originals")
    collect(store)
    assert not stored(store, "originals")


def test_hosts_that_start_together_make_one_store(place):
    with ThreadPoolExecutor(3) as pool:
        hosts = list(pool.map(place.open, "abc"))
        list(pool.map(samples.create, hosts))
    assert len({host.identity for host in hosts}) == len(hosts[0].collections.page()) == 1
    assert_tidy(hosts[0])


def test_a_catalog_and_a_bucket_that_do_not_belong_together_are_refused(place, store, new_place, tmp_path):
    empty = new_place()
    for urls in ((place.urls[0], empty.urls[1]), (empty.urls[0], place.urls[1])):
        with pytest.raises(Conflict, match="does not hold the files of this catalog"):
            Store(tmp_path / "cache", *urls)
    assert empty.open().identity != store.identity


def test_a_cut_connection_is_replaced_unnoticed(store, other):
    with other.catalog.connect() as db:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        assert db.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {others}").all()
    assert samples.teach(store, 1) in indexed(other.snapshot("things"))


def test_without_s3_a_host_answers_from_its_cache_and_refuses_to_teach(place, store, monkeypatch):
    populate(store)
    before = indexed(store.snapshot("things"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    cut_off = place.open()
    assert indexed(cut_off.snapshot("things")) == before
    with pytest.raises(Outage, match="S3 does not answer"):
        samples.teach(cut_off, 9)
    assert indexed(store.snapshot("things")) == before
    assert_tidy(store)


def test_a_wrong_address_is_named_without_its_password(place, s3, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    catalog, files = place.urls
    server = catalog.rpartition("/")[0]

    def refusal(catalog, files, **options):
        with (
            pytest.raises(InsigniaError) as raised,
            Store(tmp_path / "cache", catalog, files, **options) as store,
        ):
            samples.create(store)
        assert PASSWORD not in "".join(traceback.format_exception(raised.value)) + caplog.text
        return type(raised.value), raised.value.detail

    cases = [
        (refusal(catalog, None), Invalid, "go together"),
        (refusal(catalog, files, create=False), NotFound, "holds no store"),
        (refusal(f"{server}/typo", files), Outage, '"typo" does not exist'),
        (refusal(catalog.replace(PASSWORD, PASSWORD + "x"), files), Outage, "authentication failed"),
        (refusal(catalog.replace(PASSWORD, "x@" + PASSWORD), files), Invalid, "%40"),
        (refusal(f"{server.rpartition(':')[0]}:{free_port()}/x", files), Outage, "PostgreSQL cannot be used"),
        (refusal(catalog.replace("postgresql", "mysql"), files), Invalid, "is not postgresql://"),
        (refusal(catalog, f"s3://key:{PASSWORD}@insignia/x"), Invalid, "AWS_ variables"),
        (refusal(catalog, "s3://typo/x"), Outage, "does not exist"),
    ]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD + "x")
    cases.append((refusal(catalog, files), Outage, "refuses access"))
    assert [(kind, cause in detail or detail) for (kind, detail), _, cause in cases] == [
        (kind, True) for _, kind, _ in cases
    ]
