import pytest
from PIL import Image, ImageOps

from tests import pictures
from tests.service.talk import SIDE, Shelf, mark, ok, photo, refused, scene

BOX = {"label": "one", "x": 20, "y": 30, "width": SIDE, "height": SIDE}


def test_a_reference_is_found_at_once_and_gone_at_once(shelf):
    reply = shelf.teach(1, "é; \\ one.png", label="one", metadata={"sku": ["A", 1]})
    taught = ok(reply, 201)
    assert taught["labels"] == ["one"] and taught["descriptors"] > 0 and taught["warnings"] == []
    assert shelf.sees(photo(1)) == ["one"]
    assert ok(shelf.teach(1, label="one", metadata={"sku": ["A", 1]}), 200)["id"] == taught["id"]

    path = f"/references/{taught['id']}"
    assert ok(shelf.api.http.get(reply.headers["location"]))["metadata"] == {"sku": ["A", 1]}
    original = shelf.request("GET", path + "/file")
    assert (original.content, original.headers["content-type"]) == (mark(1), "image/png")
    assert shelf.request("GET", path + "/thumbnail?box=5,5,50,20").headers["content-type"] == "image/jpeg"
    counts = shelf.get()
    assert (counts["references"], counts["labels"], counts["descriptors"]) == (1, 1, taught["descriptors"])
    assert counts["index_bytes"] > 0

    ok(shelf.request("DELETE", path), 204)
    assert shelf.sees(photo(1), threshold=0) == []
    for gone in (path, path + "/file"):
        refused(shelf.request("GET", gone), 404)


def test_labels_come_back_as_given(shelf):
    names = ["日本/語 [1]", '"O\'Neil" <b> & %2F', "مرحبا 🙂", "Café"]
    taught = ok(shelf.teach(1, label=[*names[:3], " Cafe\u0301 "]), 201)
    assert sorted(taught["labels"]) == sorted(shelf.sees(photo(1))) == sorted(names)
    for name in names:
        assert [found["id"] for found in shelf.get("/references", label=name)["items"]] == [taught["id"]]


def test_only_the_boxes_are_learnt_and_an_edit_moves_them(shelf):
    path = f"/references/{shelf.learn(photo(1, 2), boxes=[BOX])}"
    assert (shelf.sees(mark(1)), shelf.sees(mark(2))) == (["one"], [])
    moved = {**BOX, "label": "two", "x": 220}
    assert ok(shelf.request("PATCH", path, json={"boxes": [moved]}))["boxes"] == [moved]
    assert (shelf.sees(mark(1)), shelf.sees(mark(2))) == ([], ["two"])
    ok(shelf.request("PATCH", path, json={"labels": ["deux"]}))
    edited = ok(shelf.request("PATCH", path, json={"metadata": {"a": 1}}))
    assert (edited["boxes"], edited["metadata"]) == ([{**moved, "label": "deux"}], {"a": 1})
    refused(shelf.request("PATCH", path, json={"label": "typo"}), 422, "label")
    refused(shelf.request("PATCH", path, json={"boxes": [{**BOX, "x": 900}]}), 422, "outside")
    assert shelf.get(path) == edited


def test_a_counter_example_shows_no_label(shelf):
    reference = shelf.get(f"/references/{shelf.learn(1, background='true')}")
    assert reference["background"] and reference["labels"] == []
    assert shelf.sees(photo(1), threshold=0) == []


def test_a_near_copy_of_another_label_is_taught_with_a_warning(shelf):
    shelf.learn(1, label="first")
    copy = pictures.encode(pictures.logo(1, (SIDE, SIDE)), "JPEG")
    assert "first" in " ".join(ok(shelf.teach(copy, label="second"), 201)["warnings"])


@pytest.mark.parametrize("ink", ["black", "white"])
def test_a_mark_on_transparency_is_learnt(shelf, ink):
    cutout = Image.new("RGBA", (SIDE, SIDE), ink)
    cutout.putalpha(
        ImageOps.invert(pictures.logo(1, cutout.size).convert("L")).point(lambda v: 255 * (v > 128))
    )
    shelf.learn(pictures.encode(cutout), label=ink)
    poster = Image.new("RGB", (300, 240), (200, 90, 60))
    pictures.paste(poster, cutout, (150, 120), angle=10)
    assert shelf.sees(pictures.encode(poster)) == [ink]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "label, boxes or background"),
        ({"label": " "}, "1 to 200"),
        ({"label": "x" * 201}, "1 to 200"),
        ({"label": "one", "background": "true"}, "counter-example"),
        ({"boxes": "[{"}, "not valid JSON"),
        ({"boxes": [{**BOX, "width": 0}]}, "boxes.0.width"),
        ({"boxes": [{**BOX, "x": 900}]}, "outside"),
        ({"label": "one", "metadata": [1]}, "metadata"),
        ({"label": "one", "metadata": '{"a": NaN}'}, "metadata"),
        ({"label": "one", "metadata": '{"a":' + "[" * 40 + "]" * 40 + "}"}, "nested"),
    ],
)
def test_a_bad_annotation_is_refused_with_its_cause(shelf, fields, cause):
    refused(shelf.teach(1, **fields), 422, cause)
    refused(shelf.request("GET"), 404)


def test_a_blank_image_has_nothing_to_learn(shelf):
    refused(shelf.teach(pictures.encode(Image.new("RGB", (99, 99))), label="one"), 422, "learn")


def test_a_second_file_is_not_dropped_in_silence(shelf):
    files = [("file", mark(1)), ("file", mark(2))]
    refused(shelf.request("POST", "/references", files=files, data={"label": "one"}), 422, "one file")
    refused(shelf.request("POST", "/references", content=mark(1)), 422, "-F file=@")


def test_slips_in_the_form_are_named(shelf):
    refused(shelf.teach(1, label="one", box="[]"), 422, "box:", "boxes?")
    assert ok(shelf.teach(1, label=["one", ""]), 201)["labels"] == ["one"]
    reply = shelf.request("POST", "/references", files={"file": mark(1), "boxes": b"[]"})
    refused(reply, 422, "boxes=<")


def test_two_api_processes_are_never_stale(stack, start_server, collection):
    shelves = [Shelf(stack.api, collection), Shelf(start_server(data=stack.api.data), collection)]
    query = pictures.encode(scene(1)[0].crop((0, 0, 200, 220)))
    for turn in range(6):
        writer, reader = shelves[turn % 2], shelves[1 - turn % 2]
        reference = writer.learn(1, label=f"turn {turn}")
        assert reader.sees(query) == [f"turn {turn}"]
        ok(writer.request("DELETE", f"/references/{reference}"), 204)
        assert reader.sees(query, threshold=0) == []
