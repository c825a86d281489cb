"""A collection that knows the clips' marks: on the shared server, and in a store without one."""

import pytest

from index_store.store import Store
from insignia.models import Annotation
from tests.client.conftest import client, insignia  # noqa: F401
from tests.pictures import encode
from worker.engine import Engine
from worker.options import Options

SURE = 0.9  # the marks are plain to see, and faint guesses are for the tests of recognition


@pytest.fixture(scope="session")
def lessons():
    pytest.importorskip("av")
    from tests.scans.clips import MARKS

    return {label: encode(mark) for label, mark in MARKS.items()}


@pytest.fixture(scope="session")
def brands(client, lessons):  # noqa: F811
    """The name of a collection. Tests leave it as it is."""
    for label, image in lessons.items():
        client.teach("scans-brands", image, label)
    client.edit_collection("scans-brands", threshold=SURE)
    return "scans-brands"


@pytest.fixture
def store(tmp_path, lessons):
    """With the collection `brands`."""
    with Store(tmp_path / "store") as opened:
        for label, image in lessons.items():
            Engine(opened, Options()).teach("brands", image, Annotation(labels=[label]))
        yield opened
