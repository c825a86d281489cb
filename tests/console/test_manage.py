"""Collections, labels, references and the model."""

import json
import re

from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests.console.driving import teach
from tests.pictures import clutter, encode, logo, paste


def test_a_new_collection_says_what_to_do_and_is_deleted_only_when_confirmed(visit, server, collection):
    collection = f"0-{collection}"  # on the first page, however many other tests have made
    console = visit(server, collection)
    page = console.page
    page.goto(f"{server.url}/#/collections")
    console.button("New collection").click()
    page.get_by_label("Name").fill("no way?")
    console.button("Create").click()
    expect(page.get_by_role("alert")).to_have_text(
        server.http.put("/v1/collections/no way%3F").json()["detail"]
    )
    page.get_by_label("Name").fill(collection)
    page.get_by_role("radio", name="Scenes and textures").check()
    page.get_by_label("Encoding").select_option("vlad")
    console.button("Create").click()
    expect(console.heading("Teach")).to_be_visible()
    assert (console.get()["features"], console.get()["encoding"]) == ("dense-sift", "vlad")

    for tab in ("Recognise", "Labels", "References", "Model"):
        expect(console.tab(tab).locator(".empty").get_by_role("link", name="Teach an image")).to_be_visible()

    page.get_by_role("link", name="Collections").click()
    console.button(f"Delete {collection}").click()
    console.button("Cancel").click()
    assert console.get()["name"] == collection
    console.button(f"Delete {collection}").click()
    console.button("Delete", console.dialog).click()
    expect(page.get_by_text(f"Deleted {collection}.")).to_be_visible()
    page.goto(f"{server.url}/#/c/{collection}/labels")
    expect(page.get_by_text(f"There is no collection named '{collection}'.")).to_be_visible()


def test_labels_are_paged_and_searched_by_the_service(console):
    names = [f"item {number:02}" for number in range(70)]
    teach(console.server, console.collection, logo(3), names)
    page = console.open("labels")
    tiles, seen = page.locator(".tile > bdi"), []
    for number, size in enumerate((30, 30, 12), 1):
        expect(page.get_by_text(f"Page {number}")).to_be_visible()
        expect(tiles).to_have_count(size)
        seen += tiles.all_inner_texts()
        if size == 30:
            console.button("Next").click()
    assert sorted(seen) == ["Acme", "Globex", *names]
    expect(console.button("Next")).to_be_disabled()

    tiles.last.click()
    console.button("Delete").click()
    console.button("Delete", console.dialog).click()
    expect(page.get_by_text("Page 3")).to_be_visible()
    expect(tiles).to_have_count(11)
    names.pop()

    page.get_by_role("searchbox").fill("m 6")
    expect(tiles).to_have_text(names[60:])
    expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 240)
    tiles.first.click()
    expect(console.heading("item 60")).to_be_visible()
    page.locator(".back").click()
    expect(tiles).to_have_text(names[60:])
    page.get_by_role("searchbox").fill("%")
    expect(page.get_by_text("No label matches")).to_be_visible()


def test_rename_merge_and_delete_a_label(console):
    page = console.open("labels")
    page.get_by_role("link", name="Acme").click()

    def send(action, name):
        console.dialog.get_by_role("combobox").fill(name)
        console.button(action, console.dialog).click()

    console.button("Rename").click()
    send("Rename", "Globex")
    expect(page.get_by_role("alert")).to_contain_text("use Merge")
    send("Rename", "Acme / EU")
    expect(console.heading("Acme / EU")).to_be_visible()
    assert console.labels() == {"Acme / EU": 1, "Globex": 1}

    merged = page.url
    console.button("Merge").click()
    send("Merge", "Glob")
    expect(page.get_by_role("alert")).to_contain_text("No other label has this name")
    send("Merge", "Globex")
    expect(console.heading("Globex")).to_be_visible()
    assert console.labels() == {"Globex": 2}
    page.goto(merged)
    expect(page.get_by_text("is gone")).to_be_visible()
    expect(console.button("Try again")).to_have_count(0)
    page.go_back()

    console.button("Delete").click()
    console.button("Delete", console.dialog).click()
    expect(page.get_by_text("No labels yet")).to_be_visible()
    assert console.get()["references"] == 0


def test_edit_download_and_delete_a_reference(console):
    box = {"label": "Hooli", "x": 10, "y": 20, "width": 200, "height": 180}
    form = {"boxes": json.dumps([box]), "label": "shelf", "metadata": '{"sku": 7}'}
    data = encode(logo(3))
    url = f"/v1/collections/{console.collection}/references"
    id = console.server.http.post(url, files={"file": ("h.png", data)}, data=form).json()["id"]
    page = console.open("references")
    tile = page.locator(".tile", has_text="h.png")
    tile.click()
    page.get_by_label("Label of box 1").fill("Initech")
    console.button("Save").click()
    expect(tile).to_contain_text("Initech")
    edited = console.get(f"/references/{id}")
    assert sorted(edited["labels"]) == ["Initech", "shelf"]
    assert (edited["boxes"], edited["metadata"]) == ([{**box, "label": "Initech"}], {"sku": 7})

    tile.click()
    with page.expect_download() as download:
        console.button("Download").click()
    assert download.value.path().read_bytes() == data
    console.button("Delete").click()
    console.button("Delete", page.get_by_role("dialog", name="Delete this reference?")).click()
    expect(page.locator(".tile")).to_have_count(2)
    assert console.get(f"/references/{id}")["status"] == 404


def test_an_edit_warns_as_teaching_does_and_hands_the_focus_back(console):
    scene = Image.new("RGB", (640, 480), "white")
    paste(scene, logo(3), (130, 130))
    ImageDraw.Draw(scene).rectangle((497, 347, 499, 349), "#dddddd")
    teach(console.server, console.collection, scene, "Hooli")
    page = console.open("references")
    tile = page.locator(".tile", has_text="Hooli")
    tile.click()
    expect(console.button("Add a box")).to_be_visible()
    console.drag((450, 300, 100, 100), 640)
    console.button("Save").click()
    expect(page.locator(".toast")).to_contain_text("Weak reference")
    expect(tile).to_be_focused()


def test_train_see_the_figures_and_patches_then_prune(console):
    for seed, label in enumerate(["Acme", "Globex"], 1):
        for shot in range(4):
            scene = clutter(10 * seed + shot, (240, 240))
            paste(scene, logo(seed), (120, 120), 0.7, 12 * shot)
            teach(console.server, console.collection, scene, label)
    page = console.open("model")
    console.button("Train").click()
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    console.job_ended()
    expect(console.button("Train again")).to_be_visible()
    trained = console.get()
    expect(page.locator(".figures dd").first).to_have_text(f"{trained['model']['figures']['top1']:.0%}")
    expect(
        page.get_by_text("in use" if trained["model"]["used"] else "not in use", exact=True)
    ).to_be_visible()
    expect(page.get_by_role("row", name="Voting alone").locator("td").nth(1)).to_have_text(
        f"{trained['model']['figures']['vote']['top1']:.0%}"
    )

    page.get_by_role("link", name="Acme").first.click()
    page.locator(".tile", has_text="Acme").click()
    expect(page.get_by_role("img", name="Patch 1", exact=True)).to_be_visible()
    [own] = [each for each in trained["model"]["figures"]["labels"] if each["label"] == "Acme"]
    expect(page.locator(".figures dd")).to_have_text(["5", f"{own['precision']:.0%}", f"{own['recall']:.0%}"])

    console.tab("Model").get_by_label("Keep").fill(str(trained["descriptors"] // 2))
    console.button("Prune").click()
    console.job_ended()
    expect(console.button("Undo pruning")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Top-1, too high")).to_be_visible()
    expect(page.locator(".figures dt").first).to_have_text("Top-1, too high")
    assert console.get()["descriptors"] <= trained["descriptors"] // 2

    for reference in console.get("/references")["items"][2:]:
        console.send("DELETE", f"/references/{reference['id']}")
    page.reload()
    expect(
        page.get_by_text("It cannot be trained again until a label has 3 different images.")
    ).to_be_visible()
    expect(page.get_by_text(re.compile("train again", re.IGNORECASE))).to_have_count(0)
    console.button("Undo pruning").click()  # which, with nothing left to train on, removes the model
    console.job_ended()
    expect(page.get_by_text("Not trained yet")).to_be_visible()
    assert console.get()["model"] is None
