import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests import pictures
from tests.service.talk import ok, photo, refused, scene

SIDES = ("x", "y", "width", "height")


def test_the_answer_has_label_box_map_match_and_timings(known):
    image, (box,) = scene(1)
    answer = ok(known.request("POST", "/recognize", files={"file": ("a.txt", photo(1), "text/plain")}))
    assert (answer["width"], answer["height"], answer["method"]) == (*image.size, "vote")
    assert {"decode", "features", "search", "geometry", "classify"} <= answer["timings_ms"].keys()
    (found,) = answer["labels"]
    assert found["label"] == "one" and 0.5 <= found["score"] <= 1
    (instance,) = found["boxes"]
    assert [instance[side] for side in SIDES] == pytest.approx(box, abs=12)
    assert len(instance["polygon"]) == 4
    assert found["matches"][0]["reference"] == known.ids["one"] and found["matches"][0]["inliers"] > 10
    heat = Image.open(io.BytesIO(base64.b64decode(found["saliency"].removeprefix("data:image/png;base64,"))))
    assert heat.mode == "L"
    values = np.asarray(heat.resize(image.size), float)
    assert values[:, :200].mean() > 5 * values[:, 200:].mean()


def test_options_narrow_the_answer(known):
    both = ok(known.ask(photo(1, 2), saliency=False))["labels"]
    assert {found["label"] for found in both} == {"one", "two"}
    assert both[0]["score"] >= both[1]["score"] and both[0]["saliency"] is None
    assert known.sees(photo(1, 2), limit=1) == [both[0]["label"]]
    assert known.sees(photo(1, 2), label=["two", "never taught"]) == ["two"]


def test_a_stranger_gets_only_weak_candidates(known):
    assert known.sees(photo(3)) == []
    assert all(found["score"] < 0.5 for found in ok(known.ask(photo(3), threshold=0))["labels"])


def test_accept_png_gives_the_drawn_result(known):
    reply = known.ask(photo(1), {"Accept": "image/png"})
    assert reply.headers["content-type"] == "image/png"
    drawn, plain = (Image.open(io.BytesIO(data)).convert("RGB") for data in (reply.content, photo(1)))
    change = np.abs(np.asarray(drawn.resize(plain.size), float) - np.asarray(plain))
    assert change[:, :200].mean() > 2


@pytest.mark.parametrize(
    ("name", "value"), [("threshold", 2), ("threshold", "nan"), ("limit", 0), ("method", "x"), ("label", " ")]
)
def test_a_bad_option_is_named(known, name, value):
    refused(known.ask(photo(1), **{name: value}), 422, name)


def test_an_option_in_the_form_is_not_ignored(known):
    reply = known.request("POST", "/recognize", files={"file": photo(1)}, data={"threshold": "0"})
    refused(reply, 422, "threshold", "URL")


def test_snn_needs_training(known):
    refused(known.ask(photo(1), method="snn"), 409, "train")


def test_an_unknown_collection_is_named(shelf):
    refused(shelf.ask(photo(1)), 404, shelf.name)


def test_an_empty_collection_knows_nothing(shelf):
    ok(shelf.request("PUT"), 201)
    assert shelf.sees(photo(1), threshold=0) == []


def turned(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return pictures.encode(image.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


FORMS = {
    **{
        name: lambda image, name=name: pictures.encode(image, name) for name in ("WEBP", "TIFF", "BMP", "GIF")
    },
    "AVIF": lambda image: pictures.encode(image, "AVIF", speed=10),
    "CMYK": lambda image: pictures.encode(image.convert("CMYK"), "JPEG"),
    "16-bit": lambda image: pictures.encode(Image.fromarray(np.asarray(image.convert("L"), "uint16") * 257)),
    "turned": turned,
    "12 megapixels": lambda image: pictures.encode(image.resize((4400, 2860)), "JPEG"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_photo_gives_the_same_box(known, form):
    image, (box,) = scene(1)
    answer = ok(known.ask(FORMS[form](image), {"Content-Type": "application/json"}))
    zoom = 11 if form == "12 megapixels" else 1
    assert (answer["width"], answer["height"]) == (image.width * zoom, image.height * zoom)
    (found,) = answer["labels"]
    assert [found["boxes"][0][side] / zoom for side in SIDES] == pytest.approx(box, abs=12)


def test_heic_is_read_with_its_extra(known):
    pytest.importorskip("pillow_heif", reason="the heic extra is not installed").register_heif_opener()
    assert known.sees(pictures.encode(scene(1)[0], "HEIF", enc_params={"preset": "ultrafast"})) == ["one"]


@pytest.mark.parametrize("size", [(1, 1), (200, 150), (3000, 1)])
def test_a_blank_query_gives_no_labels(known, size):
    assert known.sees(pictures.encode(Image.new("RGB", size, "white")), threshold=0) == []


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [(b"", 422, "empty"), (b"<html>", 415, "not an image"), (photo(1)[:3000], 422, "cut short")],
    ids=["empty", "text", "cut"],
)
def test_a_bad_file_is_refused_with_its_cause(known, shelf, body, status, cause):
    refused(known.ask(body), status, cause)
    refused(shelf.teach(body, label="one"), status, cause)
    refused(shelf.request("GET"), 404)


def test_a_broken_form_is_refused(known):
    refused(known.ask(b"junk", {"Content-Type": "multipart/form-data"}), 400, "boundary")
    refused(known.request("POST", "/recognize", files={"image": photo(1)}), 422, "image", "file")
