"""What a user sees of the whole pipeline, on made-up pictures."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from index_store.store import Snapshot
from insignia.models import TrainOptions
from tests.pictures import clutter, logo, paste
from tests.recognition.shelf import centres, photo
from worker.learning import training
from worker.options import Options
from worker.verification import template


def test_three_copies_give_three_boxes_and_two_things_two_labels(known):
    scene = clutter(1, (900, 600))
    for centre, scale, angle in [((130, 150), 0.8, 0), ((450, 420), 1.1, 30), ((760, 130), 0.5, -100)]:
        paste(scene, logo(1), centre, scale, angle)
    paste(scene, logo(2), (770, 450), 0.7)
    found = known.ask(scene)
    assert set(found) == {"mark 1", "mark 2"}
    assert centres(found["mark 1"]) == pytest.approx(np.array([(130, 150), (450, 420), (760, 130)]), abs=12)
    assert min(result.score for result in found.values()) > 0.95


def test_a_label_with_many_references_leaves_room_for_the_rest(shelf):
    for side in range(130, 220, 3):
        shelf.teach(logo(1).resize((side, side)), "common")
    shelf.teach(logo(2), "rare")
    scene = clutter(2, (900, 600))
    for x in (130, 450, 760):
        paste(scene, logo(1), (x, 150))
    paste(scene, logo(2), (450, 450), 0.25)
    assert {label: len(result.boxes) for label, result in shelf.ask(scene).items()} == {
        "common": 3,
        "rare": 1,
    }


def test_the_saliency_lies_on_the_thing(known):
    (result,) = known.ask(photo(logo(0), centre=(160, 300), angle=0)).values()
    grey = np.asarray(
        Image.open(io.BytesIO(base64.b64decode(result.saliency.split(",")[1]))).resize((640, 480))
    )
    assert grey[200:400, 60:260].sum() > 0.75 * grey.sum()
    assert grey[:, 400:].max() == 0


@pytest.mark.parametrize(
    "change",
    [
        ImageOps.invert,
        lambda mark: mark.convert("L"),
        lambda mark: mark.resize((110, 300)),
        lambda mark: mark.resize((60, 60), Image.Resampling.LANCZOS),
        lambda mark: mark.point(lambda level: 10 + level // 6),
        lambda mark: mark.crop((0, 0, 130, 240)),
    ],
    ids=["negative", "grey", "slanted", "small", "dark", "half"],
)
def test_a_changed_mark_is_found(known, change):
    assert set(known.ask(photo(change(logo(3))))) == {"mark 3"}


@pytest.mark.parametrize("size", [(32, 32), (160, 160), (400, 300)])
def test_strangers_of_any_size_get_no_label(known, shelf, size):
    shelf.teach(logo(1), "lone")
    for seed in range(10, 14):
        for stranger in (logo(seed, size), clutter(seed, size)):
            assert known.ask(stranger) == shelf.ask(stranger) == {}


def package(colour, word):
    image = ImageOps.colorize(logo(7).convert("L"), colour, "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 180, 240, 240), "white")
    draw.text((120, 210), word, colour, ImageFont.load_default(48), "mm")
    return image


def test_packages_that_differ_in_colour_or_one_word_are_told_apart(shelf):
    range_ = [("#a01010", "WHOLE"), ("#1040c0", "WHOLE"), ("#1040c0", "Light")]
    for colour, word in range_:
        shelf.teach(package(colour, word), colour + word)
    for colour, word in range_:
        assert set(shelf.ask(photo(package(colour, word)))) == {colour + word}


def test_a_mark_on_a_package_is_no_rival_to_it(shelf):
    box = logo(5, (400, 400))
    paste(box, logo(6), (100, 100), 0.45)
    shelf.teach(box, "package")
    shelf.teach(logo(6), "maker")
    assert set(shelf.ask(photo(box, scale=1))) == {"package", "maker"}


def test_a_wanted_label_is_looked_for_and_still_has_rivals(shelf):
    shelf.teach(package("#a01010", "WHOLE"), "red")
    shelf.teach(package("#1040c0", "WHOLE"), "blue")
    scene = photo(package("#a01010", "WHOLE"))
    assert set(shelf.ask(scene, labels=["red"])) == {"red"}
    assert shelf.ask(scene, labels=["blue"], threshold=0)["blue"].score < 0.5


def test_a_label_taught_after_training_scores_on_the_same_scale(shelf):
    for seed in range(9):
        shelf.teach(photo(logo(seed % 3), seed, angle=7 * seed), f"mark {seed % 3}")
    training.train(shelf.store, shelf.store.snapshot("shelf"), Options(), TrainOptions())
    shelf.teach(logo(8), "new")
    scene = photo(logo(8), 20, (170, 240))
    paste(scene, logo(2), (470, 240), 0.8)
    found = shelf.ask(scene)
    assert set(found) == {"new", "mark 2"}
    assert min(result.score for result in found.values()) > 0.9
    assert shelf.ask(clutter(21)) == {}


def test_a_snapshot_reads_each_template_from_the_catalog_once(shelf, monkeypatch):
    for seed in range(2):
        shelf.teach(logo(seed), f"mark {seed}")
    snapshot, asked, original = shelf.store.snapshot("shelf"), [], Snapshot.templates
    monkeypatch.setattr(Snapshot, "templates", lambda self, ids: asked.append(ids) or original(self, ids))
    first, both = template.read(snapshot, [1]), template.read(snapshot.frozen(), [0, 1, 7])
    assert asked == [[1], [0, 7]] and list(both) == [0, 1] and both[1] is first[1] is not both[0]
