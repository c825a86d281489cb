"""A collection of sounds judges a video by its sound, and reads a phone's m4a."""

import pytest

pytest.importorskip("av")

from insignia.errors import JobFailed
from tests.scans import clips
from tests.sounds.made_up import RATE, TAUGHT, sound, take

PARTS = (None, 2), ("warbler", 3), (None, 2), ("knock", 3)


@pytest.fixture(scope="module")
def field(client):
    client.create_collection("scans-field", features="audio")
    for seed in range(3):
        for kind in TAUGHT:
            client.teach("scans-field", take(kind, seed), kind)
    return "scans-field"


def stretches(labels):
    return {label.label: [(each.start, each.end) for each in label.segments] for label in labels}


def near(start, end):
    return [pytest.approx((start, end), abs=0.6)]


@pytest.mark.parametrize(("format", "frames"), [("mp4", 3), ("matroska", 3), ("ipod", 0)])
def test_a_video_or_an_m4a_is_heard(client, field, format, frames):
    data = clips.encode([clips.scene()] * frames, format, sound=(sound(9, *PARTS), RATE))
    found = client.scan_results(client.wait(client.scan(field, data), timeout=300))
    expected = {"warbler": near(2, 5), "knock": near(7, 10)}
    assert stretches(found.labels) == expected == stretches(client.recognize(field, data).labels)
    assert found.width is None and found.duration == pytest.approx(10, abs=0.1)
    assert not any(label.tracks for label in found.labels)


def test_a_sound_across_the_seam_of_two_pieces_is_one_segment(client, field):
    data = clips.encode([], "ipod", sound=(sound(9, (None, 57), ("engine", 6), (None, 5)), RATE))
    found = client.scan_results(client.wait(client.scan(field, data), timeout=300))
    assert stretches(found.labels) == {"engine": near(57, 63)}


def test_a_silent_video_is_explained(client, field):
    with pytest.raises(JobFailed, match="has no sound"):
        client.wait(client.scan(field, clips.story()), timeout=300)


def test_the_commands_take_an_m4a_and_report_on_a_videos_sound(insignia, field, tmp_path):
    for name, format, frames in ("memo.m4a", "ipod", 0), ("walk.mp4", "mp4", 3):
        data = clips.encode([clips.scene()] * frames, format, sound=(sound(9, *PARTS), RATE))
        (tmp_path / name).write_bytes(data)
        assert "warbler" in insignia("recognize", field, name).out
    assert not insignia("recognize", field, "walk.mp4", "--report", "r.html", "--draw", "d.mp4").code
    assert "judged by its sound" in (tmp_path / "r.html").read_text()
