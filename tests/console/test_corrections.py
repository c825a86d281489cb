"""A correction belongs to its file, teaches the outline, and says so when it does not do what was meant."""

import numpy as np
from playwright.sync_api import expect

from tests.console.driving import photo, teach
from tests.pictures import clutter, encode, logo, paste


def test_nothing_is_found_again_with_its_file_and_can_be_undone(console):
    page = console.recognize_photo()
    console.button("Nothing: Acme").click()
    expect(console.found).to_have_text(["Globex"])

    page.reload()
    console.settled()
    console.hand_over({"renamed.png": encode(photo()[0])})
    expect(page.get_by_text("Taught as a counter-example.")).to_be_visible()
    console.button("Undo").click()
    expect(console.found).to_have_count(2)
    assert console.get("/references", background=True)["items"] == []


def test_the_tilted_outline_is_taught_and_not_its_bounding_box(console):
    page = console.recognize_photo()
    console.button("Nothing: Globex").click()
    expect(console.found).to_have_text(["Acme"])
    [counter] = console.get("/references", background=True)["items"]
    corners = np.array(counter["polygons"][0])
    np.testing.assert_allclose(np.hypot(*(corners - np.roll(corners, 1, 0)).T), 0.8 * 240, atol=12)
    expect(page.locator(".corrections .warning")).to_have_count(0)


def test_a_correction_that_takes_another_result_away_says_so(console):
    page = console.recognize_photo()
    console.button("Teach from this").click()
    page.get_by_role("checkbox", name="Counter-example").check()
    console.drag(photo()[1]["Acme"], 640)
    console.button("Teach", console.dialog).click()
    expect(page.get_by_text("This also took away other results: Acme.")).to_be_visible()


def test_with_the_classifier_a_correction_says_why_it_does_not_hold(console):
    for seed, label in enumerate(["Acme", "Globex"], 1):
        for shot in range(3):
            scene = clutter(10 * seed + shot, (240, 240))
            paste(scene, logo(seed), (120, 120), 0.8, 12 * shot)
            teach(console.server, console.collection, scene, label)
    page = console.open("recognize")
    console.hand_over({"mark.png": encode(logo(1).rotate(5))})
    page.get_by_text("Search options").click()
    expect(page.get_by_label("Method")).to_have_count(0)

    # Trained elsewhere: the open page learns of it.
    console.server.finished(console.send("POST", "/train").json())
    page.evaluate("dispatchEvent(new Event('focus'))")
    page.get_by_label("Method").select_option("snn")
    expect(page.get_by_title("Method")).to_have_text("snn")
    console.button("Relabel: Acme").click()
    console.dialog.get_by_role("combobox").first.fill("Initech")
    console.button("Teach", console.dialog).click()
    expect(page.get_by_text("The classifier knows only what it was trained on")).to_be_visible()
    expect(page.get_by_text("3 labels, learnt from 9 references.")).to_be_visible()


def test_on_a_phone_undo_is_in_sight_and_uncovered(visit, console):
    phone = visit(console.server, console.collection, viewport={"width": 360, "height": 640}, has_touch=True)
    page = phone.open("teach")
    phone.hand_over({"a.png": encode(logo(3)), "b.png": encode(logo(4))})
    phone.button("Named after their files").click()
    toast = page.locator(".toast").bounding_box()
    assert toast["y"] + toast["height"] < page.locator("main h1").evaluate("(title) => title.offsetTop")

    phone.recognize_photo()
    phone.button("Nothing: Globex").click()
    expect(phone.found).to_have_text(["Acme"])
    expect(phone.button("Undo")).to_be_in_viewport(ratio=1)
