"""Image files as users really save them: each decodes to what a viewer shows, and is recognised alike."""

import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from insignia import images, metrics
from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from insignia.models import LabelledBox
from tests.client.files import BOX, MARKS, photo
from tests.pictures import encode, logo

PHOTO = photo(MARKS["Acme"])
GREY = np.asarray(PHOTO.convert("L"))


def turned(orientation, format, image=PHOTO):
    """Stored so that a viewer, which applies `orientation`, shows `image`."""
    stored = image.copy()
    stored.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(ImageOps.exif_transpose(stored), format, exif=exif)


def heic():
    pytest.importorskip("pillow_heif").register_heif_opener()
    return encode(PHOTO, "HEIF", quality=80, enc_params={"preset": "ultrafast"})


FILES = {
    **{name: lambda name=name: encode(PHOTO, name) for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")},
    "AVIF": lambda: encode(PHOTO, "AVIF", speed=10),
    "HEIC": heic,
    "progressive": lambda: encode(PHOTO, "JPEG", progressive=True),
    "CMYK": lambda: encode(PHOTO.convert("CMYK"), "JPEG"),
    "palette": lambda: encode(PHOTO.quantize()),
    "opaque alpha": lambda: encode(PHOTO.convert("RGBA")),
    "animated": lambda: encode(PHOTO, "GIF", save_all=True, append_images=[photo(seed=5)]),
    "16-bit": lambda: encode(Image.fromarray(GREY.astype(np.uint16) * 257)),
    "12 of 16 bits": lambda: encode(Image.fromarray(GREY.astype(np.uint16) * 16), "TIFF"),
    "floats": lambda: encode(Image.fromarray(GREY / np.float32(255)), "TIFF"),
    **{f"JPEG turned {n}": lambda n=n: turned(n, "JPEG") for n in range(2, 9)},
    **{f"{name} turned": lambda name=name: turned(6, name) for name in ("PNG", "WEBP", "TIFF", "AVIF")},
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_decodes_to_what_a_viewer_shows(form):
    picture = images.decode(FILES[form]())
    assert (picture.width, picture.height, picture.image.mode) == (*PHOTO.size, "RGB")
    assert np.abs(np.asarray(picture.image.convert("L"), float) - GREY).mean() < 3


@pytest.mark.parametrize(
    ("form", "zoom"), [("JPEG turned 7", 1), ("CMYK", 1), ("16-bit", 1), ("12 MP", 11.5)]
)
def test_the_box_is_in_the_viewers_pixels(client, marks, form, zoom):
    size = round(PHOTO.width * zoom), round(PHOTO.height * zoom)
    data = turned(6, "JPEG", PHOTO.resize(size)) if zoom > 1 else FILES[form]()
    result = client.recognize(marks, data)
    x, y, width, height = (side * zoom for side in BOX)
    assert ((result.width, result.height), result.best.label) == (size, "Acme")
    assert metrics.iou(result.best.boxes[0], LabelledBox(x=x, y=y, width=width, height=height)) > 0.75


@pytest.mark.parametrize("ink", ["black", "white"])
def test_a_mark_on_transparency_is_learnt(client, collection, ink):
    mark = Image.new("RGBA", (160, 160), ink)
    mark.putalpha(logo(903, mark.size).convert("L").point(lambda grey: 255 * (grey < 120)))
    client.teach(collection, mark, "Mark")
    on_card = Image.alpha_composite(Image.new("RGBA", mark.size, "#6080a0"), mark)
    assert client.recognize(collection, photo(on_card)).best.label == "Mark"


@pytest.mark.parametrize("size", [(1, 1), (300, 200), (3000, 1)])
def test_a_blank_query_has_no_labels(client, marks, size):
    assert client.recognize(marks, Image.new("RGB", size, "grey")).labels == []


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (b"", Invalid, "empty"),
        (b"<svg/>", UnsupportedMedia, "not an image"),
        (b"RIFF\0\0\0\0WAVEfmt ", UnsupportedMedia, "is a sound"),
        *((FILES[name]()[:900], Invalid, "cut short") for name in ("JPEG", "PNG", "WEBP", "GIF", "BMP")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(data, error, cause):
    with pytest.raises(error, match=cause):
        images.decode(data)


def test_too_many_pixels_are_refused_from_the_header_alone():
    with pytest.raises(TooLarge, match="360 x 260 pixels"):
        images.decode(encode(PHOTO)[:100], max_pixels=90_000)


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    images._heic.cache_clear()
    with pytest.raises(UnsupportedMedia, match=r"\[heic\]"):
        images.decode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
