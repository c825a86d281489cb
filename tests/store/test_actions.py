"""Undoing an action brings back all that a user could tell, on either layout."""

from dataclasses import replace

import pytest

from index_store.admin.backup import copy_store, export_store
from index_store.records import Origin
from index_store.resources import actions
from index_store.write import undo_log
from index_store.write.undo_log import recording
from insignia.errors import Conflict
from tests.store import samples
from tests.store.places import collect, let_time_pass, local_only
from tests.store.samples import assert_tidy, reference


def with_id(new, external_id):
    return replace(new, annotation=new.annotation.model_copy(update={"external_id": external_id}))


def describe(data, annotation, filename):
    new = reference(int(data.split()[1]), annotation.labels, [box.label for box in annotation.boxes])
    return replace(new, annotation=annotation, filename=filename)


def undo(store, action, **options):
    return store.actions.undo("things", action, describe, **options)


def state(store):
    """Without the labels' ids: a label that went, and came back, has a new one."""
    found = samples.content(store)["things"]
    times = [each.created_at for each in store.references.page("things").items]
    return found | {"labels": [label.model_dump(exclude={"id"}) for label in found["labels"]], "times": times}


def test_actions_are_undone_in_turn_after_a_merge_and_from_a_backup(store, place, new_place, tmp_path):
    kept = samples.teach(store, 1, ["a"], ["b"], metadata={"shop": "north"})
    store.adder.add("things", [with_id(reference(2, ["c"]), "sku")])
    states = [state(store)]
    with recording("first"):
        made = samples.teach(store, 3, ["d"])
        store.adder.add("things", [with_id(reference(4, ["e"]), "sku")])
        store.adder.add("things", [with_id(reference(5, ["f"]), "sku")])
    states.append(state(store))
    with recording("second"):
        store.references.delete("things", made)
        store.adder.replace("things", kept, reference(1, ["a"]))
    let_time_pass(store)
    store.settle()
    collect(store)
    listed = store.actions.page("things").items
    assert [(a.id, a.added, a.changed, a.deleted) for a in listed] == [
        ("second", 0, 1, 1),
        ("first", 1, 1, 0),
    ]
    assert [action.id for action in store.actions.page("things", reference=kept).items] == ["second"]
    assert store.actions.page("things", ids=["first", "unknown"]).items == listed[1:]
    after = store.actions.page("things", limit=1).next
    assert store.actions.page("things", after=after).items == listed[1:]

    backup = tmp_path / "backup"
    export_store(store, backup) if place.urls else copy_store(store.root, backup)
    for each in (store, new_place().restore(backup).open()):
        assert sorted(undo(each, "second").restored) == [kept, made]
        assert state(each) == states[1]
        assert undo(each, "first").removed == [made]
        assert state(each) == states[0]
        assert each.actions.page("things").items == []
        assert_tidy(each)


@local_only
def test_a_later_change_is_given_up_only_by_force_and_a_rename_stands(store):
    id = samples.teach(store, 1, ["a"])
    samples.teach(store, 2, ["a"])
    with recording("edit"):
        store.adder.replace("things", id, reference(1, ["b"], ["b"]))
        samples.teach(store, 3, ["c"])
    store.labels.edit("things", store.labels.page("things", search="a").items[0].id, "renamed")
    store.adder.replace("things", id, reference(1, ["later"]))
    before = state(store)
    with pytest.raises(Conflict, match=r"'1\.png' was changed after"):
        undo(store, "edit")
    assert state(store) == before
    undo(store, "edit", force=True)
    assert [each.labels for each in store.references.page("things").items] == [["renamed"]] * 2


@local_only
def test_undoing_new_words_describes_nothing_and_leaves_the_model_fresh(store):
    id = samples.teach(store, 1, ["a"], metadata={"price": 1})
    samples.train(store, 1)
    before = state(store)
    with recording("price"):
        store.references.revise("things", id, lambda old: old.model_copy(update={"metadata": {"price": 2}}))
    store.actions.undo("things", "price", describe=None)
    assert state(store) == before
    assert store.collections.get("things").model.changes == 0


def test_learned_references_come_back_as_learned(store):
    parent = samples.teach(store, 1, ["a"])
    for seed in (2, 3):
        origin = Origin("job", 1, 0, 0.9, f"photo {seed}", b"\0print")
        ((child, _),) = store.adder.add("things", [replace(reference(seed, [], ["a"]), origin=origin)])
    before, prints = state(store), sorted(store.learned.fingerprints("things", range(9)))
    for action, id in (("strike", child.id), ("delete", parent)):
        with recording(action):
            store.references.delete("things", id)
    assert store.references.page("things").items == []
    undo(store, "delete")
    undo(store, "strike")
    assert (state(store), sorted(store.learned.fingerprints("things", range(9)))) == (before, prints)
    store.references.delete("things", parent)
    assert store.references.page("things").items == []


@local_only
def test_an_action_is_bounded_and_ends_with_its_day_or_its_collection(store, monkeypatch):
    monkeypatch.setattr(undo_log, "MOST_RESTORED", 1)
    first, second = samples.teach(store, 1), samples.teach(store, 2)
    with recording("clear"):
        store.references.delete("things", first)
        with pytest.raises(Conflict, match="at most 1 references"):
            store.references.delete("things", second)
    assert len(list(store.root.glob("originals/*/*"))) == 2
    with monkeypatch.context() as patch:
        patch.setattr(actions, "KEPT_SECONDS", -1)
        store.settle()
    assert not store.actions.exists("things", "clear")
    assert len(list(store.root.glob("originals/*/*"))) == 1

    with recording("last"):
        store.references.delete("things", second)
    store.collections.delete("things")
    store.settle()
    assert not list(store.root.glob("originals/*/*"))
