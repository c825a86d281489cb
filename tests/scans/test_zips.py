"""A zip of photos: an answer for each, and totals for each label."""

import csv
import io
import json
import zipfile

import pytest
from PIL import Image

pytest.importorskip("av")

from insignia.errors import Invalid, JobFailed
from insignia.models import RecognizeOptions
from tests.pictures import encode
from tests.scans.clips import scene
from tests.scans.conftest import SURE
from tests.scans.test_resuming import When
from worker.jobs import runner
from worker.options import Options
from worker.scans import progress

EMBER, SECOND, NORTHWIND = ("Ember", 20, 60, 130), ("Ember", 160, 60, 130), ("Northwind", 300, 80, 150)


def photo(*things):
    return encode(Image.fromarray(scene(things=things)), "JPEG")


def rounded(labels):
    """The last digits of a score can differ between processes."""
    return [json.loads(one.model_dump_json(), parse_float=lambda x: round(float(x), 3)) for one in labels]


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in files.items():
            writer.writestr(name, data)
    return archive.getvalue()


FILES = {
    "=day 1/a.JPG": photo(EMBER, SECOND),
    "b.jpg": photo(EMBER)[:300],
    "c.jpg": photo(),
    "día 2/d.jpg": photo(EMBER, NORTHWIND),
    "notes.txt": b"taken on Monday",
    "__MACOSX/._c.jpg": b"\0\5\26\7",
}
TOTALS = [("Ember", 2, 3), ("Northwind", 1, 1)]


def totals(result):
    return [(each["label"], each["files"], each["boxes"]) for each in result["labels"]]


@pytest.fixture(scope="module")
def job(client, brands):
    return client.wait(client.scan(brands, zipped(FILES)), timeout=300)


def test_each_photo_has_its_own_answer_and_a_bad_file_is_named(client, brands, job):
    files = list(client.scanned_files(job, page_size=2))
    assert [each.path for each in files] == list(FILES)[:5]
    assert [each.path for each in files if each.error] == ["b.jpg", "notes.txt"]
    alone = client.recognize(brands, FILES["día 2/d.jpg"], saliency=False)
    assert rounded(files[3].labels) == rounded(alone.labels) != []
    assert (job.result["files"], job.result["failed"], totals(job.result)) == (3, 2, TOTALS)
    with pytest.raises(Invalid, match="scanned_files"):
        client.scan_results(job)


def test_each_page_has_the_totals(server, job):
    page = server.http.get(f"/v1/jobs/{job.id}/results?limit=4").json()
    assert len(page["items"]) == 4 and totals(page) == TOTALS
    last = server.http.get(f"/v1/jobs/{job.id}/results", params={"cursor": page["next"]}).json()
    assert len(last["items"]) == 1 and last["next"] is None


def test_the_table_has_a_row_for_each_box_and_no_formula(client, job):
    rows = list(csv.DictReader(io.StringIO(client.scan_csv(job).decode("utf-8-sig"))))
    assert [(row["path"], row["label"], bool(row["error"])) for row in rows[:4]] == [
        *[("'=day 1/a.JPG", "Ember", False)] * 2,
        ("b.jpg", "", True),
        ("c.jpg", "", False),
    ]
    assert float(rows[0]["share"]) == pytest.approx(130**2 / (480 * 270), rel=0.1)


def test_an_answer_that_a_limit_cut_short_is_told(insignia, brands, tmp_path):
    (tmp_path / "one.zip").write_bytes(zipped({"d.jpg": FILES["día 2/d.jpg"]}))
    assert "truncated one.zip" in insignia("scan", brands, "one.zip", "--limit", 1).err


def test_an_empty_zip_fails(client, brands):
    with pytest.raises(JobFailed, match="no files"):
        client.wait(client.scan(brands, zipped({})))


def answers(store, id):
    return [body for key, body in store.jobs.results(id) if key.isdecimal()]


def test_a_stopped_scan_counts_each_file_once(store, monkeypatch):
    monkeypatch.setattr(progress, "SAVE_SECONDS", 0)
    parameters = {
        "request": RecognizeOptions(threshold=SURE).model_dump(),
        "archive": True,
        "zip_encoding": "utf-8",
    }
    id = store.jobs.create("scan", "brands", parameters, io.BytesIO(zipped(FILES))).id
    runner.run_next(store, Options(), When(lambda: len(answers(store, id)) == 2))
    assert store.jobs.get(id).status == "queued"
    runner.run_next(store, Options())
    assert len(answers(store, id)) == 5 and totals(store.jobs.get(id).result) == TOTALS


def test_the_command_prints_the_totals(insignia, brands, tmp_path):
    (tmp_path / "photos.zip").write_bytes(zipped(FILES))
    run = insignia("scan", brands, "photos.zip", "--csv", "found.csv")
    assert run.code == 3 and "skipped b.jpg" in run.err
    assert [line.split()[1:] for line in run.out.splitlines()[2:]] == [
        ["Ember", "2", "3"],
        ["Northwind", "1", "1"],
    ]
    rows = (tmp_path / "found.csv").read_text("utf-8-sig").splitlines()
    assert [row.split(",")[1] for row in rows].count("Ember") == 3
