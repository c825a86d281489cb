"""The commands that talk to a running service."""

import csv
import json
import os

import pytest
from PIL import Image

from insignia import bulk, datasets
from insignia.errors import TooLarge
from insignia.outputs import inert
from service.cli import command
from tests.client.files import BOX, HOSTILE, MARKS, photo, small, write
from tests.pictures import encode

PHOTOS = {
    "photos/a.png": encode(photo(MARKS["Acme"])),
    "photos/deep/a.jpg": encode(photo(MARKS[HOSTILE], 1), "JPEG"),
    "photos/none.png": encode(photo(seed=2)),
}


def test_import_names_bad_rows_and_goes_on_where_it_stopped(insignia, collection, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "_PART_FILES", 2)
    rows = "path;label\r\na.png;Café\r\ngone.png;B\r\nb.png;B\r\nnotes.png;B\r\nc.png;B\r\n"
    files = {"a.png": small(1), "b.png": small(2), "c.png": small(3), "notes.png": "words"}
    write(tmp_path, {**files, "list.csv": rows.encode("cp1252")})
    refused = insignia("import", collection, "list.csv")
    assert refused.code == 1 and "--encoding" in refused.err
    assert insignia("import", collection, "a.png", "--label", "Café").code == 0
    run = insignia("import", collection, "list.csv", "--encoding", "cp1252")
    assert run.code == 3 and "Imported 2, already there 1, skipped 2" in run.out
    assert [line.split(":")[0] for line in run.err.splitlines()] == [
        "skipped line 3, gone.png",
        "skipped line 5, notes.png",
        "warning",  # that names --images
    ]
    clash = insignia("import", collection, "a.png", "--label", "A", "--feature-encoding", "bow")
    assert clash.code == 1 and "cannot change" in clash.err


def test_a_part_that_is_too_large_for_the_service_is_halved(client, collection, tmp_path, monkeypatch):
    send = client.import_archive

    def limited(name, file):
        if len(data := file.read()) > 25_000:
            raise TooLarge("Too large.")
        return send(name, data)

    monkeypatch.setitem(vars(client), "import_archive", limited)
    write(tmp_path, {"A/1.png": small(1), "A/2.png": bytes(30_000), "A/3.png": small(3)})
    result = bulk.import_dataset(client, collection, datasets.read(tmp_path))
    assert (result.imported, [each.path for each in result.skipped]) == (2, ["A/2.png"])


@pytest.mark.parametrize("target", ["out", "out.zip"])
def test_an_export_is_read_back_whole(insignia, client, collection, target):
    def contents(name):
        return {
            client.reference_file(name, each.id): each.model_dump(exclude={"id", "created_at"})
            for each in client.references(name)
        }

    client.create_collection(collection, encoding="vlad")
    box = {"label": "..", "x": 1.5, "y": 2, "width": 60, "height": 60}
    client.teach(collection, small(1), HOSTILE, boxes=[box], metadata={"a": ["ü", 1]}, filename="../CON:.png")
    client.teach(collection, small(2), background=True, filename=".hidden")
    assert insignia("export", collection, target).code == 0
    assert "exists already" in insignia("export", collection, target).err
    assert insignia("import", f"{collection}-2", target).code == 0
    assert contents(f"{collection}-2") == contents(collection)
    assert client.collection(f"{collection}-2").encoding == "vlad"


def test_recognize_writes_every_format(insignia, marks, tmp_path):
    write(tmp_path, {**PHOTOS, "photos/empty.jpg": b"", "photos/notes.txt": "words", "photos/.DS_Store": ""})
    outputs = "--json", "--csv", "out.csv", "--coco", "out.json", "--draw", "photos"
    run = insignia("recognize", marks, "photos", *outputs)
    assert run.code == 3 and run.err.startswith("skipped photos/empty.jpg") and run.err.count("\n") == 1
    lines = [json.loads(line) for line in run.out.splitlines()]
    found = {line["path"]: [each["label"] for each in line["labels"]] for line in lines}
    assert found == dict(zip(PHOTOS, (["Acme"], [HOSTILE], []), strict=True))

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows] == ["Acme", f"'{HOSTILE}", ""]
    detections = json.loads((tmp_path / "out.json").read_text())
    assert [(each["image_id"], each["category_id"]) for each in detections] == [(1, 1), (2, 2)]
    assert detections[0]["bbox"] == pytest.approx(BOX, abs=20)
    assert (tmp_path / "photos/a.png").read_bytes() == PHOTOS["photos/a.png"]
    for name in ("a-2", "a-3", "none-2"):
        assert Image.open(tmp_path / f"photos/{name}.png").size == (360, 260)


def test_coco_results_keep_the_ids_of_their_list(insignia, marks, tmp_path):
    listed = {"images": [{"id": 77, "file_name": "a.png"}], "categories": [{"id": 5, "name": "Acme"}]}
    write(tmp_path, {**PHOTOS, "photos/coco.json": json.dumps(listed)})
    run = insignia("recognize", marks, "photos/coco.json", "--coco", "out.json")
    (detection,) = json.loads((tmp_path / "out.json").read_text())
    assert (run.code, detection["image_id"], detection["category_id"]) == (0, 77, 5)
    assert run.out.startswith("photos/a.png\n") and " Acme " in run.out


@pytest.mark.parametrize(
    ("text", "safe"),
    [("@A1", "'@A1"), (" -2", "' -2"), ("a;=b", "a;'=b"), ("\t+1", "'\t'+1"), ("a-b", "a-b")],
)
def test_no_cell_starts_a_formula(text, safe):
    assert inert(text) == safe


def test_evaluate_joins_lists_and_reports(insignia, marks, tmp_path):
    box = ",".join(map(str, BOX))
    known = f"path,label,x,y,width,height\nphotos/a.png,Acme,{box}\nphotos/deep/a.jpg,acme\n"
    write(tmp_path, {**PHOTOS, "known.csv": known, "photos/strangers.csv": "path,label\nnone.png,\n"})
    run = insignia("evaluate", marks, "known.csv", "photos/strangers.csv", "--json", "--report", "r/r.html")
    summary = json.loads(run.out)
    expected = {"known": 2, "strangers": 1, "top1": 0.5, "recall": 0.5, "false": 0, "box@iou50": 1}
    assert (run.code, {name: summary[name] for name in expected}) == (0, expected)
    assert summary["confusions"] == [{"label": "acme", "mistaken_for": HOSTILE, "count": 1}]
    assert "never taught 'acme'" in run.err
    page = (tmp_path / "r/r.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == 1 and "<polyline" in page
    assert "&lt;b&gt;" in page and HOSTILE not in page


def test_a_service_that_is_down_gives_one_line(insignia, nobody):
    run = insignia("train", "logos", "--url", nobody)
    assert (run.code, run.out, run.err.count("\n")) == (4, "", 1) and "insignia serve" in run.err


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("recognize unknown a.png", 1, "unknown"),
        ("import logos gone", 1, "no file or folder gone"),
        ("import logos . --encoding fisher", 2, "--feature-encoding"),
        ("recognize logos list.csv --csv list.csv", 2, "overwrite"),
        ("prune logos", 2, "--atoms"),
        (f"teach logos {os.devnull}", 2, "--label"),
    ],
)
def test_mistakes_have_their_exit_code(insignia, arguments, code, cause):
    run = insignia(*arguments.split())
    assert run.code == code and cause in run.err


def test_every_command_has_an_example():
    assert all(f"insignia {name}" in each.epilog for name, each in command().commands.items())
