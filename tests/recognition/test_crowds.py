"""Large and crowded pictures, and the limits on searching them."""

import base64
import io
from itertools import product

import numpy as np
import pytest
from PIL import Image

from insignia.errors import Unavailable
from insignia.models import LabelledBox, TrainOptions
from tests.pictures import clutter, logo, paste
from tests.recognition.shelf import Shelf, centres, photo
from worker import budget
from worker.learning import training
from worker.options import Options

SPOTS = [(150, 200), (1700, 1100), (3450, 2250)]


@pytest.fixture(scope="module")
def large():
    scene = clutter(3, (1200, 800)).resize((3600, 2400))
    for number, centre in enumerate(SPOTS):
        paste(scene, logo(number), centre, 0.25)
    return scene


def rows_of(mark, columns, rows, side=110):
    """Copies that touch, and their centres."""
    scene, mark = clutter(4, (columns * side + 100, rows * side + 100)), mark.resize((side, side))
    places = [(50 + side * (x + 0.5), 50 + side * (y + 0.5)) for x, y in product(range(columns), range(rows))]
    for centre in places:
        paste(scene, mark, centre)
    return scene, np.array(places)


def test_small_things_are_found_all_over_a_large_picture(known, large):
    reply = known.reply(large)
    found = {result.label: result for result in reply.labels}
    assert (set(found), reply.truncated) == ({"mark 0", "mark 1", "mark 2"}, [])
    for number, (x, y) in enumerate(SPOTS):
        assert centres(found[f"mark {number}"]) == pytest.approx(np.array([(x, y)]), abs=5)
        data = base64.b64decode(found[f"mark {number}"].saliency.split(",")[1])
        saliency = Image.open(io.BytesIO(data)).resize(large.size)
        assert saliency.getpixel((x, y)) > 128


def test_the_coarse_pass_says_that_it_left_out_detail(known, large):
    assert known.reply(large, detail="coarse").truncated == ["resolution"]
    assert known.reply(photo(logo(0)), detail="coarse").truncated == []


def test_so_does_a_picture_past_the_limit(known, large):
    assert Shelf(known.store, max_search_pixels=500_000).reply(large).truncated == ["resolution"]


@pytest.mark.parametrize("detail", ["fine", "coarse"])
def test_a_region_narrows_the_search_and_keeps_the_pixels(known, large, detail):
    found = known.ask(large, region=(1500, 900, 500, 400), detail=detail)
    assert set(found) == {"mark 1"}
    assert centres(found["mark 1"]) == pytest.approx(np.array([SPOTS[1]]), abs=5)


def test_both_ends_of_a_long_page_are_searched(known):
    page = Image.new("RGB", (500, 14_000), "white")
    for y in (100, 13_900):
        paste(page, logo(1), (250, y), 0.4)
    assert sorted(centres(known.ask(page)["mark 1"])[:, 1]) == pytest.approx([100, 13_900], abs=5)


def test_a_score_does_not_depend_on_the_place(known):
    faint = logo(2).crop((0, 0, 240, 150))
    scores = []
    for centre in [(320, 240), (60, 60)]:
        paste(scene := Image.new("RGB", (640, 480), "grey"), faint, centre, 0.2)
        scores.append(known.ask(scene, threshold=0)["mark 2"].score)
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


@pytest.mark.parametrize("labels", [[], ["mark 1"]])
def test_copies_that_touch_each_get_a_tight_box(known, labels):
    scene, places = rows_of(logo(1), 10, 6)
    boxes = known.ask(scene, labels=labels)["mark 1"].boxes
    found = np.array([(box.x + box.width / 2, box.y + box.height / 2) for box in boxes])
    assert len(boxes) == 60
    assert np.linalg.norm(places[:, None] - found, axis=2).min(axis=1).max() < 6
    assert [(box.width, box.height) for box in boxes] == [pytest.approx((110, 110), abs=8)] * 60


def test_the_side_of_a_studio_shot_is_left_out_of_the_box(shelf):
    front, studio = logo(1, (160, 360)), Image.new("RGB", (280, 360))
    studio.paste(front), studio.paste(logo(9, (120, 360)), (160, 0))
    shelf.teach(studio, "carton")
    scene = clutter(5)
    for x in (130, 290, 450):
        paste(scene, front, (x, 240))
    result = shelf.ask(scene)["carton"]
    assert centres(result)[:, 0] == pytest.approx([130, 290, 450], abs=20)
    assert max(box.width for box in result.boxes) < 200


def test_the_limit_on_places_is_said(known):
    reply = Shelf(known.store, max_places=5).reply(rows_of(logo(1), 4, 3)[0])
    assert (len(reply.labels[0].boxes), reply.truncated) == (5, ["places"])


def test_no_box_is_below_the_threshold(known):
    scene = photo(logo(1), centre=(200, 240))
    paste(scene, logo(1), (520, 240), 0.14)
    sure, faint = (box.score for box in known.ask(scene)["mark 1"].boxes)
    assert [box.score for box in known.ask(scene, threshold=(sure + faint) / 2)["mark 1"].boxes] == [sure]


def test_two_cores_give_the_same_answer(known, large):
    alone = known.reply(large).labels
    with budget.allow(cores=2):
        assert known.reply(large).labels == alone


def test_the_deadline_stops_the_work(known, large):
    with budget.allow(seconds=0), pytest.raises(Unavailable, match="deadline"):
        known.reply(large)


def test_a_trained_collection_searches_finely_too(shelf, large):
    for seed in range(9):
        shelf.teach(logo(seed % 3).resize((200 + 10 * seed,) * 2), f"mark {seed % 3}")
    training.train(shelf.store, shelf.store.snapshot("shelf"), Options(), TrainOptions())
    reply = shelf.reply(large)
    assert (reply.method, {result.label for result in reply.labels}) == (
        "snn",
        {"mark 0", "mark 1", "mark 2"},
    )


def test_near_copies_of_a_reference_do_not_hide_it(shelf):
    for number in range(40):
        paste(ground := Image.new("RGB", (130, 130)), logo(1), (65, 65), 0.5)
        ground.putpixel((0, 0), (number, 0, 0))
        shelf.teach(ground, boxes=[LabelledBox(label="mark", x=5, y=5, width=120, height=120)])
    assert shelf.ask(photo(logo(1), scale=0.5))["mark"].score > 0.9


def test_a_long_thin_strip_is_learnt(shelf):
    strip = Image.new("RGB", (100, 60_000), "white")
    for number in range(0, 600, 3):
        strip.paste(logo(number % 9, (100, 100)), (0, 100 * number))
    shelf.teach(strip, "strip")
    assert shelf.store.snapshot("shelf").size("sift") > 1000
