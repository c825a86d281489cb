"""Teaching single images."""

import pytest
from playwright.sync_api import expect

from tests.console.driving import photo, sides
from tests.pictures import encode, logo


def test_a_drawn_box_is_what_is_learnt(console):
    page = console.open("teach")
    console.hand_over({"shelf.png": encode(photo()[0])})
    console.button("Teach").click()
    expect(page.get_by_role("alert")).to_contain_text("Type a label")
    page.get_by_label("Label", exact=True).fill("Initech")

    x, y, width, height = photo()[1]["Acme"]
    console.drag((x, y, width, height), 640)
    console.button("Teach").click()

    expect(page.get_by_text("Near copy")).to_contain_text("Acme")
    [reference] = console.get("/references", label="Initech")["items"]
    [box] = reference["boxes"]
    assert sides(box) == pytest.approx([x, y, width, height], abs=2)
    expect(page.get_by_text(f"Learnt {reference['descriptors']:,} features.")).to_be_visible()
    centres = page.locator(".keypoint").evaluate_all(
        "(all) => all.map((c) => [c.cx, c.cy].map((v) => v.baseVal.value))"
    )
    assert len(centres) > 20
    assert all(x - 3 <= cx <= x + width + 3 and y - 3 <= cy <= y + height + 3 for cx, cy in centres)

    console.button("Undo").click()
    expect(page.get_by_label("Label of box 1")).to_have_value("Initech")
    assert "Initech" not in console.labels()


def test_a_logo_is_taught_as_svg_and_as_pdf(console):
    star = "M100 10 120 70 190 60 135 110 170 185 100 140 25 180 65 105 10 50 80 70z"
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 200">
      <path d="{star}" fill="navy"/><circle cx="95" cy="100" r="14" fill="gold"/></svg>"""
    page = console.open("teach")
    for name, data in {"star.svg": svg.encode(), "hooli.pdf": encode(logo(3), "PDF")}.items():
        console.hand_over({name: data})
        page.get_by_label("Label", exact=True).fill(name)
        assert page.locator(".frame img").evaluate("(img) => img.decode().then(() => img.naturalWidth)") > 200
        console.button("Teach").click()
        expect(console.heading("Taught")).to_be_visible()
    console.tab("Recognise")
    console.hand_over({"hooli.png": encode(logo(3))})
    expect(console.found).to_have_text(["hooli.pdf"])
