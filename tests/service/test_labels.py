"""A label's own id and metadata, and edits that overlap."""

from concurrent.futures import ThreadPoolExecutor

from tests.service.talk import ok, photo, refused


def test_teaching_sets_the_record_and_a_known_id_renames(shelf):
    shelf.learn(1, label="Tea", label_external_id="A-1", label_metadata='{"price": 2}')
    shelf.learn(2, label_external_id="A-1", **{"label_metadata.aisle": "4"})
    ok(shelf.teach(1, label="Green tea", label_external_id="A-1"))
    (found,) = ok(shelf.ask(photo(2), label="Green\xa0tea"))["labels"]
    assert (found["label"], found["external_id"]) == ("Green tea", "A-1")
    assert found["metadata"] == {"price": 2, "aisle": "4"}
    assert [label["references"] for label in shelf.get("/labels", external_id="A-1")["items"]] == [2]
    refused(shelf.teach(3, label="Green tea", label_external_id="A-2"), 409, "A-1")
    refused(shelf.teach(3, label=["a", "b"], label_external_id="A-2"), 422, "one label")


def test_a_merge_loses_nothing_without_a_word(shelf):
    shelf.learn(1, label="a", label_external_id="1", label_metadata='{"own": 1, "both": "a"}')
    shelf.learn(2, label="b", label_external_id="2", label_metadata='{"both": "b"}')
    path = f"/labels/{shelf.label_id('a')}"
    refused(shelf.request("PATCH", path, json={"external_id": "2"}), 409, "'b'")
    refused(shelf.request("PATCH", path, json={"name": "b"}), 409, "external_id")
    merged = ok(shelf.request("PATCH", path, json={"name": "b", "external_id": "1"}))
    assert '{"both": "a"}' in merged.pop("warnings")[0]
    assert (merged["external_id"], merged["references"]) == ("1", 2)
    assert merged["metadata"] == {"own": 1, "both": "b"}
    assert shelf.get("/labels")["items"] == [merged]


def test_overlapping_edits_of_a_reference_all_hold(shelf):
    whole = {"label": "a", "x": 0, "y": 0, "width": 160, "height": 160}
    path = f"/references/{shelf.learn(1, boxes=[whole])}"
    for turn in range(3):
        box = whole | {"width": 150 - turn}
        edits = [{"boxes": [box]}, {"metadata": {"turn": turn}}, {"external_id": f"id {turn}"}]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda edit: ok(shelf.request("PATCH", path, json=edit)), edits))
        now = shelf.get(path)
        assert [{name: now[name] for name in edit} for edit in edits] == edits
    refused(shelf.request("PATCH", path, json={"whole_labels": [], "boxes": []}), 422, "what the file shows")
