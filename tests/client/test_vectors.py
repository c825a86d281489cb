"""Logos as SVG and PDF."""

import base64
import socket

import numpy as np
import pytest
from PIL import Image

from insignia import images, media
from insignia.errors import Invalid, TooLarge
from insignia.images import vectors
from tests.client.files import photo
from tests.pictures import encode, logo

RED = Image.new("RGB", (8, 8), "red")
SPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
MARK = (
    '<circle cx="6" cy="6" r="5" fill="teal"/><path d="M3 8 6 2.5 9 8Z" fill="orange"/>'
    '<text x="12" y="7.5" font-size="4.4" font-family="No Such Font">Okapi</text>'
)


def svg(body, size='viewBox="0 0 30 12"', prologue=""):
    return f"{prologue}<svg {SPACES} {size}>{body}</svg>".encode()


def pdf(content):
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 30 12]/Rotate 90/Contents 4 0 R>>endobj\n"
        f"4 0 obj<</Length {len(content)}>>stream\n{content}\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ).encode()


def embedded(data, media_type):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def shows_red(data):
    return bool((np.asarray(images.decode(data).image) == (255, 0, 0)).all(axis=2).any())


def test_an_svg_is_taught_with_its_text(client, collection):
    data = svg(MARK)
    drawn = images.decode(data).image
    assert np.asarray(drawn)[:, 700:].min() == 0
    taught = client.teach(collection, data, "Okapi")
    reference = client.reference(collection, taught.id)
    assert (reference.media_type, reference.width, reference.height) == ("image/svg+xml", 30, 12)
    assert client.recognize(collection, photo(drawn.resize((250, 100)))).best.label == "Okapi"


def test_the_first_page_of_a_pdf_is_taught(client, collection):
    first, second = logo(905, (160, 160)), logo(906, (160, 160))
    data = encode(first, "PDF", save_all=True, append_images=[second])
    assert "several pages, and only the first" in client.teach(collection, data, "First").warnings[0]
    assert client.recognize(collection, data).truncated == ["pages"]
    assert client.recognize(collection, photo(first)).best.label == "First"
    assert client.recognize(collection, photo(second)).labels == []


@pytest.mark.parametrize("form", ["SVG", "PDF"])
def test_boxes_are_in_the_drawings_own_units(client, collection, form):
    page, marks = (
        Image.new("RGB", (480, 320), "white"),
        {20: logo(907, (160, 160)), 300: logo(908, (160, 160))},
    )
    for left, mark in marks.items():
        page.paste(mark, (left, 140))
    picture = f'<image width="480" height="320" href="{embedded(encode(page), "image/png")}"/>'
    data = svg(picture, 'width="480" height="320"') if form == "SVG" else encode(page, "PDF")
    box = {"label": "Right", "x": 300, "y": 140, "width": 160, "height": 160}
    client.teach(collection, data, boxes=[box])
    assert client.recognize(collection, photo(marks[300])).best.label == "Right"
    answer = client.recognize(collection, data)
    (found,) = answer.best.boxes
    assert (answer.width, answer.height, answer.truncated) == (480, 320, [])
    assert (found.x, found.y, found.width, found.height) == pytest.approx((300, 140, 160, 160), abs=4)


@pytest.mark.parametrize(
    ("declared", "size", "drawn"),
    [
        ('width="480" viewBox="0 0 30 12"', (480, 192), (1600, 640)),
        ('width="100%" viewBox="5,5,30,12"', (30, 12), (1600, 640)),
        ('width="210mm" height="297mm" viewBox="0 0 210 297"', (793.7, 1122.52), (1131, 1600)),
        ('viewBox="0 0 10.5 3.2"', (10.5, 3.2), (1600, 488)),
        ("", (50, 20), (1600, 640)),
    ],
)
def test_an_svg_has_the_size_that_it_declares(declared, size, drawn):
    picture = images.decode(svg('<rect width="50" height="20"/>', declared))
    assert ((picture.width, picture.height), picture.image.size) == (size, drawn)


def test_a_stored_drawing_keeps_the_size_that_its_boxes_refer_to():
    picture = images.decode(media.Original.of(svg(MARK, 'viewBox="0 0 10.5 3.2"'), 1600, 437))
    assert (picture.width, picture.height) == picture.image.size == (1600, 437)


def test_newer_css_colours_are_not_drawn_black():
    teal = [
        'style="fill:#008080;fill:color(display-p3 0.2149 0.4945 0.4979);fill-opacity:1;"',
        'fill="color(srgb 0 0.502 0.502)"',
        'style="fill:oklch(54.31% 0.0927 194.77)"',
        'style="fill:hsl(180deg 100% 25.1%)"',
        'style="fill:light-dark(rgb(0, 128, 128), rgb(9, 9, 9))"',
        'style="fill:var(--ink)"',
        'fill="var(--unset, teal)"',
        'fill="teal" style="fill:color-mix(in srgb, red, blue)"',
        'fill="#008080 icc-color(press, 1, 0, 0.4, 0.2)"',
        'class="wide"',
    ]
    sheet = "<style>:root{--ink:teal}.wide{fill:teal;fill:color(--own 1 2 3)}</style>"
    body = "".join(f'<rect x="{3 * at}" width="3" height="12" {paint}/>' for at, paint in enumerate(teal))
    row = np.asarray(images.decode(svg(sheet + body)).image, int)[320, 80::160]
    assert np.abs(row - (0, 128, 128)).max() <= 3
    with pytest.raises(Invalid, match=r"color-mix.*is not read"):
        images.decode(svg('<rect width="9" height="9" fill="color-mix(in srgb, red, blue)"/>'))


def test_an_svg_as_drawing_programs_write_it():
    prologue = (
        '\ufeff<?xml version="1.0" encoding="utf-8"?>\n<!-- ' + "A licence. " * 500 + "-->\n"
        '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [\n<!ENTITY ink "red">\n]>\n'
    )
    body = (
        '<defs><rect id="r" width="9" height="9" fill="&ink;"/></defs><a href="x"><use xlink:href="#r"/></a>'
    )
    data = svg(body, 'width="1in" height="2in"', prologue)
    assert images.size(data) == (96, 192) and shows_red(data)


@pytest.mark.parametrize(
    ("data", "size"),
    [
        (svg('<rect x="9" y="3" width="12" height="6" fill="white"/>'), (1600, 640)),
        (pdf("1 g 9 3 12 6 re f"), (640, 1600)),
    ],
    ids=["SVG", "PDF"],
)
def test_a_white_mark_stays_visible(data, size):
    drawn = images.decode(data).image.convert("L")
    assert (drawn.size, drawn.getpixel((0, 0)), drawn.getpixel((size[0] // 2, size[1] // 2))) == (
        size,
        0,
        255,
    )


def test_an_svg_reads_no_other_file_or_address(tmp_path, monkeypatch):
    def image(target):
        return f'<image width="9" height="9" xlink:href="{target}"/>'

    monkeypatch.chdir(tmp_path)
    for name in "red.png", "#red.png", "data:red.png":
        RED.save(tmp_path / name)
    path = tmp_path / "red.png"
    assert shows_red(svg(image(embedded(encode(RED), "image/png"))))
    for target in "#red.png", "data:red.png", embedded(svg(image(path)), "image/svg+xml"):
        assert not shows_red(svg(image(target)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/red.png"
        for body in image(path), image(address), f'<filter id="f"><feImage href="{path}"/></filter>':
            with pytest.raises(Invalid, match="no other file is read"):
                images.decode(svg(body))
        with pytest.raises(Invalid, match="undefined entity"):
            images.decode(
                svg("<text>&e;</text>", prologue=f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{address}">]>')
            )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("data", [svg(MARK)[:-9], b"%PDF-1.4 and no more"], ids=["SVG", "PDF"])
def test_a_damaged_drawing_is_refused(data):
    with pytest.raises(Invalid, match="cannot be drawn"):
        images.decode(data)


def test_a_drawing_that_would_take_minutes_is_stopped(monkeypatch):
    monkeypatch.setattr(vectors, "SECONDS", 1)
    noise = '<filter id="f"><feTurbulence baseFrequency="1" numOctaves="20"/></filter>'
    with pytest.raises(TooLarge, match="Export it as a PNG"):
        images.decode(svg(noise + '<rect width="30" height="12" filter="url(#f)"/>' * 500))
