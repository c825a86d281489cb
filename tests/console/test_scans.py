"""A video with outlines that follow, and many photos at once."""

import pytest
from playwright.sync_api import expect

from tests.console.driving import acme_at, clip, photo, sides, zipped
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


def test_a_video_that_the_browser_cannot_play_has_lanes_and_is_found_again(console):
    page = console.open("recognize")
    console.hand_over({"tape.avi": clip("avi", "mpeg4")})
    expect(page.get_by_text("This browser cannot play tape.avi.")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="tape.avi").click()
    expect(page.locator(".lane")).to_have_text(["Acme"])
    with page.expect_download() as download:
        console.button("Download CSV").click()
    assert "Acme" in download.value.path().read_text()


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
