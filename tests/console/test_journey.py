"""A new user's way through the console, in the second browser and on the other deployment."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.console import browsers
from tests.console.driving import acme_at, clip, photo, zipped
from tests.live import Redis, Server, Worker
from tests.pictures import encode, logo


def test_in_firefox(driver, visit, server, collection):
    with browsers.firefox(driver) as firefox:
        journey(visit(server, collection, firefox))


def test_with_redis_and_two_workers(visit, installed, collection, tmp_path):
    installed("redis-server")
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(tmp_path))
        server = stack.enter_context(Server(tmp_path / "data", "--redis-url", redis.url)).wait("/healthz")
        for worker in [stack.enter_context(Worker(server.data, redis.url)) for _ in range(2)]:
            worker.wait()
        console = visit(server.wait(), collection)
        journey(console)
        console.page.close()


def journey(console):
    page = console.page
    page.goto(f"{console.server.url}/#/collections")
    console.button("New collection").click()
    page.get_by_label("Name").fill(console.collection)
    console.button("Create").click()
    console.heading("Teach").wait_for()

    console.hand_over({"acme.png": encode(logo(1))})
    page.get_by_label("Label", exact=True).fill("Acme")
    console.drag((4, 4, 232, 232), 240)
    console.button("Teach").click()
    expect(console.heading("Taught")).to_be_visible()
    console.hand_over({"more.zip": zipped({"Globex/a.png": encode(logo(2))})})
    expect(page.locator(".made .label")).to_have_text(["Globex 1"])
    console.button("Import").click()
    console.job_ended()
    expect(page.get_by_text("Taught 1 reference.")).to_be_visible()

    console.tab("Recognise")
    console.hand_over({"photo.png": encode(photo()[0])})
    expect(console.found).to_have_count(2)
    expect(page.locator("canvas.heat")).to_be_visible()
    console.button("Zoom in").click()
    for label, box in photo()[1].items():
        assert console.place(page.locator(".anchor", has_text=label), 640) == pytest.approx(box, abs=12)
    console.button("Why: Acme").click()
    expect(console.dialog).to_contain_text("match the reference acme.png")
    console.button("Close").click()
    console.button("Nothing: Globex").click()
    expect(console.found).to_have_text(["Acme"])
    console.button("Undo").click()
    expect(console.found).to_have_count(2)

    console.hand_over({"advert.webm": clip()})
    console.job_ended()
    page.get_by_role("button", name="Go to Acme").click()
    expect(page.locator(".transport")).to_contain_text("0:00.6 /")
    assert console.place(page.locator(".anchor"), 480) == pytest.approx(acme_at(0.6), abs=10)

    console.tab("Labels").get_by_role("link", name="Globex").click()
    console.button("Rename").click()
    console.dialog.get_by_role("combobox").fill("Initech")
    page.keyboard.press("Enter")
    expect(console.heading("Initech")).to_be_visible()
    assert console.labels() == {"Acme": 1, "Initech": 1}
