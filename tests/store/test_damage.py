"""Whatever is damaged is named, with its remedy, and nothing wrong is served from it."""

import os

import pytest

from index_store.admin.checking import check, remove_orphans
from index_store.ann import segment
from index_store.errors import Damaged, NewerStore
from index_store.files import file_store
from index_store.store import Store
from index_store.write import scrubber
from tests.store import samples
from tests.store.crashes import populate
from tests.store.places import cluster_only, collect, local_only, stored
from tests.store.samples import assert_clean, content, flip
from worker.features import codebook_path

HARMS = {
    "first byte": lambda path: flip(path, 0),
    "middle byte": lambda path: flip(path, path.stat().st_size // 2),
    "cut short": lambda path: os.truncate(path, 200),
    "emptied": lambda path: os.truncate(path, 0),
    "missing": os.unlink,
}


@pytest.fixture
def full(store):
    populate(store)
    return store


def first(store, folder):
    collect(store)
    return min(stored(store, folder))


def only_problem(store):
    (problem,) = check(store).problems
    return problem


def execute(store, statement):
    with store.catalog.write() as db:
        db.exec_driver_sql(statement)


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_segment_is_named_until_it_is_put_back(place, full, other, harm):
    before, name = content(full), first(full, "segments")
    whole = stored(full, "segments")[name]
    place.edit(name, HARMS[harm])
    if place.urls:  # its cached copy is sound
        assert content(full) == before
    for store in [other] if place.urls else [full, other]:
        with pytest.raises(Damaged, match=f"{name} is damaged.*insignia reindex"):
            store.snapshot("things")
    assert f"{name} (collection things)" in only_problem(full)
    samples.create(full, "unharmed")
    samples.teach(full, 9, name="unharmed")
    assert full.snapshot("unharmed").size("first") == 10
    full.collections.delete("unharmed")
    place.edit(name, lambda path: path.write_bytes(whole))
    assert_clean(full)
    assert content(full) == content(other) == before


@cluster_only
@pytest.mark.parametrize("harm", ["middle byte", "missing"])
def test_a_damaged_copy_in_the_cache_is_fetched_again(place, full, harm):
    before = content(full)
    for path in (full.root / "cache").iterdir():
        HARMS[harm](path)
    assert content(full) == content(place.open()) == before
    assert_clean(full)


@local_only
def test_the_scrub_finds_decay_in_a_segment_too_large_to_read_on_opening(full, other, monkeypatch):
    monkeypatch.setattr(file_store, "ALWAYS_READ", 0)
    path = full.root / first(full, "segments")
    status = path.stat()
    flip(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.snapshot("things")
    assert not full.scrubber.scrub()
    monkeypatch.setattr(scrubber, "SCRUB_SECONDS", 0)
    execute(full, f"UPDATE files SET verified = verified + 3600 WHERE path != 'segments/{path.name}'")
    assert full.scrubber.scrub()
    with pytest.raises(Damaged, match=path.name):
        other.snapshot("things")


def test_a_merge_never_hides_damage_under_a_new_checksum(place, full, other):
    names = set(stored(full, "segments"))
    for name in names:
        place.edit(name, flip)
    with pytest.raises(Damaged):
        other.merger.merge("things")
    assert not other.merger.merge("things")
    assert set(stored(full, "segments")) == names


def test_a_damaged_model_leaves_the_index_in_use_and_training_mends_it(place, full, other):
    place.edit(first(full, "models"), flip)
    snapshot = other.snapshot("things")
    assert snapshot.size("first") == 170
    with pytest.raises(Damaged, match="Train the collection again"):
        _ = snapshot.model
    assert "Train the collection again" in only_problem(full)
    samples.train(full, 7)
    assert other.snapshot("things").model.meta == {"mark": 7}
    assert_clean(full)


@pytest.mark.parametrize("harm", ["first byte", "missing"])
def test_a_damaged_region_table_is_done_without_and_written_anew(place, full, other, harm):
    before = content(full)
    place.edit(first(full, "regions"), HARMS[harm])
    assert content(other) == before
    assert only_problem(full).startswith("regions/")
    full.settle()
    assert_clean(full)
    assert content(other) == before


def test_a_damaged_codebook_is_copied_again_for_all_that_share_it(place, full, other):
    samples.create(full, "more")
    before = content(full)
    (name,) = stored(full, "codebooks")
    place.edit(name, flip)
    with pytest.raises(Damaged, match="codebooks/"):
        other.snapshot("things")
    with pytest.raises(Damaged, match=r"cannot be made anew\. Copy it from a backup"):
        other.codebooks.get("things", "first", codebook_path("color"))
    samples.create(other)
    assert content(full) == content(other) == before
    assert_clean(full)


def test_a_damaged_write_buffer_is_named(full, other):
    execute(full, "UPDATE tail SET entries = substr(entries, 2)")
    with pytest.raises(Damaged, match="write buffer of the collection 'things'"):
        other.snapshot("things")
    assert "insignia reindex" in only_problem(full)


@pytest.mark.parametrize("harm", ["first byte", "missing"])
def test_a_damaged_original_is_named_by_its_reference(place, store, harm):
    id = samples.teach(store, 1)
    place.edit(store.references.original_file("things", id), HARMS[harm])
    with pytest.raises(Damaged, match=id):
        store.references.original("things", id)
    assert f"reference {id} in things" in only_problem(store)
    store.references.delete("things", id)
    assert_clean(store)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE collections SET reference_count = 9", "count of references"),
        ("UPDATE labels SET reference_count = 9", "counts of references by label"),
        ("DELETE FROM ref_labels WHERE reference = 1", "list of references by label"),
        ("UPDATE channels SET descriptors = 9", "count of descriptors"),
        ("DELETE FROM tail", "240 live descriptors in place of 255"),
    ],
)
def test_check_counts_everything_anew(full, statement, named):
    execute(full, statement)
    assert named in only_problem(full)


def test_orphans_are_found_and_removed_but_a_write_under_way_is_none(place, full, other, at_step):
    at_step("sync", lambda: assert_clean(other))
    samples.teach(full, 9)
    before = content(full)
    place.edit("segments/stray", lambda path: path.write_bytes(b"stray"))
    report = check(full)
    assert (report.problems, report.orphans) == ([], ["segments/stray"])
    remove_orphans(full, report)
    assert_clean(full)
    assert content(full) == before


@local_only
def test_a_lost_or_damaged_catalog_is_not_taken_for_an_empty_store(full):
    full.close()
    catalog = full.root / "catalog.sqlite"
    flip(catalog, 0)
    with pytest.raises(Damaged, match="catalog is damaged"):
        Store(full.root)
    catalog.unlink()
    for _ in range(2):
        with pytest.raises(Damaged, match="no catalog"):
            Store(full.root)


@local_only
def test_a_newer_store_is_refused_and_left_untouched(full):
    execute(full, "UPDATE alembic_version SET version_num = '9999'")
    full.close()
    before = (full.root / "catalog.sqlite").read_bytes()
    with pytest.raises(NewerStore, match=r"newer version of Insignia \(format 9999"):
        Store(full.root)
    assert (full.root / "catalog.sqlite").read_bytes() == before


@local_only
def test_a_newer_segment_is_refused(full, other, monkeypatch):
    monkeypatch.setattr(segment, "FORMAT_VERSION", 0)
    with pytest.raises(Damaged, match="needs a newer Insignia"):
        other.snapshot("things")
