import shutil

import pytest

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from worker.engine import Engine
from worker.jobs import runner
from worker.options import Options

NAME = "field"


class Field:
    """A collection of sounds, without a server."""

    def __init__(self, store):
        self.store, self.engine, self.name = store, Engine(store, Options()), NAME

    def teach(self, data, *labels):
        return self.engine.teach(NAME, data, Annotation(labels=labels, background=not labels))[0]

    def hear(self, data, **request):
        """The results by label, best first."""
        found = self.engine.recognize(NAME, data, RecognizeOptions(**request)).labels
        return {result.label: result for result in found}

    def run(self, kind, **parameters):
        job = self.store.jobs.create(kind, NAME, parameters)
        assert runner.run_next(self.store, Options())
        job = self.store.jobs.get(job.id)
        assert job.status == "succeeded", job.error
        return job.result


@pytest.fixture(scope="session")
def _field(tmp_path_factory):
    from tests.sounds.made_up import TAUGHT, take

    folder = tmp_path_factory.mktemp("field")
    with Store(folder) as store:
        store.collections.create(NAME, "audio")
        for seed in range(4):
            for kind in TAUGHT:
                Field(store).teach(take(kind, seed), kind)
        Field(store).run("train")
    return folder


@pytest.fixture
def field(_field, tmp_path):
    """Four takes of each kind in `TAUGHT`, trained."""
    with Store(shutil.copytree(_field, tmp_path / "field")) as store:
        yield Field(store)
