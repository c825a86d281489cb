"""A scan's record, its edits by hand, and the report that follows them."""

import base64
import csv
import hashlib
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

pytest.importorskip("av")

from insignia import Client
from insignia.errors import InsigniaError, Invalid, NotFound
from tests.pictures import clutter, encode, logo, paste
from tests.scans import clips
from tests.scans.clips import STORY, spans
from tests.scans.conftest import SURE
from tests.scans.test_zips import FILES, totals, zipped


def scanned(client, collection, tmp_path, name, data, **options):
    (tmp_path / name).write_bytes(data)
    return client.wait(client.scan(collection, tmp_path / name, **options), timeout=300)


@pytest.fixture
def video(client, brands, tmp_path):
    return scanned(client, brands, tmp_path, "=story.mp4", clips.story())


@pytest.fixture
def photos(client, brands, tmp_path):
    return scanned(client, brands, tmp_path, "day.zip", zipped(FILES))


def text(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


def table(client, job, *columns):
    rows = csv.DictReader(io.StringIO(client.scan_csv(job).decode("utf-8-sig")))
    return [tuple(row[column] for column in columns) for row in rows]


def test_a_track_is_struck_out_or_relabelled_and_everything_follows(client, video):
    before = client.scan_results(video)
    first, second, other = client.detections(video, page_size=2)
    assert [track.id for label in before.labels for track in label.tracks] == [first.id, second.id, other.id]

    client.edit_detection(video, first.id, None)
    client.edit_detection(video, second.id, "Acme")
    client.edit_detection(video, second.id, "Northwind")
    found = client.scan_results(video)
    assert spans(found) == {"Northwind": [(55, 90)]} and found.edited == 2
    (label,) = found.labels
    assert [(track.found_as, len(track.boxes)) for track in label.tracks] == [
        ("Ember", 35),
        ("Northwind", 19),
    ]
    assert label.share == pytest.approx((127**2 + 150**2 * 19 / 35) / (480 * 270), rel=0.12)
    assert [each["seconds"] for each in client.job(video).result["labels"]] == [1.4]
    assert table(client, video, "path", "label", "edited", "scan_edits") == [
        ("'=story.mp4", "Northwind", "1", "2")
    ]
    page = text(client.scan_report(video))
    assert "2 detections changed by hand" in page and "1 struck out, 1 relabelled" in page
    assert "Ember" not in page.partition("Changed by hand")[0]
    assert [each.label for each in client.detections(video, edited=True)] == [None, "Northwind"]

    client.restore_detection(video, first.id)
    client.edit_detection(video, second.id, "Ember")
    assert client.scan_results(video) == before and spans(before) == STORY


def test_a_box_is_struck_out_or_relabelled_and_everything_follows(client, photos):
    before, detections = list(client.scanned_files(photos)), list(client.detections(photos))
    left, right = sorted(client.detections(photos, file=0), key=lambda each: each.box.x)
    (northwind,) = [each for each in detections if each.label == "Northwind"]
    client.edit_detection(photos, left.id, "=Cocoa")
    client.edit_detection(photos, northwind.id, None)
    assert totals(client.job(photos).result) == [("Ember", 2, 2), ("=Cocoa", 1, 1)]
    assert {x.label: x.boxes for x in next(client.scanned_files(photos)).labels} == {
        "Ember": [right.box],
        "=Cocoa": [left.box],
    }
    rows = [row for row in table(client, photos, "label", "found_as", "archive", "scan_edits") if row[0]]
    assert sorted(rows) == [(label, "Ember", "day.zip", "2") for label in ("'=Cocoa", "Ember", "Ember")]
    assert "Northwind" not in text(client.scan_report(photos)).partition("Changed by hand")[0]

    # Edits that arrive together are all kept.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: client.edit_detection(photos, each.id, None), detections))
        assert (totals(result := client.job(photos).result), result["edited"]) == ([], 4)
        list(pool.map(lambda each: client.restore_detection(photos, each.id), detections))
    assert list(client.scanned_files(photos)) == before and client.job(photos).result == photos.result

    for id in "0-2", "2-0", "99-0", "x":
        with pytest.raises(NotFound, match="no detection"):
            client.edit_detection(photos, id, None)
    with pytest.raises(Invalid):
        client.edit_detection(photos, left.id, " ")


def test_one_report_sums_scans_and_says_how_each_was_made(client, brands, video, photos, tmp_path):
    record = video.result["record"]
    assert (record["collection"], record["references"], record["threshold"]) == (brands, 2, SURE)
    assert record["sha256"] == hashlib.sha256(clips.story()).hexdigest()
    again = scanned(client, brands, tmp_path, "copy.mp4", clips.story(), label="Ember", threshold=0.8)
    page = client.scan_report([video, again, photos, video], title="<b>May")
    said = text(page)
    assert "<b>May" in said and "<b>May" not in page
    assert "Ember 5.4 s 76% 4 " in said and "Ember 2 67% 3 75%" in said
    assert (
        "Threshold 0.9" in said
        and "Threshold 0.8" in said
        and "only Ember" in said
        and "vote on sift" in said
    )
    assert "counted more than once: =story.mp4, copy.mp4" in said and "The scans differ" in said
    assert "2 files could not be read" in said and record["date"][:10] in said

    page = client.scan_report(photos)
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(each))) for each in re.findall(r'base64,([^"]+)', page)
    ]
    assert [each.size for each in pictures] == [(480, 270)] * 3 and page.count("<polygon") == 4


def test_a_scan_gives_all_its_labels_with_their_own_ids(client, collection, tmp_path):
    shelf = clutter(1, (880, 660))
    for n in range(12):
        client.teach(
            collection, encode(logo(n)), f"pack {n}", label_external_id=f"A-{n}", label_metadata={"n": n}
        )
        paste(shelf, logo(n), (110 + 220 * (n % 4), 110 + 220 * (n // 4)), 0.8)
    for name, data in (
        ("a.zip", zipped({"a.png": encode(shelf)})),
        ("a.mp4", clips.encode([clips.np.asarray(shelf)])),
    ):
        job = scanned(client, collection, tmp_path, name, data)
        assert {x["label"]: (x["external_id"], x["metadata"]) for x in job.result["labels"]} == {
            f"pack {n}": (f"A-{n}", {"n": n}) for n in range(12)
        }
        assert ("pack 3", "A-3") in table(client, job, "label", "label_external_id")


def test_a_key_edits_and_reports_only_what_it_may(start_server, lessons):
    server = start_server("--api-key", "k" * 32)
    with Client(server.url, "k" * 32, trust_env=False) as admin:
        admin.teach("ours", lessons["Ember"], "Ember")
        job = admin.wait(admin.scan("ours", zipped(FILES)), timeout=300)
        keys = [
            admin.create_key(name, role, [name]).key for name, role in (("ours", "read"), ("theirs", "write"))
        ]
    reader, stranger = (Client(server.url, key, trust_env=False) for key in keys)
    with reader, stranger:
        assert "Ember" in reader.scan_report(job)
        for status, act in (
            (403, lambda: reader.edit_detection(job, "0-0", None)),
            (404, lambda: stranger.edit_detection(job, "0-0", None)),
            (404, lambda: stranger.scan_report(job)),
            (404, lambda: list(stranger.detections(job))),
        ):
            with pytest.raises(InsigniaError) as refusal:
                act()
            assert refusal.value.status == status


def test_the_commands_scan_folders_edit_and_report(insignia, brands, tmp_path):
    for shop, name in ("north", "=day 1/a.JPG"), ("south", "día 2/d.jpg"):
        (tmp_path / shop).mkdir()
        (tmp_path / shop / "1.jpg").write_bytes(FILES[name])
    run = insignia("scan", brands, "north", "south", "--report", "r.html", "--csv", "r.csv")
    assert not run.code and "Ember 2 100% 3 75%" in text((tmp_path / "r.html").read_text())
    north, south = re.findall(r"insignia report (\w+)", run.err)
    assert len(insignia("report", north).out.splitlines()) == 3
    assert "(struck out)" in insignia("report", north, "--strike", "0-0", "--relabel", "0-1=A=B").out
    assert not insignia("report", north, south, "--html", "r.html", "--csv", "r.csv").code
    assert "A=B 1 50% 1 33%" in text((tmp_path / "r.html").read_text())
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        assert [row["archive"] for row in csv.DictReader(file)] == ["north.zip", "south.zip", "south.zip"]
