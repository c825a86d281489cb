"""A backup holds the state at its start, whatever happens during it."""

import errno

import pytest

from index_store.admin.backup import copy_store
from index_store.store import Store
from insignia.errors import Conflict, DiskFull, NotFound
from tests.store import samples
from tests.store.crashes import WRITES, populate
from tests.store.samples import assert_tidy, content


def test_every_kind_of_write_goes_on_during_a_backup(store, tmp_path, at_step):
    populate(store)
    before = content(store)

    def meanwhile():
        for name in sorted(WRITES, key="delete_collection".__eq__):
            WRITES[name](store)
        store.settle()
        with pytest.raises(NotFound, match="finished backup"):
            copy_store(tmp_path / "backup", tmp_path / "too early")

    at_step("copy", meanwhile)
    assert not copy_store(store.root, tmp_path / "backup").problems
    assert not copy_store(tmp_path / "backup", tmp_path / "restored").problems
    with Store(tmp_path / "restored") as restored:
        assert content(restored) == before
        samples.teach(restored, 9)
        assert_tidy(restored)
    store.settle()
    assert not list(store.files.stored())


def test_a_backup_onto_a_full_disk_is_removed(store, tmp_path, at_step):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    at_step("copy", fail)
    with pytest.raises(DiskFull, match="copy was removed"):
        copy_store(store.root, tmp_path / "backup")
    assert not list((tmp_path / "backup").iterdir())


def test_nothing_is_overwritten(store, tmp_path):
    copy_store(store.root, tmp_path / "backup")
    samples.teach(store, 1)
    with pytest.raises(Conflict, match="not empty"):
        copy_store(tmp_path / "backup", store.root)
    with pytest.raises(Conflict, match="lies inside"):
        copy_store(store.root, store.root / "backup")
    assert store.collection("things").references == 1


def test_damage_at_the_source_is_named_and_the_rest_is_copied(store, tmp_path):
    bad, good = samples.teach(store, 1), samples.teach(store, 2)
    samples.flip(path := (store.root / store.original_file("things", bad)))
    (problem,) = copy_store(store.root, tmp_path / "backup").problems
    assert path.name in problem
    with Store(tmp_path / "backup") as copy:
        assert copy.original("things", good) == b"file 2"
