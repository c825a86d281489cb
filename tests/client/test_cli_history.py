"""From a kept query to its review and its figures, and the deleting of a collection, on the command line."""

import json

from tests.client.files import MARKS
from tests.pictures import clutter, encode, logo, paste


def photo(mark, background):
    paste(scene := clutter(background, (400, 300)), mark, (200, 150))
    return encode(scene, "JPEG")


def test_reviewed_queries_are_a_test_set(insignia, client, collection, tmp_path):
    (label, mark), new = next(iter(MARKS.items())), logo(40, (160, 160))
    client.teach(collection, mark, label)
    client.edit_collection(collection, history_days=7)
    photos = photo(mark, 1), photo(new, 2), photo(logo(41, (160, 160)), 3), encode(clutter(4, (400, 300)))
    found, missed, novel, stranger = (client.recognize(collection, each).query_id for each in photos)
    assert insignia("evaluate", collection, "--reviewed").code == 1

    listed = insignia("history", collection, "--groups", "--save", "saved").out
    assert missed in listed and found not in listed
    assert (tmp_path / "saved" / f"{missed}.jpg").read_bytes() == photos[1]
    for said in (
        (found, "--label", label, "--no-teach"),
        (missed, "--label", label),  # Only what it taught itself would find it.
        (novel, "--label", "Novel"),
        (stranger, "--background"),
    ):
        assert insignia("review", collection, *said).code == 0
    assert client.recognize(collection, photos[1], history=False).best.label == label

    run = insignia("evaluate", collection, "--reviewed", "--json", "--report", "r.html")
    summary = json.loads(run.out)
    assert [summary[name] for name in ("known", "strangers", "recall", "false")] == [2, 1, 0.5, 0]
    assert "Left out 1 of 4" in run.err and missed in (tmp_path / "r.html").read_text("utf-8")
    assert insignia("history", collection).out.count("reviewed") == len(list(client.queries(collection))) == 4
    assert insignia("usage", collection).out.split()[-2:] == ["5", "40%"]


def test_a_collection_is_deleted_only_when_the_user_is_sure(insignia, client, collection):
    client.create_collection(collection)
    refused = insignia("collections", "--delete", collection)
    assert refused.code == 1 and "--yes" in refused.err and collection in insignia("collections").out
    assert insignia("collections", "--delete", collection, "--yes").code == 0
    assert collection not in insignia("collections").out
    assert insignia("collections", "--delete", collection, "--yes").code == 1
