"""What labelling tools export, and what we do."""

import json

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
    "Roboflow's CSV": (
        "train/a.png",
        {
            "train/_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.png,200,250,Art,20,50,170,150"
        },
    ),
}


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


def test_an_image_without_shapes_is_a_counter_example_and_that_is_said(tmp_path):
    with read(tmp_path, {"a.png": IMAGE, "a.xml": cvat("")}) as dataset:
        assert dataset.samples[0].annotation.background and "no label: a.png" in dataset.warnings[0]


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
        assert (dataset.preview().labels, [each.line for each in dataset.skipped]) == ({"X": 1}, [3])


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
    ],
    ids=["splits", "split folders", "a label named as a split", "a label with a folder in it", "captions"],
)
def test_the_labels_that_a_layout_makes(tmp_path, files, labels):
    with read(tmp_path, files) as dataset:
        assert (dataset.preview().labels, dataset.skipped) == (labels, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [("7 0.5 0.5 0.2 0.2", "'7' has no name"), ("1 200 250 80 80", "not in pixels"), ("1 0.5", "centre")],
)
def test_a_bad_row_of_yolo_costs_only_itself(tmp_path, row, cause):
    with read(tmp_path, {"a.png": IMAGE, "a.txt": ROW + row, "classes.txt": "No\nArt"}) as dataset:
        (skipped,) = dataset.skipped
    assert skipped.line == 2 and cause in skipped.cause and dataset.preview().labels == {"Art": 1}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": 'annotation_id,image,label,lead_time\n1,a.png,"[{""original_width"":4}]",2'}, "as JSON"),
        ({"a.txt": ROW}, "nothing names them"),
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
    client.edit_label(collection, next(client.labels(collection)).id, metadata={"price": 3})
    copy = f"{collection}-copy"
    assert (insignia("export", collection, "out.zip").code, insignia("import", copy, "out.zip").code) == (
        0,
        0,
    )
    assert [(each.external_id, each.metadata) for each in client.references(copy)] == [("007", {"shop": "a"})]
    assert (next(client.labels(copy)).metadata, client.collection(copy).threshold) == ({"price": 3}, 0.7)
