import pytest

from index_store.store import Store
from tests.pictures import logo
from tests.recognition.shelf import Shelf


@pytest.fixture
def shelf(tmp_path):
    with Store(tmp_path) as store:
        yield Shelf(store)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("known")) as store:
        shelf = Shelf(store)
        for seed in range(4):
            shelf.teach(logo(seed), f"mark {seed}")
        yield shelf
