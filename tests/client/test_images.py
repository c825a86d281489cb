"""Image files as users really save them: each decodes to what a viewer shows, and is recognised alike."""

import io
import struct
import sys
import zlib
from contextlib import nullcontext

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps

from insignia import images, metrics
from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from insignia.images import formats, pixels, profiles
from insignia.models import LabelledBox
from tests.client.files import BOX, MARKS, photo
from tests.client.profiles import CMYK, WIDE, grey_profile, in_profile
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


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, photometric="rgb", **options)
    return file.getvalue()


def peaking(values, peak):
    values = values / np.float32(255)
    values[0, :2] = peak
    return values


def with_chunks(png, *chunks):
    """Behind the pixels, where Pillow meets them last."""
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return png[:-12] + b"".join(framed) + png[-12:]


RGB, SIDEWAYS = np.asarray(PHOTO), PHOTO.transpose(Image.Transpose.ROTATE_90)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
MUCH = zlib.compress(b"words " * 2**19)
FILES = {
    "floats past 1": lambda: encode(Image.fromarray(peaking(GREY, 1.02)), "TIFF"),
    "floats with a highlight": lambda: encode(Image.fromarray(peaking(GREY, 900)), "TIFF"),
    "floats past 255": lambda: encode(Image.fromarray(255 * peaking(GREY, 1.02)), "TIFF"),
    "RGB floats": lambda: tiff(peaking(RGB, np.nan), compression="zlib"),
    "RGB halves in planes": lambda: tiff(np.moveaxis(RGB / 255, 2, 0).astype("f2"), planarconfig="separate"),
    "RGBA doubles": lambda: tiff(np.asarray(PHOTO.convert("RGBA")) / 255, extrasamples=["unassalpha"]),
    "RGB floats turned": lambda: tiff(np.asarray(SIDEWAYS, "f4"), extratags=[(274, "H", 1, 6)]),
    "much text": lambda: with_chunks(encode(PHOTO), b"zTXtComment\0\0" + MUCH),
    "much XMP": lambda: with_chunks(encode(PHOTO), b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + MUCH),
    "much text, turned by XMP": lambda: with_chunks(
        encode(SIDEWAYS), b"zTXtComment\0\0" + MUCH, b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP)
    ),
    "JPEG turned by XMP": lambda: encode(SIDEWAYS, "JPEG", xmp=XMP),
    "a damaged profile": lambda: encode(PHOTO, icc_profile=WIDE[:200]),
    "a profile for another mode": lambda: encode(PHOTO, icc_profile=CMYK),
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
    picture = images.decode(data := FILES[form]())
    assert images.size(data) == picture.image.size
    assert (picture.width, picture.height, picture.image.mode) == (*PHOTO.size, "RGB")
    assert np.abs(np.asarray(picture.image.convert("L"), float) - GREY).mean() < 3


@pytest.mark.parametrize(
    ("profile", "mode", "format"),
    [
        *((WIDE, "RGB", format) for format in ("JPEG", "PNG", "TIFF", "WEBP")),
        (WIDE, "RGBA", "PNG"),
        (WIDE, "RGBA", "WEBP"),
        (CMYK, "CMYK", "JPEG"),
        (CMYK, "CMYK", "TIFF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_colours_are_those_that_the_profile_means(profile, mode, format):
    shown = Image.new("RGB", (16, 16), (40, 170, 90))
    stored = in_profile(shown, profile).convert(mode)
    data = encode(stored, format, icc_profile=profile)
    assert np.abs(np.asarray(stored.convert("RGB"), int) - shown).max() > 25
    assert np.abs(np.asarray(images.decode(data).image, int) - shown).max() <= 8
    assert images.has_own_colours(data)


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_linear_grey_is_brightened(mode):
    data = encode(Image.new("L", (4, 4), 55).convert(mode), icc_profile=grey_profile(gamma=1))
    assert images.decode(data).image.getpixel((0, 0)) == pytest.approx((128,) * 3, abs=1)


def test_an_srgb_profile_costs_no_conversion():
    assert not profiles.matters(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1", "I;16", "F"])
def test_reducing_in_strips_gives_what_reducing_afterwards_would(mode, monkeypatch):
    monkeypatch.setattr(pixels, "_STRIP", 5000)
    image = (PHOTO if mode in ("RGBA", "P") else PHOTO.convert("L")).convert(mode)
    if mode.endswith("A"):
        image = image.point(lambda level: level // 2)  # so that the ground is white at any size
        image.putalpha(Image.linear_gradient("L").resize(PHOTO.size))
    data = encode(image, "TIFF")
    small, whole = images.decode(data, longest_side=50), images.decode(data)
    assert (small.width, small.height, small.image.size) == (*PHOTO.size, (52, 38))
    assert np.abs(np.asarray(small.image, int) - whole.image.reduce(7)).mean() < 1


def test_decoding_reserves_the_memory_that_it_will_take(monkeypatch):
    reserved = []
    monkeypatch.setattr(images, "reserve", lambda count: nullcontext(reserved.append(count)))
    for form in "WEBP", "JPEG":
        images.decode(FILES[form](), longest_side=90)
    assert reserved == [16 * 360 * 260 + 8 * 90 * 65, 12 * 90 * 65]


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
        (b"<html><svg/></html>", UnsupportedMedia, "not an image"),
        (b"\0\0\0\x18ftypisom", UnsupportedMedia, "is a video"),
        (tiff(np.zeros((9, 9, 7), "f4"), planarconfig="contig"), UnsupportedMedia, "not grey or RGB"),
        (FILES["RGB floats"]()[:900], Invalid, "cut short"),
        (b"RIFF\0\0\0\0WAVEfmt ", UnsupportedMedia, "is a sound"),
        *((FILES[name]()[:900], Invalid, "cut short") for name in ("JPEG", "PNG", "WEBP", "GIF", "BMP")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(data, error, cause):
    with pytest.raises(error, match=cause):
        images.decode(data)


def pages(*kinds, **first):
    """A TIFF whose pages have these subfile types: 1 is a preview."""
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for at, kind in enumerate(kinds):
            writer.write(GREY, subfiletype=kind, metadata=None, **({} if at else first))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pages(1, 0, subifds=1, extratags=[(50706, "B", 4, (1, 4, 0, 0))]), r"camera raw file \(DNG"),
        (pages(1, 0, subifds=1), "camera raw file .such as NEF"),
        (b"II*\0\x10\0\0\0CR\2\0", "CR2"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1", "CR3"),
        (pages(1, 0), "opens with a thumbnail"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_thumbnail_is_not_taken_for_the_photo(data, cause):
    with pytest.raises(UnsupportedMedia, match=cause):
        images.decode(data)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "TIFF", "MPO"])
def test_further_frames_and_pages_are_told_of(format):
    first, second = (Image.new("RGB", (32, 32), colour) for colour in ("red", "blue"))
    picture = images.decode(encode(first, format, save_all=True, append_images=[second]))
    assert picture.truncated == {"TIFF": ("pages",), "MPO": ()}.get(format, ("frames",))
    assert picture.image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=4)
    assert images.decode(encode(first, format)).truncated == images.decode(pages(0, 1)).truncated == ()


def test_a_few_bytes_of_webp_may_not_ask_for_gigabytes():
    data = bytearray(encode(Image.new("RGB", (8, 8)), "WEBP", lossless=True))
    data[21:25] = struct.pack("<I", 9899 | 9899 << 14)  # each side less one, in 14 bits
    with pytest.raises(TooLarge, match="9900 x 9900 pixels, more than the limit of 16 megapixels"):
        images.size(bytes(data))


def test_too_many_pixels_are_refused_from_the_header_alone():
    with pytest.raises(TooLarge, match="360 x 260 pixels"):
        images.decode(encode(PHOTO)[:100], max_pixels=90_000)


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    formats._heic.cache_clear()
    with pytest.raises(UnsupportedMedia, match=r"\[heic\]"):
        images.decode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
