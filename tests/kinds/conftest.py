import pytest

from index_store.store import Store
from tests.kinds.specimens import Shelf
from worker.engine import Engine
from worker.options import Options


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("kinds")) as store:
        yield Engine(store, Options())


@pytest.fixture
def shelf(engine, collection):
    """Makes the test's collection, with these features and this encoding."""
    return lambda features="dense-sift", encoding="snn": Shelf(engine, collection, features, encoding)
