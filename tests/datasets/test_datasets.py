"""Lists, folders and archives as people save them."""

import json
import unicodedata
import zipfile

import pytest

from insignia import datasets
from insignia.errors import Invalid, TooLarge
from tests.client.files import write, zipped

CLEAN = "path,label,x,y,width,height\nin/a.jpg,Müller,10,20.5,30,40\nin/é.jpg,Tea,,,,\nin/c.jpg,,,,,\n"
MEANT = {"in/a.jpg": [("Müller", 10, 20.5, 30, 40)], "in/é.jpg": ["Tea"], "in/c.jpg": []}
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("20.5", "20,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header in capitals": CLEAN.replace("path,label,x,y,width", " Path , LABEL,X (px),y , Width"),
    "title": "My logos, 2026\n\nsep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "backslashes": CLEAN.replace("in/", ".\\in\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "short rows": CLEAN.replace("Tea,,,,", "Tea"),
    "joined lists": CLEAN + CLEAN,
    "corners": CLEAN.replace("x,y,width,height", "xmin,ymin,xmax,ymax").replace("30,40", "40,60.5"),
}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path, dict.fromkeys(MEANT, b"x"))


def shown(dataset):
    return {
        sample.path: [
            *sample.annotation.labels,
            *(tuple(box.model_dump().values()) for box in sample.annotation.boxes),
        ]
        for sample in dataset.samples
    }


def read_list(folder, content, name="list.csv", **options):
    return datasets.read(write(folder, {name: content}) / name, **options)


@pytest.mark.parametrize("form", SAVED)
def test_a_list_means_the_same_however_it_was_saved(folder, form):
    dataset = read_list(folder, SAVED[form])
    assert (shown(dataset), dataset.skipped) == (MEANT, [])
    assert dataset.samples[2].annotation.background


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_text_than_utf8_needs_its_encoding_named(folder, encoding):
    with pytest.raises(Invalid, match="--encoding"):
        read_list(folder, CLEAN.encode(encoding))
    assert shown(read_list(folder, CLEAN.encode(encoding), encoding=encoding)) == MEANT


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.jpg,A,,,,", "no such file"),
        ("in/a.jpg,A,1,n/a,3,4", "y is 'n/a'"),
        ("in/a.jpg,A,1,,3,4", "has no y"),
        ("in/a.jpg,A,1,2,0,4", "greater than 0"),
        ('in/a.jpg,A,"1,200",2,3,4', "thousands or decimals"),
        ("in/a.jpg,Tea, green,1,2,3,4", "more cells"),
        ('in/a.jpg,"Tea,1,2,3,4', "quotation mark"),
        ("in/a.jpg," + "A" * 201, "200 characters"),
        ("in/a.jpg,,,,,", "other rows give the file one"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_rest_goes_in(folder, row, cause):
    dataset = read_list(folder, "A title\n" + CLEAN.replace("\n", f"\n{row}\n", 1))
    (skipped,) = dataset.skipped
    assert skipped.line == 3 and cause in skipped.cause
    assert shown(dataset) == MEANT


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("list.csv", "", "no header row"),
        ("list.csv", "path,label,x,y\n", "not width, height"),
        ("list.xlsx", zipped({"sheet": ""}), "Save its sheet as CSV"),
        ("list.json", '{"images": [}', "not valid JSON"),
        ("list.json", "[" * 100_000, "not valid JSON"),
        ("list.json", '{"images": []}', "not a valid COCO file"),
        ("cut.zip", zipped({"A/a.jpg": "x"})[:-9], "damaged or cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_list_is_refused_with_its_cause(folder, name, content, cause):
    with pytest.raises(Invalid, match=cause):
        read_list(folder, content, name)


def test_a_list_of_files_to_ask_about_needs_no_labels(folder):
    assert shown(read_list(folder, "Path\nin/a.jpg\n", labelled=False)) == {"in/a.jpg": []}
    with pytest.raises(Invalid, match="path and label"):
        read_list(folder, "Path\nin/a.jpg\n")


def test_coco_with_ids_of_any_type_and_a_bad_annotation(folder):
    document = {
        "images": [{"id": id, "file_name": path} for id, path in enumerate(MEANT)],
        "categories": [{"id": 7, "name": "Müller"}, {"id": "8", "name": "Tea"}],
        "annotations": [
            {"image_id": 0.0, "category_id": 7.0, "bbox": [10, "20.5", 30, 40]},
            {"image_id": "1", "category_id": 8},
            {"id": 55, "image_id": 0, "category_id": 7, "bbox": [1, 2, 3]},
        ],
    }
    dataset = read_list(folder, json.dumps(document), "coco.json")
    assert shown(dataset) == MEANT
    assert [each.cause[:38] for each in dataset.skipped] == ["Annotation 55: A bbox has four numbers"]
    assert shown(datasets.read(folder)) == MEANT


@pytest.mark.parametrize("wrapper", [None, "", "photos/", "deep/photos/"])
def test_label_folders_zipped_or_not_without_their_litter(tmp_path, wrapper):
    litter = [".DS_Store", "Tea/Thumbs.db", "Tea/._a.jpg", "__MACOSX/Tea/a.jpg"]
    files = dict.fromkeys(["Tea/a.jpg", "Tea/old/b.jpg", ".NET/c.jpg", "_background/d.jpg", *litter], b"x")
    if wrapper is None:
        dataset = datasets.read(write(tmp_path, files))
    else:
        dataset = read_list(tmp_path, zipped({wrapper + name: b"x" for name in files}), "photos.zip")
    with dataset:
        assert (list(shown(dataset).values()), dataset.skipped) == ([[".NET"], ["Tea"], ["Tea"], []], [])


def test_an_archive_reaches_nothing_outside_itself(folder):
    link = zipfile.ZipInfo("link.jpg")
    link.external_attr = 0o120777 << 16
    rows = f"path,label\n{folder}/in/a.jpg,A\n../in/a.jpg,A\nlink.jpg,A\nown.jpg,A\n"
    files = {"list.csv": rows, "own.jpg": "x", "../in/a.jpg": "x", "/root.jpg": "x", link: "in/a.jpg"}
    with read_list(folder, zipped(files), "deep/a.zip") as dataset:
        assert shown(dataset) == {"own.jpg": ["A"]}
        causes = [each.cause[:16] for each in dataset.skipped]
    assert causes == [*["Its path leads o"] * 2, "It is a link. Pu", *["There is no such"] * 3]


@pytest.mark.parametrize(
    ("limit", "flag"),
    [({"max_entries": 9}, "--max-archive-entries"), ({"max_bytes": 9999}, "--max-unpacked")],
)
def test_an_archive_past_a_limit_is_refused(tmp_path, limit, flag):
    path = write(tmp_path, {"a.zip": zipped({f"A/{n}": bytes(1000) for n in range(10)})}) / "a.zip"
    with pytest.raises(TooLarge, match=flag):
        datasets.Archive(path, **limit)
    datasets.Archive(path, max_entries=10, max_bytes=10_000).close()
