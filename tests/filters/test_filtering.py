"""Filtered snapshots against a plain filter of all entries, as the store changes under them."""

import numpy as np
import pytest

from index_store.ann import segment
from index_store.ann.entries import Entries
from index_store.catalog import write_buffer
from index_store.read import filtering
from index_store.read.filtering import Filters
from index_store.store import Store
from insignia import filters
from tests.store import samples

SHOPS = 10


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Thirty references in ten shops: most in segments, and the last in the write buffer."""
    monkeypatch.setattr(write_buffer, "FULL", samples.WRITE_BUFFER)
    monkeypatch.setattr(filtering, "_ROWS_AT_ONCE", 37)
    with Store(tmp_path / "data") as opened:
        samples.create(opened)
        opened.ids = [teach(opened, seed) for seed in range(29)]
        opened.settle()
        opened.ids.append(teach(opened, 29))
        yield opened


def teach(store, seed):
    return samples.teach(store, seed, [f"label {seed}"], metadata={"shop": seed % SHOPS})


def check(store, cache, *shops):
    whole, wanted = store.snapshot("things"), {"shop": list(map(str, shops))}
    part = cache.apply(whole, wanted)
    ids = {each.id for each in store.references.page("things").items if each.metadata["shop"] in shops}
    assert samples.indexed(part) == {id: own for id, own in samples.indexed(whole).items() if id in ids}
    return part


@pytest.mark.parametrize("shops", [(), (9,), (1, 9), range(8), range(SHOPS)], ids=str)
def test_it_holds_exactly_what_passes(store, shops):
    part = check(store, Filters(2**30), *shops, "none")
    searched = sum(map(len, part.channels["first"].segments))
    assert searched == (30 * len(shops) if len(shops) <= 2 else 300)


def test_rows_are_copied_from_a_large_segment_too(store, monkeypatch):
    whole = store.snapshot("things")
    codebook, entries = whole.channels["first"].codebook, Entries.concatenate(whole.entries("first"))
    monkeypatch.setattr(segment, "_ROWS_TO_SPLIT", 0)
    large, kept = segment.Segment.from_entries(codebook, entries), np.arange(30) % 3 == 0
    assert large.layout.split
    copied = filtering._copy(codebook, large, kept).entries()
    assert samples.codes("first", copied) == samples.codes("first", entries.take(kept[entries.region]))


def test_it_follows_every_write_and_copies_a_segment_once(store):
    cache = Filters(2**30)
    first = check(store, cache, 3).channels["first"].flushed
    teach(store, 33)
    store.references.delete("things", store.ids[3])
    store.references.revise(
        "things", store.ids[13], lambda old: old.model_copy(update={"metadata": {"shop": 4}})
    )
    assert check(store, cache, 3).channels["first"].flushed[0] is first[0]
    store.references.revise(
        "things", store.ids[0], lambda old: old.model_copy(update={"metadata": {"shop": 3}})
    )
    check(store, cache, 3)
    for seed in range(40, 55):
        teach(store, seed)
    store.settle()
    check(store, cache, 3)


def test_an_older_snapshot_is_not_served_a_newer_ones_copy(store):
    cache, older = Filters(2**30), store.snapshot("things")
    teach(store, 33)
    check(store, cache, 3)
    assert len(samples.indexed(cache.apply(older, {"shop": ["3"]}))) == 3
    check(store, cache, 3)


@pytest.mark.parametrize("size", [1, 2**18])
def test_the_cache_keeps_to_its_size(store, size):
    cache = Filters(size)
    for shop in range(SHOPS):
        check(store, cache, shop)
    assert cache._cache.currsize <= size


def test_a_model_loses_the_labels_that_are_filtered_out(store):
    whole = store.snapshot("things")
    ids = [whole.label_id(f"label {seed}") for seed in range(30)]
    store.models.save("things", whole, {}, {}, ids)
    part = check(store, Filters(2**30), 3)
    assert list(filter(None, map(part.label_name, ids))) == ["label 3", "label 13", "label 23"]


def test_any_text_can_be_a_value():
    values = ["é", "a\0b", "x" * 5000, "", "a:b", 2.0, None, False]
    stored = filters.pairs({"k": values, "deep": {"k": 1}})
    asked = filters.parse(
        ["k:e\u0301", "k:a\0b", "k:" + "x" * 5000, "k:", "k:a:b", "k:2", "k:null", "k:false"]
    )
    assert stored == {("k", filters.indexed(value)) for value in asked["k"]}
    assert all(len(value) <= 128 and "\0" not in value for _, value in stored)
