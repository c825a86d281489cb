import shutil

import pytest

from index_store.store import Store
from tests.pruning.shop import Shop


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    """The data folders of one collection, whole and pruned, and the result of the job between them."""
    whole, pruned = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("pruned")
    with Store(whole) as store:
        Shop(store).stock()
    shutil.copytree(whole, pruned, dirs_exist_ok=True)
    with Store(pruned) as store:
        shop = Shop(store)
        job = shop.prune(descriptors=shop.collection.descriptors // 8)
    assert job.status == "succeeded", job.error
    return whole, pruned, job.result


@pytest.fixture
def whole(shops, tmp_path):
    with Store(shutil.copytree(shops[0], tmp_path / "whole")) as store:
        yield Shop(store)


@pytest.fixture
def pruned(shops, tmp_path):
    with Store(shutil.copytree(shops[1], tmp_path / "pruned")) as store:
        yield Shop(store)


@pytest.fixture
def rounds(shops):
    return shops[2]["rounds"]
