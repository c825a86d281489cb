"""A backup holds the state at its start, whatever happens during it."""

import errno
import io
from datetime import UTC, datetime

import pytest

from index_store.admin.backup import copy_store, export_store, import_store
from index_store.store import Store
from insignia.errors import Conflict, DiskFull, NotFound
from insignia.models import KeySettings
from tests.store import samples
from tests.store.crashes import WRITES, populate
from tests.store.places import LAYOUTS, cluster_only, collect, local_only
from tests.store.samples import assert_tidy, content


@pytest.fixture
def back_up(place, store, tmp_path):
    """To the folder "backup"."""
    target = tmp_path / "backup"
    return lambda: export_store(store, target) if place.urls else copy_store(store.root, target)


@pytest.mark.parametrize("target", LAYOUTS)
def test_every_kind_of_write_goes_on_during_a_backup_that_either_layout_restores(
    store, other, back_up, new_place, tmp_path, at_step, monkeypatch, target
):
    populate(store)
    store.jobs.create("import", "things", {}, io.BytesIO(b"upload"))
    key = store.keys.create(KeySettings(name="app", role="read", collections=["*"]))
    before = content(store)

    def meanwhile():
        for name in sorted(WRITES, key="delete_collection".__eq__):
            WRITES[name](other)
        with monkeypatch.context() as patch:
            if store.files.has_grace:
                patch.setattr("index_store.files.bucket.GRACE_SECONDS", 0)
            other.settle()
        with pytest.raises(NotFound, match="finished backup"):
            copy_store(tmp_path / "backup", tmp_path / "too early")

    at_step("copy", meanwhile)
    assert not back_up().problems
    restored = new_place(target).restore(tmp_path / "backup").open()
    assert content(restored) == before
    assert restored.identity != store.identity
    assert restored.keys.find(key.key).id == key.id
    with restored.leases.holding(restored.leases.claim()) as upload:
        assert upload.read_bytes() == b"upload"
    samples.create(restored, "more")  # new rows get numbers of their own
    restored.jobs.create("train", "more", {})
    assert samples.teach(restored, 9) not in before["things"]["index"]
    assert_tidy(restored)
    store.settle()
    collect(store)
    assert not list(store.files.stored())


def test_a_restore_revives_no_key_and_repeats_no_id(store, back_up, new_place, tmp_path):
    key = store.keys.create(KeySettings(name="app", role="read", collections=["*"]))
    kept = samples.teach(store, 1)
    back_up()
    store.keys.delete(key.id)
    lost = samples.teach(store, 2)
    restored = new_place().restore(tmp_path / "backup", end_keys=True).open()
    (listed,) = restored.keys.page(None, 10).items
    assert listed.expires <= datetime.now(UTC)
    assert samples.teach(restored, 3) != lost
    assert restored.references.original("things", kept) == b"file 1"
    with pytest.raises(NotFound):
        restored.references.get("things", lost)


def test_a_backup_onto_a_full_disk_is_removed(back_up, tmp_path, at_step):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    at_step("copy", fail)
    with pytest.raises(DiskFull, match="copy was removed"):
        back_up()
    assert not list((tmp_path / "backup").iterdir())


def test_nothing_is_overwritten(place, store, back_up, tmp_path):
    back_up()
    samples.teach(store, 1)
    for copy in (back_up, lambda: place.restore(tmp_path / "backup")):
        with pytest.raises(Conflict, match="nothing is overwritten"):
            copy()
    assert store.collections.get("things").references == 1


@local_only
def test_a_backup_does_not_go_inside_its_source(store):
    with pytest.raises(Conflict, match="lies inside"):
        copy_store(store.root, store.root / "backup")


@cluster_only
def test_a_restore_that_was_cut_short_can_be_run_again(store, back_up, new_place, tmp_path, at_step):
    populate(store)
    back_up()
    target = new_place().open()
    at_step("commit", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        import_store(tmp_path / "backup", target)
    assert not target.collections.page()
    import_store(tmp_path / "backup", target)
    assert content(target) == content(store)
    assert_tidy(target)


def test_damage_at_the_source_is_named_and_the_rest_is_copied(place, store, back_up, tmp_path):
    bad, good = samples.teach(store, 1), samples.teach(store, 2)
    place.edit(name := store.references.original_file("things", bad), samples.flip)
    (problem,) = back_up().problems
    assert name in problem
    with Store(tmp_path / "backup") as copy:
        assert copy.references.original("things", good) == b"file 2"
