"""External ids, metadata, filters, the search for a source, and a collection's settings."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.driving import photo, teach
from tests.pictures import clutter, encode, logo


def add_filter(page, text):
    page.get_by_label("Filter by metadata").fill(text)
    page.keyboard.press("Enter")


def test_an_id_and_metadata_are_taught_replaced_and_found_again(console):
    page = console.open("teach")
    for seed in (3, 4):
        console.hand_over({f"{seed}.png": encode(logo(seed))})
        page.get_by_text("Your own id and metadata").click()
        page.get_by_label("External id").fill("sku-7")
        page.get_by_label("Metadata").fill("shop: north")
        console.button("Teach").click()
        expect(page.get_by_role("alert")).to_contain_text("Metadata is a JSON object")
        page.get_by_label("Metadata").fill('{"shop": "north", "ean": 90071992547409931}')
        console.button("Teach").click()
        if seed == 4:
            console.button("Replace").click()
        expect(console.heading("Taught")).to_be_visible()
    expect(page.get_by_text("It replaced the reference that had this external id.")).to_be_visible()
    [stored] = console.get("/references", external_id="sku-7")["items"]
    assert (stored["filename"], stored["labels"]) == ("4.png", ["sku-7"])
    assert stored["metadata"] == {"shop": "north", "ean": 90071992547409931}

    add_filter(console.tab("References"), "shop:north")
    expect(page.locator(".tile small")).to_have_text(["sku-7"])
    page.get_by_label("External id").fill("sku-8")
    expect(page.get_by_text("No reference matches")).to_be_visible()


def test_a_labels_metadata_comes_with_its_answer_and_a_filter_narrows_that(console):
    teach(console.server, console.collection, logo(2).rotate(3), "Globex", metadata='{"shop": "north"}')
    page = console.open("labels")
    page.get_by_role("link", name="Globex").click()
    console.button("Edit the metadata").click()
    page.get_by_label("A JSON object").fill('{"price": 4.5}')
    console.button("Save").click()
    expect(page.locator(".metadata dd")).to_have_text(["4.5"])

    console.recognize_photo()
    expect(page.locator(".result", has_text="Globex").locator(".metadata > *")).to_have_text(["price", "4.5"])
    page.get_by_text("Search options").click()
    add_filter(page, "shop:north")
    expect(console.found).to_have_text(["Globex"])
    console.button("Remove the filter shop:north").click()
    expect(console.found).to_have_count(2)


def test_the_source_of_a_crop_and_near_copies_are_listed(console):
    source = clutter(5)
    teach(console.server, console.collection, source, "", external_id="archive-5")
    teach(console.server, console.collection, encode(logo(1), "JPEG"), "Acne", "again.jpg")
    page = console.open("recognize")
    console.hand_over({"crop.png": encode(source.crop((100, 60, 560, 420)))})
    console.button("Find the source").click()
    expect(console.dialog.locator(".tile > bdi")).to_have_text(["archive-5"])
    console.button("Close").click()

    console.tab("References").get_by_role("link", name="Find near copies").click()
    expect(console.heading("2 near copies, with different labels")).to_be_visible()
    assert sorted(page.locator(".tile > bdi").all_inner_texts()) == ["Acme", "Acne"]
    expect(page.get_by_text("240 × 240 pixels")).to_have_count(2)
    expect(page.locator("tbody td")).to_have_text(
        ["1. mark.png", "2. again.jpg", re.compile(r"^[01]\.\d\d$")]
    )
    page.locator(".tile", has_text="Acne").click()
    page.get_by_label("Label", exact=True).fill("Acme")
    console.button("Save").click()
    expect(console.heading("2 near copies")).to_be_visible()


def test_the_slider_gives_way_to_a_new_threshold_and_ends_with_its_photo(console):
    page = console.recognize_photo()
    page.get_by_role("slider").fill("0.08")
    console.tab("Settings")
    page.get_by_label("From 0 to 1").fill("0.7")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The threshold is now 0.7.")).to_be_visible()
    assert console.get()["threshold"] == 0.7
    console.tab("Recognise")
    expect(page.get_by_role("slider")).to_have_value("0.7")
    page.get_by_role("slider").fill("1")
    console.hand_over({"other.png": encode(photo()[0])})
    expect(page.get_by_role("slider")).to_have_value("0.7")


def test_the_network_is_turned_on_with_its_job_and_off_again(console):
    pytest.importorskip("onnxruntime")
    page = console.open("settings")
    console.button("Turn on").click()
    console.job_ended()
    expect(page.get_by_text("Embedded 2 regions.")).to_be_visible()
    assert console.get()["network"]
    console.button("Turn off").click()
    expect(console.button("Turn on")).to_be_focused()
    assert not console.get()["network"]
