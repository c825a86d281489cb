"""Videos sent to a running service."""

import csv
import io
from fractions import Fraction

import numpy as np
import pytest

pytest.importorskip("av")

from insignia.errors import Conflict, Invalid, JobFailed, NotFound, TooLarge, UnsupportedMedia
from tests.live import wait_for
from tests.pictures import encode
from tests.scans import clips
from tests.scans.clips import STORY, scene, spans


def scanned(client, collection, data, **options):
    return client.scan_results(client.wait(client.scan(collection, data, **options), timeout=300))


@pytest.fixture(scope="module")
def job(client, brands):
    return client.wait(client.scan(brands, clips.story()), timeout=300)


def test_a_scan_says_when_where_and_how_long(client, job):
    found = client.scan_results(job)
    assert (found.duration, found.width, found.height, found.cuts) == (3.6, 480, 270, [1.6, 2.2])
    assert spans(found) == STORY and not found.warnings and not found.truncated
    ember, northwind = found.labels
    assert (ember.seconds, northwind.seconds) == (2.72, 0.76)
    assert northwind.share == pytest.approx(150**2 / (480 * 270), rel=0.15)
    assert [(track.start, track.end) for track in ember.tracks] == [(0.28, 1.6), (2.2, 3.6)]
    for number, box in enumerate(ember.tracks[0].boxes, 7):
        assert (box.time, box.x, box.y, box.width) == pytest.approx(
            (number / 25, 20 + 4 * number, 60, 130), abs=5
        )
    assert [each["seconds"] for each in job.result["labels"]] == [2.72, 0.76]


def test_results_come_as_a_table_or_without_their_tracks(client, job):
    rows = list(csv.DictReader(io.StringIO(client.scan_csv(job).decode("utf-8-sig"))))
    assert [(row["label"], row["start"], row["seconds"]) for row in rows] == [
        ("Ember", "0.28", "1.32"),
        ("Ember", "2.2", "1.4"),
        ("Northwind", "2.48", "0.76"),
    ]
    brief = client.scan_results(job, tracks=False)
    assert spans(brief) == STORY and not any(label.tracks for label in brief.labels)
    with pytest.raises(Invalid, match="scan_results"):
        list(client.scanned_files(job))


def test_recognitions_parameters_narrow_a_scan(client, brands):
    only = {"Northwind": STORY["Northwind"]}
    assert spans(scanned(client, brands, clips.story(), label="Northwind")) == only
    assert spans(scanned(client, brands, clips.story(), region=(290, 60, 190, 210))) == only
    assert not scanned(client, brands, clips.story(), filter={"team": "none"}).labels
    assert scanned(client, brands, clips.story(), limit=1).truncated == ["labels"]


def test_two_copies_count_once_in_time_and_twice_in_size(client, brands):
    things = [("Ember", 20, 60, 130), ("Ember", 300, 60, 130)]
    (ember,) = scanned(client, brands, clips.encode([scene(pan=n, things=things) for n in range(10)])).labels
    assert (ember.seconds, len(ember.tracks)) == (0.4, 2)
    assert ember.share == pytest.approx(2 * 130**2 / (480 * 270), rel=0.1)


def test_a_small_logo_in_a_large_frame_counts(client, brands):
    frames = [np.tile(scene(pan=n), (4, 4, 1)) for n in range(5)]
    for frame in frames:
        frame[:270, :480] = scene(things=[("Ember", 200, 100, 44)])
    (ember,) = scanned(client, brands, clips.encode(frames)).labels
    assert (ember.label, ember.seconds) == ("Ember", 0.2)


def test_a_phones_video_gives_a_players_times_and_pixels(client, brands):
    """Stored on its side with narrow pixels, at a varying rate, and starting late."""

    def setup(stream):
        stream.set_display_rotation(-90)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    shown = [scene(pan=n, things=[("Ember", 300, 40, 160)] * (n >= 2)) for n in range(6)]
    stored = [
        np.ascontiguousarray(np.pad(np.rot90(each), [(0, 0), (0, 2), (0, 0)])[:, ::2]) for each in shown
    ]
    data = clips.encode(stored, "mov", times=[30 + at for at in (0, 0.1, 0.15, 0.2, 0.4, 0.44)], setup=setup)
    found = scanned(client, brands, data)
    (track,) = found.labels[0].tracks
    assert (found.width, found.height) == (480, 272)
    assert [box.time for box in track.boxes] == [0.15, 0.2, 0.4, 0.44]
    assert (track.boxes[0].x, track.boxes[0].y, track.boxes[0].height) == pytest.approx((300, 40, 160), abs=5)


def test_a_file_cut_short_gives_what_it_has(client, brands):
    found = scanned(client, brands, clips.story()[: len(clips.story()) * 3 // 10])
    assert "cut short" in found.warnings[0] and 0.5 < found.duration < 1.6
    assert spans(found) == {"Ember": [(7, round(found.duration * 25))]}


def test_kinds_have_segments_and_no_tracks(client, collection):
    client.create_collection(collection, features="color-sift")
    for name in "coffee.png", "rocket.jpg":
        for pan in 0, 100, 200:
            client.teach(collection, encode(clips.Image.fromarray(scene(name, pan))), name)
    frames = [scene("coffee.png", 2 * n) for n in range(22)] + [scene("rocket.jpg", n) for n in range(9)]
    found = scanned(client, collection, clips.encode(frames))
    assert spans(found) == {"coffee.png": [(0, 22)], "rocket.jpg": [(22, 31)]}
    assert [(label.tracks, label.share) for label in found.labels] == [([], None)] * 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"#EXTM3U\n#EXTINF:1,\npart.ts\n", "playlist is not followed"),
        (b"ffconcat version 1.0\nfile part.ts\n", "playlist is not followed"),
        (b"", "neither a video nor"),
        (encode(clips.MARKS["Ember"]), "one image"),
    ],
    ids=["m3u8", "concat", "empty", "image"],
)
def test_what_is_no_video_is_refused_at_once(client, brands, data, cause):
    with pytest.raises(UnsupportedMedia, match=cause):
        client.scan(brands, data)


def test_other_mistakes_are_explained(client, brands):
    with pytest.raises(NotFound):
        client.scan("no-such-collection", clips.story())
    with pytest.raises(UnsupportedMedia, match="Start a scan"):
        client.recognize(brands, clips.story())
    with pytest.raises(JobFailed, match="damaged"):
        scanned(client, brands, clips.story()[:200])
    with pytest.raises(JobFailed, match="no picture"):
        scanned(client, brands, clips.encode([], "ipod", sound=(np.zeros(8000), 16_000)))
    with pytest.raises(JobFailed, match="no trained model"):
        scanned(client, brands, clips.story(), method="snn")


def test_a_cancelled_scan_stops_and_leaves_nothing(client, brands, server):
    job = client.scan(brands, clips.long_take())
    wait_for(lambda: client.job(job).progress > 0)
    with pytest.raises(Conflict, match="Wait for it"):
        client.scan_results(job)
    assert client.cancel_job(job).status == "cancelled"
    with pytest.raises(Conflict, match="cancelled"):
        client.scan_results(job)
    wait_for(lambda: not any(path.is_file() for path in (server.data / "jobs").rglob("*")))


def test_the_limits_are_settable(start_server, lessons):
    limits = "--max-archive-bytes", 300_000, "--max-video-seconds", 3, "--max-video-pixels", 150_000
    with clips.connect(start_server(*limits)) as client:
        client.create_collection("limited")
        with pytest.raises(TooLarge, match="--max-archive-bytes"):
            client.scan("limited", clips.story().ljust(300_001))
        with pytest.raises(JobFailed, match="--max-video-seconds"):
            scanned(client, "limited", clips.encode([scene()] * 2, times=[0, 4]))
        with pytest.raises(JobFailed, match="--max-video-pixels"):
            scanned(client, "limited", clips.encode([np.tile(scene(), (2, 1, 1))]))


@pytest.mark.parametrize("format", ["mp4", "mpegts"])
def test_a_held_frame_counts_for_as_long_as_it_is_on_screen(client, brands, format):
    things = [[]] * 13 + [[("Ember", 200, 60, 130)], [], [("Northwind", 30, 60, 150)]] + [[]] * 10
    times = [n / 25 for n in range(14)] + [4.52, 4.56] + [19.56 + n / 25 for n in range(10)]
    data = clips.encode([scene(things=each) for each in things], format, times=times, options={"bf": "0"})
    assert spans(scanned(client, brands, data)) == {"Ember": [(13, 113)], "Northwind": [(114, 489)]}
