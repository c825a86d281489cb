"""What shares only a design gets no label, and what is only seen badly still does."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from insignia.models import LabelledBox
from tests.pictures import clutter, encode, logo, paste
from tests.recognition.shelf import centres, photo


def button(words):
    draw = ImageDraw.Draw(image := Image.new("RGB", (300, 90), "white"))
    draw.rounded_rectangle((5, 5, 294, 84), 16, "#2060c0", "#102040", 3)
    draw.text((150, 45), words, "white", ImageFont.load_default(36), "mm")
    return image


def card(seed):
    image = logo(20, (300, 400))
    image.paste(logo(seed, (220, 230)), (40, 50))
    return image


def cover(seed):
    image = logo(seed, (300, 400))
    image.paste(logo(20, (300, 70)))
    return image


def watermarked(seed):
    image = logo(seed, (420, 320))
    image.paste(logo(20, (150, 80)), (250, 220))
    return image


def test_a_button_with_other_words_is_another(shelf):
    shelf.teach(button("Save order"), "save")
    assert set(shelf.ask(photo(button("Save order"), angle=0))) == {"save"}
    for words in ("Sign in", "Print order"):
        assert shelf.ask(photo(button(words), angle=0)) == {}


@pytest.mark.parametrize("design", [card, cover, watermarked])
@pytest.mark.parametrize("taught", [1, 3])
def test_a_shared_design_is_not_the_thing(shelf, design, taught):
    for seed in range(taught):
        shelf.teach(design(seed), str(seed))
    assert set(shelf.ask(photo(design(0), scale=1))) == {"0"}
    assert shelf.ask(photo(design(11), scale=1)) == {}


def glare(image):
    ImageDraw.Draw(spot := Image.new("L", image.size)).ellipse((80, 110, 220, 250), 255)
    return Image.composite(
        Image.new("RGB", image.size, "white"), image, spot.filter(ImageFilter.GaussianBlur(15))
    )


def hand(image):
    for y in range(150, 330, 45):
        ImageDraw.Draw(image).ellipse((-150, y, 160, y + 50), "#d09878", "#805040", 2)
    return image


def curve(image):
    y, x = np.mgrid[:400, -1:1:300j]
    across, down = 150 + 150 * np.arcsin(0.87 * x) / np.arcsin(0.87), y + 15 * x**2
    return Image.fromarray(
        cv2.remap(np.asarray(image), np.float32(across), np.float32(down), cv2.INTER_LINEAR)
    )


def blur(image):
    return image.filter(ImageFilter.GaussianBlur(3))


@pytest.mark.parametrize("change", [glare, hand, curve, blur])
def test_what_hides_detail_is_no_difference(shelf, change):
    shelf.teach(card(0), "card")
    assert set(shelf.ask(photo(change(card(0)), scale=1))) == {"card"}


def test_a_mirrored_copy_is_found_and_says_so(known):
    scene = photo(logo(1), centre=(160, 240))
    paste(scene, ImageOps.mirror(logo(1)), (480, 240), 0.8)
    boxes = sorted(known.ask(scene)["mark 1"].boxes, key=lambda box: box.x)
    assert [box.mirrored for box in boxes] == [False, True]


def hook(ink, paper):
    draw = ImageDraw.Draw(image := Image.new("RGB", (480, 320), paper))
    draw.ellipse((40, 40, 440, 280), ink), draw.ellipse((130, 10, 470, 210), paper)
    return image.reduce(2)


@pytest.mark.parametrize("colours", [("#f0e020", "#203080"), ("#a01010", "#c0c0c0")])
def test_a_plain_symbol_is_found_in_any_colour(shelf, colours):
    shelf.teach(hook("black", "white"), "hook")
    assert set(shelf.ask(photo(hook(*colours), scale=0.5, angle=25))) == {"hook"}


def test_a_correction_stays_in_its_outline(shelf):
    shelf.teach(logo(1, (120, 320)), "wrong"), shelf.teach(logo(2, (120, 320)), "right")
    scene = clutter(6)
    (
        paste(scene, logo(1, (120, 320)), (280, 220), angle=35),
        paste(scene, logo(2, (120, 320)), (385, 147), angle=35),
    )
    scene = Image.open(io.BytesIO(encode(scene, "JPEG")))
    before = shelf.ask(scene)
    (box,) = before["wrong"].boxes
    place = LabelledBox(**box.model_dump(include={"x", "y", "width", "height", "polygon"}))
    shelf.teach(scene, boxes=[place], background=True)
    after = shelf.ask(scene)
    assert set(after) == {"right"}
    assert after["right"].score == pytest.approx(before["right"].score, abs=0.01)
    assert centres(after["right"]) == pytest.approx(centres(before["right"]), abs=2)
    assert set(shelf.ask(photo(logo(2, (120, 320)), 7))) == {"right"}


def arrow(flipped):
    draw = ImageDraw.Draw(image := Image.new("RGB", (400, 400), "white"))
    draw.ellipse((10, 10, 390, 390), "#1050b0")
    draw.line([(250, 320), (250, 170), (150, 170)], "white", 44, "curve")
    draw.polygon([(70, 170), (160, 100), (160, 240)], "white")
    return ImageOps.mirror(image) if flipped else image


def test_a_mirrored_match_loses_to_the_twin_that_was_taught(shelf):
    shelf.teach(arrow(False), "left"), shelf.teach(arrow(True), "right")
    for flipped, label in enumerate(["left", "right"]):
        assert set(shelf.ask(photo(arrow(flipped), scale=0.4, angle=4))) == {label}


def words(colour, ground):
    draw = ImageDraw.Draw(image := Image.new("RGB", (400, 120), ground))
    draw.text((200, 60), "Quenby & Co", colour, ImageFont.load_default(60), "mm", stroke_width=2)
    return image


MAGENTA, TEAL = (230, 40, 200), (20, 158, 145)  # which are one grey


@pytest.mark.parametrize("taught", [(MAGENTA, TEAL), ("black", "white")])
def test_colours_of_equal_brightness_are_seen(shelf, taught):
    assert np.ptp(words(MAGENTA, TEAL).convert("L")) <= 2
    shelf.teach(words(*taught), "words")
    assert set(shelf.ask(photo(words(MAGENTA, TEAL), scale=1))) == {"words"}
