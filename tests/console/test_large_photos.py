"""Crowds, zoom, a region, and files whose turn a browser would get wrong."""

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from tests.console.driving import names_are_legible, photo
from tests.live import wait_for
from tests.pictures import encode, logo

XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF></x:xmpmeta>"""


def test_150_boxes_are_counted_and_stay_legible_while_zooming_and_panning(console):
    shelf, marks = Image.new("RGB", (2250, 1500), "grey"), [logo(seed).resize((136, 136)) for seed in (1, 2)]
    for at in range(150):
        shelf.paste(marks[at >= 90], (at % 15 * 150 + 7, at // 15 * 150 + 7))
    page = console.open("recognize")
    console.hand_over({"shelf.jpg": encode(shelf, "JPEG")})
    expect(page.get_by_text("Found 2 labels, in 150 places")).to_be_visible()
    expect(page.locator(".finding", has_text="Acme")).to_contain_text("× 90")
    wait_for(lambda: names_are_legible(page))

    before, port = page.locator(".frame").bounding_box(), page.locator(".port").bounding_box()
    console.button("Zoom in").click()
    console.button("Zoom in").click()
    expect(page.locator(".frame img")).to_have_js_property("naturalWidth", 2250)
    expect(page.locator(".tag:visible")).to_have_count(150)
    zoomed = page.locator(".frame").bounding_box()
    assert zoomed["width"] == pytest.approx(4 * before["width"], rel=0.03)
    page.mouse.move(port["x"] + 300, port["y"] + 200)
    page.mouse.down()
    page.mouse.move(port["x"] + 100, port["y"] + 150, steps=3)
    page.mouse.up()
    panned = page.locator(".frame").bounding_box()
    assert (panned["x"] - zoomed["x"], panned["y"] - zoomed["y"]) == pytest.approx((-200, -50), abs=2)
    expect(page.locator(".chosen")).to_have_count(0)

    console.button("Fit the picture").click()
    page.locator(".anchor", has_text="Globex").first.click()
    expect(page.get_by_text("Only the chosen place")).to_be_visible()


def test_a_region_and_the_detail_narrow_the_request(console):
    page = console.recognize_photo()
    page.get_by_text("Search options").click()
    console.button("Choose a region").click()
    console.drag((30, 30, 280, 280), 640)
    console.button("Search here").click()
    expect(console.found).to_have_text(["Acme"])
    # The picture may still be settling into its place.
    wait_for(lambda: console.place(page.locator(".anchor"), 640) == pytest.approx(photo()[1]["Acme"], abs=12))

    with page.expect_request("**/recognize?*detail=coarse&region=*"):
        page.get_by_label("Detail").select_option("coarse")
    console.button("Everywhere").click()
    expect(console.found).to_have_count(2)
    expect(page.locator("pre")).to_contain_text("detail=coarse")


def test_an_answer_that_a_limit_cut_short_says_so(console):
    def cut_short(route):
        answer = console.server.http.post(route.request.url, content=encode(photo()[0])).json()
        route.fulfill(json=answer | {"truncated": ["places"]})

    console.page.route("**/recognize?*", cut_short)
    expect(console.recognize_photo().get_by_text("may be incomplete")).to_contain_text("A smaller region")


def test_a_mirrored_thing_is_named_so(console):
    page = console.open("recognize")
    scene = photo()[0].copy()
    scene.paste(ImageOps.mirror(scene.crop((0, 0, 320, 480))))
    console.hand_over({"selfie.png": encode(scene)})
    expect(page.locator(".tag", has_text="Acme")).to_contain_text("mirrored")
    expect(page.locator(".tag", has_text="Globex")).not_to_contain_text("mirrored")


def test_boxes_lie_on_the_thing_however_the_file_is_turned(console):
    exif, sideways = Image.Exif(), photo()[0].rotate(90, expand=True)
    exif[0x0112] = 6
    page = console.open("recognize")
    for name, data in {
        "xmp.jpg": encode(sideways, "JPEG", xmp=XMP),
        "exif.webp": encode(sideways, "WEBP", exif=exif),
        "exif.tif": encode(sideways, "TIFF", exif=exif),
    }.items():
        console.hand_over({name: data})
        shown = page.get_by_role("img", name=name)
        expect(shown).to_have_js_property("naturalWidth", 640)
        place = console.place(page.locator(".anchor", has_text="Acme"), 640)
        assert place == pytest.approx(photo()[1]["Acme"], abs=12)
