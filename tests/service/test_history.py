"""The history, its review and the counts of usage, in each way to run."""

import pytest

from tests import pictures
from tests.service.talk import Shelf, ok, photo, refused
from tests.service.test_keys import make_key


def sighting(seed, background):
    image = pictures.clutter(background, (420, 320))
    pictures.paste(image, pictures.logo(seed, (200, 200)), (130 + background % 7 * 20, 160))
    return pictures.encode(image, "JPEG")


@pytest.fixture
def kept(shelf):
    shelf.learn(1, label="one", metadata={"wing": "east"})
    assert ok(shelf.request("PATCH", json={"history_days": 30}))["history_days"] == 30
    return shelf


def ask(shelf, data, **params):
    return ok(shelf.ask(data, **params))["query_id"]


def review(shelf, id, **said):
    return shelf.request("POST", f"/queries/{id}/review", json=said)


def test_it_is_off_by_default(known):
    assert ask(known, photo(1)) is None
    assert known.get("/queries")["items"] == [] and known.get()["history_bytes"] == 0


def test_queries_are_kept_with_their_answers_and_forgotten(kept):
    reply, plain = ok(kept.ask(photo(1))), ok(kept.ask(photo(1), history=False))
    assert plain["query_id"] is None and plain["labels"] == reply["labels"]
    found, stranger = reply["query_id"], ask(kept, photo(7))
    doubted = ok(kept.ask(photo(1), threshold=1))
    assert doubted["labels"] == [] and "guess" not in doubted

    first = kept.get("/queries", limit=2)
    listed = first["items"] + kept.get("/queries", cursor=first["next"])["items"]
    assert [(each["id"], each["status"], each["labels"]) for each in listed] == [
        (doubted["query_id"], "doubtful", []),
        (stranger, "unrecognized", []),
        (found, "recognized", ["one"]),
    ]
    assert listed[0]["guess"]["label"] == "one" and listed[0]["guess"]["boxes"]
    assert kept.get("/queries", status="unrecognized")["items"] == listed[1:2]
    assert kept.get(f"/queries/{found}")["answer"]["labels"][0]["boxes"] == reply["labels"][0]["boxes"]
    assert kept.request("GET", f"/queries/{found}/file").content == photo(1)
    assert kept.request("GET", f"/queries/{found}/thumbnail").headers["content-type"] == "image/jpeg"

    ok(kept.request("DELETE", f"/queries/{listed[0]['id']}"), 204)
    assert kept.request("GET", f"/queries/{found}/file").content == photo(1)  # They shared one file.
    ok(kept.request("PATCH", json={"history_days": 0}))
    assert kept.get("/queries")["items"] == [] and ask(kept, photo(1)) is None


def test_a_review_teaches_and_a_second_one_replaces_it(kept):
    id = ask(kept, data := sighting(7, 1), filter="wing:east")
    refused(review(kept, id), 422, "what it shows")
    refused(review(kept, id, labels=["seven"], background=True), 422, "what it shows")
    first = ok(review(kept, id, labels=["seven"]))
    assert (first["status"], first["labels"], first["testable"]) == ("reviewed", ["seven"], False)
    assert ok(review(kept, id, labels=["seven"])) == first
    assert kept.sees(data, filter="wing:east") == ["seven"]
    assert "seven" not in [each["label"] for each in kept.get(f"/queries/{id}/recognition")["labels"]]

    ok(review(kept, id, labels=["7"]))
    assert kept.sees(data) == ["7"] and kept.get()["references"] == 2
    ok(kept.request("PATCH", f"/labels/{kept.label_id('7')}", json={"name": "one"}))
    assert [kept.get(f"/queries/{id}")[name] for name in ("labels", "testable")] == [["one"], True]

    assert ok(review(kept, id, labels=["seven"], teach=False))["reference"] is None
    assert kept.get()["references"] == 1
    ok(review(kept, id, background=True))
    assert ok(kept.request("DELETE", f"/queries/{id}/review"))["status"] == "unrecognized"
    assert kept.get()["references"] == 1


def test_photos_of_one_unknown_thing_are_grouped_and_the_largest_group_is_first(kept):
    def groups():
        assert kept.api.finished(ok(kept.request("POST", "/groups"), 202))["status"] == "succeeded"
        page = kept.get("/groups")
        assert page["ungrouped"] == 0
        return [[names[each["id"]] for each in group["queries"]] for group in page["items"]]

    names = {ask(kept, sighting(seed, at)): seed for at, seed in enumerate((7, 8, 1, 9, 8), 1)}
    assert kept.get("/groups")["ungrouped"] == 4
    assert groups() == [[8, 8], [9], [7]]
    names |= {ask(kept, sighting(7, at)): 7 for at in (6, 7)}
    assert groups() == [[7, 7, 7], [8, 8], [9]]

    newest, *rest = kept.get("/groups")["items"][0]["queries"]
    ok(review(kept, newest["id"], boxes=[newest["box"] | {"label": "seven"}]))
    assert kept.sees(sighting(7, 8)) == ["seven"]
    assert not ok(review(kept, rest[0]["id"], labels=["seven"], teach=False))["testable"]


def test_usage_is_counted_by_key_and_a_key_sees_only_its_own(stack, collection):
    api, shelves = stack.api, [Shelf(stack.api, f"{collection}-{end}") for end in "ab"]
    (id, phone), (_, reader) = (make_key(api, role, shelves[0].name) for role in ("recognize", "read"))
    for shelf in shelves:
        shelf.learn(1, label="one")
        ok(shelf.ask(photo(1)))
    ok(shelves[0].request("PATCH", json={"history_days": 1}))
    ok(shelves[0].ask(photo(7), phone, threshold=0))
    query = ok(shelves[0].ask(photo(1), phone))["query_id"]

    def usage(headers=None, **params):
        rows = ok(api.http.get("/v1/usage", headers=headers, params=params))["items"]
        return {(each["collection"], each["key"]): (each["requests"], each["recognized"]) for each in rows}

    assert usage(reader) == {(shelves[0].name, "main"): (1, 1), (shelves[0].name, id): (2, 1)}
    assert usage(key=id) == {(shelves[0].name, id): (2, 1)} and not usage(since="2999-01-01")
    assert usage(collection=shelves[1].name) and not usage(reader, collection=shelves[1].name)
    assert ok(shelves[0].request("GET", f"/queries/{query}", headers=reader))["key"] == id
    for path in ("/queries", f"/queries/{query}", f"/queries/{query}/file", "/groups"):
        refused(shelves[0].request("GET", path, headers=phone), 403)
    refused(api.http.get("/v1/usage", headers=phone), 403)
