"""Labels as the user's records, changes that need no describing, and learned references."""

from dataclasses import replace

import pytest

from index_store.records import Origin
from insignia.errors import Conflict
from insignia.models import Annotation
from insignia.models.references import LabelRecord
from tests.store import samples


def records(store):
    return {x.name: (x.external_id, x.metadata, x.references) for x in store.labels.page("things").items}


def declare(store, *said, **options):
    wanted = [LabelRecord(name=name, external_id=id, metadata={"of": id}) for name, id in said]
    return store.labels.declare("things", wanted, **options)


def learn(store, seed, parent, job="job", score=0.9):
    snapshot, number = store.snapshot("things"), int(parent.partition("-")[2])
    region = int((snapshot.regions.alive & (snapshot.regions.reference == number)).argmax())
    new = samples.reference(seed, labels=(), boxed=[snapshot.label_name(snapshot.labels_of(region)[0])])
    new = replace(new, origin=Origin(job, number, region, score, f"photo {seed}", b"print"))
    return store.adder.add("things", [new])[0][0].id


def learned(store):
    return {r.id: (r.labels, r.metadata) for r in store.references.page("things", learned=True).items}


def test_a_record_outlives_its_references_but_is_never_answered(store):
    first = samples.teach(store, 1)
    declare(store, ("a", "A-1"))
    id = store.snapshot("things").label_id("a")
    store.references.delete("things", first)
    assert records(store) == {"a": ("A-1", {"of": "A-1"}, 0)}
    assert store.snapshot("things").label_name(id) is None
    samples.assert_clean(store)

    second = samples.teach(store, 2)
    assert store.snapshot("things").label_external_id(id) == "A-1"
    assert store.references.amend("things", {second: Annotation(labels=["b"])}) == []
    assert records(store) == {"a": ("A-1", {"of": "A-1"}, 0), "b": (None, {}, 1)}
    store.labels.delete("things", str(id))
    assert list(records(store)) == ["b"]
    samples.assert_clean(store)


def test_a_list_may_swap_names_only_where_it_overrules(store):
    a, b = samples.teach(store, 1, ["a"]), samples.teach(store, 2, ["b"])
    declare(store, ("a", "1"), ("b", "2"))
    assert list(declare(store, ("b", "1"), ("a", "2"))) == ["b", "a"]
    assert declare(store, ("b", "1"), ("a", "2"), ("new", "3"), overrule=True, create=False) == {}
    assert records(store) == {"a": ("2", {"of": "2"}, 1), "b": ("1", {"of": "1"}, 1)}
    assert [store.references.get("things", id).labels for id in (a, b)] == [["b"], ["a"]]
    with pytest.raises(Conflict, match="external id '2'"):
        store.adder.add("things", [samples.reference(3)], labels=[LabelRecord(name="a", external_id="9")])
    assert store.collections.get("things").references == 2
    samples.assert_clean(store)


def test_names_that_look_the_same_are_one_label_unless_stored_apart(store):
    samples.teach(store, 1, ["Coca\xa0Cola", "Coca  Cola\u200b"])
    samples.teach(store, 2, ["Coca Cola"])
    assert records(store) == {"Coca\xa0Cola": (None, {}, 2)}
    assert store.snapshot("things").label_id("Coca Cola") == 1

    samples.teach(store, 3, ["other"])
    with store.writer.change("things") as change:  # as an earlier release would have stored it
        change.set_label(2, **change.named("Coca Cola"))
    samples.teach(store, 4, ["Coca Cola"])
    samples.teach(store, 5, ["Coca\xa0Cola"])
    assert {name: count for name, (*_, count) in records(store).items()} == {
        "Coca Cola": 2,
        "Coca\xa0Cola": 3,
    }
    assert len(store.labels.page("things", search="a\xa0c").items) == 2


def test_relabelling_keeps_the_regions_unless_a_model_knows_them(store):
    id = samples.teach(store, 1, ["whole"], boxed=["a", "a"])
    said, before = store.references.annotation("things", id), samples.indexed(store.snapshot("things"))[id]
    said.labels, said.boxes[1].label = ["all"], "b"
    assert store.references.amend("things", {id: said}) == []
    after = samples.indexed(store.snapshot("things"))[id]
    assert [labels for labels, *_ in after.values()] == [{"a"}, {"b"}, {"all"}]
    assert [rest for _, *rest in after.values()] == [rest for _, *rest in before.values()]

    moved = said.model_copy(update={"boxes": said.boxes[:1]})
    assert store.references.amend("things", {id: moved}) == [id]
    samples.train(store, 1)
    assert store.references.amend("things", {id: said.model_copy(update={"labels": ["x"]})}) == [id]
    assert store.references.amend("things", {id: said.model_copy(update={"metadata": {"k": 1}})}) == []
    assert list(records(store)) == ["a", "all", "b"]
    samples.assert_clean(store)


def test_learned_references_follow_their_parent(store, other):
    parent, second = samples.teach(store, 1, metadata={"shop": 1}), samples.teach(store, 2)
    child, cousin = learn(store, 3, parent), learn(store, 4, second)
    assert learned(store)[child] == (["a"], {"shop": 1})
    before = other.snapshot("things")
    assert before.regions.parents == {2: 0, 3: 1}

    store.references.amend(
        "things", {parent: Annotation(labels=["b"], metadata={"shop": 2}, external_id="x")}
    )
    assert [r.id for r in store.references.page("things", label="b", filter={"shop": ["2"]}).items] == [
        parent,
        child,
    ]
    assert other.snapshot("things").details([child]) == {child: ("x", {"shop": 2})}
    store.adder.replace("things", parent, samples.reference(1, ["c"]))  # the same pixels
    assert learned(store)[child] == (["c"], {})
    assert other.snapshot("things").regions.parents == {2: 4, 3: 1}

    store.adder.replace("things", parent, samples.reference(9, ["c"]))
    assert list(learned(store)) == [cousin]
    store.references.delete("things", second)
    assert (learned(store), other.snapshot("things").regions.parents) == ({}, {})
    assert before.learned(2) == 0
    assert store.learned.fingerprints("things", [1, 2, 3]) == []
    samples.assert_tidy(store)


def test_nothing_is_learned_from_a_reference_that_went_meanwhile(store):
    parent = samples.teach(store, 1)
    new = replace(samples.reference(2, (), ["a"]), origin=Origin("job", 1, 0, 0.9, "photo", b""))
    store.references.delete("things", parent)
    store.adder.add("things", [new])
    assert store.references.page("things").items == store.labels.page("things").items == []
    samples.assert_tidy(store)


def test_listing_striking_and_undoing(store):
    a, b = samples.teach(store, 1, ["a"]), samples.teach(store, 2, ["b"])
    ids = [learn(store, 3, a, "one", 0.9), learn(store, 4, b, "two", 0.95), learn(store, 5, b, "two", 0.8)]
    first = store.learned.page("things", limit=1)
    assert [(x.label, [r.id for r in x.references]) for x in first.items] == [("b", [ids[2], ids[1]])]
    assert [x.label for x in store.learned.page("things", after=first.next).items] == ["a"]

    store.references.delete("things", ids[2])
    assert store.learned.undo("things", "two") == 1
    assert list(learned(store)) == [ids[0]]
    assert store.learned.undo("things") == 1
    assert store.learned.fingerprints("things", [1, 2, 3]) == [("photo 5", b"print", True)]
    samples.assert_tidy(store)
