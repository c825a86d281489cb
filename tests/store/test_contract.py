"""Both layouts store the same things, and list them in the same order."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from index_store.records import Outcome
from index_store.store import Store
from insignia.errors import Conflict, NotFound
from insignia.models import Annotation
from tests.store import samples
from tests.store.places import collect, local_only, stored
from tests.store.samples import assert_tidy, indexed, reference

AWKWARD = ["a b", "a-b", "A", "a", "a_b", "100%", "Zebra", "éclair", "Größe", "日本", "x'; --", "back\\slash"]


def named(seed, external_id, **options):
    new = reference(seed, **options)
    return replace(new, annotation=new.annotation.model_copy(update={"external_id": external_id}))


def test_labels_are_paged_by_code_point_and_searched_as_plain_text(store):
    samples.teach(store, 1, AWKWARD)
    listed, after = [], None
    while not listed or after:
        page = store.labels.page("things", after=after, limit=5)
        listed, after = listed + [label.name for label in page.items], page.next
    assert listed == sorted(AWKWARD, key=lambda name: (name.casefold(), name))
    for search, found in (
        ("%", ["100%"]),
        ("_", ["a_b"]),
        ("GRÖSS", ["Größe"]),
        ("\\", ["back\\slash"]),
        ("\0", []),
    ):
        assert [label.name for label in store.labels.page("things", search=search).items] == found


def test_collections_are_paged_by_code_point(store):
    for name in ("b", "B", "a-z", "a_a", "Ä", "ab"):
        store.collections.ensure(name)
    first = store.collections.page(limit=3)
    assert [
        each.name for each in first + store.collections.page(after=first[-1].name)
    ] == store.collections.names()
    assert [each.name for each in store.collections.page(patterns=["a*", "Ä"])] == ["a-z", "a_a", "ab", "Ä"]


def test_any_text_can_be_looked_up(store):
    id = samples.teach(store, 1)
    for text in ("\0", "x" * 10_000, "9" * 30, id + "\0"):
        for look_up in (
            store.collections.get,
            store.jobs.get,
            lambda text: store.references.get("things", text),
        ):
            with pytest.raises(NotFound):
                look_up(text)
        assert not store.references.page("things", external_id=text, filter={text: [text]}).items


def test_metadata_comes_back_as_it_was_and_filters_find_it(store, other):
    long = np.random.default_rng(0).bytes(5000).hex()
    metadata = {"z": 1, "nul": "a\0b", "big": 2**70, "long": long, "list": [1.5, None, "é"], "in": {"b": []}}
    id, _ = samples.teach(store, 1, metadata=metadata), samples.teach(store, 2)
    assert list(other.references.get("things", id).metadata.items()) == list(metadata.items())
    for filter in ({"nul": ["a\0b"]}, {"long": [long]}, {"list": ["é", "x"], "z": ["1"]}):
        assert [each.id for each in other.references.page("things", filter=filter).items] == [id]
        assert other.snapshot("things").passing(filter).tolist() == [1]


def test_a_reference_may_have_very_many_labels(store):
    samples.teach(store, 1, labels := [f"label {number}" for number in range(1000)])
    snapshot = store.snapshot("things")
    assert list(map(snapshot.label_name, snapshot.labels_of(0))) == labels


def test_an_external_id_is_replaced_in_one_step_and_is_never_shared(store, other):
    ((first, _),) = store.adder.add("things", [named(1, "sku")])
    ((second, outcome),) = other.adder.add("things", [named(2, "sku", labels=["b"])])
    assert (second.id, outcome, store.references.original("things", first.id)) == (
        first.id,
        Outcome.REPLACED,
        b"file 2",
    )
    with pytest.raises(Conflict, match="has the external id"):
        store.references.amend(
            "things", {samples.teach(store, 3): Annotation(labels=["a"], external_id="sku")}
        )
    assert len(indexed(store.snapshot("things"))) == 2
    assert_tidy(store)


def test_settings_embeddings_and_results_reach_the_other_host(store, other):
    samples.teach(store, 1, boxed=["b"])
    store.collections.configure("things", threshold=0.7, network=True)
    assert store.embeddings.add("things", "m", {1: b"\1\2", 5: b"\3\4"}) == 1
    snapshot = other.snapshot("things")
    assert (snapshot.threshold, snapshot.network, other.embeddings.missing("things", "m")) == (0.7, True, [0])
    assert snapshot.embeddings.at(snapshot.version, "m").data.tolist() == [[1, 2]]
    id, keys = store.jobs.create("scan", "things", {}).id, ["B", "a b", "a-a", "a/c"]
    assert store.leases.renew(store.leases.claim(), results={key: [key] for key in keys})
    assert other.jobs.results(id, after="B") == [(key, [key]) for key in keys[1:]]


def test_a_model_is_a_safetensors_file_that_is_mapped(store, other):
    arrays = {
        "bytes": np.arange(3, dtype=np.uint8),
        "columns": np.arange(6.0).reshape(2, 3).T,
        "flags": np.array([True, False]),
        "halves": np.ones(5, np.float16),
        "none": np.empty((0, 4), np.int32),
        "one": np.array(7),
    }
    store.models.save("things", store.snapshot("things"), {}, arrays, [])
    (data,) = stored(store, "models").values()
    mapped = other.snapshot("things").model.arrays
    for found in (safetensors.numpy.load(data), mapped):
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)
    assert all(array.flags.aligned and not array.flags.writeable for array in mapped.values())


def test_collections_share_one_copy_of_a_codebook_which_goes_with_the_last(store, other):
    samples.create(other, "more")
    assert len(stored(store, "codebooks")) == 1
    assert (
        store.snapshot("more").channels["first"].codebook
        is store.snapshot("things").channels["second"].codebook
    )
    for name, left in (("things", 1), ("more", 0)):
        store.collections.delete(name)
        collect(store)
        assert len(stored(store, "codebooks")) == left


def test_all_who_share_a_store_have_its_identity_and_nobody_else(store, other, new_place):
    assert store.identity == other.identity != new_place().open().identity


@local_only
def test_a_folder_keeps_its_identity_when_moved_but_not_when_copied(store, tmp_path):
    store.close()
    moved = store.root.rename(tmp_path / "moved")
    with Store(shutil.copytree(moved, tmp_path / "copied")) as copy, Store(moved) as same:
        assert same.identity == store.identity != copy.identity
