"""What a user has said of a photo holds on it: at once, filtered, trained, and saved again."""

import io

import pytest
from PIL import Image

from insignia.models import LabelledBox, TrainOptions
from tests.pictures import clutter, encode, logo, paste
from tests.recognition.shelf import photo
from worker.learning import training
from worker.options import Options

NORTH = {"shop": ["north"]}


@pytest.fixture
def scene(shelf):
    """It shows `wrong`, and apart from that `other`."""
    for seed, label in enumerate(["wrong", "other"]):
        for side in (240, 216, 192):
            shelf.teach(logo(seed).resize((side, side)), label, metadata={"shop": "north"})
    paste(scene := photo(logo(0), centre=(170, 240)), logo(1), (480, 240), 0.7)
    return encode(scene, "JPEG")


def correct(shelf, scene, label, **more):
    (box,) = shelf.ask(scene)["wrong"].boxes
    place = LabelledBox(label=label, x=box.x, y=box.y, width=box.width, height=box.height)
    shelf.teach(scene, boxes=[place], background=not label, **more)


@pytest.mark.parametrize("label", ["right", None])
def test_a_correction_holds(shelf, scene, label):
    correct(shelf, scene, label)
    expected = {"other", label} - {None}
    assert set(shelf.ask(scene)) == set(shelf.ask(Image.open(io.BytesIO(scene)))) == expected
    assert set(shelf.ask(scene, filter=NORTH)) == {"other"}
    training.train(shelf.store, shelf.store.snapshot("shelf"), Options(), TrainOptions())
    assert set(shelf.ask(scene)) == expected


def test_a_filter_leaves_out_only_the_corrections_that_contradict_it(shelf, scene):
    correct(shelf, scene, None, metadata={"shop": "south"})
    assert set(shelf.ask(scene, filter=NORTH)) == {"wrong", "other"}


def test_a_counter_example_counts_under_a_filter_in_other_photos_too(shelf):
    worn = logo(0)
    worn.paste(logo(5, (70, 70)), (85, 85))
    shelf.teach(logo(0), "mark", metadata={"shop": "north"})
    before = shelf.ask(photo(worn), filter=NORTH, threshold=0)["mark"].score
    shelf.teach(worn, background=True)
    assert shelf.ask(photo(worn), filter=NORTH, threshold=0)["mark"].score < min(before, 0.5)


def test_a_box_with_no_detail_can_be_corrected_and_the_latest_word_counts(shelf):
    (scene := clutter(1)).paste("grey", (0, 0, 200, 200))
    scene = encode(scene)
    for label in ("first", "second"):
        plain, busy = (LabelledBox(label=label, x=x, y=40, width=120, height=120) for x in (40, 300))
        shelf.teach(scene, boxes=[plain, busy])
    assert {label: len(found.boxes) for label, found in shelf.ask(scene).items()} == {"second": 2}
