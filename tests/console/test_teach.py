"""Teaching single images, batches, folders and zips."""

import io
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.console.driving import photo
from tests.pictures import encode, logo


def test_a_drawn_box_is_what_is_learnt(console):
    page = console.open("teach")
    console.hand_over({"shelf.png": encode(photo()[0])})
    console.button("Teach").click()
    expect(page.get_by_role("alert")).to_contain_text("Type a label")
    page.get_by_label("Label", exact=True).fill("Initech")

    x, y, width, height = photo()[1]["Acme"]
    frame = page.locator(".frame").bounding_box()
    scale = frame["width"] / 640
    page.mouse.move(frame["x"] + (x + width) * scale, frame["y"] + (y + height) * scale)
    page.mouse.down()
    page.mouse.move(frame["x"] + x * scale, frame["y"] + y * scale, steps=3)
    page.mouse.up()
    console.button("Teach").click()

    expect(page.get_by_text("Near copy")).to_contain_text("Acme")
    [reference] = console.get("/references", label="Initech")["items"]
    [box] = reference["boxes"]
    assert [box["x"], box["y"], box["width"], box["height"]] == pytest.approx([x, y, width, height], abs=2)
    expect(page.get_by_text(f"Learnt {reference['descriptors']:,} features.")).to_be_visible()
    centres = page.locator(".keypoint").evaluate_all(
        "(all) => all.map((c) => [c.cx, c.cy].map((v) => v.baseVal.value))"
    )
    assert len(centres) > 20
    assert all(x - 3 <= cx <= x + width + 3 and y - 3 <= cy <= y + height + 3 for cx, cy in centres)

    console.button("Undo").click()
    expect(page.get_by_label("Label of box 1")).to_have_value("Initech")
    assert "Initech" not in console.labels()


def test_a_batch_goes_on_past_a_refused_file(console):
    page = console.open("teach")
    blank = encode(Image.new("RGB", (200, 200), "white"))
    console.hand_over(
        {"Hooli.png": encode(logo(3)), "blank.png": blank, "Umbrella v1.2.png": encode(logo(4))}
    )
    console.button("Named after their files").click()
    expect(page.get_by_text("Taught 2 of 3 files.")).to_be_visible()
    url = f"/v1/collections/{console.collection}/references"
    refusal = console.server.http.post(url, files={"file": blank}, data={"label": "blank"})
    expect(page.get_by_role("alert")).to_have_text(refusal.json()["detail"])
    assert set(console.labels()) == {"Acme", "Globex", "Hooli", "Umbrella v1.2"}


def test_a_folder_and_a_zip_are_imported(console, tmp_path):
    for path, data in {
        "Hooli/a.png": encode(logo(3)),
        "株式会社/b.png": encode(logo(4)),
        "Hooli/cut.png": b"\x89PNG",
    }.items():
        (tmp_path / "brands" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "brands" / path).write_bytes(data)
    page = console.open("teach")
    console.choose("Choose a folder", tmp_path / "brands")
    console.button("Import").click()
    expect(page.get_by_text("Taught 2 references; skipped 1.")).to_be_visible()
    expect(page.get_by_role("cell", name="Hooli/cut.png").first).to_be_visible()

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("list.csv", "path,label\nc.png,Café\n".encode("cp1252"))
        packed.writestr("c.png", encode(logo(5)))
    console.hand_over({"more.zip": archive.getvalue()})
    page.get_by_text("Not in UTF-8?").click()
    page.get_by_label("The list's encoding").select_option("cp1252")
    console.button("Import").click()
    expect(page.get_by_text("Taught 1 reference.")).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "Hooli", "株式会社", "Café"}
