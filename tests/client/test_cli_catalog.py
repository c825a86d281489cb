"""The commands for own ids, metadata, settings and keys."""

import csv
import json

import pytest

from tests.client.files import MARKS, photo, small, write
from tests.pictures import clutter, encode

ACME = MARKS["Acme"]


def lines(run):
    assert run.code == 0, run.err
    return [json.loads(line) for line in run.out.splitlines()]


def test_own_ids_and_metadata(insignia, collection, tmp_path):
    write(tmp_path, {"a.png": encode(ACME), "photo.png": encode(photo(ACME))})
    teach = "teach", collection, "a.png", "--label", "Acme", "--external-id", "A-1", "--set-metadata"
    assert insignia(*teach, '{"aisle": 3}').out.startswith("Taught")
    assert insignia(*teach, '{"aisle": 4}').out.startswith("Replaced")
    assert insignia(*teach, "[4]").code == 2
    assert "A-1" in insignia("references", collection, "--filter", "aisle:4").out
    assert lines(insignia("references", collection, "--filter", "aisle:3", "--json")) == []
    assert '{"price": 2}' in insignia("labels", collection, "Acme", "--set-metadata", '{"price": 2}').out
    assert insignia("labels", collection, "Acm", "--set-metadata", "{}").code == 1

    ask = "recognize", collection, "photo.png"
    (found,) = lines(insignia(*ask, "--filter", "aisle:4", "--metadata", "--json"))[0]["labels"]
    assert (found["metadata"], found["matches"][0]["metadata"]) == ({"price": 2}, {"aisle": 4})
    assert "nothing recognised" in insignia(*ask, "--filter", "aisle:3").out
    assert "nothing recognised" in insignia(*ask, "--region", "0,0,130,260").out
    assert " Acme  x1 " in insignia(*ask, "--region", "130,0,230,260", "--detail", "coarse").out


def test_delete_takes_either_kind_of_id(insignia, client, collection):
    ids = [client.teach(collection, small(seed), external_id=f"sku/{seed}").id for seed in (1, 2, 3)]
    run = insignia("delete", collection, "sku/1", ids[1], "sku/9")
    assert (run.code, run.out) == (3, "Deleted 2 references.\n") and run.err.startswith("skipped sku/9")
    assert [each.id for each in client.references(collection)] == ids[2:]


def test_an_answer_that_was_cut_short_says_so(insignia, marks, tmp_path):
    both = clutter(0, (400, 200))
    for place, mark in enumerate(MARKS.values()):
        both.paste(mark, (20 + 200 * place, 20))
    write(tmp_path, {"both.png": encode(both)})
    assert insignia("recognize", marks, "both.png").err == ""
    run = insignia("recognize", marks, "both.png", "--limit", 1, "--csv", "out.csv")
    assert (run.code, run.err) == (0, "truncated both.png: there are more labels (raise --limit)\n")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["image_width"], row["image_height"], row["truncated"]) == ("400", "200", "labels")
    assert float(row["share"]) == pytest.approx(ACME.width * ACME.height / (400 * 200), rel=0.15)


def test_configure(insignia, collection):
    assert insignia("configure", collection).code == 1
    assert insignia("configure", collection, "--features", "dense-sift").code == 0
    (shown,) = lines(insignia("configure", collection, "--threshold", 0.7, "--json"))
    assert (shown["features"], shown["threshold"]) == ("dense-sift", 0.7)
    assert "cannot change" in insignia("configure", collection, "--features", "sift").err
    assert "0.7" in insignia("configure", collection).out


def test_keys(insignia, start_server):
    keyed = "--url", start_server("--api-key", "main", until="/healthz").url, "--api-key"
    made = insignia(
        "keys", "--create", "Acme app", "--role", "read", "--collection", "acme-*", *keyed, "main"
    )
    secret = made.out.strip()
    assert insignia("collections", *keyed, secret).code == 0
    assert "--api-key" in insignia("keys", *keyed, secret).err
    assert "INSIGNIA_API_KEY" in insignia("collections", *keyed[:2]).err
    (listed,) = lines(insignia("keys", "--json", *keyed, "main"))
    assert (listed["name"], listed["role"], listed["collections"]) == ("Acme app", "read", ["acme-*"])
    assert insignia("keys", "--delete", listed["id"], *keyed, "main").code == 0
    assert insignia("collections", *keyed, secret).code == 1
    assert insignia("keys", "--create", "x").code == 2
