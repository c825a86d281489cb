"""`insignia recognize` with a video, and the files that it writes."""

import base64
import csv
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

av = pytest.importorskip("av")

from insignia.video import frames  # noqa: E402
from tests.pictures import encode  # noqa: E402
from tests.scans import clips  # noqa: E402


@pytest.fixture(autouse=True)
def _story(tmp_path):
    (tmp_path / "story.mp4").write_bytes(clips.story())


def decoded(path):
    with path.open("rb") as file, frames.opened(file) as video:
        return list(video.frames())


def test_it_prints_seconds_and_shares_and_writes_a_table_a_video_and_a_page(insignia, brands, tmp_path):
    flags = "--csv", "out/s.csv", "--draw", "out/d.mp4", "--report", "out/r.html"
    run = insignia("recognize", brands, "story.mp4", *flags)
    assert not run.code
    assert re.search(r"Ember +2\.72 +1\d\.\d\d% +0:00\.3-0:01\.6, 0:02\.2-0:03\.6", run.out)

    with (tmp_path / "out/s.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["label"], row["start"], row["end"]) for row in csv.DictReader(file)]
    assert rows == [("Ember", "0.28", "1.6"), ("Ember", "2.2", "3.6"), ("Northwind", "2.48", "3.24")]

    plain, drawn = decoded(tmp_path / "story.mp4"), decoded(tmp_path / "out/d.mp4")
    assert [each.time for each in drawn] == pytest.approx([each.time for each in plain])
    change = [
        np.abs(a.rgb().astype(int) - b.rgb()).max(axis=2) > 80 for a, b in zip(plain, drawn, strict=True)
    ]
    assert [at for at, each in enumerate(change) if each.sum() > 200] == [*range(7, 40), *range(55, 90)]
    assert change[30][100:150, 135:145].any(axis=1).mean() > 0.8  # the outline's left side

    page = (tmp_path / "out/r.html").read_text()
    assert "2.7 s" in page and page.count("<rect") == 3 and "://" not in page
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(each))) for each in re.findall(r'base64,([^"]+)', page)
    ]
    assert len(pictures) >= 3 and {each.size for each in pictures} == {(480, 270)}


@pytest.mark.parametrize("target", ["d.mp4", "d.webm"])
def test_a_drawn_video_keeps_its_sound_and_stands_upright(insignia, brands, tmp_path, target):
    tone = np.sin(np.arange(8000) / 5) / 2, 16_000
    data = clips.encode(
        [clips.scene()] * 12, setup=lambda stream: stream.set_display_rotation(90), sound=tone
    )
    (tmp_path / "phone.mov").write_bytes(data)
    assert "nothing recognised" in insignia("recognize", brands, "phone.mov", "--draw", target).out
    assert decoded(tmp_path / target)[0].size == (270, 480)
    with av.open(tmp_path / target) as drawn:
        samples = np.hstack([frame.to_ndarray() for frame in drawn.decode(audio=0)])
    assert samples.shape[1] / 48_000 == pytest.approx(0.5, abs=0.1) and samples.std() > 0.2


def test_users_text_stays_text(insignia, client, collection, lessons, tmp_path):
    client.teach(collection, lessons["Ember"], "=<b>Ember</b>")
    assert not insignia("recognize", collection, "story.mp4", "--csv", "s.csv", "--report", "r.html").code
    assert ",'=<b>" in (tmp_path / "s.csv").read_text()
    assert "<b>Ember" not in (page := (tmp_path / "r.html").read_text()) and "=&lt;b&gt;Ember" in page


def test_a_bad_video_is_named_and_the_rest_go_on(insignia, brands, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(clips.story()[:200])
    run = insignia("recognize", brands, "bad.mp4", "story.mp4", "--json")
    assert run.code == 3 and "skipped bad.mp4" in run.err
    answer = json.loads(run.out)
    assert answer["path"] == "story.mp4" and len(answer["labels"][0]["tracks"]) == 2


def test_mistakes_are_told_before_the_scan(insignia, brands, tmp_path):
    (tmp_path / "photo.png").write_bytes(encode(clips.MARKS["Ember"]))
    for arguments, cause in (
        (("--draw", "story.mp4"), "overwrite"),
        (("--draw", "d.avi"), ".webm"),
        (("story.mp4", "--draw", "d.mp4"), "names a folder"),
        (("--coco", "c.json"), "for images"),
    ):
        run = insignia("recognize", brands, "story.mp4", *arguments)
        assert run.code == 2 and cause in run.err
    assert (tmp_path / "story.mp4").read_bytes() == clips.story()
