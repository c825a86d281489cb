"""Undo brings back the state before the last action: at the second try, after a reload, and from any page."""

import re

from playwright.sync_api import expect

from tests.console.driving import photo, teach
from tests.pictures import clutter, encode, logo, paste


def stored(console):
    return console.get("/references")["items"]


def undo_last(console, title):
    console.button(f"Undo: {title}").click()
    expect(console.page.get_by_text(f"Undone: {title}.")).to_be_visible()


def relabel(console, old, new):
    console.button(f"Relabel: {old}").click()
    console.dialog.get_by_label("Label of box 1").fill(new)
    console.button("Teach", console.dialog).click()
    expect(console.page.get_by_text(f"Taught as {new}.")).to_be_visible()


def test_corrections_of_one_place_are_undone_one_by_one(console):
    page = console.recognize_photo()
    states = [stored(console)]
    for old, new in (("Acme", "Initech"), ("Initech", "Hooli")):
        relabel(console, old, new)
        states.append(stored(console))
    console.button("Confirm: Hooli").click()
    expect(console.button("Undo: Confirm Hooli")).to_be_visible()

    page.reload()
    console.recognize_photo()
    expect(page.get_by_text(re.compile("^Taught as"))).to_have_text(["Taught as Hooli."])
    undo_last(console, "Confirm Hooli")
    assert stored(console) == states[2]
    expect(page.locator(".corrections .success")).to_be_visible()
    console.button("Undo").click()
    expect(page.get_by_text("Taught as Initech.")).to_be_visible()
    expect(console.found.filter(has_text="Initech")).to_be_visible()
    assert stored(console) == states[1]

    console.tab("Labels")
    undo_last(console, "Label Acme as Initech")
    expect(page.locator(".tile > bdi")).to_have_text(["Acme", "Globex"])
    assert stored(console) == states[0]
    expect(page.locator(".undo button")).to_have_count(0)


def test_nothing_on_one_of_three_relabelled_boxes_is_undone(console):
    scene = clutter(3, (720, 260))
    for x in (130, 360, 590):
        paste(scene, logo(1), (x, 130), 0.7)
    page = console.open("recognize")
    console.hand_over({"row.png": encode(scene)})
    expect(page.locator(".anchor")).to_have_count(3)
    relabel(console, "Acme", "Initech")
    before = stored(console)
    assert len(before[-1]["boxes"]) == 3

    page.locator(".anchor").first.click()
    console.button("Nothing: Initech").click()
    expect(page.locator(".corrections button")).to_have_text(["Remove", "Undo"])
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    console.button("Undo").click()
    expect(page.locator(".corrections button")).to_have_text(["Undo"])
    assert stored(console) == before


def test_an_id_that_exists_is_replaced_only_when_asked_and_comes_back(console):
    teach(console.server, console.collection, logo(3), "Hooli", "old.png", external_id="sku")
    before = stored(console)
    page = console.open("teach")
    console.hand_over({"a.png": encode(logo(4)), "b.png": encode(logo(5))})
    for name in ("b.png", "a.png"):
        page.get_by_title(name, exact=True).click()
        page.get_by_text("Your own id and metadata").click()
        page.get_by_label("External id").fill("sku")
    console.button("Named after their files").click()
    expect(page.get_by_role("alert")).to_contain_text("a.png and b.png have the same external id")

    console.button("Teach").click()
    expect(console.dialog).to_contain_text("sku is now old.png, taught as Hooli")
    console.button("Cancel").click()
    assert stored(console) == before
    for then in ("Next file", None):
        console.button("Teach").click()
        console.button("Replace").click()
        expect(console.heading("Taught")).to_be_visible()
        if then:
            console.button(then).click()
    expect(page.locator(".chip small")).to_have_text(["Replaced", "sku"])

    console.button("Undo").click()
    expect(page.get_by_role("button", name="a.png, sku: taught")).to_be_visible()
    undo_last(console, "Teach a.png")
    assert stored(console) == before
    assert console.send("GET", f"/references/{before[-1]['id']}/file").content == encode(logo(3))


def test_an_edit_and_a_deletion_are_undone_but_a_later_change_needs_a_yes(console):
    id = teach(console.server, console.collection, logo(3), "Hooli", "h.png", external_id="sku")["id"]
    before = stored(console)
    page = console.open("references")
    tile = page.locator(".tile", has_text="sku")
    tile.click()
    page.get_by_label("Label", exact=True).fill("")
    console.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Type a label")
    page.get_by_label("Label", exact=True).fill("Initech")
    console.button("Save").click()
    expect(tile).to_contain_text("Initech")
    tile.click()
    console.button("Delete").click()
    console.button("Delete", page.get_by_role("dialog", name="Delete this reference?")).click()
    undo_last(console, "Delete sku")
    expect(tile).to_contain_text("Initech")

    console.send("PATCH", f"/references/{id}", json={"metadata": {"price": 3}})
    console.button("Undo: Edit sku").click()
    expect(console.dialog).to_contain_text("'sku' was changed after this action")
    console.button("Undo", console.dialog).click()
    expect(tile).to_contain_text("Hooli")
    assert stored(console) == before


def test_a_correction_is_judged_at_its_place_wherever_the_slider_stands(console):
    answer = console.send("POST", "/recognize", content=encode(photo()[0])).json()
    console.page.route("**/recognize?*", lambda route: route.fulfill(json=answer))
    page = console.recognize_photo()
    console.button("Teach from this").click()
    console.drag((20, 330, 160, 130), 640)
    console.dialog.get_by_label("Label of box 1").fill("Acme")
    console.button("Teach", console.dialog).click()
    expect(page.locator(".corrections .warning")).to_contain_text("But Acme is not found there")
    page.get_by_role("slider").fill("1")
    expect(page.locator(".corrections .warning")).to_contain_text("But Acme is not found there")
    expect(page.locator(".corrections .success")).to_have_count(0)
