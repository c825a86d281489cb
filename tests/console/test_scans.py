"""A video with outlines that follow, and many photos at once."""

import pytest
from playwright.sync_api import expect

from tests.console.driving import acme_at, clip, photo, sides, zipped
from tests.live import wait_for
from tests.pictures import encode, logo


def test_outlines_follow_a_click_seeks_and_a_box_on_a_frame_is_taught(console):
    page = console.open("recognize")
    console.hand_over({"advert.webm": clip()})
    console.job_ended()
    expect(page.locator(".lane")).to_have_text(["Acme"])
    assert float(page.locator(".result .score").inner_text().removesuffix(" s")) == pytest.approx(
        1.2, abs=0.2
    )
    track, video = page.locator(".track"), page.locator("video")
    for seconds in (0.9, 0.3):
        track.click(position={"x": track.bounding_box()["width"] * seconds / 2, "y": 8})
        expect(page.locator(".transport")).to_contain_text(f"0:0{seconds} /")
        assert video.evaluate("(video) => video.currentTime") == pytest.approx(seconds, abs=0.02)
        assert console.place(page.locator(".anchor"), 480) == pytest.approx(acme_at(seconds), abs=10)
    console.button("Play").click()
    expect(video).to_have_js_property("ended", True)
    expect(page.locator(".outline")).to_have_count(0)

    console.drag((310, 110, 140, 140), 480)
    console.dialog.get_by_label("Label of box 1").fill("Hooli")
    console.button("Teach", console.dialog).click()
    expect(page.get_by_text("Taught as Hooli.")).to_be_visible()
    [reference] = console.get("/references", label="Hooli")["items"]
    assert sides(reference["boxes"][0]) == pytest.approx([310, 110, 140, 140], abs=2)
    console.button("Scan with it").click()
    expect(page.locator(".lane")).to_have_text(["Hooli", "Acme"])
    page.get_by_role("button", name="Undo: Teach from advert.webm").click()
    wait_for(lambda: "Hooli" not in console.labels())


def choose(console, button, name, data):
    console.choose(button, {"name": name, "mimeType": "application/octet-stream", "buffer": data})


def downloaded(console, button, within=None):
    with console.page.expect_download() as download:
        console.button(button, within).click()
    return download.value.path().read_text()


def test_a_track_is_edited_twice_taught_and_restored_after_a_reload(console):
    page = console.open("recognize")
    console.hand_over({"advert.webm": clip()})
    console.job_ended()
    edits = page.locator(".card", has_text="changed by hand")
    console.button("Relabel", page.locator(".card", has_text="In this frame")).click()
    console.dialog.get_by_label("Label").fill("Initech")
    console.button("Relabel", console.dialog).click()
    expect(page.locator(".lane")).to_have_text(["Initech"])
    console.button("Teach it", edits).click()
    expect(page.get_by_text("Taught as Initech.")).to_be_visible()
    [reference] = console.get("/references", label="Initech")["items"]
    assert sides(reference["boxes"][0])[1:] == pytest.approx(acme_at(0)[1:], abs=10)
    console.button("Strike out", edits).click()
    expect(console.heading("Nothing recognised")).to_be_visible()
    assert "1 struck out" in downloaded(console, "Download report")

    page.reload()
    choose(console, "Choose the video to play", "advert.webm", clip()[:900] + b"x" + clip()[901:])
    expect(page.get_by_text("That is not what was scanned")).to_be_visible()
    choose(console, "Choose the video to play", "renamed.webm", clip())
    expect(page.locator("video")).to_be_visible()
    console.button("Restore", edits).click()
    expect(page.locator(".lane")).to_have_text(["Acme"])
    expect(edits).to_have_count(0)


def test_two_videos_get_a_scan_each_and_the_list_sums_those_ticked(console):
    page = console.open("recognize")
    console.hand_over({"one.webm": clip(), "two.webm": clip()})
    page.get_by_role("link", name="two.webm").click()
    expect(console.heading("two.webm")).to_be_visible()
    expect(page.locator(".lane")).to_have_text(["Acme"])
    page.go_back()
    expect(console.heading("one.webm")).to_be_visible()
    for number in range(5):
        console.send("POST", "/scans", files={"file": (f"{number}.zip", zipped({"a.txt": b"no photo"}))})
    console.tab("Scans")
    expect(page.locator("tbody tr")).to_have_count(7)
    for name in "one.webm", "two.webm":
        page.get_by_label(f"Report on {name}").check()
    page.reload()
    console.button("Report on 2 scans").click()
    report = downloaded(console, "Download", console.dialog)
    assert "one.webm" in report and "two.webm" in report and "0.zip" not in report


def test_photos_of_one_name_keep_their_own_boxes_and_a_scan_ignores_the_slider(console):
    page = console.recognize_photo()
    page.get_by_role("slider", name="Threshold").fill("1")
    files = [("a.png", encode(photo()[0])), ("a.png", encode(logo(1)))]
    chosen = [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files]
    console.choose("Choose files", chosen)
    expect(console.heading("Found 2 labels in 2 files")).to_be_visible()
    expect(page.get_by_text("at threshold 0.5")).to_be_visible()
    page.reload()
    console.choose("Choose them to see them", chosen[::-1])
    expect(console.button("Choose them to see them")).to_have_count(0)
    console.button("a (2).png").click()
    box = console.dialog.locator(".anchor", has_text="Globex")
    assert console.place(box, 640) == pytest.approx(photo()[1]["Globex"], abs=12)
    box.click()
    console.button("Strike out", console.dialog).click()
    expect(box).to_have_count(0)
    console.button("Teach it", console.dialog).click()
    expect(page.get_by_text("Taught as a counter-example.")).to_be_visible()
    expect(console.heading("Found 1 label in 2 files")).to_be_visible()
    console.button("Scan with it").click()
    expect(page.get_by_text("changed by hand")).to_have_count(0)
    expect(console.heading("Found 1 label in 2 files")).to_be_visible()


def test_a_video_that_the_browser_cannot_play_has_lanes_and_is_found_again(console):
    page = console.open("recognize")
    console.hand_over({"tape.avi": clip("avi", "mpeg4")})
    expect(page.get_by_text("This browser cannot play tape.avi.")).to_be_visible()
    page.reload()
    expect(page.locator(".lane")).to_have_text(["Acme"])
    assert "tape.avi" in downloaded(console, "Download CSV")


@pytest.mark.parametrize("packed", [True, False], ids=["zip", "files"])
def test_many_photos_are_totalled_and_a_bad_one_is_named(console, packed):
    files = {"a.png": encode(photo()[0]), "b.png": encode(logo(1)), "cut.png": b"\x89PNG"}
    page = console.open("recognize")
    console.hand_over({"day.zip": zipped(files)} if packed else files)
    expect(console.heading("Found 2 labels in 2 files")).to_be_visible()
    expect(page.locator(".result .score")).to_have_text(["2 files", "1 file"])
    expect(page.get_by_role("row", name="cut.png").locator(".error")).to_be_visible()
    console.button("a.png").click()
    place = console.place(console.dialog.locator(".anchor", has_text="Acme"), 640)
    assert place == pytest.approx(photo()[1]["Acme"], abs=12)
