"""`search` finds a picture's source, and tells a copy from another picture of the same thing."""

import random

from PIL import Image, ImageDraw, ImageFont, ImageOps

from insignia.models import RecognizeOptions
from tests.pictures import clutter, encode, logo, paste
from tests.recognition.shelf import photo


def search(shelf, image):
    found = shelf.engine.search("shelf", encode(image), RecognizeOptions(copies=True))
    return {each.labels[0]: each.is_copy for each in found.references}


def page(seed):
    rng, words = (
        random.Random(seed),
        [
            "the",
            "of",
            "and",
            "a",
            "to",
            "in",
            "is",
            "you",
            "that",
            "it",
            "he",
            "was",
            "for",
            "on",
            "are",
            "as",
            "with",
            "his",
            "they",
        ],
    )
    draw = ImageDraw.Draw(image := Image.new("RGB", (560, 400), "white"))
    text = "\n".join(" ".join(rng.choices(words, k=14)) for _ in range(14))
    draw.multiline_text((15, 15), text, "black", ImageFont.load_default(20))
    return image


def test_other_text_in_the_same_typeface_is_no_source(shelf):
    shelf.teach(page(0), "page")
    assert search(shelf, page(0).crop((100, 50, 500, 350))) == {"page": True}
    assert search(shelf, page(1)) == search(shelf, page(2)) == {}


def test_a_panel_of_a_frieze_is_found(shelf):
    frieze = Image.new("RGB", (280 * 18, 320))
    for number in range(18):
        frieze.paste(logo(number, (280, 320)), (280 * number, 0))
    shelf.teach(frieze, "frieze")
    assert set(search(shelf, logo(9, (280, 320)))) == {"frieze"}
    assert len(shelf.ask(frieze.reduce(3))["frieze"].boxes) == 1


def test_an_edit_is_a_copy_and_another_photo_of_the_thing_is_not(shelf):
    shelf.teach(source := photo(logo(1), scale=1.6), "source")
    captioned = source.copy()
    captioned.paste(page(0).crop((0, 0, 560, 70)), (40, 400))
    for edit in (
        source.crop((100, 50, 560, 420)),
        ImageOps.mirror(source),
        source.convert("L").reduce(2),
        captioned,
    ):
        assert search(shelf, edit) == {"source": True}
    paste(other := clutter(7), logo(1), (320, 240), 1.5)
    assert not search(shelf, other).get("source")
