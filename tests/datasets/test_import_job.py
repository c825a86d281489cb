"""The import job, on a real store."""

import io
import random
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from index_store.store import Store
from insignia.models import ImportResult
from tests.client.files import small, zipped
from tests.pictures import encode, logo
from worker.jobs import importing, runner
from worker.options import Options
from worker.teaching import reference

FILES = {f"{label}/{seed}.png": small(seed) for seed, label in enumerate("AABBC")}


class Death(BaseException):
    """Nothing handles it, so the job's row stays as a killed worker leaves it."""


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        opened.collections.create("c")
        yield opened


@pytest.fixture
def described(monkeypatch):
    """The names of the files that are described. Those in `fatal` kill the worker."""

    class Log(list):
        fatal = ()

    log, describe = Log(), reference.describe

    def noting(*arguments):
        log.append(arguments[-1])
        if arguments[-1] in log.fatal:
            raise Death
        return describe(*arguments)

    monkeypatch.setattr(reference, "describe", noting)
    return log


def start(store, files, **parameters):
    return store.jobs.create("import", "c", parameters, io.BytesIO(zipped(files))).id


def finished(store, files, parameters=None, **limits):
    job = start(store, files, **parameters or {})
    runner.run_next(store, replace(Options(), **limits))
    return store.jobs.get(job)


def test_each_bad_file_is_listed_with_its_cause_and_the_rest_goes_in(store):
    rows = (
        "path,label,x,y,width,height\na,A\ntext,A\ncut,A\nbig,A\nb,B,900,0,50,50\ngone,A\ncopy,A\nc,A\nc,B\n"
    )
    files = {"a": small(1), "copy": small(1), "b": small(2), "c": small(3), "cut": small(1)[:500]}
    files |= {"list.csv": rows, "text": "words", "big": bytes(50_001)}
    result = finished(store, files, max_bytes=50_000, max_boxes=1).result
    causes = {
        3: "not an image",
        4: "cut short",
        5: "--max-bytes",
        6: "outside",
        7: "no such",
        9: "--max-boxes",
    }
    assert [each["line"] for each in result["skipped"]] == list(causes)
    assert all(causes[each["line"]] in each["cause"] for each in result["skipped"])
    assert (result["imported"], result["existing"], store.collections.get("c").references) == (1, 1, 1)


def test_a_bad_box_costs_only_its_row_and_what_is_left_out_is_said(store):
    rows = "path,label,x,y,width,height,price\na.png,Art,4,4,56,56,3\na.png,Far,9000,9000,50,50,4\n"
    result = finished(store, {"list.csv": rows, "a.png": small(1), "b.png": small(2)}).result
    assert (result["labels"], [each["line"] for each in result["skipped"]]) == ({"Art": 1}, [3])
    assert "ignored: price" in result["warnings"][0] and "left out: b.png" in result["warnings"][1]


def test_an_import_that_taught_nothing_has_failed(store):
    job = finished(store, {"A/a.png": "words", "b.png": small(1)})
    assert job.status == "failed" and "Nothing was taught; 2 skipped" in job.error
    assert len(job.result["skipped"]) == 2 and "--" not in str(job.result)


def test_one_label_may_be_given_to_all(store):
    assert finished(store, FILES, {"label": "Z"}).result["labels"] == {"Z": 5}


def test_a_catalogue_with_its_own_ids_is_safe_to_import_again(store):
    def catalogue(id, price):
        rows = f'path,label,external_id,metadata,metadata.Shop\na.png,Tea,{id},"{{""price"": {price}}}",007\n'
        return ImportResult(**finished(store, {"list.csv": rows, "a.png": small(1)}).result)

    counts = [(each.imported, each.existing, each.replaced) for each in map(catalogue, "sss", (3, 3, 4))]
    assert counts == [(1, 0, 0), (0, 1, 0), (1, 0, 1)]
    (taught,) = store.references.page("c").items
    assert (taught.external_id, taught.metadata) == ("s", {"price": 4, "Shop": "007"})
    assert catalogue("other", 5).warnings == []
    assert "Duplicates: 1" in catalogue("", 5).warnings[0]


def test_a_mended_row_takes_the_place_of_its_old_reference(store, described):
    def imported(rows, name="list.csv"):
        files = {f"{seed}.png": small(seed) for seed in range(3)}
        return finished(store, files | {name: "path,label,x,y,width,height\n" + rows}).result

    imported("0.png,Tae\n1.png,B,0,0,40,40\n2.png,C,0,0,40,40")
    described.clear()
    result = imported("0.png,Tea\n1.png,B,8,8,56,56\n2.png,C,0,0,40,40")
    assert (result["replaced"], result["existing"], result["warnings"], described) == (2, 1, [], ["1.png"])
    shown = [(each.labels, [box.x for box in each.boxes]) for each in store.references.page("c").items]
    assert shown == [(["Tea"], []), (["B"], [8]), (["C"], [0])]
    # Another list, or another thing in the same photo, adds to what is there.
    for result in imported("0.png,Cup", "other.csv"), imported("2.png,D,16,16,48,48"):
        assert (result["imported"], result["replaced"]) == (1, 0)
        assert "with other labels or boxes already" in result["warnings"][0]


def test_a_list_sets_the_ids_and_the_metadata_of_labels(store):
    def imported(rows):
        header = "path,label,Label External ID,label_metadata,Label_Metadata.shop\n"
        result = finished(
            store, {f"{seed}.png": small(seed) for seed in range(3)} | {"l.csv": header + rows}
        ).result
        return result, {each.name: (each.external_id, each.metadata) for each in store.labels.page("c").items}

    result, labels = imported('0.png,Tea,7,"{""price"": 3}",north\n1.png,Tea\n2.png,Tea,8')
    assert labels == {"Tea": ("7", {"price": 3, "shop": "north"})}
    assert [(each["line"], "the id '7'" in each["cause"]) for each in result["skipped"]] == [(4, True)]
    result, labels = imported("0.png,Green tea,7,,south\n1.png,Green tea")
    assert (labels, result["existing"]) == ({"Green tea": ("7", {"price": 3, "shop": "south"})}, 2)
    result, _ = imported("2.png,Green tea,8")
    assert (result["imported"], "has the external id '7'" in result["skipped"][0]["cause"]) == (0, True)


def test_a_filter_finds_a_column_in_any_letter_case(store):
    finished(store, {"l.csv": "path,label,Metadata.Shop\na.png,Tea,north", "a.png": small(1)})
    assert [len(store.references.page("c", filter={key: ["north"]}).items) for key in ("shop", "Shop")] == [
        1,
        1,
    ]


def test_the_first_frame_of_an_animation_is_taught_with_a_word(store):
    animation = encode(logo(1, (64, 64)), "GIF", save_all=True, append_images=[logo(2, (64, 64))])
    assert (
        "several frames, and only the first was taught: a.gif"
        in finished(store, {"A/a.gif": animation}).result["warnings"][0]
    )


@pytest.mark.parametrize(("padding", "cause"), [(0, "more than 2 MiB"), (200_000, "entries, the limit")])
def test_a_list_that_would_take_far_more_than_its_upload_is_refused(store, padding, cause):
    listed = '{"images": [' + "{}," * 1_100_000 + "{}]}"
    job = finished(store, {"l.json": listed, "padding": random.Random(0).randbytes(padding)})
    assert job.status == "failed" and cause in job.error


def test_the_names_of_a_zip_have_an_encoding_of_their_own(store):
    files = {"list.csv": "path,label\nCitroën/a.png,Müller\n", "Citro?n/a.png": small(1)}
    archive = zipped(files).replace(b"Citro?n", "Citroën".encode("cp437"))
    jobs = [
        store.jobs.create("import", "c", each, io.BytesIO(archive))
        for each in ({}, {"zip_encoding": "cp437"})
    ]
    while runner.run_next(store, Options()):
        pass
    assert "`zip_encoding`), such as cp437" in store.jobs.get(jobs[0].id).error
    assert store.jobs.get(jobs[1].id).result["labels"] == {"Müller": 1}


def test_an_archive_past_a_limit_teaches_nothing(store):
    job = finished(store, FILES, max_archive_entries=4)
    assert job.status == "failed" and "--max-archive-entries" in job.error
    assert store.collections.get("c").references == 0


def test_what_was_taught_is_not_described_again(store, described):
    finished(store, dict(list(FILES.items())[:3]))
    described.clear()
    result = ImportResult(**finished(store, FILES).result)
    assert result == ImportResult(imported=2, existing=3, labels={"A": 2, "B": 2, "C": 1})
    assert sorted(described) == ["3.png", "4.png"]


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_stopped_import_goes_on_unless_it_was_cancelled(store, described, monkeypatch, cancelled):
    monkeypatch.setattr(importing, "_BATCH_FILES", 2)
    monkeypatch.setattr(importing, "time", SimpleNamespace(monotonic=lambda: 0))  # no batch ends early
    job, stop, add = start(store, {"A/0.txt": "words", **FILES}), threading.Event(), store.adder.add

    def add_and_stop(*arguments):
        store.jobs.cancel(job) if cancelled else stop.set()
        return add(*arguments)

    monkeypatch.setattr(store.adder, "add", add_and_stop)
    runner.run_next(store, Options(), stop)
    assert store.collections.get("c").references == 1
    monkeypatch.setattr(store.adder, "add", add)
    described.clear()
    assert runner.run_next(store, Options()) != cancelled
    result = store.jobs.get(job).result
    if cancelled:
        assert (result["imported"], len(result["skipped"]), result["remaining"]) == (1, 1, 4)
        assert store.jobs.get(job).progress == 2 / 6
    else:
        assert (result["imported"], result["existing"], len(result["skipped"])) == (5, 0, 1)
        assert sorted(described) == ["1.png", "2.png", "3.png", "4.png"]


def test_a_file_that_kills_workers_is_found_and_skipped(store, described):
    job, described.fatal = start(store, FILES), ["2.png"]
    for _ in range(3):
        with Store(store.root) as doomed, pytest.raises(Death):
            runner.run_next(doomed, Options())
    runner.run_next(store, Options())
    result = store.jobs.get(job).result
    assert (result["imported"], [each["path"] for each in result["skipped"]]) == (4, ["B/2.png"])
