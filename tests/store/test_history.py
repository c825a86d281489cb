"""The history, the counts of usage and keys' rates, in both layouts and through a backup."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from index_store.admin import checking
from index_store.admin.backup import copy_store, export_store
from index_store.files import bucket
from index_store.resources.history import DAY, NewQuery
from index_store.resources.usage import Account
from insignia.errors import NotFound
from insignia.models import KeySettings, Recognition, Review
from tests.store import samples

ANSWER = {"recognition": Recognition(method="vote", labels=[]).model_dump(), "guess": None}


@pytest.fixture(autouse=True)
def _no_grace(monkeypatch):
    monkeypatch.setattr(bucket, "GRACE_SECONDS", 0)


def keep(store, number, days_ago=0, room=10**6):
    answer, data = ANSWER | {"filter": {}, "region": None}, b"photo %d" % number
    new = NewQuery(f"q{number}", time.time() - days_ago * DAY, "", "doubtful", "image/png", answer, 100, data)
    store.history.add(store.collections.rules("things").id, [new], room)


def ids(store):
    return [each.id for each in store.history.page("things").items]


def originals(store):
    store.settle()
    return [name for name in store.files.stored() if name.startswith("originals/")]


def test_it_is_bounded_in_bytes_and_days_and_goes_with_its_collection(store, other):
    keep(store, 0)
    assert ids(store) == originals(store) == []
    store.collections.configure("things", history_days=5)
    for number, days_ago in enumerate((4, 4, 3, 0)):
        keep(store, number, days_ago, room=300)
        if not number:
            store.history.set_review("things", "q0", Review(background=True), None)
    assert ids(other) == ["q3", "q2", "q0"] and other.history.file("things", "q2")[0] == b"photo 2"
    assert other.collections.get("things").history_bytes == 300 and len(originals(store)) == 3

    store.collections.configure("things", history_days=2)
    assert ids(other) == ["q3", "q0"] and other.history.ids("things") == ["q3"]
    with pytest.raises(NotFound):
        other.history.file("things", "q2")
    assert [other.history.expire(), other.history.expire()] == [True, False]
    assert len(originals(store)) == 2 and checking.check(store).clean

    store.collections.delete("things")
    samples.create(store)
    assert ids(store) == originals(store) == []


def test_a_backup_has_history_and_usage(store, place, new_place, tmp_path):
    store.collections.configure("things", history_days=5, public_filters=["wing"])
    keep(store, 1)
    store.history.set_review("things", "q1", Review(labels=["A"], teach=False), None)
    store.usage.add({Account("2030-01-01", "things", "", store.collections.rules("things").id): 3}, {})
    backup = tmp_path / "backup"
    assert not (export_store(store, backup) if place.urls else copy_store(store.root, backup)).problems
    restored = new_place().restore(backup).open()
    assert restored.history.get("things", "q1") == store.history.get("things", "q1")
    assert restored.history.file("things", "q1") == (b"photo 1", "image/png")
    assert restored.collections.rules("things") == store.collections.rules("things")
    assert [each.requests for each in restored.usage.page(patterns=["th*"]).items] == [3]
    assert checking.check(restored).clean


def test_usage_adds_up_and_is_not_shown_to_the_next_owner_of_a_name(store, other):
    id = store.collections.rules("things").id
    accounts = [Account(f"2030-01-0{day}", "things", key, id) for day in (1, 2) for key in ("", "main")]
    for host in (store, other):
        host.usage.add(dict.fromkeys(accounts, 2), {accounts[0]: 1})
    first = store.usage.page(limit=3)
    rows = first.items + store.usage.page(after=first.next).items
    counts = [(each.day.day, each.key, each.requests, each.recognized) for each in rows]
    assert counts == [(1, None, 4, 2), (1, "main", 4, 0), (2, None, 4, 0), (2, "main", 4, 0)]
    assert store.usage.page(key="main", since=rows[-1].day).items == rows[-1:]
    store.collections.delete("things")
    samples.create(store)
    assert store.usage.page().items == rows and not store.usage.page(patterns=["things"]).items


def test_hosts_together_draw_no_more_than_a_keys_rate(store, other, monkeypatch):
    id = store.keys.create(KeySettings(name="app", role="read", collections=["*"], per_minute=20)).id
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda host: host.keys.draw(id, 3), [store, other] * 5))
    assert sum(taken for taken, _ in drawn) == 20 and all(0 < seconds <= 60 for _, seconds in drawn)

    monkeypatch.setattr("index_store.resources.keys.MINUTE", 0)
    id = store.keys.create(KeySettings(name="app", role="read", collections=["*"], per_minute=2)).id
    assert [host.keys.draw(id, 3)[0] for host in (store, other)] == [2, 2]
