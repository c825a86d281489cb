"""From turning the history on to a verdict by one key, and the chart of usage."""

import re

import pytest

from insignia import Client
from tests.service.test_history import sighting

expect = pytest.importorskip("playwright.sync_api").expect


def test_one_key_speaks_for_a_group(console, server, collection):
    client, page = Client(server.url, trust_env=False), console.open("review")
    page.get_by_role("link", name="Turn it on in Settings").click()
    page.get_by_label("Days").fill("30")
    console.button("Save history").click()
    page.get_by_text("kept for 30 days").wait_for()
    for background, seed in enumerate((7, 7, 7, 8), 1):
        client.recognize(collection, sighting(seed, background))
    client.recognize(collection, sighting(1, 5), threshold=1)

    def reviews():
        return [(each.labels, bool(each.reference)) for each in client.queries(collection, status="reviewed")]

    def teach(label):
        page.get_by_role("heading", name="3 photos of one thing").wait_for()
        page.keyboard.press("t")
        console.dialog.get_by_label("Label").wait_for()
        page.keyboard.type(f"{label}\n")
        console.button("Confirm Acme").wait_for()

    console.tab("Review")
    teach("Snuff")  # Each of its letters is a key of the page.
    assert client.recognize(collection, sighting(7, 6), history=False).best.label == "Snuff"
    page.keyboard.press("u")
    teach("Initech")
    assert reviews() == [(["Initech"], True)] * 3 and client.collection(collection).references == 5

    page.keyboard.press("c")
    page.get_by_text("1 waiting").wait_for()
    page.keyboard.press("n")
    page.get_by_text("Nothing to review").wait_for()
    assert reviews()[:2] == [(["Acme"], True), ([], False)]

    page.get_by_label("Which queries").select_option("reviewed")
    console.button("Take back").first.click()
    expect(console.button("Take back")).to_have_count(4)
    assert client.collection(collection).references == 5

    page.get_by_role("link", name="Usage").click()
    console.heading("Usage").wait_for()
    page.get_by_role("main").get_by_label("Collection").select_option(collection)
    expect(page.locator(".usage li").last).to_have_accessible_name(re.compile("6 requests, 17% recognised"))
