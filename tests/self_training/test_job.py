"""The learn job, in this process."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from insignia.models.learning import LearnResult
from service.demo import marks, mural
from tests.pictures import clutter, encode, logo, paste
from tests.service.talk import archive
from worker.engine import Engine
from worker.jobs import runner
from worker.options import Options
from worker.self_training import job, keeping, photos
from worker.self_training.parameters import PARAMETERS


@pytest.fixture
def engine(tmp_path):
    with Store(tmp_path / "store") as store:
        engine = Engine(store, Options())
        engine.teach("c", encode(marks.northwind()), Annotation(labels=["Northwind"], metadata={"shop": 1}))
        engine.teach("c", encode(logo(1)), Annotation(labels=["one"]))
        yield engine


def tune(monkeypatch, **changes):
    for module in (job, keeping, photos):
        monkeypatch.setattr(module, "P", replace(PARAMETERS, **changes))


@cache
def photo(seed, angle):
    scene = clutter(seed, (360, 300))
    paste(scene, logo(1), (180, 150), 0.6, angle)
    return encode(scene, "JPEG")


def start(engine, files, source="zip"):
    data = archive({f"{at}.jpg": each for at, each in enumerate(files)}) if source == "zip" else files
    parameters = {"source": source, "zip_encoding": "utf-8", "filename": "upload"}
    return engine.store.jobs.create("learn", "c", parameters, io.BytesIO(data)).id


def finish(engine, id):
    runner.run_next(engine.store, Options())
    ended = engine.store.jobs.get(id)
    assert ended.status == "succeeded", ended.error
    return LearnResult.model_validate(ended.result)


def learn(engine, *arguments):
    return finish(engine, start(engine, *arguments))


def learned(engine):
    return engine.store.references.page("c", learned=True).items


def answer(engine, data, **options):
    return [(x.label, x.score) for x in engine.recognize("c", data, RecognizeOptions(**options)).labels]


def test_it_finds_what_the_artwork_missed_and_undo_brings_the_old_answer_back(engine):
    worn, years = encode(mural.worn(), "JPEG"), [encode(each, "JPEG") for each in mural.over_the_years()]
    before = answer(engine, worn, threshold=0)
    assert answer(engine, worn) == []

    result = learn(engine, [*years, encode(clutter(5)), b"no picture"])
    assert (result.photos, list(result.labels)) == (len(years) + 1, ["Northwind"])
    assert [each.path for each in result.skipped] == [f"{len(years) + 1}.jpg"]
    assert [label for label, _ in answer(engine, worn, filter={"shop": ["1"]})] == ["Northwind"]
    assert answer(engine, encode(mural.mural(1, 4), "JPEG")) == [], "the wall is not the mark"
    assert all(max(each.width, each.height) < 450 for each in learned(engine))
    assert learn(engine, years[::-1]).learned == 0

    assert engine.store.learned.undo("c") == result.learned
    assert answer(engine, worn, threshold=0) == before


def test_it_keeps_only_new_views_and_never_one_that_was_struck_out(engine, monkeypatch):
    tune(monkeypatch, max_per_label=2)
    assert learn(engine, [photo(1, 20), photo(1, 20) + b"\0", encode(logo(1))]).learned == 1
    engine.store.references.delete("c", learned(engine)[0].id)
    assert learn(engine, [photo(1, 20), photo(1, 21)]).learned == 0
    assert learn(engine, [photo(2, -20), photo(3, 45), photo(4, 70)]).learned == 2


def test_a_collection_of_mostly_look_alikes_learns_nothing(engine):
    sibling = logo(1)
    sibling.paste(logo(2).crop((0, 0, 240, 50)))
    engine.teach("c", encode(sibling), Annotation(labels=["sibling"]))
    result = learn(engine, [photo(1, 20), encode(mural.mural(0.2), "JPEG")])
    assert result.learned == 0 and "look-alikes: Northwind" in result.warnings[0]


def test_a_second_run_does_not_make_up_for_the_limit_on_rounds(engine, monkeypatch):
    tune(monkeypatch, max_rounds=1)
    assert learn(engine, [photo(1, 20)]).looks == 1
    assert learn(engine, [photo(1, 20)]).looks == 0
    engine.store.learned.undo("c")
    assert learn(engine, [photo(1, 20)]).learned == 1


def test_it_goes_on_after_deaths_and_passes_over_the_photo_that_caused_them(engine, monkeypatch):
    class Death(BaseException):
        pass

    def deadly(snapshot, data, *rest, recognize=photos.pipeline.recognize):
        if data == b"deadly":
            raise Death
        return recognize(snapshot, data, *rest)

    monkeypatch.setattr(photos.pipeline, "recognize", deadly)
    id, deaths = start(engine, [photo(1, 20), b"deadly", photo(2, -30)]), 0
    while True:
        try:
            result = finish(engine, id)
            break
        except Death:
            deaths += 1
            let_the_lease_end(engine.store)
    assert (deaths, result.learned, [each.path for each in result.skipped]) == (3, 2, ["1.jpg"])


def let_the_lease_end(store):
    with store.catalog.write() as db:
        db.exec_driver_sql("UPDATE jobs SET lease_ends = 0")


def test_a_video_gives_hard_views_along_a_sure_track(engine):
    pytest.importorskip("av")
    from tests.scans.clips import encode as film

    years = [mural.mural(wear, 0).reduce(2) for wear in np.linspace(0.3, 0.8, 10)]
    frames = [np.asarray(years[at // 10].rotate(at / 5)) for at in range(100)]
    result = learn(engine, film(frames, options={"crf": "14"}), "video")
    assert list(result.labels) == ["Northwind"] and result.rounds[0] > 1
    assert any(each.learned_score < PARAMETERS.min_score for each in learned(engine))
    assert all(each.filename.startswith("upload at 0:0") for each in learned(engine))
