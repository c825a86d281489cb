"""A frozen snapshot keeps the rows of its start, before and after it has copied them."""

import threading

import pytest

from index_store.read import frozen
from tests.live import wait_for
from tests.store.samples import teach


@pytest.mark.parametrize("copies", [False, True])
def test_later_edits_and_deletions_do_not_show(store, other, monkeypatch, copies):
    monkeypatch.setattr(frozen, "COPY_AFTER_SECONDS", 0.2 if copies else 60)
    monkeypatch.setattr(frozen, "_ROWS_AT_ONCE", 2)
    ids = [teach(store, seed, metadata={"n": seed}) for seed in range(5)]
    store.labels.edit("things", "1", metadata={"price": 1})
    with frozen.frozen(lambda: store.snapshot("things")) as snapshot:
        before = frozen.fingerprint(snapshot)
        other.references.delete("things", ids[0])
        other.labels.edit("things", "1", "renamed", {"price": 2})
        store.snapshot("things")
        if copies:
            wait_for(lambda: all(thread.name != "freezing" for thread in threading.enumerate()))
        assert snapshot.templates([0, 4]) == [b"template 0", b"template 4"]
        assert [metadata for _, metadata in snapshot.details(ids).values()] == [{"n": n} for n in range(5)]
        assert (snapshot.label_name(1), snapshot.label_metadata([1])) == ("a", {1: {"price": 1}})
        assert frozen.fingerprint(snapshot) == before != frozen.fingerprint(store.snapshot("things"))


def test_upkeep_keeps_the_fingerprint_and_metadata_changes_it(store):
    id = teach(store, 1, size=500)
    before = frozen.fingerprint(store.snapshot("things"))
    store.settle()
    assert frozen.fingerprint(store.snapshot("things")) == before
    store.references.revise("things", id, lambda said: said.model_copy(update={"metadata": {"n": 1}}))
    assert frozen.fingerprint(store.snapshot("things")) != before
