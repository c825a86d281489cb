"""The user's own ids, metadata and default threshold, and filters on that metadata."""

import io

from PIL import Image, ImageFilter

from tests import pictures
from tests.service.talk import SIDE, mark, ok, photo, refused

BOX = {"label": "one", "x": 10, "y": 10, "width": 120, "height": 120}


def test_teaching_an_external_id_again_replaces_its_reference(shelf):
    first = ok(shelf.teach(1, external_id="sku/1"), 201)
    assert (first["labels"], first["external_id"], first["replaced"]) == (["sku/1"], "sku/1", False)
    assert ok(shelf.teach(1, external_id="sku/1"))["id"] == first["id"]

    relabelled = ok(shelf.teach(1, external_id="sku/1", label="one"), 201)
    assert (relabelled["id"], relabelled["replaced"], relabelled["warnings"]) == (first["id"], True, [])
    shelf.learn(2, external_id="sku/1", label="one", metadata={"price": 3})
    assert (shelf.sees(photo(1)), shelf.sees(photo(2))) == ([], ["one"])
    (only,) = shelf.get("/references", external_id="sku/1")["items"]
    assert (only["id"], only["metadata"], shelf.get()["references"]) == (first["id"], {"price": 3}, 1)
    assert shelf.get("/references", external_id="sku/2")["items"] == []

    other = f"/references/{shelf.learn(3, label='three')}"
    refused(shelf.request("PATCH", other, json={"external_id": "sku/1"}), 409, "sku/1")
    assert ok(shelf.request("PATCH", other, json={"external_id": "sku/3"}))["external_id"] == "sku/3"
    assert ok(shelf.request("PATCH", other, json={"labels": ["3"]}))["external_id"] == "sku/3"
    assert ok(shelf.request("PATCH", other, json={"external_id": None}))["external_id"] is None
    assert shelf.get("/references", external_id="sku/3")["items"] == []


def test_changed_metadata_without_an_external_id_is_called_a_duplicate(shelf):
    first = shelf.learn(1, label="one", metadata={"price": 1})
    (warning,) = ok(shelf.teach(1, label="one", metadata={"price": 2}), 201)["warnings"]
    assert warning.startswith("Duplicate") and first in warning


def test_an_answer_has_the_metadata(shelf):
    shelf.learn(1, label="one", external_id="a", metadata={"cost": 1})
    label = f"/labels/{shelf.label_id('one')}"
    assert ok(shelf.request("PATCH", label, json={"metadata": {"price": 2}}))["name"] == "one"
    assert ok(shelf.request("PATCH", label, json={"name": "uno"}))["metadata"] == {"price": 2}
    refused(shelf.request("PATCH", label, json={"metadata": {"a": "x" * 10**5}}), 413, "metadata")
    refused(shelf.request("PATCH", label, json={}), 422, "name, metadata or external_id")
    for asked, own in ((False, None), (True, {"cost": 1})):
        (found,) = ok(shelf.ask(photo(1), metadata=asked))["labels"]
        (match,) = found["matches"]
        assert (found["metadata"], match["external_id"], match["metadata"]) == ({"price": 2}, "a", own)


def test_what_a_filter_leaves_out_neither_answers_nor_competes(shelf):
    copy = pictures.encode(Image.open(io.BytesIO(mark(1))).resize((SIDE - 30,) * 2), "JPEG")
    shelf.learn(1, label="north one", metadata={"shop": "north", "floor": 1})
    south = shelf.learn(copy, label="south one", metadata={"shop": ["south", "a:b"], "floor": 2.0})
    shelf.learn(2, label="two", metadata={"shop": "north", "floor": 2, "sale": True})

    def sees(*terms):
        return set(shelf.sees(photo(1, 2), filter=terms))

    assert "south one" not in shelf.sees(mark(1)) and shelf.sees(mark(1), filter="shop:south") == [
        "south one"
    ]
    assert sees("shop:north") == {"north one", "two"}
    assert sees("floor:2") == sees("shop:a:b", "shop:north", "floor:2") == {"south one", "two"}
    assert sees("sale:true") == {"two"} and sees("shop:North") == sees("nothing:") == set()
    assert [each["id"] for each in shelf.get("/references", filter="shop:south")["items"]] == [south]
    ok(shelf.request("PATCH", f"/references/{south}", json={"metadata": {"sale": True}}))
    assert sees("sale:true") == {"south one", "two"}
    refused(shelf.ask(photo(1), filter="north"), 422, "key:value")


def test_a_collection_keeps_its_own_threshold(shelf):
    assert ok(shelf.request("PUT", json={"threshold": 1}), 201)["threshold"] == 1
    shelf.learn(1, label="one")
    assert (shelf.sees(photo(1)), shelf.sees(photo(1), threshold=0.5)) == ([], ["one"])
    assert ok(shelf.request("PUT"))["threshold"] == 1
    edited = ok(shelf.request("PATCH", json={"threshold": 0.6}))
    assert (edited["threshold"], edited["network"], edited["job"]) == (0.6, False, None)
    assert shelf.sees(photo(1)) == ["one"]
    refused(shelf.request("PATCH", json={"threshold": 2}), 422, "threshold: give 1 or less.")


def test_the_network_is_refused_for_other_features(shelf):
    refused(shelf.request("PUT", json={"features": "dense-sift", "network": True}), 422, "sift")
    refused(shelf.request("GET"), 404)


def test_a_label_on_both_the_image_and_a_box_stays_on_both(shelf):
    path = f"/references/{shelf.learn(1, label='one', boxes=[BOX])}"
    before, moved = shelf.get(path), {**BOX, "x": 20}
    saved = ok(shelf.request("PATCH", path, json={"labels": before["labels"], "boxes": before["boxes"]}))
    assert (saved["whole_labels"], saved["descriptors"]) == (["one"], before["descriptors"])
    assert ok(shelf.request("PATCH", path, json={"boxes": [moved]}))["whole_labels"] == ["one"]
    assert ok(shelf.request("PATCH", path, json={"labels": ["uno"]}))["whole_labels"] == ["uno"]
    narrowed = ok(shelf.request("PATCH", path, json={"whole_labels": []}))
    assert (narrowed["whole_labels"], narrowed["boxes"]) == ([], [{**moved, "label": "uno"}])


def test_a_polygon_outlasts_an_edit_that_does_not_move_its_box(shelf):
    polygon = [[20, 10], [130, 20], [120, 130], [10, 120]]
    path = f"/references/{shelf.learn(1, boxes=[{**BOX, 'polygon': polygon}])}"
    kept = ok(shelf.request("PATCH", path, json={"boxes": [{**BOX, "label": "uno"}]}))
    assert (kept["boxes"], kept["polygons"]) == ([{**BOX, "label": "uno"}], [polygon])
    assert ok(shelf.request("PATCH", path, json={"boxes": [{**BOX, "x": 30}]}))["polygons"] == [None]


def test_an_edit_warns_as_teaching_does(shelf):
    image = pictures.logo(1, (SIDE, SIDE))
    image.paste(image.filter(ImageFilter.GaussianBlur(2)).crop((20, 20, 90, 90)), (20, 20))
    plain = {"label": "one", "x": 40, "y": 40, "width": 28, "height": 28}
    path = f"/references/{shelf.learn(pictures.encode(image), boxes=[BOX])}"
    assert "warnings" not in ok(shelf.request("PATCH", path, json={"labels": ["uno"]}))
    assert "Weak reference" in ok(shelf.request("PATCH", path, json={"boxes": [plain]}))["warnings"][0]


def test_teaching_need_not_create_the_collection(shelf):
    files, params = {"file": mark(1)}, {"create": False}
    refused(shelf.request("POST", "/references", files=files, data={"label": "one"}, params=params), 404)
    refused(shelf.request("GET"), 404)
