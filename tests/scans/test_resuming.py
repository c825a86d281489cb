"""A scan through restarts and changes to its collection, and what is left of it afterwards."""

import io
import threading
import time

import psutil
import pytest

pytest.importorskip("av")

from index_store.read import frozen
from index_store.resources import jobs
from insignia.errors import NotFound
from insignia.models import RecognizeOptions
from insignia.models.scans import VideoScan
from tests.live import wait_for
from tests.scans import clips
from tests.scans.clips import STORY, spans
from tests.scans.conftest import SURE
from worker.jobs import runner
from worker.options import Options
from worker.scans import progress
from worker.scans.reading.videos import StoredVideo


def start(store, data):
    parameters = {"request": RecognizeOptions(threshold=SURE).model_dump(), "archive": False}
    return store.jobs.create("scan", "brands", parameters, io.BytesIO(data)).id


def results(store, id):
    return VideoScan.model_validate_json("".join(StoredVideo(store, store.jobs.get(id)).json()))


class When(threading.Event):
    """A job asks `is_set` at each report. Once `due`, this does `act`, and stops the job if that says so."""

    def __init__(self, due, act=lambda: True):
        super().__init__()
        self.due, self.act = due, act

    def is_set(self):
        if self.act and self.due():
            act, self.act = self.act, None
            return act() is True
        return False


@pytest.fixture
def eager(monkeypatch):
    """A checkpoint after every frame. Gives the seconds that each has reached."""
    reached, save = [], progress.Progress.save

    def noting(self, state, rows):
        reached.append(state.done)
        save(self, state, rows)

    monkeypatch.setattr(progress, "SAVE_SECONDS", 0)
    monkeypatch.setattr(progress.Progress, "save", noting)
    return reached


def forget(store, label):
    (id,) = [each.id for each in store.labels.page("brands").items if each.name == label]
    store.labels.delete("brands", id)


def test_a_scan_that_is_stopped_again_and_again_gives_the_same_answer(store, eager):
    id = start(store, clips.story())
    for second in 1.0, 1.6, 2.8:  # within a track, at a cut, and within two tracks
        runner.run_next(store, Options(), When(lambda at=second: eager and eager[-1] >= at - 1e-6))
        assert store.jobs.get(id).status == "queued"
    runner.run_next(store, Options())
    found = results(store, id)
    assert len(eager) == 90 and spans(found) == STORY and found.cuts == [1.6, 2.2]
    assert [[len(track.boxes) for track in label.tracks] for label in found.labels] == [[33, 35], [19]]


def describe(store, name=None, **metadata):
    store.labels.edit("brands", store.labels.page("brands").items[0].id, name, metadata)


@pytest.mark.parametrize("copy_after", [0, 20])
def test_a_scan_sees_one_state_of_the_collection(store, monkeypatch, copy_after):
    monkeypatch.setattr(frozen, "COPY_AFTER_SECONDS", copy_after)
    describe(store, price=1)

    def change():
        forget(store, "Northwind")
        describe(store, "Renamed", price=2)
        store.settle()

    id, reports = start(store, clips.story()), iter(range(1000))
    runner.run_next(store, Options(), moment := When(lambda: next(reports) == 1, change))
    assert not moment.act and spans(results(store, id)) == STORY
    assert results(store, id).labels[0].metadata == {"price": 1}


def test_a_scan_starts_afresh_if_only_metadata_changed_while_it_was_stopped(store, eager):
    id = start(store, clips.story())
    runner.run_next(store, Options(), When(lambda: eager and eager[-1] >= 0.5))
    describe(store, price=2)
    runner.run_next(store, Options())
    assert results(store, id).labels[0].metadata == {"price": 2}


def test_a_scan_starts_afresh_if_the_collection_changed_while_it_was_stopped(store, eager):
    id = start(store, clips.story())
    runner.run_next(store, Options(), When(lambda: eager and eager[-1] >= 2))
    forget(store, "Ember")
    runner.run_next(store, Options())
    found = results(store, id)
    assert spans(found) == {"Northwind": STORY["Northwind"]} and found.cuts == [1.6, 2.2]


def test_the_upload_goes_when_the_job_ends_and_the_results_with_the_job(store, monkeypatch):
    def uploads():
        return [path for path in (store.root / "jobs").rglob("*") if path.is_file()]

    id = start(store, clips.story())
    assert uploads()
    runner.run_next(store, Options())
    store.jobs.forget_old()
    assert not uploads() and store.jobs.results(id)
    monkeypatch.setattr(jobs, "KEPT_SECONDS", 0)
    time.sleep(0.01)
    store.jobs.forget_old()
    for read in (store.jobs.results, store.jobs.get):
        with pytest.raises(NotFound):
            read(id)


def test_a_scan_gives_way_to_requests_and_goes_on_after_the_service_is_killed(start_server, lessons):
    server = start_server("--job-niceness", 5)
    with clips.connect(server) as client:
        for label, image in lessons.items():
            client.teach("brands", image, label)
        job = client.scan("brands", clips.long_take(), threshold=SURE)
        wait_for(lambda: client.job(job).progress > 0.6, 300)
        api = psutil.Process(server.process.pid)
        (jobs_process,) = api.children()
        assert jobs_process.nice() == min(api.nice() + 5, 19)
        assert client.recognize("brands", lessons["Ember"]).labels[0].label == "Ember"
        server.kill()
        jobs_process.wait(30)
    with clips.connect(start_server()) as client:
        found = client.scan_results(client.wait(job, timeout=300))
    assert spans(found) == {"Ember": [(0, 300)], "Northwind": [(at, at + 50) for at in range(50, 300, 100)]}
    assert [box.time for box in found.labels[0].tracks[0].boxes] == [n / 25 for n in range(300)]
