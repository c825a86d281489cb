"""Recognising, and asking why."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from tests.console.driving import photo
from tests.pictures import clutter, encode, logo, paste

# The red of the heat map at a place, given as shares of its width and height.
WARMTH = """(canvas, [x, y]) =>
  canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data[0]"""


def warmth(page, label):
    x, y, width, height = photo()[1][label]
    return page.locator("canvas.heat").evaluate(WARMTH, [(x + width / 2) / 640, (y + height / 2) / 480])


def test_boxes_heat_maps_and_curl_line(console, tmp_path):
    name = "it's a $(photo).png"
    page = console.recognize_photo(name)
    assert sorted(console.found.all_inner_texts()) == ["Acme", "Globex"]
    for label, box in photo()[1].items():
        assert console.place(page.locator(".anchor", has_text=label), 640) == pytest.approx(box, abs=12)
    assert {"decode", "features", "search"} <= set(page.locator(".timings dt").all_text_contents())

    (tmp_path / name).write_bytes(encode(photo()[0]))
    line = page.locator("pre").inner_text()
    answer = json.loads(
        subprocess.check_output(line, shell=True, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"})
    )
    assert [result["label"] for result in answer["labels"]] == console.found.all_inner_texts()
    shown = [float(text) for text in page.locator(".result .score").all_inner_texts()]
    assert shown == pytest.approx([result["score"] for result in answer["labels"]], abs=0.006)

    assert min(warmth(page, "Acme"), warmth(page, "Globex")) > 80
    both = page.locator("canvas.heat").element_handle()
    page.locator(".finding", has_text="Acme").click()
    both.wait_for_element_state("hidden")
    assert warmth(page, "Acme") > 80 > warmth(page, "Globex")
    expect(page.locator(".outline")).to_have_count(1)
    page.get_by_role("checkbox", name="Heat map").uncheck()
    expect(page.locator("canvas.heat")).to_have_count(0)


def test_the_threshold_hides_and_shows_labels_without_asking_again(console):
    asked = []

    def rescore(route):
        """Real scores are too near 1 for the slider to part them."""
        answer = console.server.http.post(route.request.url, content=encode(photo()[0])).json()
        for result in answer["labels"]:
            result["score"] = {"Acme": 0.9, "Globex": 0.617}[result["label"]]
        answer["labels"].sort(key=lambda result: -result["score"])
        asked.append(route.request.url)
        route.fulfill(json=answer)

    console.page.route("**/recognize?*", rescore)
    page = console.recognize_photo()
    page.get_by_role("slider").fill("0.95")
    expect(page.get_by_text("The closest is Acme, at 0.90.")).to_be_visible()
    expect(page.locator(".outline")).to_have_count(0)
    expect(page.locator("pre")).to_contain_text("threshold=0.95")
    for shown in (["Acme"], ["Acme", "Globex"]):
        console.button("Show it").click()
        expect(console.found).to_have_text(shown)
    expect(page.get_by_role("slider")).to_have_value("0.61")
    assert len(asked) == 1


def test_the_heat_map_leaves_out_places_below_the_threshold(console):
    scene = clutter(3, (640, 260))
    paste(scene, logo(1), (160, 130), 0.8)
    paste(scene, logo(1), (480, 130), 0.8)
    answer = console.send("POST", "/recognize", content=encode(scene)).json()
    max(answer["labels"][0]["boxes"], key=lambda box: box["x"])["score"] = 0.2
    console.page.route("**/recognize?*", lambda route: route.fulfill(json=answer))
    page = console.open("recognize")
    console.hand_over({"two.png": encode(scene)})
    heat = page.locator("canvas.heat")
    assert heat.evaluate(WARMTH, [0.25, 0.5]) > 80 > heat.evaluate(WARMTH, [0.75, 0.5])
    first = heat.element_handle()
    page.get_by_role("slider").fill("0.1")
    first.wait_for_element_state("hidden")
    assert heat.evaluate(WARMTH, [0.75, 0.5]) > 80


def test_paste_choose_and_photograph(console):
    page = console.open("recognize")
    console.hand_over({"stranger.png": encode(clutter(9))}, "paste")
    expect(page.get_by_text("Nothing recognised")).to_be_visible()

    console.choose("Choose files", {"name": "a.png", "mimeType": "image/png", "buffer": encode(photo()[0])})
    expect(console.found).to_have_count(2)

    console.button("Camera").click()
    console.button("Take photo").click()
    expect(page.get_by_role("img", name="photo.jpg")).to_be_visible()


def test_a_refusal_is_shown_in_the_servers_words(console):
    page = console.open("recognize")
    console.hand_over({"notes.jpg": b"not an image"})
    refusal = console.server.http.post(
        f"/v1/collections/{console.collection}/recognize", content=b"not an image"
    )
    expect(page.get_by_role("alert")).to_have_text(refusal.json()["detail"])


def test_why_joins_the_same_points_of_query_and_reference(console):
    page = console.recognize_photo()
    console.button("Why: Acme").click()
    expect(console.dialog).to_contain_text("match the reference mark.png")
    page.get_by_role("checkbox", name="Zoom to the matches").uncheck()
    numbers = "(nodes, names) => nodes.map((node) => names.map((name) => Number(node.getAttribute(name))))"
    query, reference = page.locator(".comparison > svg").evaluate_all(numbers, ["x", "y", "width"])
    lines = page.locator("line.pair").evaluate_all(numbers, ["x1", "y1", "x2", "y2"])
    left, top, side, _ = photo()[1]["Acme"]
    assert len(lines) >= 10
    for x1, y1, x2, y2 in lines:
        x, y = (x1 - query[0]) * 640 / query[2], (y1 - query[1]) * 640 / query[2]
        in_reference = (x2 - reference[0]) / reference[2], (y2 - reference[1]) / reference[2]
        assert ((x - left) / side, (y - top) / side) == pytest.approx(in_reference, abs=0.15)
