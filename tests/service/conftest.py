import shutil
import uuid

import pytest

from tests.service.compose import Stack
from tests.service.puppets import Puppets
from tests.service.talk import Shelf


@pytest.fixture(scope="session")
def redis_installed():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")


@pytest.fixture(scope="session")
def stack(redis_installed, server, tmp_path_factory):
    """The compose stack with two workers. It starts after `server`, to find the kernels compiled."""
    with Stack(tmp_path_factory.mktemp("stack")) as running:
        yield running.up()


@pytest.fixture(scope="session", params=["threads", "redis"])
def api(request):
    """Each way to run. The tests that use it are the contract that both keep."""
    if request.param == "threads":
        return request.getfixturevalue("server")
    return request.getfixturevalue("stack").api


@pytest.fixture
def shelf(api, collection):
    """A collection that does not exist yet."""
    return Shelf(api, collection)


@pytest.fixture(scope="session")
def known(api):
    """Logos 1 and 2, as "one" and "two", for tests that change nothing."""
    shelf = Shelf(api, f"known-{uuid.uuid4().hex[:12]}")
    shelf.ids = {"one": shelf.learn(1, label="one"), "two": shelf.learn(2, label="two")}
    return shelf


@pytest.fixture(scope="session", params=["threads", "redis"])
def puppets(request, tmp_path_factory):
    """Each way to run, with room for three requests. A test leaves it as it found it."""
    queued = request.param == "redis"
    if queued:
        request.getfixturevalue("redis_installed")
    flags = ["--max-queue", 3, "--max-queue-bytes", "1MiB"]
    flags += ["--allowed-host", "vision.example", "--allowed-origin", "https://shop.example"]
    with Puppets(tmp_path_factory.mktemp("puppets"), *flags, queued=queued) as running:
        running.api.wait()
        yield running
