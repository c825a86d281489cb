"""Flushes and merges happen beside other work, and give space back."""

import math
import random
import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from index_store.read import reader
from index_store.write.merge_policy import MergePolicy
from tests.live import wait_for
from tests.store import samples
from tests.store.places import collect, local_only, stored
from tests.store.samples import assert_tidy, content, indexed, reference
from worker.jobs import upkeep
from worker.options import Options


def segment_bytes(store):
    collect(store)
    return sum(map(len, stored(store, "segments").values()))


def mapped_segments(store):
    """Their names, in the data folder or in the cache."""
    paths = (each.path for each in psutil.Process().memory_maps() if each.path.startswith(str(store.root)))
    return {f"segments/{name}" for path in paths for name in re.findall(r"/segments[/-](\w+)", path)}


def test_tiers_keep_segments_few_and_rewrites_logarithmic():
    rng, sizes, written = random.Random(0), [], 0
    for _ in range(2000):
        sizes = sorted([*sizes, rng.randint(60_000, 300_000)])
        while run := sizes[(taken := MergePolicy().next_merge(sizes))]:
            sizes[taken] = [sum(run)]
            sizes.sort()
            written += sum(run)
        assert len(sizes) <= 2 + math.log2(sum(sizes) / 60_000)
        assert sizes[-1] <= MergePolicy.largest
    assert written / sum(sizes) <= math.log2(2000)


def test_the_write_buffer_stays_small_with_no_job_worker(store):
    for seed in range(12):
        samples.teach(store, seed, size=60)
        assert len(store.snapshot("things").channels["first"].write_buffer) < 4 * samples.WRITE_BUFFER


def test_the_background_flushes_and_merges(store):
    for seed in range(4):
        samples.teach(store, seed, size=100)
    for seed in (5, 6):
        samples.teach(store, seed, size=40)
    before = content(store)

    def settled():
        channels = store.snapshot("things").channels.values()
        return all(len(each.flushed) <= 2 and not len(each.write_buffer) for each in channels)

    with upkeep.running(store, Options()):
        wait_for(settled, 30)
    assert content(store) == before
    assert_tidy(store)


def test_writes_and_reads_go_on_during_a_merge(store, other):
    ids = [samples.teach(store, seed, size=100) for seed in range(3)]

    def meanwhile(_):
        other.references.delete("things", ids.pop(0))
        ids.append(samples.teach(other, 9, size=100))
        assert not other.merger.merge("things")
        assert set(indexed(other.snapshot("things"))) == set(ids)

    assert store.merger.merge("things", meanwhile)
    assert len(store.references.page("things").items) == 3
    assert set(indexed(store.snapshot("things"))) == set(ids)
    assert_tidy(store)


def test_a_stopped_merge_leaves_nothing(store):
    for seed in range(2):
        samples.teach(store, seed, size=100)
    before = set(store.root.rglob("*")), set(store.files.stored())
    with pytest.raises(ZeroDivisionError):
        store.merger.merge("things", lambda _: 1 / 0)
    assert (set(store.root.rglob("*")), set(store.files.stored())) == before


def test_deleted_descriptors_give_their_space_back(store):
    added = store.adder.add("things", [reference(seed, size=10_000) for seed in range(10)])
    before = segment_bytes(store)
    for taught, _ in added[:5]:
        store.references.delete("things", taught.id)
    store.settle()
    assert segment_bytes(store) == store.collections.get("things").index_bytes
    assert segment_bytes(store) == pytest.approx(before / 2, rel=0.03)
    for taught, _ in added[5:]:
        store.references.delete("things", taught.id)
    store.settle()
    assert segment_bytes(store) == 0


def test_an_idle_reader_lets_go_of_merged_segments_once_no_request_has_them(store, other, monkeypatch):
    monkeypatch.setattr(reader, "REFRESH_SECONDS", 0.01)
    for seed in range(2):
        samples.teach(store, seed, size=100)
    snapshot = other.snapshot("things")
    before = indexed(snapshot)
    store.settle()
    collect(store)
    files = set(stored(store, "segments"))
    assert len(files) == 2
    assert indexed(snapshot) == before
    del snapshot
    wait_for(lambda: mapped_segments(other) == files, 30)
    store.collections.delete("things")
    wait_for(lambda: not mapped_segments(other), 30)


@local_only
def test_a_deleted_collection_gives_all_its_space_back(store):
    store.adder.add("things", [reference(n, metadata={"text": "x" * 10**6}) for n in range(40)])
    store.collections.delete("things")
    store.settle()
    store.close()
    assert not list(store.files.stored())
    assert (store.root / "catalog.sqlite").stat().st_size < 17 * 2**20


def test_a_shared_original_goes_with_its_last_reference(store):
    samples.create(store, "more")
    here, there = samples.teach(store, 1), samples.teach(store, 1, name="more")
    store.references.delete("things", here)
    collect(store)
    assert store.references.original("more", there) == b"file 1"
    store.references.delete("more", there)
    collect(store)
    assert not stored(store, "originals")


def test_two_hosts_write_at_once_while_both_flush_and_merge(store, other):
    def write(host, seeds):
        kept = []
        for seed in seeds:
            kept.append(samples.teach(host, seed, [f"label {seed % 3}"], size=40))
            if seed % 3 == 0:
                host.references.delete("things", kept.pop(0))
            assert set(kept) <= set(indexed_ids(other if host is store else store))
            host.settle("things")
        return kept

    def indexed_ids(host):
        snapshot = host.snapshot("things")
        return map(snapshot.reference_id, snapshot.regions.reference[snapshot.regions.alive])

    with ThreadPoolExecutor(4) as pool:
        written = pool.map(write, [store, other] * 2, (range(n, n + 6) for n in range(0, 24, 6)))
        kept = {id for ids in written for id in ids}
    assert len(kept) == 16
    assert set(indexed(store.snapshot("things"))) == kept
    assert content(store) == content(other)
    assert_tidy(store)


def test_cached_templates_outlast_teaching_but_not_redrawing(store, other):
    samples.teach(store, 1)
    first = other.snapshot("things")
    samples.teach(store, 2)
    assert other.snapshot("things").token is first.token
    store.rewriter.replace_templates("things", {0: b"redrawn"})
    assert other.snapshot("things").token is not first.token
