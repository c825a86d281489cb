"""What labelling tools export, and what we do."""

import json
from collections import Counter

import pytest
from PIL import Image

from insignia import bulk, datasets
from insignia.datasets import boxes
from insignia.errors import Invalid
from tests.client.files import small, write, zipped
from tests.pictures import encode

IMAGE = encode(Image.new("RGB", (400, 500), "teal"))
BOX = (40, 100, 300, 200)
LYING = [90, 50, 200, 300]  # BOX, once it is turned by a quarter about its centre
ROW = "1 0.475 0.4 0.75 0.4\n"


def coco(file="a.png", size=(400, 500), **annotation):
    image = {"id": 1, "file_name": file, "width": size[0], "height": size[1]}
    said = {"image_id": 1, "category_id": 1, "bbox": BOX} | annotation
    return json.dumps({"images": [image], "categories": [{"id": 1, "name": "Art"}], "annotations": [said]})


def cvat(shape):
    return f'<annotations><image name="a.png" width="400" height="500">{shape}</image></annotations>'


def studio(type, **value):
    result = {"type": type, "original_width": 400, "original_height": 500, "value": value | {type: ["Art"]}}
    return json.dumps(
        [{"annotations": [{"result": [result]}], "data": {"image": "/data/upload/1/0f3c9a1e-a.png"}}]
    )


def tasks(data, *results):
    size = {"original_width": 400, "original_height": 500}
    return json.dumps([{"data": data, "annotations": [{"result": [size | each for each in results]}]}])


def region(type, *labels, **fields):
    value = {"x": 10, "y": 20, "width": 75, "height": 40} | ({type: labels} if labels else {})
    return {"id": "r", "type": type, "value": value} | fields


def packed(runs):
    """As COCO's `rleToString` writes them."""
    text = ""
    for at, run in enumerate(runs):
        value, more = run - (runs[at - 2] if at > 2 else 0), True
        while more:
            value, bits = divmod(value, 32)
            more = value != (-1 if bits & 16 else 0)
            text += chr(48 + bits + 32 * more)
    return text


RUNS = [40 * 500 + 100, 200, *[300, 200] * 298, 350, 100, 60 * 500 + 250]  # BOX, with a shorter last column
ONE, YAML = {"image": "a.png"}, "names: [No, Art]"
VOC = """<annotation><filename>old.png</filename><size><width>400</width><height>500</height></size>
<object><name>Art</name><bndbox><xmin>40</xmin><ymin>100</ymin><xmax>340</xmax><ymax>300</ymax></bndbox>
</object></annotation>"""
INSTANCES, DEFAULT = "annotations/instances_default.json", "images/default/a.png"
EXPORTS = {  # the image's path, and the lists
    "CVAT's COCO, a mask": (DEFAULT, {INSTANCES: coco(iscrowd=1, segmentation={"counts": [1]})}),
    "CVAT's COCO, turned": (DEFAULT, {INSTANCES: coco(bbox=LYING, attributes={"rotation": 90.0})}),
    "CVAT's COCO, a subset": ("images/shelf_a/a.png", {"annotations/instances_shelf_a.json": coco()}),
    "COCO, an outline alone": (
        "a.png",
        {"l.json": coco(bbox=[], segmentation=[[40, 100, 340, 300, 99, 200]])},
    ),
    "COCO, drawn on a smaller copy": ("a.png", {"l.json": coco(size=(200, 250), bbox=[20, 50, 150, 100])}),
    "Label Studio's COCO": ("images/a.png", {"result.json": coco("../../tool/media/upload/1/a.png")}),
    "COCO from Windows": ("images/a.png", {"result.json": coco("C:\\Users\\me\\a.png")}),
    "CVAT, a box": (
        "images/a.png",
        {"annotations.xml": cvat('<box label="Art" xtl="40" ytl="100" xbr="340" ybr="300"/>')},
    ),
    "CVAT, an ellipse": (
        "a.png",
        {"a.xml": cvat('<ellipse label="Art" cx="190" cy="200" rx="100" ry="150" rotation="90"/>')},
    ),
    "CVAT, a polygon": ("a.png", {"a.xml": cvat('<polygon label="Art" points="40,100;340,150;99,300"/>')}),
    "Label Studio, a box": ("a.png", {"p.json": studio("rectanglelabels", x=10, y=20, width=75, height=40)}),
    "Label Studio, turned": (
        "a.png",
        {"p.json": studio("rectanglelabels", x=85, y=20, width=50, height=60, rotation=90)},
    ),
    "Label Studio, a polygon": (
        "a.png",
        {"p.json": studio("polygonlabels", points=[[10, 20], [85, 30], [50, 60]])},
    ),
    "VOC": ("VOC/JPEGImages/a.png", {"VOC/Annotations/a.xml": VOC, "VOC/ImageSets/Main/train.txt": "a"}),
    "Roboflow's VOC": ("train/a.png", {"train/a.xml": VOC, "README.roboflow.txt": "Words"}),
    "Roboflow's YOLO": ("train/images/a.png", {"train/labels/a.txt": ROW, "data.yaml": "names: [No, Art]"}),
    "Ultralytics": ("images/val/a.png", {"labels/val/a.txt": ROW, "set.yaml": "names:\n  1: Art"}),
    "Label Studio's YOLO": (
        "images/a.png",
        {"labels/a.txt": ROW, "classes.txt": "No\r\nArt\r\n", "notes.json": '{"categories": [{}]}'},
    ),
    "Darknet": (
        "obj_train_data/a.png",
        {"obj_train_data/a.txt": ROW, "obj.names": "No\nArt", "train.txt": "data/obj_train_data/a.png"},
    ),
    "YOLO, an outline": ("a.png", {"a.txt": "0 0.1 0.2 0.85 0.3 0.5 0.6", "classes.txt": "Art"}),
    **{
        f"COCO, a mask alone, {form}": (
            "a.png",
            {"l.json": coco(bbox=None, segmentation={"size": [500, 400], "counts": counts})},
        )
        for form, counts in (("plain", RUNS), ("packed", packed(RUNS)))
    },
    "COCO, deep down": (
        "set/v1/valid/a.png",
        {"set/v1/valid/_annotations.coco.json": coco(), "README.md": ""},
    ),
    "CVAT, a video's frame": (
        "images/frame_0.PNG",
        {
            "l.xml": cvat('<box label="Art" xtl="40" ytl="100" xbr="340" ybr="300"/>').replace(
                "a.png", "frame_0"
            )
        },
    ),
    "Label Studio, a choice about a box": (
        "a.png",
        {
            "p.json": tasks(
                ONE, region("choices", "hidden"), region("rectanglelabels", "Art"), {"type": "relation"}
            )
        },
    ),
    "Label Studio, a box named by a choice": (
        "a.png",
        {"p.json": tasks(ONE, region("rectangle"), region("choices", "Art"))},
    ),
    "YOLO, a track": ("a.png", {"a.txt": ROW.strip() + " 17", "data.yaml": YAML}),
    "YOLO, a score and a track": ("a.png", {"a.txt": ROW.strip() + " 0.9 17", "data.yaml": YAML}),
    "YOLO, a stray YAML": ("a.png", {"a.txt": ROW, "coco.yaml": "names: [person, bus]", "data.yaml": YAML}),
    "YOLO, a blank name": ("a.png", {"a.txt": "2" + ROW[1:], "classes.txt": "No\n\nArt\nMore\n\n"}),
    "DOTA": ("images/a.png", {"labelTxt/a.txt": "gsd:1\n40 100 340 100 340 300 40 300 Art 0"}),
    "Roboflow's CSV": (
        "train/a.png",
        {
            "train/_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.png,200,250,Art,20,50,170,150"
        },
    ),
}


def labels_of(dataset):
    return Counter(label for sample in dataset.samples for label in sample.annotation.all_labels)


def read(folder, files):
    return datasets.read(write(folder, {"export.zip": zipped(files)}) / "export.zip")


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, export, packed):
    path, lists = EXPORTS[export]
    files = {path: IMAGE, **lists}
    with read(tmp_path, files) if packed else datasets.read(write(tmp_path, files)) as dataset:
        (sample,) = dataset.samples
        assert (sample.path, dataset.skipped, dataset.warnings) == (path, [], [])
    (box,) = boxes.in_pixels(sample, IMAGE).boxes
    assert (box.label, box.x, box.y, box.width, box.height) == ("Art", *BOX)


@pytest.mark.parametrize(
    "lists",
    [
        {"a.xml": cvat("")},
        {"a.xml": "<annotation></annotation>"},
        {"l.json": coco(image_id=1).replace('"annotations"', '"unused"')},
        {"p.json": tasks(ONE)},
        {"a.txt": "", "b.png": IMAGE, "b.txt": ROW, "data.yaml": YAML},
    ],
    ids=["CVAT", "VOC", "COCO", "Label Studio", "YOLO"],
)
def test_an_image_with_no_annotation_is_a_counter_example_only_on_request(tmp_path, lists):
    for wish, counter_examples, skipped in ("skip", [], ["a.png"]), ("background", ["a.png"], []):
        with read(tmp_path, {"a.png": IMAGE, **lists}) as dataset:
            dataset.prepare(wish)
            dataset.prepare()
        assert [each.path for each in dataset.samples if each.annotation.background] == counter_examples
        assert [each.path for each in dataset.skipped if "not be labelled yet" in each.cause] == skipped


@pytest.mark.parametrize("row", ["1 .4 .1 .8 .3 .6 .9 .2 .7", "1 .4 .1 .2 .7 .6 .9 .8 .3 12"])
def test_an_oriented_box_of_yolo_keeps_its_corners_clockwise(tmp_path, row):
    with read(tmp_path, {"a.png": IMAGE, "a.txt": row, "data.yaml": YAML}) as dataset:
        (box,) = boxes.in_pixels(dataset.samples[0], IMAGE).boxes
    assert box.polygon == [(160, 50), (320, 150), (240, 450), (80, 350)]


@pytest.mark.parametrize(
    ("data", "first", "second", "found"),
    [
        (
            {"left": "a.png", "right": "b.png"},
            {"to_name": "right"},
            {"to_name": "left"},
            {"b.png": "A", "a.png": "B"},
        ),
        ({"pages": ["a.png", "b.png"]}, {"item_index": 1}, {"item_index": 0}, {"b.png": "A", "a.png": "B"}),
        ({"left": "a.png", "right": "b.png"}, {"to_name": "one"}, {"to_name": "two"}, {}),
    ],
    ids=["fields", "a list", "ambiguous"],
)
def test_the_images_of_one_task_are_not_mixed(tmp_path, data, first, second, found):
    listed = tasks(data, region("rectanglelabels", "A", **first), region("rectanglelabels", "B", **second))
    with read(tmp_path, {"a.png": IMAGE, "b.png": IMAGE, "p.json": listed}) as dataset:
        assert {each.path: each.annotation.boxes[0].label for each in dataset.samples} == found
        assert ["several images" in each.cause for each in dataset.skipped] == [True] * (2 - len(found))


@pytest.mark.parametrize("part", ["images", "categories"])
def test_what_shares_an_id_in_joined_coco_lists_is_skipped(tmp_path, part):
    document = {
        "images": [{"id": id, "file_name": f"{id}.png"} for id in range(3)],
        "categories": [{"id": id, "name": name} for id, name in enumerate("ABC")],
        "annotations": [{"image_id": id, "category_id": id, "bbox": BOX} for id in range(3)],
    }
    document[part][2]["id"] = document["annotations"][2][
        "image_id" if part == "images" else "category_id"
    ] = 0
    with read(
        tmp_path, {f"{id}.png": IMAGE for id in range(3)} | {"l.json": json.dumps(document)}
    ) as dataset:
        assert [(each.path, each.annotation.all_labels) for each in dataset.samples] == [("1.png", ["B"])]
        assert ["id 0 is repeated" in each.cause for each in dataset.skipped] == [True, True]


def test_a_lone_voc_file_is_about_the_image_of_its_own_name(tmp_path):
    write(tmp_path, {"a.png": IMAGE, "old.png": IMAGE, "a.xml": VOC})
    assert [each.path for each in datasets.read(tmp_path / "a.xml").samples] == ["a.png"]


def test_of_two_files_with_names_the_one_that_is_named_counts(tmp_path):
    write(tmp_path, {"a.png": IMAGE, "a.txt": ROW, "old.yaml": "names: [x, y]", "new.yaml": YAML})
    assert labels_of(datasets.read(tmp_path / "new.yaml")) == {"Art": 1}
    with pytest.raises(Invalid, match=r"differently: new\.yaml, old\.yaml"):
        datasets.read(tmp_path)


def test_an_early_export_has_the_boxes_of_a_drawing_in_the_pixels_that_it_was_drawn_with(tmp_path):
    drawing = b'<svg xmlns="http://www.w3.org/2000/svg" width="400" height="200"/>'
    box = {"label": "Art", "x": 800, "y": 400, "width": 400, "height": 200}
    listed = {"insignia": 1, "labels": {"Art": {"a": 1}}, "references": [{"path": "a.svg", "boxes": [box]}]}
    with read(tmp_path, {"a.svg": drawing, "insignia.json": json.dumps(listed)}) as dataset:
        (box,) = boxes.in_pixels(dataset.samples[0], drawing).boxes
    assert ((box.x, box.y, box.width, box.height), dataset.labels["Art"].metadata) == (
        (200, 100, 100, 50),
        {"a": 1},
    )


def test_a_slanted_box_keeps_its_corners(tmp_path):
    with read(
        tmp_path, {"a.png": IMAGE, "l.json": coco(bbox=[100, 100, 100, 100], attributes={"rotation": 45})}
    ) as dataset:
        (box,) = dataset.samples[0].annotation.boxes
    assert box.polygon[:2] == [(150, 79.289), (220.711, 150)]


def test_boxes_drawn_on_another_shape_are_refused_with_both_sizes(tmp_path):
    with (
        read(tmp_path, {"a.png": IMAGE, "l.json": coco(size=(500, 400))}) as dataset,
        pytest.raises(Invalid, match=r"500 x 400.*400 x 500"),
    ):
        boxes.in_pixels(dataset.samples[0], IMAGE)


def test_two_foreign_files_of_one_name_are_not_both_taken_for_ours(tmp_path):
    with read(tmp_path, {"a.png": IMAGE, "l.csv": "path,label\n/x/a.png,X\n/y/a.png,Y"}) as dataset:
        assert (labels_of(dataset), [each.line for each in dataset.skipped]) == ({"X": 1}, [3])


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (
            {
                "train/a.png": "",
                "train/_annotations.coco.json": coco(),
                "valid/a.png": "",
                "valid/_annotations.coco.json": coco(),
            },
            {"Art": 2},
        ),
        ({"train/cat/a.png": "", "valid/dog/b.png": "", "README.txt": ""}, {"cat": 1, "dog": 1}),
        ({"train/a.png": "", "bus/b.png": ""}, {"train": 1, "bus": 1}),
        ({"Google/1.png": "", "Google/2.png": "", "Google/old/3.png": ""}, {"Google": 3}),
        ({"cat/a.png": "", "cat/a.txt": "A cat on 2 mats"}, {"cat": 2}),
        ({"cat/a.png": "", "prices.csv": "sku,price\n1,2"}, {"cat": 1}),
        ({"cat/a.png": "", "dog/b.png": "", "prices.xlsx": ""}, {"cat": 1, "dog": 1}),
    ],
    ids=[
        "splits",
        "split folders",
        "a label named as a split",
        "a label with a folder in it",
        "captions",
        "CSV",
        "workbook",
    ],
)
def test_the_labels_that_a_layout_makes(tmp_path, files, labels):
    with read(tmp_path, files) as dataset:
        assert (labels_of(dataset), dataset.skipped) == (labels, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [("7 0.5 0.5 0.2 0.2", "'7' has no name"), ("1 200 250 80 80", "not in pixels"), ("1 0.5", "centre")],
)
def test_a_bad_row_of_yolo_costs_only_itself(tmp_path, row, cause):
    with read(tmp_path, {"a.png": IMAGE, "a.txt": ROW + row, "classes.txt": "No\nArt"}) as dataset:
        (skipped,) = dataset.skipped
    assert skipped.line == 2 and cause in skipped.cause and labels_of(dataset) == {"Art": 1}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": 'annotation_id,image,label,lead_time\n1,a.png,"[{""original_width"":4}]",2'}, "as JSON"),
        ({"a.txt": ROW}, "nothing names them"),
        ({"a.txt": ROW, "classes.txt": "No\n\nArt"}, "class 1 is a blank line"),
        ({"list.csv": "picture,brand\na.png,Art"}, "no header row"),
        ({"a.txt": ROW, "data.yaml": "names: [a"}, "not valid YAML"),
        ({"a.xml": "<annotations><track/></annotations>"}, "format for videos"),
        ({"a.xml": "<annotations><image>"}, "not valid XML"),
        ({"a.json": '[{"image": "a.png", "annotator": 1}]'}, "in its format JSON"),
    ],
)
def test_an_export_that_cannot_be_read_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(Invalid, match=cause):
        read(tmp_path, {"a.png": IMAGE, **files})


def test_the_command_previews_and_then_teaches_boxes_in_shares(insignia, client, collection, tmp_path):
    files = {"a.png": small(1), "a.txt": "0 0.5 0.5 0.75 0.75\n0 1.5 0.5 0.2 0.2", "classes.txt": "Art"}
    write(tmp_path / "set", files | {"b.png": small(2)})
    run = insignia("import", collection, "set", "--dry-run")
    assert run.out.split()[-2:] == ["1", "Art"] and "left out: b.png" in run.err
    assert collection not in [each.name for each in client.collections()]
    run = insignia("import", collection, "set")
    assert run.code == 3 and "line 2, a.png" in run.err and "left out: b.png" in run.err
    assert [(box.x, box.width) for each in client.references(collection) for box in each.boxes] == [(8, 48)]


def test_a_part_that_teaches_nothing_does_not_stop_the_others(client, collection, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "_PART_FILES", 1)
    dataset = datasets.read(write(tmp_path, {"A/1.png": "words", "A/2.png": small(2)}))
    result = bulk.import_dataset(client, collection, dataset)
    assert (result.labels, [each.path for each in result.skipped]) == ({"A": 1}, ["A/1.png"])


def test_our_export_keeps_ids_metadata_and_settings(insignia, client, collection):
    client.create_collection(collection, threshold=0.7)
    client.teach(collection, small(1), "Tea", external_id="007", metadata={"shop": "a"})
    client.edit_label(collection, next(client.labels(collection)).id, metadata={"price": 3}, external_id="T")
    copy = f"{collection}-copy"
    assert (insignia("export", collection, "out.zip").code, insignia("import", copy, "out.zip").code) == (
        0,
        0,
    )
    assert [(each.external_id, each.metadata) for each in client.references(copy)] == [("007", {"shop": "a"})]
    (label,) = client.labels(copy)
    assert (label.external_id, label.metadata, client.collection(copy).threshold) == ("T", {"price": 3}, 0.7)
